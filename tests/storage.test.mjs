// Databases of every format, one that is too new, and backups.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { assertVerifies, exported, spend, sql, withDatabase } from "./support/audit.mjs";
import { allow, inForce, signer } from "./support/bounds.mjs";
import { codeOf, connect, stdioClient } from "./support/clients.mjs";
import { WRITE_TOOL, mintGrant } from "./support/grants.mjs";
import { Guard } from "./support/guard.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge, localVault } from "./support/outsider.mjs";
import { TESTS, freePort, until } from "./support/processes.mjs";

const PARTS = ["vault", "guard"];
const FIXTURES = readdirSync(join(TESTS, "fixtures")).filter((name) => name.startsWith("vault-"));
const database = (home, part) => home.path(part, `${part}.db`);
const migrations = (part) => readdirSync(join(TESTS, "..", "crates", part, "src", "migrations"));
const records = (own) =>
  `[guard.targets.records]\ncommand = ${JSON.stringify(own.recorder())}\nprincipal = "records"`;

/** One home with a fixture's vault and guard, neither of them running. */
async function unpacked(t, name, retention = "forever") {
  const read = (file) => readFileSync(join(TESTS, "fixtures", name, file), "utf8");
  const [home, known] = [new Guard(t), JSON.parse(read("known.json"))];
  home.configure({
    vault: `keep_arguments = "${retention}"`,
    targets: `[guard]\nlisten = "127.0.0.1:0"\n${records(home)}`,
  });
  for (const part of PARTS) {
    mkdirSync(home.path(part), { mode: 0o700 });
    writeFileSync(home.path(part, `${part}.key`), known[`${part}_key`], "base64");
    const load = 'db.execute("PRAGMA journal_mode = WAL")\ndb.executescript(given)';
    await withDatabase(database(home, part), load, read(`${part}.sql`));
  }
  home.token = known.guard_token;
  const alice = new Approver(Buffer.from(known.alice.seed, "hex"));
  const serve = async () => {
    await home.serve();
    Object.assign(alice, { token: known.alice.token, vault: localVault(home) });
  };
  return { home, alice, serve, spent: known.spent };
}

/** A call for the guard's target, and a function that presents a grant for it. */
async function atGuard(guard) {
  const requestInit = { headers: { Authorization: `Bearer ${guard.token}` } };
  const url = new URL("/mcp/records", guard.url);
  const client = await connect(guard.t, new StreamableHTTPClientTransport(url, { requestInit }));
  const call = Bridge.call({ n: 1 }, { principal: "records" });
  const write = { ...call, command: "write", tool: WRITE_TOOL };
  const present = async (grant) => {
    const params = { name: "write", arguments: write.args, _meta: { "sayso/grant": grant } };
    return codeOf(await client.callTool(params));
  };
  return { write, present };
}

test("every migration has a fixture", () => {
  for (const [at, part] of PARTS.entries()) {
    const stored = new Set(FIXTURES.map((name) => Number(name.match(/\d+/g)[at])));
    assert.deepEqual(stored, new Set(migrations(part).map((name) => parseInt(name))), part);
  }
});

for (const name of FIXTURES)
  test(`${name} opens whole, verifies, and takes a new approval`, async (t) => {
    const { home, alice, serve, spent } = await unpacked(t, name);
    const formats = async () => {
      const query = "SELECT MAX(version) FROM formats";
      return (await Promise.all(PARTS.map((part) => sql(database(home, part), query)))).flat(2);
    };
    const guardRows = () =>
      Promise.all(
        ["began", "spent", "standings"].map((it) =>
          sql(database(home, "guard"), `SELECT * FROM ${it}`),
        ),
      );
    assert.deepEqual(await formats(), name.match(/\d+/g).map(Number));
    const [log, rows] = [await home.log(), await guardRows()];
    await serve();
    writeFileSync(home.path("keys.json"), await home.output("sayso", "keys"));
    await home.restart();
    assert.deepEqual(
      await formats(),
      PARTS.map((part) => migrations(part).length),
    );
    assert.deepEqual((await home.log()).slice(0, log.length), log);
    assert.deepEqual(await guardRows(), rows);
    assert.deepEqual(
      (await home.status()).approvers.map((it) => it.name),
      ["alice", "bob"],
    );
    assert.match(JSON.stringify(await alice.ask("pins")), /records/);
    const calls = (await exported(home, "--arguments")).join();
    for (const word of ["guarded", "unreported", "denied", "waiting"])
      assert.ok(calls.includes(`:"${word}"}`), word);
    await assertVerifies(home);

    const { write, present } = await atGuard(home);
    const again = alice.approval({ id: spent, call: write, expires_at: Date.now() + 60_000 });
    const replay = await mintGrant(home, { aud: "records", jti: spent, approvals: [again] });
    assert.equal(await present(replay), "approval_replayed");
    assert.equal(await present((await spend(home, alice, write)).grant), "no error");
    assert.equal(home.received().length, 1);
    await assertVerifies(home);
  });

test("arguments from before there was a retention period stay until they are erased by hand", async (t) => {
  const { home, alice, serve } = await unpacked(t, "vault-1-guard-1", "1s");
  await serve();
  const has = async (word) => (await exported(home, "--arguments")).join().includes(word);
  await spend(home, alice, Bridge.call({ note: "recent" }));
  await until("the recent arguments to go", async () => !(await has("recent")));
  assert.ok(await has("unreported"));
  await home.output("sayso", "audit", "erase", "--older-than", "0s");
  assert.equal(await has("unreported"), false);
  await assertVerifies(home);
});

for (const [part, command] of Object.entries({ vault: "serve", guard: "guard" }))
  test(`a ${part}'s database of a newer format is refused, and not a byte of it changes`, async (t) => {
    const { home } = await unpacked(t, FIXTURES.at(-1));
    const keys = { vault: new Approver().key.keychain, approvers: [] };
    writeFileSync(home.path("keys.json"), JSON.stringify(keys));
    await sql(database(home, part), "INSERT INTO formats VALUES (999)");
    const before = readFileSync(database(home, part));
    for (const args of [[command], ["backup", home.path("copy")]]) {
      const { status, stderr } = await home.run("sayso", args, { timeout: 60_000 });
      assert.notEqual(status, 0);
      assert.match(stderr, /format 999.*Upgrade Sayso/);
      assert.ok(readFileSync(database(home, part)).equals(before));
    }
    assert.deepEqual(
      readdirSync(home.root).filter((it) => /copy|backup/.test(it)),
      [],
    );
  });

/** Backs up a running home, and returns a home of the same kind that is the backup. */
async function backUp(home) {
  const copy = new home.constructor(home.t);
  const folder = copy.path("backup");
  await home.output("sayso", "backup", folder);
  assert.match((await home.run("sayso", ["backup", folder])).stderr, /is there already/);
  assert.equal(statSync(folder).mode & 0o077, 0);
  cpSync(folder, copy.root, { recursive: true });
  return Object.assign(copy, { token: home.token });
}

test("a restored vault keeps its history, and runs nothing that was open when it was backed up", async (t) => {
  const home = new Home(t, { targets: '[targets.recorder]\nask = ["*"]' });
  const config = readFileSync(home.path("sayso.toml"), "utf8");
  writeFileSync(home.path("sayso.toml"), config.replace(":0", `:${await freePort()}`));
  await home.serve();
  await home.pair();
  await allow(home, await stdioClient(home, "recorder", home.recorder()), "write", { n: 1 });
  const bridge = new Bridge(home);
  const { id } = await bridge.submit(Bridge.call());
  await home.approve("pay");
  const log = await home.log();
  const restored = await backUp(home);
  assert.ok((await bridge.redeem(id, Bridge.call())).grant);
  assert.equal((await inForce(home)).length, 1);
  await home.daemon.stop();

  await restored.serve();
  assert.equal((await bridge.redeem(id, Bridge.call())).code, "approval_replayed");
  assert.match((await bridge.redeem(id, Bridge.call())).cause, /outcome is unknown/);
  assert.deepEqual((await restored.log()).slice(0, log.length), log);
  await assert.rejects(home.list(), /history_changed/);
  await signer(home, "accept-history", ...home.unlock);
  assert.deepEqual(await inForce(home), []);

  const later = await bridge.submit(Bridge.call({ amount: 6 }));
  await home.approve("pay");
  await restored.daemon.stop();
  await restored.serve();
  assert.ok((await bridge.redeem(later.id, Bridge.call({ amount: 6 }))).grant);
  assert.equal((await restored.events()).filter((it) => it.type === "restored").length, 1);
  await assertVerifies(restored);
});

async function guarded(t) {
  const home = await Home.served(t);
  const alice = await new Approver().enrol(home, "alice");
  return { home, alice, guard: await Guard.trusting(home, records) };
}

test("a restored guard refuses an approval that was spent after the backup, and takes a new one", async (t) => {
  const { home, alice, guard } = await guarded(t);
  const { write, present } = await atGuard(guard);
  const restored = await backUp(guard);
  const { grant } = await spend(home, alice, write);
  assert.equal(await present(grant), "no error");

  cpSync(guard.path("keys.json"), restored.path("keys.json"));
  await restored.restart();
  const after = await atGuard(restored);
  assert.equal(await after.present(grant), "approval_expired");
  assert.equal(guard.received().length, 1);
  assert.equal(await after.present((await spend(home, alice, write)).grant), "no error");
  assert.equal(guard.received().length, 2);
});

test("a guard starts from its backup alone, with the same key", async (t) => {
  const { guard } = await guarded(t);
  const restored = await backUp(guard);
  await restored.restart();
  const keyOf = async ({ url }) => (await fetch(`${url}/jwks.json`)).json();
  assert.deepEqual(await keyOf(restored), await keyOf(guard));
});
