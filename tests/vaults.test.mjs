// In the app: several vaults, links, and the life of the keychain key.

import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Desktop, firstRun } from "./support/desktop.mjs";
import { Home, PASSPHRASE } from "./support/home.mjs";
import { Approver, Bridge, localVault } from "./support/outsider.mjs";
import { binary, until } from "./support/processes.mjs";
import { SAMPLES } from "./support/samples.mjs";

async function accept(app, name) {
  await app.shows("Pair with another vault?");
  await app.type("name", name);
  await app.type("passphrase", PASSPHRASE);
  await app.click("Pair");
  await app.shows("Is this the same code?");
}

test("a link that starts the app waits through its first run, and pairs only on the same code", async (t) => {
  const [home, remote] = [new Home(t), await Home.served(t)];
  const app = await (await Desktop.start(home)).openApp({}, [await remote.link()]);
  await app.setUp();
  await app.shows("Pair with another vault?");
  await app.screenshot("offer");
  await accept(app, "Build server");
  await app.screenshot("compare");
  assert.deepEqual(await app.accessibilityFaults(), []);
  await app.click("It is different");
  await app.shows("Nothing needs your say-so");
  assert.deepEqual(
    [
      (await remote.status()).approvers,
      (await app.invoke("next_state", { known: null })).vaults.length,
    ],
    [[], 1],
  );
});

test("two vaults share one inbox, a request's link only opens it, and a changed key is refused loudly", async (t) => {
  const [{ home, desktop, app }, remote] = [await firstRun(t), await Home.served(t)];
  await app.settings("Pair with another vault");
  await app.type("link", ` ${await remote.link()}`);
  await app.click("Continue");
  await accept(app, "Build server");
  await app.click("It is the same");
  await app.shows("Nothing needs your say-so");

  await new Bridge(home).submit(SAMPLES.shell);
  await app.shows("via This computer", ".review");
  const bridge = new Bridge(remote);
  const { id } = await bridge.submit(SAMPLES.edit);
  await app.shows("via Build server", ".waiting");
  await desktop.output(binary("sayso-app"), `sayso://request/${id}/approve`);
  await app.shows("A link was refused");
  await app.click("Dismiss");
  await desktop.output(binary("sayso-app"), `sayso://request/${id}`);
  await app.shows("via Build server", ".review");
  await app.readToEnd();
  await app.screenshot("two-vaults");
  assert.equal((await remote.status()).pending, 1);
  await app.approve();
  assert.equal((await bridge.ask(`requests/${id}/decision`)).state, "approved");

  const { host } = new URL(localVault(remote).url);
  await remote.daemon.stop();
  rmSync(remote.path("vault"), { recursive: true });
  writeFileSync(remote.path("sayso.toml"), `[vault]\nlisten = "${host}"`);
  await remote.serve("--only", "vault");
  await app.shows("Build server is not the vault that you paired with");
  await app.screenshot("key-changed");
  await desktop.output(binary("sayso-app"), await remote.link());
  await app.shows("under another key than the link");
  await app.settings("Unpair");
  await app.click("Unpair");
  await until("it to be gone", async () => !(await app.text()).includes("Build server is not"));
});

test("the key locks on demand and when idle, requests still arrive, and its passphrase can be changed", async (t) => {
  const { home, app } = await firstRun(t);
  const bridge = new Bridge(home);
  await app.settings("Change the passphrase");
  for (const [name, text] of [
    ["old", PASSPHRASE],
    ["new", "a newer passphrase"],
    ["again", "a newer passphrase"],
  ])
    await app.type(name, text);
  await app.click("Change it");
  await app.shows("Your passphrase is changed");
  await app.click("Lock", "nav button");
  await app.shows("Key locked");
  await app.click("Sayso", "nav button");

  await app.invoke("save_settings", { settings: { lock_after_seconds: 2 } });
  await bridge.submit(SAMPLES.shell);
  await app.approve(PASSPHRASE);
  await app.shows("That is not the passphrase");
  await app.approve("a newer passphrase");
  await app.shows("Key unlocked");
  await app.shows("Key locked");

  const { id } = await bridge.submit(SAMPLES.edit);
  await app.shows("edit_file", ".review");
  const { digest } = await app.invoke("open", { id, vault: bridge.vault.id });
  await until(
    "a click to be refused",
    async () => (await app.invoke("approve", { digest })).code === "key_locked",
  );
});

test("after a forgotten passphrase, the recovery key from the first run lets a new key in", async (t) => {
  const home = new Home(t);
  const app = await (await Desktop.start(home)).openApp();
  await app.setUp({ recovery: true });
  await app.shows("Write down your recovery key");
  await app.screenshot("recovery");
  const written = await app.text(".code");
  await app.click("I have saved it");
  await app.settings("I forgot my passphrase");
  await app.click("Start over");
  await app.setUp();
  await app.shows("Waiting for an approver");
  await app.type("recovery", "0".repeat(64));
  await app.screenshot("awaiting-admin");
  await app.click("Use my recovery key");
  await app.shows("does not know that recovery key");
  await app.type("recovery", written);
  await app.click("Use my recovery key");
  await app.shows("Key unlocked");
  const keys = (await home.status()).approvers.map((key) => [key.name, key.kind, key.admin]);
  assert.deepEqual(keys, [
    ["Me", "keychain", true],
    ["Me", "recovery", true],
    ["Me", "keychain", true],
  ]);
});

test("what secret-tool reads from the keychain, with the app's files, is not enough to sign", async (t) => {
  const { home, desktop } = await firstRun(t);
  const entry = await desktop.output("secret-tool", "lookup", "service", "Sayso");
  const { token } = JSON.parse(readFileSync(home.path("app", "vaults.json")))[0].access;
  const [{ id }] = (await home.status()).approvers;
  const request = (await new Bridge(home).submit(Bridge.call())).id;

  const { salt, nonce, ciphertext } = JSON.parse(entry);
  const bytes = Buffer.concat(
    [salt, nonce, ciphertext].map((text) => Buffer.from(text, "base64url")),
  );
  for (let at = 0; at + 32 <= bytes.length; at++) {
    const thief = Object.assign(new Approver(bytes.subarray(at, at + 32)), {
      id,
      token,
      vault: localVault(home),
    });
    assert.equal((await thief.approve(request)).code, "bad_signature");
  }
});
