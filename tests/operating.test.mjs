// What a supervisor sees of a vault, a bridge and a guard: health, logs, and stopping.

import assert from "node:assert/strict";
import { once } from "node:events";
import { renameSync, writeFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { DatabaseSync } from "node:sqlite";
import { json, text } from "node:stream/consumers";
import { test } from "node:test";
import { Guard } from "./support/guard.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge, localVault } from "./support/outsider.mjs";
import { freePort, listen, run, until } from "./support/processes.mjs";
import { Session, send } from "./support/servers.mjs";

const PRINCIPAL = 'principal = "spiffe://example/records"';

/** Resolves to the status and the body, or to "down". */
async function probe(base, path) {
  const { get } = base.startsWith("https:") ? https : http;
  // The test started this server itself, on loopback.
  const request = get(new URL(path, base), { rejectUnauthorized: false, agent: false });
  const [response] = await once(request, "response").catch(() => []);
  return response ? `${response.statusCode} ${(await text(response)).trim()}` : "down";
}

const health = (base) => Promise.all([probe(base, "/healthz"), probe(base, "/readyz")]);
const READY = ["200 ok", "200 ok"];

function alter(file, statement) {
  const database = new DatabaseSync(file, { timeout: 30_000 });
  database.exec(statement);
  database.close();
}

/** Starts `sayso`. `output` resolves to its lines on standard output once it has ended. */
async function launch(home, server, ...args) {
  const service = home.start("sayso", args);
  const lines = [];
  service.output = (async () => {
    for (;;) lines.push(await service.line());
  })().catch(() => lines);
  service.url = await until(`the ${server}`, () => {
    assert.equal(service.child.exitCode, null, service.stderr);
    return new RegExp(`${server} at (http://[\\d.:]+)`).exec(lines + service.stderr)?.[1];
  });
  return service;
}

/** An MCP server over HTTP whose failures quote all that it was sent. `held` waits for `release`. */
async function startTarget(t) {
  const target = { calls: [] };
  const released = new Promise((resolve) => (target.release = resolve));
  const server = http.createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    const quoted = JSON.stringify([params, request.headers]);
    const reply = (body, status = 200) =>
      response
        .writeHead(status, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, ...body }));
    if (id === undefined) return response.writeHead(202).end();
    if (method === "initialize") {
      const about = { capabilities: { tools: {} }, serverInfo: { name: "mock", version: "1" } };
      return reply({ result: { protocolVersion: "2025-11-25", ...about } });
    }
    if (method === "tools/list") {
      const tools = ["read", "write"].map((name) => ({ name, inputSchema: { type: "object" } }));
      return reply({ result: { tools } });
    }
    target.calls.push(quoted);
    const how = params.arguments?.how;
    if (how === "held") await released;
    if (how === "garbled") return response.end(`?${quoted}`);
    if (how === "dropped") return response.destroy();
    const error = { code: -32000, message: quoted };
    if (how === "error") return reply({ error });
    if (how === "http") return reply({ error }, 500);
    return reply({ result: { content: [{ type: "text", text: quoted }] } });
  });
  target.url = `http://127.0.0.1:${await listen(t, server)}/mcp`;
  return target;
}

/** A daemon, whose target `mock` is direct and whose `records` is the same server behind a guard. */
async function setUp(t, ...flags) {
  const [home, guardHome, target] = [new Home(t), new Home(t), await startTarget(t)];
  await home.serve("--only", "vault");
  const person = await new Approver().enrol(home);
  writeFileSync(guardHome.path("keys.json"), await home.output("sayso", "keys"));
  for (const each of [home, guardHome]) each.env.API_KEY = "canary-header";
  const route = `mcp = "${target.url}?key=canary-query"\nheaders = { X-Key = "\${API_KEY}" }\npass = ["read"]`;
  const child = `command = ${JSON.stringify(home.recorder())}\nenv = { KEY = "canary-environment" }\npass = ["echo"]`;
  guardHome.configure({
    targets: `[guard]\nlisten = "127.0.0.1:0"\n[guard.targets.records]\n${route}\n${PRINCIPAL}
[guard.targets.far]\n${child}\nprincipal = "spiffe://example/far"`,
  });
  home.env.GUARD_TOKEN = await guardHome.output("sayso", "guard", "token", "bridge");
  const guard = await launch(guardHome, "guard", "guard", ...flags);
  await until("the tables for a bridge", () => guard.stderr.split("client_secret").length === 3);
  const guarded = guard.stderr
    .replaceAll(/^sayso: .*$/gm, "")
    .replaceAll(/^principal = /gm, 'pass = ["read", "echo"]\n$&')
    .replaceAll(".attestation]", '.attestation]\nbudget = "20s"');
  const gone = `mcp = "http://127.0.0.1:${await freePort()}/?key=canary-query"`;
  home.configure({
    targets: `${guarded}\n[targets.mock]\n${route}\nprincipal = "self"\n[targets.near]\n${child}
[targets.gone]\n${gone}\nprincipal = "self"`,
  });
  const token = await home.output("sayso", "token", "ci");
  await home.daemon.stop();
  const daemon = await launch(home, "bridge", "serve", ...flags);
  const open = (name) => Session.open(new URL(`/mcp/${name}`, daemon.url), token);

  /** Makes a call, and resolves once it waits for a decision. */
  async function file(session, ...call) {
    const known = new Set((await person.ask("inbox")).map(({ id }) => id));
    let early;
    const answer = session.call(...call).then((it) => (early = it));
    const { id } = await until("the request", async () => {
      assert.equal(early, undefined);
      return (await person.ask("inbox")).find((it) => it.kind !== "trust" && !known.has(it.id));
    });
    return { id, answer };
  }

  return { home, target, person, guard, daemon, token, open, file };
}

const childrenOf = async ({ child }) =>
  (await run("pgrep", ["-P", String(child.pid)])).stdout.split("\n").filter(Boolean);

async function assertEndedWell(service, children) {
  assert.deepEqual(await service.exited, [0, null], service.stderr);
  assert.notEqual(children.length, 0);
  for (const pid of children) assert.throws(() => process.kill(Number(pid), 0), { code: "ESRCH" });
}

/** The last thing that the audit log says of a request. */
async function fateOf(home, id) {
  const events = await home.events();
  const { type, outcome } = events.findLast((event) => event.request === id);
  return outcome ?? type;
}

test("a vault is ready while its database answers, and a bridge while its vault is", async (t) => {
  const [home, far] = [new Home(t), new Home(t)];
  await home.serve("--only", "vault");
  far.env.SAYSO_VAULT = await home.output("sayso", "token", "far", "--bridge");
  const bridge = await launch(far, "bridge", "serve", "--only", "bridge");
  const both = () => Promise.all([health(localVault(home).url), health(bridge.url)]);
  const unready = ["200 ok", "503 vault_unavailable"];
  assert.deepEqual(await both(), [READY, READY]);

  alter(home.path("vault", "vault.db"), "ALTER TABLE head RENAME TO aside");
  assert.deepEqual(await both(), [unready, unready]);
  alter(home.path("vault", "vault.db"), "ALTER TABLE aside RENAME TO head");
  assert.deepEqual(await both(), [READY, READY]);

  await home.daemon.stop();
  assert.deepEqual(await both(), [["down", "down"], unready]);
  await home.serve("--only", "vault");
  assert.deepEqual(await both(), [READY, READY]);

  await home.output("sayso", "token", "far", "--bridge", "--revoke");
  assert.match(await probe(bridge.url, "/readyz"), /^503 \w+$/);
});

test("a guard is ready while it has its keys and its database", async (t) => {
  const home = new Home(t);
  await home.serve("--only", "vault");
  await new Approver().enrol(home);
  const command = JSON.stringify(home.recorder());
  const tables = () => `[guard.targets.records]\ncommand = ${command}\n${PRINCIPAL}`;
  const guard = await Guard.trusting(home, tables);
  assert.deepEqual(await health(guard.url), READY);

  renameSync(guard.path("keys.json"), guard.path("aside"));
  assert.deepEqual(await health(guard.url), ["200 ok", "503 key_unavailable"]);
  renameSync(guard.path("aside"), guard.path("keys.json"));
  assert.deepEqual(await health(guard.url), READY);

  alter(guard.path("guard", "guard.db"), "ALTER TABLE began RENAME TO aside");
  assert.deepEqual(await health(guard.url), ["200 ok", "503 internal"]);
});

/** Has every kind of decision and failure happen, with a canary in all that is private. */
async function plantCanaries(t, format) {
  const site = await setUp(t, "--log", format);
  const { home, target, person, guard, daemon, token, open, file } = site;
  const meta = { "sayso/binding_message": "canary-message", "canary-key": "canary-meta" };
  const args = (how) => ({ how, "canary-name": "canary-argument" });
  const [approved, denied] = [[], []];
  for (const name of ["mock", "records"]) {
    const session = await open(name);
    for (const how of ["well", "error", "http", "garbled", "dropped"]) {
      await session.call("read", args(how), meta);
      const { id, answer } = await file(session, "write", args(how), meta);
      await person.approve(id);
      await answer;
      approved.push({ id, name, how });
    }
    const { id, answer } = await file(session, "write", args("well"), meta);
    await person.approve(id, (statement) => (statement.call.command = "canary-statement"));
    await person.ask(`requests/${id}/deny`, { reason: "canary-reason" });
    assert.match((await answer).body, /canary-reason/);
    denied.push(id);
  }
  assert.equal(target.calls.length, 20);
  for (const call of target.calls) assert.match(call, /canary-argument.*canary-header/);
  await open("gone");
  await (await open("near")).call("echo", args());

  const direct = await Session.open(new URL("/mcp/records", guard.url), home.env.GUARD_TOKEN);
  await direct.call("write", args());
  await direct.call("canary-tool", args(), { "sayso/grant": "canary-grant" });
  for (const session of [direct, await open("mock")]) {
    await session.send('{"canary-broken');
    await session.send('{"jsonrpc":"2.0","id":"canary-id","canary-twice":1,"canary-twice":2}');
    await session.call("write", args(), { "sayso/binding_message": "canary-long".repeat(100) });
    await send(new URL("/mcp/canary-path", session.url), session.token, "{}");
    await send(session.url, session.token, "{}", { origin: "https://canary-origin.example" });
    for (let at = 0; at < 61; at++) await send(session.url, "canary-token", "{}");
  }
  const bridge = new Bridge(home);
  await bridge.submit({ ...Bridge.call(args()), kind: "canary-kind" });
  await send(new URL("/v1/pairings/claim", person.vault.url), "canary-link", '"canary-claim"');
  alter(home.path("vault", "vault.db"), "ALTER TABLE bodies RENAME TO aside");
  assert.equal((await bridge.submit(Bridge.call(args()))).code, "vault_unavailable");

  const { operator_token, bridge_token } = person.vault;
  const secrets = [token, home.env.GUARD_TOKEN, person.token, operator_token, bridge_token];
  for (const service of [daemon, guard]) {
    await service.stop();
    const all = `${(await service.output).join("\n")}\n${service.stderr}`;
    // "eyJ" starts every JWT, so grants and attestations too.
    for (const secret of ["canary", "eyJ", ...secrets])
      assert.deepEqual(
        all.split("\n").filter((line) => line.includes(secret)),
        [],
      );
    assert.match(all, /an address has reached a limit/);
  }
  return { ...site, approved, denied };
}

test("JSON logs have each decision, one object a line, and nothing private", async (t) => {
  const { home, daemon, guard, approved, denied } = await plantCanaries(t, "json");
  const parsed = async ({ output }) => (await output).map((line) => JSON.parse(line));
  const [own, guards] = [await parsed(daemon), await parsed(guard)];
  for (const { timestamp, level, message } of [...own, ...guards])
    assert.ok(Date.parse(timestamp) && level && message);
  assert.equal(daemon.stderr, "");

  const recorded = own.filter((it) => it.message === "recorded");
  const entries = (await home.log()).map((entry) => JSON.parse(entry)).slice(recorded[0].seq - 1);
  assert.deepEqual(
    recorded.map(({ seq, event, request, outcome }) => [seq, event, request, outcome]),
    entries.map(({ seq, event }) => [seq, event.type, event.request, event.outcome]),
  );
  const story = (lines, id) =>
    lines.filter((it) => it.request === id).map((it) => it.event ?? it.message);
  for (const { id, name, how } of approved) {
    const told = story(own, id);
    for (const step of ["requested", "approved", "redeemed", "reported", "sent"])
      assert.ok(told.includes(step), `${name}, ${how}: ${told}`);
    if (name === "records") assert.deepEqual(story(guards, id).slice(0, 2), ["spent", "sent"]);
  }
  for (const id of denied) {
    assert.ok(story(own, id).includes("denied"));
    assert.ok(own.some((it) => it.request === id && it.code === "denied"));
  }
  assert.ok(guards.some((it) => it.message === "refused" && it.on === "records" && it.code));
  assert.ok(own.some((it) => it.level === "ERROR" && /storage failed/.test(it.message)));
  assert.deepEqual([own.at(-1).message, guards.at(-1).message], ["stopped", "stopped"]);
});

test("text logs have faults, on standard error, and nothing private", async (t) => {
  const { daemon, guard } = await plantCanaries(t, "text");
  assert.deepEqual([await daemon.output, await guard.output], [[], []]);
  assert.match(daemon.stderr, /^sayso: the vault's storage failed/m);
});

test("a start that fails does not print the database's password", async (t) => {
  const home = new Home(t);
  const target = `[guard.targets.records]\ncommand = ["true"]\n${PRINCIPAL}`;
  const keys = 'listen = "127.0.0.1:0"\ndatabase = "${DATABASE}"';
  writeFileSync(home.path("sayso.toml"), `[vault]\n${keys}\n[guard]\n${keys}\n${target}`);
  const place = `user:canary@127.0.0.1:${await freePort()}`;
  for (const url of [
    `postgres://${place}/sayso`,
    `postgres://${place}x/sayso`,
    `postgres://${place}/sayso?sslmode=wrong`,
    `mysql://${place}/sayso`,
  ]) {
    home.env.DATABASE = url;
    for (const command of [["serve", "--only", "vault"], ["guard"]]) {
      const { status, stdout, stderr } = await home.run("sayso", [...command, "--log", "json"]);
      assert.equal(status, 1);
      assert.match(stderr, /database/);
      assert.doesNotMatch(stdout + stderr, /canary/);
    }
  }
});

test("on SIGTERM the daemon finishes and reports sent calls, withdraws the rest, and leaves no child", async (t) => {
  const { home, target, person, daemon, open, file } = await setUp(t);
  const [mock, near] = [await open("mock"), await open("near")];
  const sent = await file(mock, "write", { how: "held" });
  const endless = await file(near, "hang");
  const waiting = await file(near, "write");
  for (const { id } of [sent, endless]) await person.approve(id);
  await until("both calls to arrive", () => target.calls.length && home.received().length);
  const children = await childrenOf(daemon);

  daemon.child.kill("SIGTERM");
  await until("it to stop listening", async () => (await probe(daemon.url, "/readyz")) === "down");
  assert.match((await waiting.answer).body, /"isError":true/);
  target.release();
  assert.match((await sent.answer).body, /sayso\/receipt/);
  assert.doesNotMatch((await sent.answer).body, /isError/);
  assert.match((await endless.answer).body, /outcome_unknown/);

  await assertEndedWell(daemon, children);
  assert.deepEqual(await Promise.all([sent, endless, waiting].map(({ id }) => fateOf(home, id))), [
    "succeeded",
    "unknown",
    "withdrawn",
  ]);
  assert.equal(home.received().length, 1);
});

test("on SIGTERM a guard finishes a sent call, and leaves no child", async (t) => {
  const { home, target, person, guard, open, file } = await setUp(t);
  await (await open("far")).call("echo");
  const { id, answer } = await file(await open("records"), "write", { how: "held" });
  await person.approve(id);
  await until("the call to arrive", () => target.calls.length);
  const children = await childrenOf(guard);

  guard.child.kill("SIGTERM");
  await until("it to stop listening", async () => (await probe(guard.url, "/readyz")) === "down");
  target.release();
  assert.doesNotMatch((await answer).body, /isError/);
  assert.equal(await home.outcome(id), "succeeded");
  await assertEndedWell(guard, children);
});
