// Reading, searching and exporting the history in the terminal signer.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { withDatabase } from "./support/audit.mjs";
import { allow, fate, inForce, signer } from "./support/bounds.mjs";
import { call, rawClient, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge } from "./support/outsider.mjs";
import { sql } from "./support/postgres.mjs";
import { until } from "./support/processes.mjs";

async function history(home, ...args) {
  const lines = (await signer(home, "history", "--json", ...args)).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

test("the history says what was asked, who signed and how it ended, and can be searched", async (t) => {
  const targets = '[targets.recorder]\nask = ["*"]\n[targets.record]\nask = ["*"]';
  const home = await Home.paired(t, { targets });
  const client = await stdioClient(home, "recorder", home.recorder());
  const failing = call(client, "fail", { memo: "Green tea" });
  await home.outcome(await home.approve("fail"));
  await failing;
  const covered = await allow(home, client, "write", { memo: "Black tea, 100%" }, "--any", "memo");
  await home.outcome(covered._meta["sayso/receipt"].id);
  const other = await stdioClient(home, "record", home.recorder());
  await fate(home, other, "write", { memo: 'Black "coffee"' });
  const waiting = call(other, "write", { memo: "Undecided tea" });
  await home.request("write");

  const [{ name }] = JSON.parse(await home.output("sayso", "keys")).approvers;
  const [{ id }] = await inForce(home);
  assert.deepEqual(
    (await history(home)).map((it) => [it.command, it.state, it.signed_by, it.standing]),
    [
      ["write", "denied", [], null],
      ["standing_approval", "succeeded", [name], null],
      ["write", "succeeded", [name], id],
      ["fail", "failed", [name], null],
    ],
  );
  const [green, black, coffee] = ["Green tea", "Black tea, 100%", 'Black "coffee"'];
  const searches = [
    [["TEA"], [black, green]],
    [["tea", "black"], [black]],
    [['"coffee"'], [coffee]],
    [["100%"], [black]],
    [["gr%en"], []],
    [["gr_en"], []],
    [["--target", "record"], [coffee]],
    [["--target", "recorder", "black"], [black]],
    [
      ["--state", "denied", "--state", "failed"],
      [coffee, green],
    ],
    [["--standing"], [black]],
  ];
  for (const [args, memos] of searches)
    assert.deepEqual(
      (await history(home, ...args)).map((it) => it.args.memo),
      memos,
      args.join(" "),
    );
  const text = await signer(home, "history");
  assert.ok(
    text.includes(`write on recorder for Test agent, under a standing approval by ${name}`),
  );
  assert.ok(text.includes(`fail on recorder for Test agent, signed by ${name}`));

  await signer(home, "freeze");
  await waiting;
  await call(client, "write", { memo: "Frozen tea" });
  const [refused] = await history(home, "--state", "refused");
  assert.deepEqual([refused.args, /frozen/.test(refused.note)], [null, true]);
});

test("a search finds a word with an accent, however the agent's JSON spelled it", async (t) => {
  const home = await Home.paired(t, { targets: '[targets.recorder]\nask = ["*"]' });
  const client = await rawClient(home, "recorder", home.recorder());
  for (const [id, args] of [
    '{"memo":"école"}',
    '{"memo":"\\u00e9cole"}',
    '{"memo":"École"}',
  ].entries()) {
    client.call(id + 1, "write", args);
    await home.deny("write");
    await client.reply(id + 1);
  }
  const found = await history(home, "école");
  assert.deepEqual(
    found.map((it) => it.args.memo),
    ["École", "école", "école"],
  );
});

test("an export has every match past the first page, with the agent's own tokens", async (t) => {
  const home = await Home.paired(t, { targets: '[targets.recorder]\nask = ["*"]' });
  const client = await rawClient(home, "recorder", home.recorder());
  const written = Array.from({ length: 60 }, (_, n) => `{"n":${n}.0,"id":9007199254740993}`);
  written.forEach((args, n) => client.call(n + 1, "write", args));
  await until("every request", async () => (await home.calls()).length === written.length);
  await signer(home, "freeze");
  const lines = (await signer(home, "history", "--json", "--state", "withdrawn")).split("\n");
  assert.deepEqual(lines.map((line) => /"args":(\{.*?\})/.exec(line)[1]).sort(), written.sort());
});

test("large arguments are found, exported, verified and erased like small ones", async (t) => {
  const home = await Home.paired(t);
  const args = { text: `${"é日😀 ".repeat(40_000)}needle` };
  const { id } = await new Bridge(home).submit(Bridge.call(args));
  await home.deny("pay");
  assert.deepEqual(
    (await history(home, "needle")).map((it) => it.args),
    [args],
  );
  assert.deepEqual(await history(home, "haystack"), []);
  const input = await home.output("sayso", "audit", "export", "--arguments");
  const { stdout } = await home.run("sayso", ["audit", "verify", "-", "--json"], { input });
  assert.equal(JSON.parse(stdout).arguments, 1);

  await home.output("sayso", "audit", "erase", id);
  assert.deepEqual(await history(home, "needle"), []);
  for (const name of readdirSync(home.path("vault")))
    assert.ok(!readFileSync(home.path("vault", name)).includes("é日😀"), name);
});

test("a search goes on across long stretches of the log that have no request", async (t) => {
  const home = await Home.served(t);
  const [person, bridge, ids] = [await new Approver().enrol(home), new Bridge(home), []];
  for (const memo of ["tea", "coffee", "tea", "tea"]) {
    const { id } = await bridge.submit(Bridge.call({ memo }));
    await person.ask(`requests/${id}/deny`, {});
    if (memo === "tea") ids.unshift(id);
    // With its two entries, each request is 20,000 after the last.
    const skip = "head SET seq = seq + 19998";
    if (home.database) sql(home.database, `UPDATE sayso_vault.${skip}`);
    else await withDatabase(home.path("vault", "vault.db"), `db.execute("UPDATE ${skip}")`);
  }
  const found = await person.ask("history", { words: "tea" });
  assert.deepEqual(
    found.map(({ id }) => id),
    ids,
  );
  for (const before of [found[0].seq, found[0].seq - 1])
    assert.deepEqual(await person.ask("history", { words: "tea", before }), found.slice(1));
});
