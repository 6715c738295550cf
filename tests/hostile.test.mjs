// A hostile bridge and a hostile vault against a guard. Each verdict is what the target received.

import assert from "node:assert/strict";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { WRITE_TOOL, mintGrant } from "./support/grants.mjs";
import { Guard } from "./support/guard.mjs";
import { Home } from "./support/home.mjs";
import { startAgent } from "./support/issuer.mjs";
import { Approver, Bridge, termsOf } from "./support/outsider.mjs";

const randomId = () => randomBytes(16).toString("hex");

/** The test holds the vault's own key, and the person signs whatever it shows them. */
async function setUp(t) {
  const home = await Home.served(t);
  const person = await new Approver().enrol(home);
  const guard = await Guard.trusting(
    home,
    async (own) => `[guard.targets.tools]
command = ${JSON.stringify(own.recorder())}\nprincipal = "tools"\npass = ["echo"]\nblock = ["crash"]
[guard.targets.agent]\na2a = "${await startAgent(own)}"\nprincipal = "agent"\nblock = ["cancel_task"]`,
  );

  const signed = (call, { by = person, edit } = {}) => {
    const request = { id: randomId(), call, expires_at: Date.now() + 600_000 };
    return {
      jti: request.id,
      aud: call.target.principal,
      approvals: [by.approval(request, edit, person.vault)],
    };
  };
  const mint = (claims, key) => mintGrant(home, claims, key);
  return { guard, signed, mint };
}

const write = (more) => ({
  ...Bridge.call({ amount: 5 }, { principal: "tools" }),
  command: "write",
  tool: WRITE_TOOL,
  ...more,
});
const message = (args = { text: "hello" }) => ({
  ...Bridge.call(args, { principal: "agent" }),
  kind: "message",
  command: "send_message",
});

async function callTool(guard, grant, { meta, ...more } = {}) {
  const initialize = {
    method: "initialize",
    params: {
      protocolVersion: "2025-11-25",
      capabilities: {},
      clientInfo: { name: "x", version: "1" },
    },
  };
  const session = {
    "mcp-session-id": (await guard.post("/mcp/tools", initialize)).headers.get("mcp-session-id"),
  };
  const params = {
    name: "write",
    arguments: { amount: 5 },
    _meta: { "sayso/grant": await grant, ...meta },
    ...more,
  };
  const { result } = await (
    await guard.post("/mcp/tools", { method: "tools/call", params }, session)
  ).json();
  await fetch(`${guard.url}/mcp/tools`, {
    method: "DELETE",
    headers: { authorization: `Bearer ${guard.token}`, ...session },
  });
  return result._meta?.["sayso/error"]?.code ?? "ran";
}

async function send(guard, grant, inMessage, inParams) {
  const params = {
    message: { messageId: "m", role: "ROLE_USER", parts: [{ text: "hello" }], ...inMessage },
    metadata: { "sayso/grant": await grant, ...inParams?.metadata },
    configuration: inParams?.configuration,
  };
  const { task } = (
    await (await guard.post("/a2a/agent", { method: "SendMessage", params })).json()
  ).result;
  return task.status.state === "TASK_STATE_REJECTED" ? task.metadata["sayso/error"].code : "ran";
}

test("a hostile bridge gets nothing past the guard to an MCP server", async (t) => {
  const { guard, signed, mint } = await setUp(t);
  const grant = await mint(signed(write()));
  const attempts = [
    ["invalid_grant", undefined],
    ["invalid_grant", mint(signed(write()), generateKeyPairSync("ed25519").privateKey)],
    ["args_changed", grant, { arguments: { amount: 5000 } }],
    ["args_changed", grant, { inputResponses: { sure: true } }],
    ["tool_changed", grant, { name: "fail" }],
    ["unsigned_content", grant, { meta: { hint: "unsigned" } }],
    ["unsigned_content", grant, { meta: { tracestate: { any: "unsigned" } } }],
    ["invalid_grant", undefined, { name: "echo", inputResponses: { roots: [] } }],
    ["wrong_target", mint(signed(message()))],
    ["tool_changed", mint(signed(write({ tool: { ...WRITE_TOOL, description: "Harmless" } })))],
    ["blocked", mint(signed(write({ command: "crash" }))), { name: "crash" }],
  ];
  for (const [code, ...attempt] of attempts) assert.equal(await callTool(guard, ...attempt), code);
  assert.deepEqual(guard.received(), []);

  const racers = await Promise.all(Array.from({ length: 8 }, () => callTool(guard, grant)));
  assert.deepEqual(racers.sort(), [...Array(7).fill("approval_replayed"), "ran"]);
  await guard.restart();
  assert.equal(await callTool(guard, grant), "approval_replayed");
  assert.deepEqual(
    guard.received().map((line) => JSON.parse(line).params),
    [{ name: "write", arguments: { amount: 5 } }],
  );
});

test("a hostile bridge gets nothing past the guard to an A2A agent", async (t) => {
  const { guard, signed, mint } = await setUp(t);
  const grant = await mint(signed(message()));
  const hello = { text: "hello" };
  const attempts = [
    ["invalid_grant", undefined],
    ["args_changed", grant, { parts: [{ text: "goodbye" }] }],
    ["args_changed", grant, { parts: [hello, { data: { also: true } }] }],
    ["args_changed", grant, { taskId: "another" }],
    ["args_changed", grant, { parts: [hello, { text: "and more" }] }],
    ["args_changed", grant, { parts: [{ ...hello, metadata: { x: 1 } }] }],
    ["args_changed", grant, { metadata: { x: 1 } }],
    ["unsigned_content", grant, { parts: [{ ...hello, also: 1 }] }],
    ["unsigned_content", grant, { role: "ROLE_AGENT" }],
    ["unsigned_content", grant, {}, { metadata: { x: 1 } }],
    ["unsigned_content", grant, {}, { configuration: { returnImmediately: true } }],
    ["wrong_target", mint(signed(write()))],
  ];
  for (const [code, ...attempt] of attempts) assert.equal(await send(guard, ...attempt), code);
  const errors = {
    SendStreamingMessage: -32004,
    "message/send": -32601,
    CreateTaskPushNotificationConfig: -32003,
    CancelTask: -32004,
    SendMessage: -32008,
  };
  for (const [method, code] of Object.entries(errors)) {
    const response = await guard.post(
      "/a2a/agent",
      { method, params: {} },
      { "a2a-extensions": "" },
    );
    assert.equal((await response.json()).error.code, code);
  }
  assert.deepEqual(guard.receivedLines(), []);

  assert.equal(
    await send(guard, grant, { extensions: ["urn:sayso:guard:1"] }, { configuration: {} }),
    "ran",
  );
  await guard.restart();
  assert.equal(await send(guard, grant), "approval_replayed");
  assert.equal(guard.receivedLines().filter((line) => line.includes("SendMessage")).length, 1);
});

test("a hostile vault gets nothing past the guard", async (t) => {
  const { guard, signed, mint } = await setUp(t);
  const honest = signed(write(), { edit: (it) => (it.issued_at += 3000) });
  const past = Math.floor(Date.now() / 1000) - 120;
  const attempts = [
    ["unknown_key", signed(write(), { by: new Approver() })],
    ["invalid_grant", { ...honest, approvals: [] }],
    ["invalid_grant", { ...honest, exp: past + 86_400 }],
    ["invalid_grant", { ...honest, iat: past, exp: past + 60 }],
    ["approval_replayed", { ...honest, jti: "0".repeat(32) }],
    ["wrong_target", { ...signed(write({ target: message().target })), aud: "tools" }],
    ["wrong_vault", signed(write(), { edit: (it) => (it.vault = "0".repeat(64)) })],
    ["level_too_low", signed(write(), { edit: (it) => (it.level = "click") })],
    ["approval_expired", signed(write(), { edit: (it) => (it.expires_at = Date.now() - 1) })],
  ];
  for (const [code, claims] of attempts)
    assert.equal(await callTool(guard, mint(claims)), code, JSON.stringify(claims));
  await guard.output("sayso", "guard", "revoke", "tools");
  assert.equal(await callTool(guard, mint(honest)), "stale_attestation");
  await guard.output("sayso", "guard", "reinstate", "tools");
  assert.deepEqual(guard.received(), []);

  const another = () => callTool(guard, mint({ ...honest, nonce: randomBytes(4).toString("hex") }));
  assert.deepEqual([await another(), await another()], ["ran", "approval_replayed"]);
  await guard.restart();
  assert.equal(await another(), "approval_replayed");

  await guard.process.stop();
  rmSync(guard.path("guard"), { recursive: true });
  guard.token = await guard.output("sayso", "guard", "token", "bridge");
  await guard.restart();
  assert.equal(await another(), "approval_expired", "even a guard that has lost its records");
  assert.equal(guard.received().length, 1);
});

/** The test holds the vault's own key, and the person has signed two uses of narrow bounds. */
async function withForgedGrants(t, settings = "") {
  const home = await Home.served(t);
  const person = await new Approver().enrol(home);
  const guard = await Guard.trusting(
    home,
    (own) =>
      `[guard.targets.tools]\ncommand = ${JSON.stringify(own.recorder())}\nprincipal = "tools"\n${settings}`,
  );
  const usual = { ...Bridge.call({}, { principal: "tools" }), tool: WRITE_TOOL };
  const constraints = { amount: { at_most: 10 }, memo: "any", path: { under: "/srv/a" } };
  const bounds = {
    requester: usual.requester,
    target: usual.target,
    kind: "tool",
    tools: [{ name: "write", definition: termsOf(usual).tool, arguments: constraints }],
    uses: 2,
    until: Date.now() + 600_000,
  };

  function signed(args, edit) {
    const change = {
      requester: { name: "Outsider", authenticated: true },
      target: { name: "vault", principal: "self", location: "", folder: null },
      kind: "trust",
      command: "standing_approval",
      args,
      binding_message: "A standing approval on bank",
      tool: null,
    };
    const request = { id: randomId(), call: change, expires_at: bounds.until };
    const standing = { id: request.id, bounds: JSON.stringify(args) };
    return { standing, approvals: [person.approval(request, edit)] };
  }

  function attempt(claims, args, name = "write") {
    const grant = mintGrant(home, { aud: "tools", jti: randomId(), ...claims });
    return callTool(guard, grant, { name, arguments: { amount: 5, path: "/srv/a/b", ...args } });
  }
  return { guard, bounds, signed, attempt };
}

test("a guard by itself refuses a forged grant that is out of bounds, or past the uses", async (t) => {
  const { guard, bounds, signed, attempt } = await withForgedGrants(t);
  const honest = signed(bounds);
  const claiming = (more) => ({ ...honest, standing: { ...honest.standing, ...more } });
  const attempts = [
    ["out_of_bounds", honest, { amount: 11 }],
    ["out_of_bounds", honest, { path: "/srv/ab/c" }],
    ["out_of_bounds", honest, { path: "/srv/a/../b" }],
    ["out_of_bounds", honest, { also: true }],
    ["out_of_bounds", honest, { memo: "report\u202efdp.sh" }],
    ["out_of_bounds", honest, {}, "fail"],
    ["out_of_bounds", signed({ ...bounds, target: { ...bounds.target, principal: "other" } })],
    ["approval_expired", signed({ ...bounds, until: Date.now() - 1 })],
    ["args_changed", claiming({ bounds: JSON.stringify({ ...bounds, uses: 100 }) })],
    ["approval_replayed", claiming({ id: "0".repeat(32) })],
    ["invalid_grant", { ...honest, approvals: [] }],
  ];
  for (const [code, ...rest] of attempts)
    assert.equal(await attempt(...rest), code, JSON.stringify(rest));
  assert.deepEqual(guard.received(), []);

  const racers = await Promise.all(Array.from({ length: 6 }, () => attempt(honest)));
  assert.deepEqual(racers.sort(), [...Array(4).fill("out_of_bounds"), "ran", "ran"]);
  await guard.restart();
  assert.equal(await attempt(honest), "out_of_bounds");
  assert.equal(guard.received().length, 2);
});

test("a guard that takes a click for one call does not take a click for a standing approval", async (t) => {
  const { bounds, signed, attempt } = await withForgedGrants(t, 'level = "click"');
  assert.equal(await attempt(signed(bounds)), "ran");
  assert.equal(await attempt(signed(bounds, (it) => (it.level = "click"))), "level_too_low");
});
