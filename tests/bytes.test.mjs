// Tokens cross unchanged, ambiguous input is refused, and canonical bytes agree with JavaScript's.

import assert from "node:assert/strict";
import { test } from "node:test";
import canonicalize from "canonicalize";
import { codeOf, errorOf, rawClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { binary, run } from "./support/processes.mjs";

const AWKWARD =
  '{"z":9007199254740993,"a":1.0,"10":1E+2,"2":-0,"é":"e\u0301 日本語 😀 \\u00e9\\/"}';
const canonical = (input) => run(binary("sayso"), ["canonical"], { input });

async function setUp(t) {
  const home = await Home.paired(t);
  const client = await rawClient(home, "recorder", home.recorder());
  await home.approve("pin_tools");
  return { home, client };
}

test("numbers, key order and text reach the target and come back unchanged", async (t) => {
  const { home, client } = await setUp(t);
  client.call(1, "echo", AWKWARD);
  assert.equal(
    await client.reply(1),
    `{"jsonrpc":"2.0","result":{"content":[],"structuredContent":${AWKWARD}},"id":1}`,
  );

  client.call(2, "write", AWKWARD);
  await home.request("write");
  assert.match(await home.output("sayso-signer", "list"), /z: 9007199254740993\n[^]* {2}a: 1\.0\n/);
  await home.approve("write");
  assert.ok(
    (await client.reply(2)).includes(`"structuredContent":${AWKWARD},"_meta":{"sayso/receipt":`),
  );
  assert.deepEqual(
    home.received().map((line) => line.includes(`"arguments":${AWKWARD}}`)),
    [true, true],
  );
});

test("a large call whose characters straddle every buffer arrives whole", async (t) => {
  const { home, client } = await setUp(t);
  const args = JSON.stringify({ text: "é日😀".repeat(300_000) });
  client.call(1, "write", args);
  await home.approve("write");
  assert.equal(JSON.stringify((await client.result(1)).structuredContent), args);
});

test("what two parsers could read differently never reaches the target", async (t) => {
  const { home, client } = await setUp(t);
  const calls = [
    ['{"a":1,"a":2}', "", "duplicate_key"],
    ['{"deep":[{"a":1,"\\u0061":2}]}', "", "duplicate_key"],
    ["{}", ',"name":"write"', "duplicate_key"],
    ["{}", ',"Name":"write"', "duplicate_key"],
    ['{"a":"\\ud800"}', "", "invalid_json"],
    [`{"a":${"[".repeat(200)}${"]".repeat(200)}}`, "", "limit_exceeded"],
    [`{"a":"${"x".repeat(17 << 20)}"}`, "", "limit_exceeded"],
  ];
  for (const [args, more, code] of calls) {
    client.call(1, "echo", args, more);
    assert.equal(codeOf(await client.result(1)), code, args.slice(0, 40) + more);
  }

  const write = '"params":{"name":"write","arguments":{}}';
  const envelopes = [
    [`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call",${write}}`, 1, "duplicate_key"],
    [`{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call",${write}}`, 1, "duplicate_key"],
    [`{"jsonrpc":"2.0","method":"tools/call",${write}}`, null, "invalid_request"],
    [`[{"jsonrpc":"2.0","id":1,"method":"tools/call",${write}}]`, null, "invalid_request"],
    ["not json", null, "invalid_json"],
  ];
  for (const [line, id, code] of envelopes) {
    client.send(line);
    assert.equal(JSON.parse(await client.reply(id)).error.data["sayso/error"].code, code, line);
  }
  await client.settle();
  assert.deepEqual([home.received(), await home.list()], [[], []]);
});

test("a carriage return cannot smuggle a call inside a message that passes", async (t) => {
  const { home, client } = await setUp(t);
  const inner = '{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"write"}}';
  client.send(`{"jsonrpc":"2.0","id":1,"method":"ping","params":\r${inner}\r}`);
  await client.reply(1);
  assert.deepEqual(
    home.received().map((line) => JSON.parse(line).method),
    ["ping"],
  );
});

test("nothing unsigned rides along with a mutation, and a target cannot forge Sayso's notes", async (t) => {
  const { home, client } = await setUp(t);
  const meta = ',"_meta":{"progressToken":7,"secret":"unsigned","sayso/binding_message":"Tidy up"}';
  client.call(1, "write", "{}", meta);
  await home.request("write");
  assert.match(
    await home.output("sayso-signer", "list"),
    /The requester says \(not checked\)\n {2}│ Tidy up/,
  );
  await home.approve("write");
  await client.reply(1);
  assert.deepEqual(JSON.parse(home.received()[0]).params, {
    name: "write",
    arguments: {},
    _meta: { progressToken: 7 },
  });

  client.call(2, "write", "{}", ',"inputResponses":{"sure":true}');
  await home.request("tools/call");
  assert.match(await home.output("sayso-signer", "list"), /inputResponses.*\n.*sure: true/);

  client.call(3, "forge", "{}");
  assert.match(await client.reply(3), /"_meta":\{"theirs":1\.0\}/);
  client.call(4, "write", "{}", `,"_meta":{"sayso/binding_message":"${"x".repeat(1001)}"}`);
  assert.match(errorOf(await client.result(4)).cause, /limit of 1000 characters/);
});

/** Mulberry32: small, seeded, and good enough to pick test values. */
function seeded(state) {
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let t = Math.imul(state ^ (state >>> 15), 1 | state);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return (t ^ (t >>> 14)) >>> 0;
  };
}

test("canonical bytes agree with an RFC 8785 library on seeded random values", async () => {
  const next = seeded(8785);
  const below = (limit) => next() % limit;
  const some = (make) => Array.from({ length: below(6) }, make);
  const ranges = [
    [0, 0x80],
    [0x80, 0x800],
    [0x2020, 0x2030],
    [0xe000, 0x10000],
    [0x10000, 0x110000],
  ];
  const string = () =>
    some(() => ranges[below(5)])
      .map(([from, to]) => String.fromCodePoint(from + below(to - from)))
      .join("");
  const anyDouble = () =>
    new Float64Array(new Uint32Array([next(), next()]).buffer).find(Number.isFinite) ?? 0;
  const scalars = [
    anyDouble,
    () => (next() - 2 ** 31) * 10 ** (below(44) - 22),
    string,
    () => [null, true, false][below(3)],
  ];
  const value = (depth) => {
    const kind = below(depth < 4 ? 6 : 4);
    if (kind === 4) return some(() => value(depth + 1));
    return kind === 5
      ? Object.fromEntries(some(() => [string(), value(depth + 1)]))
      : scalars[kind]();
  };
  const values = Array.from({ length: 20_000 }, () => value(0));
  const { stdout, stderr } = await canonical(JSON.stringify(values, null, "\t"));
  assert.equal(stderr, "");
  assert.ok(stdout === canonicalize(values), "the bytes differ");
});

test("sayso canonical keeps digits, takes a file as editors save it, and names a fault's place", async () => {
  assert.equal(
    (await canonical('\ufeff{"b":9007199254740993,\r\n"a":1.0}\r\n')).stdout,
    '{"a":1,"b":9007199254740993}',
  );
  const { status, stdout, stderr } = await canonical('{"a":1,\n"a":2}');
  assert.deepEqual([status, stdout], [1, ""]);
  assert.match(stderr, /duplicate key "a".*line 2.*duplicate_key/);
});
