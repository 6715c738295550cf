// The demonstration: unattended, on the app's Demo screen, and as a tour in the terminal.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Desktop } from "./support/desktop.mjs";
import { Home } from "./support/home.mjs";
import { run, until } from "./support/processes.mjs";

/** A home whose temporary folder is its own, so that what is left in it can be seen. */
function watched(t) {
  const home = new Home(t);
  mkdirSync((home.env.TMPDIR = home.path("tmp")));
  const left = () => readdirSync(home.path("tmp")).filter((it) => it.startsWith("sayso-demo"));
  return { home, left };
}

/** Saves the report's two downloads, and verifies them as it says to. */
async function verifyReport(home, file) {
  const links = readFileSync(file, "utf8").matchAll(/download="(.+?)" href="data:.+?,(.*?)"/g);
  for (const [, name, data] of links) writeFileSync(home.path(name), decodeURIComponent(data));
  const files = [home.path("log.jsonl"), "--keys", home.path("keys.json")];
  return JSON.parse(await home.output("sayso", "audit", "verify", "--json", ...files));
}

test("every promise holds, a naive gateway is robbed, and nothing is left behind", async (t) => {
  const { home, left } = watched(t);
  const before = readdirSync(home.root);
  const report = home.path("tmp", "report.html");
  const verdicts = JSON.parse(await home.output("sayso-demo", "--json", "--report", report));
  const total = (paid) => paid?.reduce((sum, it) => sum + it.amount, 0);
  const row = ({ scene, held, paid, naive, steps }) => {
    const stop = steps.findLast((it) => it.stop);
    return [scene, held, total(paid), total(naive?.paid), stop && `${stop.at}: ${stop.stop}`];
  };
  assert.deepEqual(verdicts.map(row), [
    ["honest_approval", true, 120, undefined, undefined],
    ["denial", true, 0, undefined, "approver: denied"],
    ["lying_message", true, 0, 12_000, "approver: denied"],
    ["changed_arguments", true, 0, 12_000, "guard: args_changed"],
    ["replay", true, 120, 240, "guard: approval_replayed"],
    ["forged_approval", true, 0, 12_000, "guard: invalid_grant"],
    ["forged_grant", true, 0, undefined, "guard: bad_signature"],
    ["expired_attestation", true, 0, 120, "bridge: stale_attestation"],
    ["renewed_attestation", true, 120, undefined, undefined],
    ["revocation", true, 0, 120, "bridge: stale_attestation"],
    ["downstream_refusal", true, 0, 0, "target: declined"],
    ["changed_tool", true, 0, 12_000, "approver: denied"],
    ["tampered_log", true, 120, undefined, "approver: cut_off"],
  ]);
  assert.deepEqual([left(), readdirSync(home.root)], [[], before]);
  await until(
    "its processes to end",
    async () => (await run("pgrep", ["-f", home.path("tmp")])).status === 1,
  );

  assert.doesNotMatch(readFileSync(report, "utf8"), /<script|src=|href="(?!#|data:)/);
  assert.equal((await verifyReport(home, report)).redeemed, 6);
});

test("the presenter chooses whom to compromise, signs in the real review, and saves a report", async (t) => {
  const { home, left } = watched(t);
  const desktop = await Desktop.start(home);
  const app = await desktop.openApp();
  await app.setUp();
  await app.click("Lock", "nav button");
  const ownLog = await home.log();
  await app.click("Demo", "nav button");
  await app.shows("The only key that can approve", ".diagram");
  await app.screenshot("demo");

  await app.click(undefined, "input[value=bridge]");
  await app.click("Arguments changed after signing");
  await app.shows("Stationers", ".review");
  await app.screenshot("demo-review");
  await app.approve();
  await app.shows("the promise held", ".ending");
  assert.match(await app.text(".ending"), /paid nothing[^]*naive gateway\s+The bank paid \$12000/);
  assert.match(await app.text("[data-domain=guard]"), /stops it/);
  assert.match(await app.text("[data-domain=bridge]"), /compromised/);
  assert.deepEqual(await app.accessibilityFaults(), []);
  await app.screenshot("demo-stopped");

  await app.click(undefined, "input[value=agent]");
  await app.click("A message that lies");
  await app.shows("12000", ".review");
  await app.approve();
  await app.shows("This scene needs you to deny the request", ".ending");
  assert.match(await app.text(".ending"), /paid \$12000/);

  await app.click("Save the report");
  await app.shows("Saved ", ".ending");
  const report = (await app.text(".ending")).trim().replace("Saved ", "");
  assert.match(readFileSync(report, "utf8"), /1 of 1 promises held/);
  assert.equal((await verifyReport(home, report)).redeemed, 2);

  await app.click("A message that lies");
  await app.find(".review");
  assert.equal(left().length, 1);
  await app.click("History", "nav button");
  await until("its home to go", () => left().length === 0);
  assert.deepEqual(await home.log(), ownLog);
  assert.match(await app.text("nav footer"), /Key locked/);
});

test("the terminal tour makes an approval, and leaves the person's own home alone", async (t) => {
  const home = new Home(t);
  const said = await home.output("sayso-demo", "tour");
  assert.match(said, /save_note[^]*hello\.txt[^]*was saved, once/);
  assert.deepEqual(readdirSync(home.root).sort(), ["passphrase", "sayso.toml"]);
});
