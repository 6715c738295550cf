// From an MCP client to an A2A agent, under an attestation.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { decodeJwt } from "jose";
import {
  approved,
  call,
  codeOf,
  errorOf,
  rawClient,
  stdioClient,
  textOf,
} from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Issuer, PRINCIPAL, startAgent } from "./support/issuer.mjs";
import { until } from "./support/processes.mjs";

async function setUp(t, more = 'margin = "1s"\nbudget = "20s"') {
  const home = await Home.paired(t);
  const issuer = await Issuer.start(t);
  const route = `a2a = "${await startAgent(home)}"`;
  home.configure({ targets: issuer.target(route, more) });
  return { home, issuer, route, client: await stdioClient(home, "records") };
}

const messages = (home) =>
  home
    .receivedLines()
    .map(JSON.parse)
    .filter((it) => it.method === "SendMessage");
const runOut = (issuer) =>
  until("the attestation to run out", () => Date.now() > issuer.issued.at(-1).expiresAt);

const delivered = (home, client, args) => approved(home, client, "send_message", args);

test("a message reaches the agent once, after approval, with a receipt", async (t) => {
  const { home, issuer, client } = await setUp(t);
  const { tools } = await client.listTools();
  assert.match(tools.find((tool) => tool.name === "send_message").description, /File a record/);

  const sending = call(client, "send_message", { text: "row 7 → 八", data: { rows: [7] } });
  const request = await home.request("send_message");
  assert.deepEqual(home.receivedLines(), []);
  await home.approve(request);
  const result = await sending;
  assert.equal(codeOf(result), "no error");
  assert.match(textOf(result), /Filed: row 7 → 八/);
  assert.deepEqual(result.structuredContent.data, [{ rows: [7] }]);
  assert.deepEqual(result._meta["sayso/receipt"], {
    id: request.id,
    principal: PRINCIPAL,
    attestation_expires_at: issuer.issued[0].expiresAt,
  });

  const [{ params }, ...others] = messages(home);
  assert.deepEqual(others, []);
  assert.deepEqual(params.message.parts, [{ text: "row 7 → 八" }, { data: { rows: [7] } }]);
  const grant = decodeJwt(params.metadata["sayso/grant"]);
  assert.deepEqual([grant.jti, grant.aud], [request.id, PRINCIPAL]);
  assert.equal(issuer.issued.length, 1, "a fresh attestation is used again");
  assert.equal(await home.outcome(request.id), "succeeded");
});

test("an attestation that runs out while the person reads is renewed", async (t) => {
  const { home, issuer, client } = await setUp(t);
  issuer.lifetime = 4;
  const sending = call(client, "send_message", { text: "slow reader" });
  const request = await home.request("send_message");
  await runOut(issuer);
  issuer.lifetime = 60;
  await home.approve(request);
  const receipt = (await sending)._meta["sayso/receipt"];
  assert.equal(issuer.issued.length, 2);
  assert.equal(receipt.attestation_expires_at, issuer.issued[1].expiresAt);
  assert.equal(messages(home).length, 1);
});

test("with the issuer down the agent receives nothing, and the approval stays usable", async (t) => {
  const { home, issuer, client } = await setUp(t);
  issuer.lifetime = 4;
  const sending = call(client, "send_message", { text: "late" });
  const request = await home.request("send_message");
  issuer.isDown = true;
  await runOut(issuer);
  await home.approve(request);
  const refused = await sending;
  assert.equal(codeOf(refused), "stale_attestation");
  assert.match(
    errorOf(refused).cause,
    /spiffe:\/\/example\/records.*has expired \(age .*lifetime 4 s\).*margin is 1 s.*503/,
  );

  assert.equal(
    codeOf(await call(client, "send_message", { text: "another" })),
    "stale_attestation",
  );
  assert.deepEqual(await home.list(), [], "nobody is asked to approve what cannot be sent");
  assert.deepEqual(home.receivedLines(), []);
  assert.equal((await home.status()).targets[0].freshness, "stale");

  Object.assign(issuer, { isDown: false, lifetime: 60 });
  const resumed = await call(client, "send_message", { text: "late" });
  assert.equal(resumed._meta["sayso/receipt"].id, request.id);
  assert.equal(messages(home).length, 1);
});

test("only a completed task or a direct reply is a success", async (t) => {
  const { home, client } = await setUp(t);
  assert.match(textOf(await delivered(home, client, { text: "reply" })), /^A direct reply/);
  for (const text of ["fail", "reject"]) {
    const result = await delivered(home, client, { text });
    assert.equal(codeOf(result), "target_failed");
    assert.match(textOf(result), new RegExp(`I chose to ${text}`));
    assert.equal(await home.outcome(errorOf(result).id), "failed");
  }
  assert.equal(
    codeOf(await delivered(home, client, { text: "x", task_id: "no-such-task" })),
    "target_refused",
  );
});

test("a follow-up needs approval, and reading or cancelling one's own task never does", async (t) => {
  const { home, issuer, client } = await setUp(t);
  const asked = await delivered(home, client, { text: "ask" });
  assert.equal(codeOf(asked), "input_required");
  const { task_id, context_id } = asked.structuredContent;
  const answered = await delivered(home, client, { text: "this one", task_id, context_id });
  assert.equal(answered.structuredContent.state, "TASK_STATE_COMPLETED");

  const open = (await delivered(home, client, { text: "ask" })).structuredContent.task_id;
  issuer.isDown = true;
  assert.match(textOf(await call(client, "get_task", { task_id })), /Filed: this one/);
  assert.equal(codeOf(await call(client, "cancel_task", { task_id: open })), "no error");

  const foreign = call(client, "cancel_task", { task_id: "someone-else's" });
  await home.deny("cancel_task");
  assert.equal(codeOf(await foreign), "denied");
});

test("a number that a double would change is refused before anyone is asked", async (t) => {
  const { home } = await setUp(t);
  const client = await rawClient(home, "records");
  client.call(1, "send_message", '{"text":"x","data":{"id":9007199254740993}}');
  assert.equal(codeOf(await client.result(1)), "unsafe_number");
  client.call(2, "send_message", '{"text":"x","configuration":{"unsigned":true}}');
  assert.equal(codeOf(await client.result(2)), "invalid_request");
  assert.deepEqual([await home.list(), home.receivedLines()], [[], []]);
});

test("attestations come from a URL, a file or a command, under each algorithm", async (t) => {
  const home = await Home.paired(t);
  const file = home.path("svid.jwt");
  const sources = {
    EdDSA: undefined,
    ES256: 'file = "svid.jwt"',
    RS256: `command = ["cat", "${file}"]`,
  };
  for (const [algorithm, source] of Object.entries(sources)) {
    const issuer = await Issuer.start(t, algorithm);
    home.configure({ targets: issuer.target('command = ["true"]', 'budget = "20s"', source) });
    writeFileSync(file, `\ufeff${await issuer.attest()}\r\n`);
    assert.equal((await home.status()).targets[0].freshness, "fresh", algorithm);

    issuer.claims = { sub: "spiffe://example/other" };
    writeFileSync(file, await issuer.attest());
    assert.match((await home.status()).targets[0].cause, /another subject/, algorithm);
  }
});
