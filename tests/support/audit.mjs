// Exports, the two programs that verify them, and a vault's database as another SQLite sees it.

import assert from "node:assert/strict";
import { sign } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import canonicalize from "canonicalize";
import { Bridge, sha256 } from "./outsider.mjs";
import { python, run, TESTS } from "./processes.mjs";

const EXAMPLE = join(TESTS, "..", "examples", "verify-audit.py");
export const NO_DIGEST = "0".repeat(64);

export async function exported(home, ...flags) {
  return (await home.output("sayso", "audit", "export", ...flags)).split("\n");
}

export const publicKeys = (home) => home.output("sayso", "keys", "--all");
export const entriesOf = (lines) => lines.map((line) => JSON.parse(line)).filter((it) => it.seq);
export const eventsOf = (lines) => entriesOf(lines).map((entry) => entry.event);

/** What `sayso audit verify` says in `home`, once the example has given the same verdict. */
export async function verdict(home, lines, keys, checkpoint) {
  const files = ["audit.jsonl", "audit-keys.json", "checkpoint.json"].map((it) => home.path(it));
  writeFileSync(files[0], Array.isArray(lines) ? `${lines.join("\n")}\n` : lines);
  writeFileSync(files[1], keys);
  if (checkpoint) writeFileSync(files[2], checkpoint);
  const [kept, flags] = checkpoint ? [[files[2]], ["--checkpoint", files[2]]] : [[], []];
  const [own, example] = await Promise.all([
    home.run("sayso", ["audit", "verify", files[0], "--keys", files[1], "--json", ...flags]),
    run(python(), [EXAMPLE, files[0], files[1], ...kept]),
  ]);
  assert.notEqual(own.stdout, "", own.stderr);
  const said = JSON.parse(own.stdout);
  assert.equal(own.status === 0, said.verified);
  assert.match(
    example.stdout + example.stderr,
    said.verified ? /^Verified/ : /^line \d+: /,
    `sayso says ${own.stdout}The example says ${example.stdout}${example.stderr}`,
  );
  return said;
}

export async function assertVerifies(home) {
  for (const flags of [[], ["--arguments"]]) {
    const said = await verdict(home, await exported(home, ...flags), await publicKeys(home));
    assert.ok(said.verified, said.cause);
  }
}

export const tallied = (tally, line) => sha256(Buffer.from(tally + sha256(line), "hex"));

/** An export of entries, as `{ at, event }`, and of call lines, linked and signed with `key`. */
export function sealed(records, key, vault) {
  let [seq, previous, tally, at] = [0, NO_DIGEST, NO_DIGEST, 0];
  const lines = records.map((record) => {
    if (!record.event) return JSON.stringify(record);
    at = record.at ?? at;
    const line = canonicalize({ seq: ++seq, at, previous, event: record.event });
    [previous, tally] = [sha256(line), tallied(tally, line)];
    return line;
  });
  const checkpoint = { type: "sayso/checkpoint", vault, seq, tally, at };
  const signature = sign(null, Buffer.from(canonicalize(checkpoint)), key).toString("base64url");
  return [...lines, canonicalize({ checkpoint, signature })];
}

/** Runs Python with `db` open and with `given`, commits, and returns what it printed. */
export async function withDatabase(file, statements, given = null) {
  const script = `import json, sqlite3, sys
db, given = sqlite3.connect(sys.argv[1]), json.load(sys.stdin.buffer)
${statements}
db.commit()
db.close()`;
  const input = JSON.stringify(given);
  const { stdout, stderr } = await run(python(), ["-X", "utf8", "-c", script, file], { input });
  assert.equal(stderr, "");
  return stdout;
}

export async function sql(file, query) {
  return JSON.parse(await withDatabase(file, "print(json.dumps(list(db.execute(given))))", query));
}

/** Has `person` approve a call, and redeems it. */
export async function spend(home, person, call) {
  const bridge = new Bridge(home);
  const { id } = await bridge.submit(call);
  assert.equal(await person.approve(id), null);
  const { grant, cause } = await bridge.redeem(id, call);
  assert.ok(grant, cause);
  return { id, grant, bridge };
}
