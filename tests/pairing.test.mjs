// Enrolling approvers, and the terminal signer's own guards.

import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Home, PASSPHRASE } from "./support/home.mjs";
import { Approver, Bridge, api, localVault } from "./support/outsider.mjs";
import { until } from "./support/processes.mjs";

const tryPairing = (home, link) =>
  home.run("sayso-signer", ["pair", link, "--yes", ...home.unlock]);
const codeIn = (process) =>
  until("a short code", () => /\d{4} \d{4} \d{4} \d{4}/.exec(process.stderr)?.[0]);

test("both ends show one code, and nothing is paired unless both agree", async (t) => {
  const home = await Home.served(t);
  for (const [operatorSays, signerSays, approvers] of [
    ["n", "y", 0],
    ["y", "n", 0],
    ["y", "y", 1],
  ]) {
    const operator = home.start("sayso", ["pair"]);
    const signer = home.start("sayso-signer", ["pair", await operator.line(), ...home.unlock]);
    assert.equal(await codeIn(operator), await codeIn(signer));
    operator.child.stdin.end(`${operatorSays}\n`);
    signer.child.stdin.end(`${signerSays}\n`);
    const statuses = [(await operator.exited)[0], (await signer.exited)[0]];
    assert.deepEqual(statuses, approvers ? [0, 0] : [1, 1]);
    assert.equal((await home.status()).approvers.length, approvers);
  }
  assert.deepEqual(await home.list(), []);
});

test("a used link, an altered one, and one with another vault's key all fail", async (t) => {
  const [home, elsewhere] = [await Home.served(t), await Home.served(t)];
  const link = await home.link();
  const altered = (name, value) =>
    Object.assign(new URL(link), {
      search: new URLSearchParams({
        ...Object.fromEntries(new URL(link).searchParams),
        [name]: value,
      }),
    }).href;
  assert.match((await tryPairing(home, altered("token", "guess"))).stderr, /pairing_failed/);
  assert.match(
    (await tryPairing(home, altered("key", localVault(elsewhere).key))).stderr,
    /vault_key_changed/,
  );
  assert.match((await tryPairing(home, link.slice(0, 60))).stderr, /pairing_failed/);
  assert.match((await home.run("sayso-signer", ["list"])).stderr, /not paired/);
  await home.pair(link);
  assert.match((await tryPairing(elsewhere, link)).stderr, /already been used/);

  const pairings = readFileSync(home.path("signer", "vaults.json"), "utf8");
  const impostor = new URL(await elsewhere.link());
  impostor.searchParams.set("key", localVault(home).key);
  assert.match((await tryPairing(home, impostor.href)).stderr, /vault_key_changed/);
  assert.equal(readFileSync(home.path("signer", "vaults.json"), "utf8"), pairings);
  assert.equal((await home.status()).approvers.length, 1);
});

test("a link never replaces a pin, and a replaced vault is refused", async (t) => {
  const home = await Home.paired(t);
  const { url } = localVault(home);
  await home.daemon.stop();
  rmSync(home.path("vault"), { recursive: true });
  writeFileSync(home.path("sayso.toml"), `[vault]\nlisten = "${new URL(url).host}"`);
  await home.serve("--only", "vault");
  assert.match((await home.run("sayso-signer", ["list"])).stderr, /vault_key_changed/);
  assert.match((await tryPairing(home, await home.link())).stderr, /vault_key_changed/);
  await home.output("sayso-signer", "unpair", url);
  await home.pair();
  assert.deepEqual(await home.list(), []);
});

test("after the first approver, only an admin's verified approval enrols another", async (t) => {
  const home = await Home.paired(t);
  const second = await new Approver().enrol(home);
  assert.equal((await second.ask("inbox")).code, "unauthorized");
  await home.approve("enrol_approver");
  assert.deepEqual(await second.ask("inbox"), []);

  const third = tryPairing(new Home(t), await home.link());
  const { id } = await home.request("enrol_approver");
  assert.deepEqual(await second.ask("inbox"), []);
  const [{ access }] = JSON.parse(readFileSync(home.path("signer", "vaults.json")));
  const request = await api(second.vault, access.token, `requests/${id}`);
  const approve = (edit) => second.ask(`requests/${id}/approve`, second.approval(request, edit));
  assert.equal((await approve((it) => (it.level = "click"))).code, "level_too_low");
  assert.equal((await approve()).code, "not_admin");
  await home.deny("enrol_approver");
  assert.match((await third).stderr, /denied the enrolment/);
  assert.equal((await home.status()).approvers.length, 2);
});

test("the signer signs only with the passphrase, and only the digest that was read", async (t) => {
  const home = await Home.paired(t);
  await new Bridge(home).submit(Bridge.call());
  const { id, digest } = await home.request("pay");
  const approve = (which, passphrase) => {
    writeFileSync(home.path("typed"), passphrase);
    return home.run("sayso-signer", [
      "approve",
      id,
      "--digest",
      which,
      "--passphrase-file",
      home.path("typed"),
    ]);
  };
  assert.match((await approve(digest, "wrong")).stderr, /wrong_passphrase/);
  assert.match((await approve("0".repeat(64), PASSPHRASE)).stderr, /call_changed/);
  assert.equal((await home.list()).length, 1);
  assert.equal((await approve(digest, `\ufeff${PASSPHRASE}\r\n`)).status, 0);
  assert.deepEqual(await home.list(), []);
});

test("no request can write a control character to the terminal", async (t) => {
  const home = await Home.paired(t);
  const hostile = "a\u001b[2K\r\u009b1m\u202e\u200b\nb";
  const call = Bridge.call({ [hostile]: hostile }, { name: hostile, location: hostile });
  await new Bridge(home).submit({
    ...call,
    command: hostile,
    binding_message: hostile,
    requester: { name: hostile, authenticated: false },
  });
  const shown = await home.output("sayso-signer", "list");
  assert.doesNotMatch(shown.replaceAll("\n", ""), /[\p{Cc}\p{Cf}]/u);
  assert.doesNotMatch(shown, /^b/m);
  assert.match(shown, /U\+001B.*U\+000D.*U\+009B.*U\+202E.*U\+200B/);
});
