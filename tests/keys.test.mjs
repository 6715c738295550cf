// The daemon never holds an approver's private key.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { connect, createServer } from "node:tls";
import { xchacha20poly1305 } from "@noble/ciphers/chacha.js";
import { argon2id } from "@noble/hashes/argon2.js";
import canonicalize from "canonicalize";
import { Desktop } from "./support/desktop.mjs";
import { vaultKey } from "./support/grants.mjs";
import { Home, PASSPHRASE } from "./support/home.mjs";
import { Approver, localVault, sha256 } from "./support/outsider.mjs";
import { TESTS, freePort, listen, run } from "./support/processes.mjs";

const bytes = (text) => Buffer.from(text, "base64url");

test("the sayso binary links neither the signer nor anything that opens a key", async () => {
  const tree = async (name) => {
    const args = [
      "tree",
      "--locked",
      "--package",
      name,
      "--edges",
      "normal",
      "--prefix",
      "none",
      "--format",
      "{p}",
    ];
    const { status, stdout, stderr } = await run("cargo", args, { cwd: TESTS });
    assert.equal(status, 0, stderr);
    const crates = stdout.split("\n").map((line) => line.split(" ")[0]);
    return ["sayso-signer", "keyring", "passkey"].filter((crate) => crates.includes(crate));
  };
  assert.deepEqual(await tree("sayso"), []);
  assert.equal((await tree("sayso-app")).length, 3);
});

function unseal(sealed, publicKey) {
  const cost = { m: sealed.memory_kib, t: sealed.passes, p: sealed.lanes, dkLen: 32 };
  const key = argon2id(PASSPHRASE, bytes(sealed.salt), cost);
  const id = Buffer.from(sha256(canonicalize(publicKey)), "hex");
  return Buffer.from(
    xchacha20poly1305(key, bytes(sealed.nonce), id).decrypt(bytes(sealed.ciphertext)),
  );
}

/** Sits between every client and the vault, with the vault's own key, and keeps the plain text. */
async function tap(t, home, port, vaultPort) {
  const key = vaultKey(home);
  const options = { host: "127.0.0.1", port: vaultPort, rejectUnauthorized: false };
  const cert = await new Promise((resolve) => {
    const probe = connect(options, () =>
      resolve(probe.getPeerX509Certificate().toString(), probe.destroy()),
    );
  });
  const traffic = [];
  const server = createServer(
    { key: key.export({ format: "pem", type: "pkcs8" }), cert },
    (client) => {
      const vault = connect(options);
      for (const [from, to] of [
        [client, vault],
        [vault, client],
      ]) {
        from
          .on("data", (chunk) => traffic.push(chunk))
          .on("error", () => to.destroy())
          .pipe(to);
      }
    },
  );
  await listen(t, server, port);
  return traffic;
}

test("neither kind of private key, sealed or not, is in the daemon's files or traffic", async (t) => {
  const home = await Home.served(t);
  const [local, port] = [localVault(home), await freePort()];
  const traffic = await tap(t, home, port, Number(new URL(local.url).port));
  writeFileSync(
    home.path("vault", "local.json"),
    JSON.stringify({ ...local, url: `https://127.0.0.1:${port}/` }),
  );

  const desktop = await Desktop.start(home);
  const app = await desktop.openApp();
  await app.setUp({ name: process.env.USER || "Me" });
  await app.shows("Nothing needs your say-so");
  const pairing = home.pair();
  await app.shows("wants to add a key for");
  await app.screenshot("enrol");
  await app.approve(PASSPHRASE);
  await pairing;
  await app.click("Close");
  await app.click("Try it");
  await home.approve("save_note");
  await app.shows("It ran once");

  const [ours, theirs] = ["app", "signer"].map((folder) =>
    JSON.parse(readFileSync(home.path(folder, "key.json"))),
  );
  assert.equal(ours.sealed, null);
  const inKeychain = JSON.parse(await desktop.output("secret-tool", "lookup", "service", "Sayso"));
  const seed = unseal(inKeychain, ours.public);
  assert.deepEqual(new Approver(seed).key, ours.public);
  // In a COSE key, the private scalar is the 32-byte string labelled -4.
  const cose = unseal(theirs.sealed, theirs.public);
  const scalar = cose.subarray(cose.lastIndexOf(Buffer.from("235820", "hex")) + 3).subarray(0, 32);
  assert.equal(scalar.length, 32);

  const files = ["vault", "bridge"].flatMap((folder) =>
    readdirSync(home.path(folder)).map((name) => readFileSync(home.path(folder, name))),
  );
  for (const haystack of [Buffer.concat(files), Buffer.concat(traffic)]) {
    assert.ok(
      haystack.includes(ours.public.keychain) && haystack.includes("sayso/statement"),
      "the search sees what is there",
    );
    for (const secret of [
      seed,
      scalar,
      bytes(inKeychain.ciphertext),
      bytes(theirs.sealed.ciphertext),
      Buffer.from(PASSPHRASE),
    ]) {
      const spellings = [
        secret,
        secret.toString("hex"),
        secret.toString("base64url"),
        secret.toString("base64"),
        secret.join(","),
      ];
      assert.deepEqual(
        spellings.filter((spelling) => haystack.includes(spelling)),
        [],
      );
    }
  }
});
