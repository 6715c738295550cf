// A PostgreSQL database: what is refused at the start, restoring a dump, and what is stored.

import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { test } from "node:test";
import { Home } from "./support/home.mjs";
import { Bridge, localVault } from "./support/outsider.mjs";
import { Postgres, newDatabase, sql, tool } from "./support/postgres.mjs";
import { freePort, run, until } from "./support/processes.mjs";
import { Cluster, share } from "./support/replicas.mjs";

const VAULT = ["serve", "--only", "vault"];
const GUARD = ["guard", "token", "bridge"];

/** A home in which both the vault and the guard have the database. */
function homeOn(t, database) {
  const target = '[guard.targets.a]\ncommand = ["true"]\nprincipal = "a"';
  return new Home(t, { database, targets: `[guard]\ndatabase = "${database}"\n${target}` });
}

async function refusal(home, args) {
  const { status, stdout, stderr } = await home.run("sayso", args, { timeout: 60_000 });
  assert.equal(status, 1, stderr);
  return stdout + stderr;
}

async function dump(database) {
  const { status, stdout, stderr } = await run(tool("pg_dump"), [database]);
  assert.equal(status, 0, stderr);
  // These lines differ in each dump.
  return stdout.replaceAll(/^\\(un)?restrict .*$/gm, "");
}

test("replicas start at once on an empty database, and one with another key is refused", async (t) => {
  const database = newDatabase((await Postgres.start(t)).url);
  const [origin, stranger] = [new Home(t), homeOn(t, database)];
  await origin.serve("--only", "vault");
  const replicas = Array.from({ length: 4 }, () => homeOn(t, database));
  for (const replica of replicas) share(origin, replica, "vault", "vault.key");
  await Promise.all(
    replicas.flatMap((it) => [it.serve("--only", "vault"), it.output("sayso", ...GUARD)]),
  );
  for (const replica of replicas) {
    assert.equal(localVault(replica).id, localVault(origin).id);
    assert.ok(!readdirSync(replica.path("vault")).includes("vault.db"));
  }
  assert.deepEqual(sql(database, "SELECT count(*) FROM sayso_vault.head"), ["1"]);
  assert.deepEqual(sql(database, "SELECT count(*) FROM sayso_guard.tokens"), ["4"]);

  const before = await dump(database);
  assert.match(await refusal(stranger, VAULT), /another key.*vault\.key/);
  assert.ok(!existsSync(stranger.path("vault", "vault.key")), "no key is made for it");
  const other = new Home(t);
  await other.serve("--only", "vault");
  share(other, stranger, "vault", "vault.key");
  assert.match(await refusal(stranger, VAULT), /another key/);
  assert.equal(await dump(database), before);
});

test("a database of a newer format is refused, untouched", async (t) => {
  const home = homeOn(t, newDatabase((await Postgres.start(t)).url));
  await home.serve("--only", "vault");
  await home.daemon.stop();
  await home.output("sayso", ...GUARD);
  for (const schema of ["sayso_vault", "sayso_guard"])
    sql(home.database, `INSERT INTO ${schema}.formats VALUES (99)`);
  const before = await dump(home.database);
  for (const args of [VAULT, GUARD]) assert.match(await refusal(home, args), /format 99.*Upgrade/);
  assert.equal(await dump(home.database), before);
});

test("a database on another host needs verified TLS, and no error gives the password away", async (t) => {
  const { port, password } = await Postgres.start(t);
  const remote = `postgres://sayso:${password}@db.invalid/sayso`;
  const local = `sayso:${password}@127.0.0.1`;
  const cases = [
    [remote, /sslmode=verify-full/],
    [`${remote}?sslmode=require`, /sslmode=verify-full/],
    [`${remote}?sslmode=verify-ca`, /sslmode=verify-full/],
    [`postgres://${local}:${port}/postgres?host=db.invalid`, /sslmode=verify-full/],
    [`postgres://${local}:${port}/postgres?sslmode=verify-full`, /TLS/],
    [`postgres://${local}:${port}/missing`, /"missing" does not exist/],
    [`postgres://sayso:${password}x@127.0.0.1:${port}/postgres`, /authentication failed/],
    [`postgres://${local}:${await freePort()}/postgres`, /refused/],
    [`postgres://${local}:port/postgres`, /not a usable URL/],
    [`mysql://${local}:${port}/postgres`, /must be a postgres:/],
    // Its string is left open, or has a bad escape, so the file does not parse.
    [`postgres://${local}:${port}/postgres\n`, /sayso\.toml/],
    [`postgres://${local}:${port}/postgres\\q`, /sayso\.toml/],
  ];
  const leaks = [];
  for (const [url, expected] of cases) {
    const home = homeOn(t, url);
    for (const args of [VAULT, GUARD]) {
      const said = await refusal(home, args);
      assert.match(said, expected);
      if (said.includes(password)) leaks.push(said);
    }
    rmSync(home.path("sayso.toml"));
  }
  assert.deepEqual(leaks, []);
});

test("after a dump is restored and marked as a copy, nothing that ran since runs again", async (t) => {
  const cluster = await Cluster.start(t, await Postgres.start(t));
  await cluster.addGuards();
  const { database, vaults, guards } = cluster;
  const request = await cluster.approved();
  const copy = await dump(database);
  const { grant } = await request.redeem(0);
  assert.equal((await cluster.presenter()(0, request, grant)).code, "ran");

  for (const vault of vaults) await vault.daemon.stop();
  for (const guard of guards) await guard.process.stop();
  sql(database, `DROP SCHEMA sayso_vault, sayso_guard CASCADE;\n${copy}`);
  sql(database, "UPDATE sayso_vault.head SET is_copy = 1; DELETE FROM sayso_guard.began");
  await Promise.all([...vaults.map((it) => it.serve()), ...guards.map((it) => it.restart())]);

  const present = cluster.presenter();
  for (const at of [0, 1]) {
    assert.equal((await request.redeem(at)).code, "approval_replayed");
    assert.equal((await present(at, request, grant)).code, "approval_expired");
  }
  const next = await cluster.approved();
  assert.equal((await present(1, next, (await next.redeem(1)).grant)).code, "ran");
  assert.deepEqual(cluster.bank.record(), [request.args, next.args]);
  assert.equal((await cluster.audit()).filter(({ type }) => type === "restored").length, 1);
});

test("arguments are erased on request and at the end of their period, and the log still verifies", async (t) => {
  const cluster = await Cluster.start(t, await Postgres.start(t));
  const { database, vaults, person } = cluster;
  const bridge = new Bridge(vaults[0]);
  const words = ["named", "aged", "retained", "open"];
  const ids = [];
  for (const word of words) {
    const text = `secret-${word} ${"x".repeat(70_000)}`;
    ids.push((await bridge.submit(Bridge.call({ text }))).id);
  }
  const deny = (at) => person.ask(`requests/${ids[at]}/deny`, {});
  const stored = async () => {
    const all = await dump(database);
    return words.filter((word) => all.includes(`secret-${word}`));
  };

  await Promise.all([deny(0), deny(1)]);
  await vaults[1].output("sayso", "audit", "erase", ids[0]);
  assert.deepEqual(await stored(), words.slice(1));
  await vaults[1].output("sayso", "audit", "erase", "--older-than", "0s");
  assert.deepEqual(await stored(), words.slice(2));
  await deny(2);
  await vaults[1].daemon.stop();
  vaults[1].configure({ vault: 'keep_arguments = "1ms"' });
  await vaults[1].serve();
  await until("the period to end", async () => (await stored()).length < 2);
  assert.deepEqual(await stored(), ["open"]);
  assert.match(await vaults[0].output("sayso", "audit", "export", "--arguments"), /secret-open/);
  await cluster.audit();
});

test("a request with a NUL in it can be filed, and denied with a reason that has one", async (t) => {
  const { vaults, person } = await Cluster.start(t, await Postgres.start(t));
  const bridge = new Bridge(vaults[0]);
  const { id } = await bridge.submit({ ...Bridge.call({ text: "a\0b" }), binding_message: "a\0b" });
  assert.equal((await person.ask(`requests/${id}`)).call.args.text, "a\0b");
  assert.equal(await person.ask(`requests/${id}/deny`, { reason: "no\0pe" }), null);
  assert.equal((await bridge.ask(`requests/${id}/decision`)).state, "denied");
});

test("two guards that are shown the same grants in opposite orders do not deadlock", async (t) => {
  const cluster = await Cluster.start(t, await Postgres.start(t));
  await cluster.addGuards();
  const [present, granted] = [cluster.presenter(), []];
  for (let at = 0; at < 9; at++) {
    const request = await cluster.approved();
    granted.push([request, (await request.redeem(0)).grant]);
  }
  // Each guard has its session before the race, and then spends slowly, so that writes share a commit.
  const first = granted.pop();
  for (const at of [0, 1]) await present(at, ...first);
  sql(
    cluster.database,
    `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN PERFORM pg_sleep(0.2); RETURN NEW; END $$;
    CREATE TRIGGER dawdle BEFORE INSERT ON sayso_guard.spent FOR EACH ROW EXECUTE FUNCTION dawdle()`,
  );
  const answers = await Promise.all(
    [granted, granted.toReversed()].flatMap((order, at) => order.map((it) => present(at, ...it))),
  );
  assert.deepEqual(answers.map(({ code }) => code).toSorted(), [
    ...Array(8).fill("approval_replayed"),
    ...Array(8).fill("ran"),
  ]);
  for (const [request] of granted) assert.equal(cluster.runsOf(request), 1);
});
