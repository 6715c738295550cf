// A passkey in real Chromium, with its virtual authenticator.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import canonicalize from "canonicalize";
import { call, codeOf, stdioClient } from "./support/clients.mjs";
import { firstRun } from "./support/desktop.mjs";
import { Guard } from "./support/guard.mjs";
import { PASSPHRASE } from "./support/home.mjs";
import { Approver, Bridge, localVault, sha256 } from "./support/outsider.mjs";
import { atEnd, freePort, listen, start, until } from "./support/processes.mjs";
import { Window } from "./support/window.mjs";

async function chromium(home) {
  const port = await freePort();
  const browser = new Window(
    `http://127.0.0.1:${port}`,
    start(home.t, "chromedriver", [`--port=${port}`]),
  );
  await until("ChromeDriver", () => fetch(`${browser.url}/status`).catch(() => false));
  const quiet = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  const onlyHere = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost";
  const args = [
    "--headless",
    "--disable-gpu",
    onlyHere,
    ...quiet,
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
  ];
  const { sessionId } = await browser.send("/session", {
    capabilities: { alwaysMatch: { "goog:chromeOptions": { args } } },
  });
  browser.url += `/session/${sessionId}`;
  atEnd(home.t, () => browser.close());
  const authenticator = {
    protocol: "ctap2",
    transport: "internal",
    hasResidentKey: true,
    hasUserVerification: true,
    isUserVerified: true,
  };
  await browser.send("/webauthn/authenticator", authenticator);

  /** Opens the address that the app gave to the system browser, and goes through with it. */
  browser.follow = async () => {
    const file = home.path("opened");
    const url = await until(
      "the browser to be opened",
      () => existsSync(file) && readFileSync(file, "utf8").trim(),
    );
    rmSync(file);
    await browser.send("/url", { url });
    await browser.find("button");
    assert.equal(
      (await fetch(`${url}options`, { method: "POST" })).status,
      410,
      "the page works once",
    );
    await browser.screenshot("passkey-page");
    await browser.click("Continue");
    await browser.shows("Done");
  };
  return browser;
}

/** Runs in the page. */
async function assertion(challenge, credential, userVerification) {
  const allowCredentials = [{ type: "public-key", id: new Uint8Array(credential) }];
  const publicKey = {
    challenge: new Uint8Array(challenge),
    rpId: "localhost",
    allowCredentials,
    userVerification,
  };
  const { response } = (await navigator.credentials.get({ publicKey })).toJSON();
  return {
    authenticator_data: response.authenticatorData,
    client_data: response.clientDataJSON,
    signature: response.signature,
  };
}

test("a passkey is enrolled and approves a call behind a guard, and no other assertion will do", async (t) => {
  const { home, app } = await firstRun(t);
  const browser = await chromium(home);
  await app.settings("Add a passkey");
  await app.type("passkey-passphrase", PASSPHRASE);
  await app.click("Add a passkey", "form button");
  await browser.follow();
  await app.shows("Your passkey is enrolled");
  await app.screenshot("settings");
  assert.deepEqual(await app.accessibilityFaults(), []);

  const guard = await Guard.trusting(
    home,
    (own) =>
      `[guard.targets.records]\ncommand = ${JSON.stringify(own.recorder())}\nprincipal = "records"\nkeys = ["passkey"]`,
  );
  guard.connect(home);
  const client = await stdioClient(home, "records");
  await app.click("Pin a server", "nav button");
  await app.click("Deny");
  await app.shows("Denied", ".outcome");
  const writing = call(client, "write", { row: 7 });
  await app.shows("the tool write");
  await app.readToEnd();
  assert.equal(await app.evaluate(() => document.querySelector("input[type=password]")), null);
  await app.screenshot("passkey-review");
  await app.click("Use passkey");
  await browser.follow();
  assert.equal(codeOf(await writing), "no error");
  assert.equal(guard.received().length, 1);

  const { port, registration } = JSON.parse(readFileSync(home.path("app", "passkey.json")));
  const { token } = JSON.parse(readFileSync(home.path("app", "vaults.json")))[0].access;
  const signer = Object.assign(new Approver(), {
    token,
    vault: localVault(home),
    id: sha256(canonicalize({ passkey: registration })),
  });
  const page = () =>
    createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end());
  await listen(t, page(), port);
  const otherPort = await listen(t, page());
  const sign = async (origin, text, verification = "required") => {
    await browser.send("/url", { url: origin });
    const [challenge, credential] = [
      createHash("sha256").update(text).digest(),
      Buffer.from(registration.credential_id, "base64url"),
    ];
    return {
      webauthn: await browser.evaluate(assertion, [...challenge], [...credential], verification),
    };
  };

  const bridge = new Bridge(home);
  const [first, second] = [await bridge.submit(Bridge.call()), await bridge.submit(Bridge.call())];
  const { statement } = signer.approval(await signer.ask(`requests/${first.id}`));
  const offer = (proof, id = first.id) =>
    signer.ask(`requests/${id}/approve`, { statement, proof });
  const own = `http://localhost:${port}/`;
  assert.match((await offer(await sign(own, `${statement} `))).cause, /challenge/i);
  assert.match(
    (await offer(await sign(`http://localhost:${otherPort}/`, statement))).cause,
    /origin/i,
  );

  const unverified = await sign(own, statement, "discouraged");
  assert.equal(Buffer.from(unverified.webauthn.authenticator_data, "base64url")[32] & 4, 0);
  assert.match((await offer(unverified)).cause, /verif/i);
  const honest = await sign(own, statement);
  assert.equal(await offer(honest), null);
  assert.deepEqual(
    [(await offer(honest)).code, (await offer(honest, second.id)).code],
    ["approval_replayed", "approval_replayed"],
  );
});

test("a passkey that has been revoked is replaced by adding another", async (t) => {
  const { home, app } = await firstRun(t);
  const browser = await chromium(home);
  const enrolled = async () =>
    (await home.status()).approvers.find((key) => key.kind === "passkey");
  const add = async () => {
    await app.type("passkey-passphrase", PASSPHRASE);
    await app.click("Add a passkey", "form button");
    await browser.follow();
    return (await until("the passkey", enrolled)).id;
  };
  await app.settings("Add a passkey");
  const first = await add();
  await app.shows("Your passkey is enrolled");
  await home.output("sayso", "revoke", first);
  assert.notEqual(await add(), first);
});
