// What the vault accepts, tried with a signer and a bridge that are not Sayso's.

import assert from "node:assert/strict";
import { test } from "node:test";
import canonicalize from "canonicalize";
import { importJWK, jwtVerify } from "jose";
import { call, codeOf, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge, api, sha256 } from "./support/outsider.mjs";
import { until } from "./support/processes.mjs";

async function setUp(t, config) {
  const home = await Home.served(t, config);
  return { home, approver: await new Approver().enrol(home), bridge: new Bridge(home) };
}

test("each wrong approval is refused with its own code, and the target runs nothing", async (t) => {
  const { home, approver } = await setUp(t, {
    targets: '[targets.recorder]\nask = ["*"]\nlevel = "verified"',
  });
  const elsewhere = await setUp(t);
  const client = await stdioClient(home, "recorder", home.recorder());
  const waiting = async () =>
    approver.ask(
      `requests/${await until("a request", async () => (await approver.ask("inbox"))[0]?.id)}`,
    );
  const offer = async (id, approval) =>
    (await approver.ask(`requests/${id}/approve`, approval))?.code;

  const first = call(client, "write", { amount: 5 });
  const request = await waiting();
  const having = (change) => ({ ...request, call: { ...request.call, ...change } });
  const honest = approver.approval(request);
  const wrong = {
    args_changed: approver.approval(having({ args: { amount: 5000 } })),
    wrong_target: approver.approval(having({ target: { ...request.call.target, name: "other" } })),
    wrong_vault: approver.approval(request, undefined, elsewhere.approver.vault),
    unknown_key: elsewhere.approver.approval(request, undefined, approver.vault),
    approval_expired: approver.approval(request, (it) => (it.expires_at = Date.now() - 1)),
    call_changed: approver.approval(having({ command: "echo" })),
    level_too_low: approver.approval(request, (it) => (it.level = "click")),
    bad_signature: { ...honest, proof: elsewhere.approver.prove(honest.statement) },
  };
  for (const [code, approval] of Object.entries(wrong))
    assert.equal(await offer(request.id, approval), code);
  assert.deepEqual(home.received(), []);

  assert.equal(await offer(request.id, honest), undefined);
  assert.equal(codeOf(await first), "no error");
  assert.equal(await offer(request.id, honest), "approval_replayed");

  const second = call(client, "write", { amount: 5 });
  const { id } = await waiting();
  assert.equal(await offer(id, honest), "approval_replayed");
  await approver.ask(`requests/${id}/deny`, {});
  assert.equal(codeOf(await second), "denied");
  assert.equal(home.received().length, 1);

  const logged = (await home.events()).map((event) => event.refusal?.code).filter(Boolean);
  assert.deepEqual(logged, [...Object.keys(wrong), "approval_replayed", "approval_replayed"]);
});

test("an approval is redeemed for its own call only, by one of many racers, once across a crash", async (t) => {
  const { home, approver, bridge } = await setUp(t);
  const { id } = await bridge.submit(Bridge.call());
  assert.equal((await bridge.redeem(id, Bridge.call())).code, "not_approved");
  await approver.approve(id);
  assert.equal((await bridge.redeem(id, Bridge.call({ amount: 5000 }))).code, "args_changed");
  assert.equal(
    (await bridge.redeem(id, Bridge.call(undefined, { location: "elsewhere" }))).code,
    "wrong_target",
  );
  assert.equal((await new Bridge(home).redeem(id, Bridge.call())).code, "request_busy");

  const answers = await Promise.all(
    Array.from({ length: 16 }, () => bridge.redeem(id, Bridge.call())),
  );
  assert.equal(answers.filter((answer) => answer.code === "approval_replayed").length, 15);
  const key = await importJWK({ kty: "OKP", crv: "Ed25519", x: bridge.vault.key }, "EdDSA");
  const expected = { issuer: bridge.vault.id, audience: "self", typ: "sayso-grant+jwt" };
  const { payload } = await jwtVerify(answers.find((answer) => answer.grant).grant, key, expected);
  assert.deepEqual([payload.jti, payload.exp - payload.iat, payload.approvals.length], [id, 60, 1]);

  await home.daemon.stop("SIGKILL");
  await home.serve();
  assert.equal((await bridge.redeem(id, Bridge.call())).code, "approval_replayed");
});

test("an approval that expires before it is used is refused", async (t) => {
  const { approver, bridge } = await setUp(t);
  const { id } = await bridge.submit(Bridge.call());
  await approver.approve(id, (statement) => (statement.expires_at = Date.now() + 2000));
  await until(
    "expiry",
    async () => (await bridge.ask(`requests/${id}/decision`)).state === "expired",
  );
  assert.equal((await bridge.redeem(id, Bridge.call())).code, "approval_expired");
});

test("each token does only its own job", async (t) => {
  const { home, approver, bridge } = await setUp(t);
  const { id } = await bridge.submit(Bridge.call());
  const approval = approver.approval(await approver.ask(`requests/${id}`));
  const caller = await home.output("sayso", "token", "ci");
  const remote = new URL(await home.output("sayso", "token", "ci", "--bridge")).searchParams.get(
    "token",
  );
  const refused = [
    bridge.ask(`requests/${id}/approve`, approval),
    bridge.ask("inbox"),
    bridge.ask("pairings", { confirm: false }),
    approver.ask(`requests/${id}/decision`),
    approver.ask("tokens", { name: "x", role: "bridge" }),
    api(bridge.vault, caller, "callers"),
    api(bridge.vault, bridge.vault.operator_token, `requests/${id}/deny`, {}),
  ];
  for (const answer of await Promise.all(refused)) assert.equal(answer.code, "unauthorized");
  assert.equal((await api(bridge.vault, remote, `requests/${id}/decision`)).code, "not_found");
  assert.equal((await bridge.submit(Bridge.call({}, { name: "vault" }))).code, "invalid_request");
});

test("a caller's hundred-and-first pending request is refused, and another caller's is not", async (t) => {
  const { bridge } = await setUp(t);
  for (let n = 0; n < 100; n++) assert.ok((await bridge.submit(Bridge.call({ n }))).id);
  const renamed = { ...Bridge.call(), requester: { name: "Renamed", authenticated: false } };
  assert.match((await bridge.submit(renamed)).cause, /limit of 100 pending/);
  assert.ok(
    (
      await bridge.submit({
        ...Bridge.call(),
        requester: { name: "Another", authenticated: true },
      })
    ).id,
  );
});

test("the log is a hash chain of canonical entries that holds no arguments", async (t) => {
  const { home, approver, bridge } = await setUp(t);
  const secret = Bridge.call({ password: "hunter2" }, { location: "server --key=hunter2" });
  const { id } = await bridge.submit(secret);
  await approver.approve(id);
  await bridge.redeem(id, secret);
  await bridge.ask(`requests/${id}/outcome`, { holder: bridge.holder, outcome: "succeeded" });

  const log = await home.log();
  const entries = log.map((entry) => JSON.parse(entry));
  assert.deepEqual(
    entries.map((entry) => entry.event.type),
    ["enrolled", "requested", "approved", "redeemed", "reported"],
  );
  assert.deepEqual(
    entries.map((entry) => entry.previous),
    ["0".repeat(64), ...log.slice(0, -1).map(sha256)],
  );
  assert.deepEqual(
    entries.map((entry) => canonicalize(entry)),
    log,
  );
  assert.doesNotMatch(log.join(), /hunter2/);
});
