// Writes that share a commit: one that fails halfway takes none of the others with it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertVerifies, withDatabase } from "./support/audit.mjs";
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

test("of many writes at once, those that fail leave nothing, and the others are all kept", async (t) => {
  await assertFailuresAreAlone(await Home.served(t));
});

// On a server of its own, since an error in the shared one's log fails that whole run.
test("the same holds on PostgreSQL", async (t) => {
  const database = newDatabase((await Postgres.start(t)).url);
  await assertFailuresAreAlone(await Home.served(t, { database }));
});
