// Writes that share a commit: one that fails halfway takes none of the others with it, and none is
// acknowledged before that commit.

import assert from "node:assert/strict";
import { mkdirSync, watch } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertVerifies, spend, withDatabase } from "./support/audit.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge } from "./support/outsider.mjs";
import { Postgres, newDatabase, sql } from "./support/postgres.mjs";

/** A body is the last thing that filing stores. PostgreSQL dawdles too, so that writes queue up. */
async function refusePoisonedBodies({ database, root }) {
  if (database) {
    return sql(
      database,
      `CREATE FUNCTION taste() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_sleep(0.01);
        IF NEW.request LIKE '%poison%' THEN RAISE 'poisoned'; END IF;
        RETURN NEW; END $$;
      CREATE TRIGGER taste BEFORE INSERT ON sayso_vault.bodies FOR EACH ROW EXECUTE FUNCTION taste()`,
    );
  }
  const trigger = `CREATE TRIGGER taste BEFORE INSERT ON bodies WHEN NEW.request LIKE '%poison%'
    BEGIN SELECT RAISE(ABORT, 'poisoned'); END`;
  return withDatabase(`${root}/vault/vault.db`, "db.execute(given)", trigger);
}

async function assertFailuresAreAlone(home) {
  const person = await new Approver().enrol(home);
  await refusePoisonedBodies(home);
  const bridge = new Bridge(home);
  const words = Array.from({ length: 140 }, (_, at) => (at % 3 === 0 ? "poison" : "food"));
  const answers = await Promise.all(
    words.map((word, at) => bridge.submit(Bridge.call({ word, at }))),
  );

  assert.deepEqual(
    answers.map(({ id, cause }) => (id ? "food" : /poison/.exec(cause)?.[0])),
    words,
  );
  const filed = answers.flatMap(({ id }) => id ?? []).toSorted();
  assert.deepEqual((await person.ask("inbox")).map(({ id }) => id).toSorted(), filed);
  const logged = (await home.events()).filter(({ type }) => type === "requested");
  assert.deepEqual(logged.map(({ request }) => request).toSorted(), filed);
  await assertVerifies(home);
}

/** The log's head is written last of all, once for each commit. Resolves to what undoes this. */
async function refuseHeads({ database, root }) {
  if (database) {
    await sql(
      database,
      "ALTER TABLE sayso_vault.head ADD CONSTRAINT stuck CHECK (false) NOT VALID",
    );
    return () => sql(database, "ALTER TABLE sayso_vault.head DROP CONSTRAINT stuck");
  }
  const run = (statement) => withDatabase(`${root}/vault/vault.db`, "db.execute(given)", statement);
  await run("CREATE TRIGGER stuck BEFORE UPDATE ON head BEGIN SELECT RAISE(ABORT, 'stuck'); END");
  return () => run("DROP TRIGGER stuck");
}

function submitMany(home, count) {
  const bridge = new Bridge(home);
  return Promise.all(Array.from({ length: count }, (_, at) => bridge.submit(Bridge.call({ at }))));
}

async function assertFailedCommitsLeaveNothing(home) {
  const person = await new Approver().enrol(home);
  const mend = await refuseHeads(home);
  for (const { code, cause } of await submitMany(home, 40)) {
    assert.equal(code, "vault_unavailable");
    assert.match(cause, /stuck/);
  }
  assert.deepEqual(await person.ask("inbox"), []);

  await mend();
  await submitMany(home, 40);
  assert.equal((await person.ask("inbox")).length, 40);
  await assertVerifies(home);
}

const homes = {
  SQLite: (t) => Home.served(t),
  // On a server of its own, since an error in the shared one's log fails that whole run.
  PostgreSQL: async (t) => Home.served(t, { database: newDatabase((await Postgres.start(t)).url) }),
};

for (const [engine, served] of Object.entries(homes)) {
  test(`of many writes at once on ${engine}, those that fail leave nothing, and the others are all kept`, async (t) => {
    await assertFailuresAreAlone(await served(t));
  });

  test(`when a commit fails on ${engine}, so does each of its writes, and the log goes on whole`, async (t) => {
    await assertFailedCommitsLeaveNothing(await served(t));
  });
}

test("erasing in a shared commit copies nothing to a temporary file", async (t) => {
  const home = new Home(t);
  const folder = (home.env.SQLITE_TMPDIR = home.path("temporary"));
  mkdirSync(folder);
  // Such a file has no name, so only a watch on its folder sees it.
  const written = [];
  watch(folder, { signal: t.signal }, (_, name) => written.push(name));
  await home.serve();
  const person = await new Approver().enrol(home);
  const { id } = await spend(home, person, Bridge.call({ text: "secret ".repeat(50_000) }));

  // While the file is locked the two writes queue up, and the second is then a savepoint.
  const other = new DatabaseSync(home.path("vault", "vault.db"));
  other.exec("BEGIN IMMEDIATE");
  const first = submitMany(home, 1);
  await sleep(300);
  const erasing = home.output("sayso", "audit", "erase", id);
  await sleep(1000);
  other.close();
  assert.ok((await first)[0].id);
  assert.match(await erasing, /erased: 1/);
  assert.deepEqual(written, []);
});
