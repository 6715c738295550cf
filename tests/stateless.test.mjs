// The 2026-07-28 revision over HTTP, where a caller's clients share one link to the target.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Caller, OWN } from "./peers/clerk/caller.mjs";
import { ANSWERS, QUESTIONS, heard } from "./peers/clerk/messages.mjs";
import { Office, ROUTES } from "./peers/clerk/office.mjs";
import { codeOf, errorOf } from "./support/clients.mjs";
import { Guard } from "./support/guard.mjs";
import { PRINCIPAL } from "./support/issuer.mjs";
import { run, until } from "./support/processes.mjs";

const PASSING = { rules: 'pass = ["*"]' };
const WATCHED = { _meta: { progressToken: "p" } };
const ABOUT = { about: "elicitation" };

async function setUp(t, route, config) {
  const office = await Office.open(t, route, config);
  return { office, caller: new Caller(t, await office.door()) };
}

const progressOf = ({ notices }) =>
  notices.map(({ params }) => params).filter(({ progress }) => progress > 0);

/** A process that has ended but that nobody has reaped counts as gone. */
const gone = (pid) =>
  until(`the end of process ${pid}`, async () =>
    /^\s*(Z|$)/.test((await run("ps", ["-o", "stat=", "-p", String(pid)])).stdout),
  );

/** Answers `asked` by repeating the call, and checks what is shown and what is sent. */
async function secondRound(office, caller, [name, args], asked, target = office) {
  const { inputRequests, requestState } = asked;
  assert.deepEqual(inputRequests, { question: QUESTIONS.elicitation });
  const round = { inputResponses: { question: ANSWERS.elicitation }, requestState };
  const answering = caller.start(name, args, round).reply;
  const { id, call } = await office.next();
  const signed = { name: "ask", arguments: ABOUT, ...round };
  assert.deepEqual(call.args, { "sayso/questions": inputRequests, ...signed });
  assert.equal(target.received().length, 1);
  await office.sign();
  let { result } = await answering;
  while (codeOf(result) === "approval_pending") result = await caller.call("sayso_resume", { id });
  assert.deepEqual(heard(result), ANSWERS.elicitation);
  const [, second, ...more] = target.received().map((line) => JSON.parse(line));
  const { _meta, ...sent } = second.params;
  assert.deepEqual([sent, more, _meta["sayso/grant"]], [signed, [], undefined]);
}

for (const route of ["stdio", "http"]) {
  test(`two clients with one token, id and progress token do not cross (${route})`, async (t) => {
    const { office, caller } = await setUp(t, ROUTES[route], { rules: 'pass = ["release"]' });
    const calls = [];
    for (const text of ["first", "second"]) {
      calls.push([text, caller.start("wait", { text }, WATCHED)]);
      await office.sign();
    }
    await until("both calls", () => office.ran("wait").length === 2);
    await caller.call("release");
    for (const [text, call] of calls) {
      const { id, result } = await call.reply;
      assert.deepEqual([id, heard(result)], [1, text]);
      assert.deepEqual(progressOf(call), [{ progressToken: "p", progress: 1, message: text }]);
    }
  });

  test(`closing the connection withdraws a call, or cancels it at the target (${route})`, async (t) => {
    const { office, caller } = await setUp(t, ROUTES[route]);
    const held = caller.start("file");
    const request = await office.next();
    held.close();
    await office.emptied();
    assert.equal((await office.approveAsRead(request)).code, "withdrawn");

    const hanging = caller.start("wait");
    const signed = await office.sign();
    const sent = await until("the call", () => office.ran("wait")[0]);
    hanging.close();
    assert.equal(await office.outcome(signed.id), "unknown");
    await until("the cancellation", () =>
      office.records().some(({ closed, params }) => (closed ?? params?.requestId) === sent.id),
    );
    assert.deepEqual(office.ran("file"), []);
  });

  test(`a second round is a new request, which shows the question (${route})`, async (t) => {
    const { office, caller } = await setUp(t, ROUTES[route]);
    const [asked] = await Promise.all([caller.call("ask", ABOUT), office.sign()]);
    const own = { "sayso/questions": {}, inputResponses: {}, requestState: "1" };
    assert.equal(codeOf(await caller.call("ask", ABOUT, own)), "invalid_request");
    await secondRound(office, caller, ["ask", ABOUT], asked);
  });

  test(`junk and a flood fail no other call (${route})`, async (t) => {
    const { office, caller } = await setUp(t, ROUTES[route], PASSING);
    const bystander = caller.call("wait", { text: "unharmed" });
    await until("the call", () => office.ran("wait").length);
    const junk = await caller.call("junk");
    if (route === "stdio") assert.equal(heard(junk), "after the junk");
    else assert.equal(codeOf(junk), "target_unavailable");
    assert.equal(codeOf(await caller.call("garble")), "target_unavailable");
    assert.match(errorOf(await caller.call("flood")).cause, /16 MiB/);
    await caller.call("release");
    assert.equal(heard(await bystander), "unharmed");
  });
}

test("the late progress of a cancelled call goes to no other client", async (t) => {
  const { office, caller } = await setUp(t, ROUTES.stdio, PASSING);
  const left = caller.start("wait", { text: "left" }, WATCHED);
  await until("the call", () => office.ran("wait").length);
  const _meta = { ...WATCHED._meta, [`${OWN}logLevel`]: "info" };
  const stayed = caller.start("wait", { text: "stayed" }, { _meta });
  left.close();
  await until("the cancellation", () => office.records("notifications/cancelled").length);
  await until("both calls", () => office.ran("wait").length === 2);
  await caller.call("release");
  await stayed.reply;
  assert.deepEqual(
    progressOf(stayed).map(({ message }) => message),
    ["stayed"],
  );
});

test("the headers that reach a target are made from what was signed", async (t) => {
  const { office, caller } = await setUp(t, ROUTES.http, { bridge: 'hold = "1s"' });
  const args = { region: "Zürich" };
  for (const headers of [{}, { "mcp-param-region": "Bern" }]) {
    const { status, error } = await caller.call("file", args, {}, headers);
    assert.deepEqual([status, error.code], [400, -32020]);
  }
  const region = `=?base64?${Buffer.from(args.region).toString("base64")}?=`;
  const extra = { "mcp-param-unsigned": "yes" };
  const { id } = errorOf(
    await caller.call("file", args, {}, { ...extra, "mcp-param-region": region }),
  );
  await office.sign();
  await caller.call("sayso_resume", { id }, {}, { ...extra, "mcp-param-region": "Bern" });

  const [{ headers }, ...more] = office.ran();
  const mirrored = Object.entries(headers).filter(([name]) => /^(mcp-|authorization)/.test(name));
  assert.deepEqual(Object.fromEntries(mirrored), {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "file",
    "mcp-param-region": region,
  });
  assert.deepEqual(more, []);
});

test("a second round shows the question after sayso_resume", async (t) => {
  const { office, caller } = await setUp(t, ROUTES.stdio, { bridge: 'hold = "1s"' });
  const { id } = errorOf(await caller.call("ask", ABOUT));
  await office.sign();
  const asked = await caller.call("sayso_resume", { id });
  await secondRound(office, caller, ["sayso_resume", { id }], asked);
});

test("a second round shows the question however the first spelled its keys", async (t) => {
  const { office, caller } = await setUp(t, ROUTES.stdio);
  caller.encode = (body) =>
    JSON.stringify(body).replace("protocolVersion", "protocol\\u0056ersion");
  const [asked] = await Promise.all([caller.call("ask", ABOUT), office.sign()]);
  await secondRound(office, caller, ["ask", ABOUT], asked);
});

test("a second round shows the question through a guard", async (t) => {
  const office = await Office.open(t, ROUTES.stdio);
  const table = (own) => `[guard.targets.clerk]\n${ROUTES.stdio(own)}\nprincipal = "${PRINCIPAL}"`;
  const guard = await Guard.trusting(office, table);
  guard.connect(office);
  await office.daemon.stop();
  await office.serve();
  const caller = new Caller(t, await office.door());
  const [asked] = await Promise.all([caller.call("ask", ABOUT), office.sign()]);
  await secondRound(office, caller, ["ask", ABOUT], asked, guard);
});

test("a crash is an unknown outcome, spares other callers, and leaves no process", async (t) => {
  const { office, caller } = await setUp(t, ROUTES.stdio, {
    rules: 'pass = ["wait", "release", "look"]',
  });
  const other = new Caller(t, await office.door("other"));
  const bystander = other.call("wait", { text: "unharmed" });
  await until("the call", () => office.ran("wait").length);
  const [crashed] = await Promise.all([caller.call("crash"), office.sign()]);
  assert.equal(codeOf(crashed), "outcome_unknown");
  await gone(office.records().find(({ child }) => child).child);
  assert.equal(heard(await caller.call("look")), "seen");
  await other.call("release");
  assert.equal(heard(await bystander), "unharmed");
  assert.equal(office.ran("crash").length, 1);
});

test("a call that hangs holds up no other, and its process ends with the daemon", async (t) => {
  const { office, caller } = await setUp(t, ROUTES.stdio, { rules: 'pass = ["look"]' });
  const hanging = caller.call("wait");
  await office.sign();
  const { pid } = await until("the call", () => office.ran("wait")[0]);
  assert.equal(heard(await caller.call("look")), "seen");
  await office.daemon.stop();
  assert.equal(codeOf(await hanging), "outcome_unknown");
  await gone(pid);
});

test("a client that does not read a flood of progress holds up no other", async (t) => {
  const { caller } = await setUp(t, ROUTES.stdio, PASSING);
  await once(caller.post("tools/call", { name: "chatter", ...WATCHED }), "response");
  let result;
  void caller.call("look").then(
    (given) => (result = given),
    () => {},
  );
  assert.equal(heard(await until("the other client's reply", () => result)), "seen");
});
