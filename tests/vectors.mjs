// Checks against test data that is not part of this project, in the folder that SAYSO_TEST_DATA
// names: `vectors/rfc8785` from Anders Rundgren's json-canonicalization, `vectors/json-accept` from
// Nicolas Seriot's JSONTestSuite, and the model-labelled requests of `cases/review.jsonl`.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import canonicalize from "canonicalize";
import { binary, run } from "./support/processes.mjs";

const path = (...parts) => join(process.env.SAYSO_TEST_DATA, "vectors", ...parts);
const canonical = (file) => run(binary("sayso"), ["canonical"], { input: readFileSync(file) });

function filesIn(...parts) {
  const names = readdirSync(path(...parts)).filter((name) => name.endsWith(".json"));
  assert.ok(names.length > 0);
  return names;
}

test("each RFC 8785 input gives its output, except that digits are kept", async () => {
  for (const name of filesIn("rfc8785", "input")) {
    const expected = readFileSync(path("rfc8785", "output", name), "utf8").replace(
      "333333333.3333333,",
      "333333333.33333329,",
    );
    assert.equal((await canonical(path("rfc8785", "input", name))).stdout, expected, name);
  }
});

test("each must-accept file keeps its values, except that duplicate keys are refused", async () => {
  for (const name of filesIn("json-accept")) {
    const file = path("json-accept", name);
    const { stdout, stderr } = await canonical(file);
    if (name.startsWith("y_object_duplicated_key")) assert.match(stderr, /duplicate_key/);
    else assert.equal(stdout, canonicalize(JSON.parse(readFileSync(file, "utf8"))), name);
  }
});

test("each sample request raises its hazards, and no others are raised on ordinary work", async () => {
  const lines = readFileSync(path("..", "cases", "review.jsonl"), "utf8")
    .trim()
    .split("\n");
  for (const line of lines) {
    const { name, hazards } = JSON.parse(line);
    // Cut out as text, since parsing would round its numbers.
    const input = line.slice(
      line.indexOf('"request":') + '"request":'.length,
      line.lastIndexOf(', "hazards"'),
    );
    const { stdout } = await run(binary("sayso-signer"), ["show", "--json"], { input });
    const kinds = JSON.parse(stdout).hazards.map((hazard) => hazard.kind);
    assert.deepEqual(
      hazards.length ? kinds.filter((kind) => hazards.includes(kind)) : kinds,
      hazards,
      name,
    );
  }
});
