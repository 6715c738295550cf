// A signer keeps its vault's checkpoint, and raises an alarm if the log does not lead on from it.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import {
  NO_DIGEST,
  exported,
  publicKeys,
  tallied,
  verdict,
  withDatabase,
} from "./support/audit.mjs";
import { allowing, signer } from "./support/bounds.mjs";
import { firstRun } from "./support/desktop.mjs";
import { Home, PASSPHRASE } from "./support/home.mjs";
import { Bridge } from "./support/outsider.mjs";
import { until } from "./support/processes.mjs";

const HEAD = `import hashlib
digest = lambda text: hashlib.sha256(text.encode()).hexdigest()
seq, entry = db.execute("SELECT * FROM log ORDER BY seq DESC").fetchone()`;
const MEND = `${HEAD}\ndb.execute("UPDATE head SET seq = ?, hash = ?", (seq, digest(entry)))`;
const DROP_LAST = `db.execute("DELETE FROM log WHERE seq = (SELECT MAX(seq) FROM log)")`;
const CUT = `${DROP_LAST}\n${MEND}`;
const EDIT = `db.execute("""UPDATE log SET entry = replace(entry, '"at":1', '"at":2') WHERE seq = 1""")`;
const grow = (count) => `${HEAD}
for seq in range(seq + 1, seq + 1 + ${count}):
    event = {"name": "ci", "role": "caller", "type": "tokens_revoked"}
    entry = json.dumps({"at": 1, "event": event, "previous": digest(entry), "seq": seq}, separators=",:")
    db.execute("INSERT INTO log VALUES (?, ?)", (seq, entry))
${MEND}`;

/** Changes the database while the vault is down, and starts it at the same address. */
async function whileDown(home, statements) {
  const { url } = new Bridge(home).vault;
  await home.output("sayso", "stop");
  await home.daemon?.exited;
  await withDatabase(home.path("vault", "vault.db"), statements);
  const config = readFileSync(home.path("sayso.toml"), "utf8");
  writeFileSync(home.path("sayso.toml"), config.replace(/127\.0\.0\.1:\d+/, new URL(url).host));
  await home.serve();
}

/** A home whose signer has seen a request that still waits, and an entry after that. */
async function witnessed(t) {
  const home = await Home.paired(t);
  await new Bridge(home).submit(Bridge.call());
  await home.output("sayso", "token", "ci");
  return { home, request: await home.request("pay"), kept: await signer(home, "checkpoint") };
}

const alarmOf = async (home) => (await home.run("sayso-signer", ["list"])).stderr;

async function assertAtHead(home) {
  const { seq, tally } = JSON.parse(await signer(home, "checkpoint")).checkpoint;
  const log = await home.log();
  assert.deepEqual([seq, tally], [log.length, log.reduce(tallied, NO_DIGEST)]);
}

test("the signer's checkpoint follows the log, and is printed with the vault down too", async (t) => {
  const { home, request, kept } = await witnessed(t);
  await assertAtHead(home);
  await home.approve(request);
  await home.daemon.stop();
  await assertAtHead(home);
  await whileDown(home, "");
  assert.equal(await alarmOf(home), "");
  assert.ok((await verdict(home, await exported(home), await publicKeys(home), kept)).verified);
  assert.match(await signer(home, "accept-history", ...home.unlock), /No vault's history/);
});

for (const [name, change, words] of [
  ["is cut", CUT, /has been cut/],
  ["is cut and grows again", `${CUT}\n${grow(3)}`, /has been rewritten/],
  ["has an old entry edited", EDIT, /has been rewritten/],
])
  test(`after a log ${name}, nothing is approved until the person accepts it`, async (t) => {
    const { home, request, kept } = await witnessed(t);
    await whileDown(home, change);
    await assert.rejects(home.approve(request), /history_changed/);
    assert.match(await alarmOf(home), words);
    await assert.rejects(signer(home, ...allowing(home, request, [])), /history_changed/);
    assert.ok(!(await home.events()).some((event) => event.type === "approved"));
    assert.equal((await home.run("sayso-signer", ["checkpoint"])).stdout.trim(), kept);

    writeFileSync(home.path("guess"), "not the passphrase");
    const guess = ["--passphrase-file", home.path("guess")];
    await assert.rejects(signer(home, "accept-history", ...guess));
    assert.match(await alarmOf(home), /history_changed/);
    await signer(home, "accept-history", ...home.unlock);
    await home.approve(request);
    await assertAtHead(home);
    const files = readdirSync(home.path("signer"), { recursive: true, withFileTypes: true });
    const texts = files.filter((it) => it.isFile()).map((it) => `${it.parentPath}/${it.name}`);
    assert.ok(
      texts.some((file) => readFileSync(file, "utf8").includes(JSON.parse(kept).signature)),
      "the checkpoint that it broke with is kept as evidence",
    );
  });

test("the alarm stays when the log is put back as it was", async (t) => {
  const { home } = await witnessed(t);
  await whileDown(home, EDIT);
  assert.match(await alarmOf(home), /history_changed/);
  await whileDown(home, EDIT.replace(`'"at":1', '"at":2'`, `'"at":2', '"at":1'`));
  assert.match(await alarmOf(home), /history_changed/);
});

test("an export does not verify while it leaves out what came after a missing entry", async (t) => {
  const { home, request } = await witnessed(t);
  await whileDown(home, DROP_LAST);
  assert.match(await alarmOf(home), /history_changed/);
  await signer(home, "accept-history", ...home.unlock);
  await home.approve(request);
  const { status, stdout } = await home.run("sayso", ["audit", "export"]);
  const passes = status === 0 && (await verdict(home, stdout, await publicKeys(home))).verified;
  assert.ok(!passes || stdout.includes('"type":"approved"'), "it verifies without the approval");
});

test("a signer that was away for over 10,000 entries raises an alarm only for a real change", async (t) => {
  const { home, request } = await witnessed(t);
  await whileDown(home, grow(21_500));
  assert.equal(await alarmOf(home), "");
  await assertAtHead(home);
  await home.approve(request);
  await whileDown(home, `${EDIT}\n${grow(10_500)}`);
  assert.match(await alarmOf(home), /has been rewritten/);
});

test("an alarm about one vault does not report an approval in another as failed", async (t) => {
  const [{ home }, other] = [await witnessed(t), new Home(t)];
  await other.serve();
  await home.pair(await other.link());
  const { id } = await new Bridge(other).submit(Bridge.call());
  const request = (await home.list()).find((it) => it.id === id);
  await whileDown(home, EDIT);
  const approving = ["approve", id, "--digest", request.digest, ...home.unlock];
  const { status } = await home.run("sayso-signer", approving);
  const isApproved = (await other.events()).some((event) => event.type === "approved");
  assert.equal(status === 0, isApproved);
});

test("the window raises the alarm, and approves nothing until the history is accepted", async (t) => {
  const { home, app } = await firstRun(t);
  const { id } = await new Bridge(home).submit(Bridge.call());
  await app.shows("pay");
  const file = `${new Bridge(home).vault.id}.json`;
  await until("the app's checkpoint", () =>
    readdirSync(home.path("app"), { recursive: true }).some((name) => name.endsWith(file)),
  );
  await whileDown(home, EDIT);
  await app.shows("has been rewritten", ".banners");
  await app.find(".review");
  await app.screenshot("history-changed");
  assert.deepEqual(await app.accessibilityFaults(), []);
  const isApproved = async () =>
    (await home.events()).some((event) => event.type === "approved" && event.request === id);
  await app.approve();
  await app.shows("has been rewritten", "main");
  await app.screenshot("history-changed-refusal");
  assert.equal(await isApproved(), false);

  await app.type("accept", "not the passphrase");
  await app.click("Accept its history", ".banners button");
  await app.shows("not the passphrase", ".banners");
  await app.type("accept", PASSPHRASE);
  await app.click("Accept its history", ".banners button");
  await until("the alarm to end", async () => !(await app.text(".banners")).includes("rewritten"));
  await app.approve();
  await until("the approval", isApproved);
});
