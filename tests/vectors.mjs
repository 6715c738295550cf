// Checks `sayso canonical` against public test data, in the folder that SAYSO_TEST_VECTORS names:
// `rfc8785/` from Anders Rundgren's json-canonicalization, and `json-accept/` from Nicolas Seriot's
// JSONTestSuite. The data is not part of this project, so `scripts/test` runs this only when given it.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import canonicalize from "canonicalize";
import { binary, run } from "./support/processes.mjs";

const path = (...parts) => join(process.env.SAYSO_TEST_VECTORS, ...parts);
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
