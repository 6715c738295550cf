// The real window, on a real keyring.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { test } from "node:test";
import { call, codeOf, server, stdioClient, textOf } from "./support/clients.mjs";
import { Desktop, firstRun } from "./support/desktop.mjs";
import { Home, PASSPHRASE } from "./support/home.mjs";
import { Issuer, PRINCIPAL } from "./support/issuer.mjs";
import { Approver } from "./support/outsider.mjs";
import { binary, freePort, run, until } from "./support/processes.mjs";

test("the SDK's client writes a file through the filesystem server only when the window approves", async (t) => {
  const { home, app } = await firstRun(t);
  mkdirSync(home.path("notes"));
  const client = await stdioClient(home, "files", server("filesystem", home.path("notes")));

  await app.shows("wants to use the tools of files");
  const rules = await app.rules();
  assert.deepEqual([rules.read_text_file, rules.write_file], ["pass", "ask"]);
  await app.screenshot("pin");
  assert.deepEqual(await app.accessibilityFaults(), []);
  await app.approve();
  await app.shows("Enter your passphrase");
  await app.approve("not the passphrase");
  await app.shows("That is not the passphrase");
  await app.approve(PASSPHRASE);
  await app.shows("It is now in effect");
  assert.equal(
    codeOf(await call(client, "list_directory", { path: home.path("notes") })),
    "no error",
  );

  const [path, content] = [home.path("notes", "todo.md"), "# To do\n\n- Buy <b>milk</b>\n- 牛乳"];
  const writing = call(client, "write_file", { path, content });
  await app.shows(path, ".fields");
  assert.ok((await app.text(".fields")).includes(content));
  assert.equal(await app.evaluate(() => document.querySelector(".fields b")), null);
  assert.equal(existsSync(path), false);
  await app.find(".approve");
  await app.screenshot("review");
  await app.approve();
  const written = await writing;
  assert.equal(codeOf(written), "no error");
  assert.equal(readFileSync(path, "utf8"), content);
  await app.shows("It ran once");
  await app.screenshot("outcome");

  const approvals = (await home.events()).map((event) => event.approval).filter(Boolean);
  assert.deepEqual(
    approvals.map((it) => JSON.parse(it.statement).level),
    ["verified", "click"],
  );

  const other = home.path("notes", "secrets.md");
  const denied = call(client, "write_file", { path: other, content: "no" });
  await app.shows(other, ".fields");
  await app.type("reason", "Not that file");
  await app.click("Deny");
  assert.equal(codeOf(await denied), "denied");
  assert.match(textOf(await denied), /Not that file/);
  assert.equal(existsSync(other), false);
});

test("a newcomer's first approval, and the same key after app, daemon and keyring restart", async (t) => {
  const home = new Home(t);
  const desktop = await Desktop.start(home);
  let app = await desktop.openApp();
  await app.type("passphrase", "short");
  await app.type("again", "short");
  await app.screenshot("welcome");
  assert.deepEqual(await app.accessibilityFaults(), []);
  await app.click("Create my key");
  await app.shows("at least 8 characters");
  await app.setUp({ recovery: true });
  await app.click("I have saved it");
  await app.shows("Nothing needs your say-so");
  await app.screenshot("empty");
  const note = home.path("sample", "hello.txt");
  await app.click("Try it");
  await app.shows("hello.txt", ".fields");
  assert.equal(existsSync(note), false);
  await app.approve();
  await app.shows("It ran once");
  assert.match(readFileSync(note, "utf8"), /because you said so/);
  const { approvers } = await home.status();

  await home.output("sayso", "stop");
  await app.shows("Nothing from it can be approved until it is back");
  await app.screenshot("offline");
  assert.deepEqual(await app.accessibilityFaults(), []);
  await app.close();
  await desktop.keyring.stop();
  rmSync(note);
  await desktop.startKeyring();

  app = await desktop.openApp({ GTK_THEME: "Adwaita:dark" });
  await app.shows("Key locked");
  await app.click("Try it");
  await app.type("passphrase", PASSPHRASE);
  await app.find(".approve");
  await app.screenshot("locked-dark");
  await app.approve();
  await until("the note", () => existsSync(note));
  assert.deepEqual((await home.status()).approvers, approvers);
  assert.equal(approvers[0].kind, "keychain");
});

test("the window can sign only the request on its screen, and reach only Sayso's commands", async (t) => {
  const { home, app } = await firstRun(t);
  const client = await stdioClient(home, "recorder", home.recorder());
  await app.shows("wants to use the tools");
  await app.click("Deny");
  await app.shows("Denied");
  const writing = call(client, "write", { n: 1 });
  await app.shows("Exactly what will be sent");
  const [line] = (await app.invoke("next_state", { known: null })).vaults[0].waiting;

  const early = await app.evaluate(
    async (ids) => {
      const { invoke } = window.__TAURI__.core;
      const { digest } = await invoke("open", ids);
      return invoke("approve", { digest }).catch((thrown) => thrown);
    },
    { vault: line.vault, id: line.id },
  );
  assert.equal(early.code, "not_armed");
  assert.equal((await app.invoke("approve", { digest: "0".repeat(64) })).code, "not_armed");
  assert.match(await app.invoke("plugin:window|set_title", { value: "x" }), /not allowed/);
  const markup = () => {
    try {
      document.body.insertAdjacentHTML("beforeend", "<i>markup</i>");
    } catch {}
    return document.querySelector("i");
  };
  assert.equal(await app.evaluate(markup), null);
  assert.deepEqual(home.received(), []);
  await app.click("Deny");
  assert.equal(codeOf(await writing), "denied");
});

test("the review shows the target's principal and freshness, and the history shows refusals", async (t) => {
  const { home, app } = await firstRun(t);
  const issuer = await Issuer.start(t);
  const introspection = `introspection = "${issuer.url}/introspect"\nbudget = "20s"`;
  home.configure({
    targets: issuer.target(
      `command = ${JSON.stringify(home.recorder())}\nask = ["*"]`,
      introspection,
    ),
  });
  const client = await stdioClient(home, "records");
  const writing = call(client, "write", { row: 7 });
  await app.shows(`acts as ${PRINCIPAL}. Its attestation was fresh at`);
  await app.screenshot("attested");
  issuer.isActive = false;
  await app.approve(PASSPHRASE);
  assert.equal(codeOf(await writing), "stale_attestation");
  await app.shows("the issuer says that it is revoked", ".outcome");
  await app.screenshot("refused");

  assert.equal(codeOf(await call(client, "fail")), "stale_attestation");
  await until(
    "both refusals",
    async () => (await app.text(".recent")).match(/Refused/g)?.length === 2,
  );
  assert.deepEqual(home.received(), []);
});

test("a parked request that is approved waits for the agent, and says so", async (t) => {
  const { home, app } = await firstRun(t);
  home.configure({ bridge: 'hold = "100ms"', targets: '[targets.recorder]\nask = ["*"]' });
  const client = await stdioClient(home, "recorder", home.recorder());
  assert.equal(codeOf(await call(client, "write")), "approval_pending");
  await app.approve();
  await app.shows("Approved, waiting for the agent to continue", ".outcome");
  assert.deepEqual(home.received(), []);
  assert.equal(codeOf(await call(client, "write")), "no error");
});

test("when the vault already has an approver, that person is asked to let the app in", async (t) => {
  const home = await Home.paired(t);
  const app = await (await Desktop.start(home)).openApp();
  await app.setUp({ name: "Second" });
  await app.shows("Waiting for an approver");
  await app.screenshot("awaiting-admin");
  const request = await home.request("enrol_approver");
  assert.ok((await home.output("sayso-signer", "list")).includes(await app.text(".code")));
  assert.equal((await home.status()).approvers.length, 1);
  await home.approve(request);
  await app.shows("Nothing needs your say-so");
  assert.deepEqual(
    (await home.status()).approvers.map((it) => it.admin),
    [true, false],
  );
});

test("with no keychain the window says what to do, and makes no key", async (t) => {
  const home = new Home(t);
  const app = await (await Desktop.start(home, { keyring: false })).openApp();
  await app.shows("Install and unlock a Secret Service keychain");
  await app.screenshot("no-keychain");
  assert.equal(existsSync(home.path("app", "key.json")), false);
});

test("with no display the app says what to do", async (t) => {
  const env = { ...new Home(t).env, DISPLAY: "", WAYLAND_DISPLAY: "", GDK_BACKEND: "x11" };
  const { status, stderr } = await run(binary("sayso-app"), [], { env });
  assert.equal(status, 1);
  assert.match(stderr, /no display.*sayso-signer/);
});

test("a shipped build opens no inspector or automation port, where the test build does", async (t) => {
  const desktop = await Desktop.start(new Home(t));
  const isOpen = (port) =>
    new Promise((resolve) => {
      const socket = connect(port, "127.0.0.1", () => resolve(socket.destroy() && true));
      socket.on("error", () => resolve(false));
    });
  for (const [program, opens] of [
    ["sayso-app-automation", true],
    ["sayso-app", false],
  ]) {
    const port = await freePort();
    const debugging = {
      TAURI_WEBVIEW_AUTOMATION: "true",
      WEBKIT_INSPECTOR_SERVER: `127.0.0.1:${port}`,
    };
    const app = desktop.spawn(binary(program), [], debugging);
    // WebKit opens the port before it starts the process that draws the page.
    await until(
      "the page",
      async () => (await run("pgrep", ["-P", app.child.pid, "WebKitWebProces"])).status === 0,
    );
    assert.equal(await isOpen(port), opens, program);
    await app.stop();
  }
});

test("a look-alike letter in the name of someone to enrol is explained", async (t) => {
  const { home, app } = await firstRun(t);
  await new Approver().enrol(home, "\u0410lice");
  await app.shows("U+0410, which only looks like “A”", ".beware");
  await app.screenshot("enrol-look-alike");
});
