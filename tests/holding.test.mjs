// While a call waits: cancelling, parking, resuming and expiring.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, codeOf, errorOf, rawClient, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { until } from "./support/processes.mjs";

const targets = '[targets.recorder]\nask = ["*"]';
const nothingWaits = (home) =>
  until("an empty inbox", async () => (await home.list()).length === 0);
const approveArgs = (home, { id, digest }) => ["approve", id, "--digest", digest, ...home.unlock];

async function setUp(t, bridge) {
  const home = await Home.paired(t, { bridge, targets });
  return { home, client: await stdioClient(home, "recorder", home.recorder()) };
}

test("a cancelled call is withdrawn, and can no longer be approved", async (t) => {
  const { home, client } = await setUp(t);
  const abort = new AbortController();
  const progress = [];
  const writing = call(
    client,
    "write",
    {},
    { signal: abort.signal, onprogress: (step) => progress.push(step) },
  );
  const request = await home.request("write");
  assert.match((await until("progress", () => progress[0])).message, /Waiting for approval/);
  abort.abort();
  await assert.rejects(writing);
  await nothingWaits(home);
  assert.match(
    (await home.run("sayso-signer", approveArgs(home, request))).stderr,
    /\(withdrawn\)/,
  );
  await client.ping();
  assert.deepEqual(home.received(), []);
});

test("a client that leaves, or ends the bridge, takes its requests with it", async (t) => {
  const home = await Home.paired(t, { targets });
  for (const leave of [(child) => child.stdin.end(), (child) => child.kill()]) {
    const client = await rawClient(home, "recorder", home.recorder());
    client.call(1, "write", "{}");
    await home.request("write");
    leave(client.bridge.child);
    await client.bridge.exited;
    assert.deepEqual(await home.list(), []);
  }
  assert.deepEqual(home.received(), []);
});

test("a call cancelled after it was sent has an unknown outcome, and the target is told", async (t) => {
  const home = await Home.paired(t, { targets });
  const client = await rawClient(home, "recorder", home.recorder());
  client.call(1, "hang", "{}");
  const id = await home.approve("hang");
  await until("the call", () => home.received().length);
  client.send('{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}');
  assert.equal(await home.outcome(id), "unknown");
  await client.settle();
  assert.equal(
    JSON.parse(home.receivedLines().at(-2)).params.requestId,
    JSON.parse(home.received()[0]).id,
  );
  assert.deepEqual(client.lines, []);
});

test("a parked request runs only when resumed, once, with the approved tokens", async (t) => {
  const home = await Home.paired(t, { bridge: 'hold = "2s"', targets });
  const client = await rawClient(home, "recorder", home.recorder());
  client.call(1, "write", '{"b":1.0,"a":2}');
  const parked = errorOf(await client.result(1));
  assert.equal(parked.code, "approval_pending");
  assert.equal(await home.approve("write"), parked.id);
  await client.settle();
  assert.deepEqual(home.received(), []);

  client.call(2, "write", '{"a":2,"b":1}');
  assert.equal((await client.result(2))._meta["sayso/receipt"].id, parked.id);
  client.call(3, "sayso_resume", `{"id":"${parked.id}"}`);
  assert.equal(codeOf(await client.result(3)), "approval_replayed");
  assert.deepEqual(
    home.received().map((line) => line.includes('{"b":1.0,"a":2}')),
    [true],
  );
});

test("a parked request is resumed by its id after everything restarts, but not for another target", async (t) => {
  const { home, client } = await setUp(t, 'hold = "2s"');
  const { id } = errorOf(await call(client, "write", { n: 1 }));
  await client.close();
  await home.daemon.stop();
  await home.serve();
  await home.approve("write");

  const other = await stdioClient(home, "recorder", home.recorder("elsewhere"));
  assert.equal(codeOf(await call(other, "sayso_resume", { id })), "not_found");
  const again = await stdioClient(home, "recorder", home.recorder());
  assert.deepEqual((await call(again, "sayso_resume", { id })).structuredContent, { n: 1 });
});

test("the denial of a parked request reaches the agent, once", async (t) => {
  const { home, client } = await setUp(t, 'hold = "2s"');
  await call(client, "write");
  await home.deny("write", "--reason", "Too late");
  assert.match(errorOf(await call(client, "write")).cause, /Too late/);
  assert.equal(codeOf(await call(client, "write")), "approval_pending");
});

test("two identical calls are two requests, and each approval runs one", async (t) => {
  const { home, client } = await setUp(t);
  const both = [call(client, "write"), call(client, "write")];
  const [first] = await until(
    "two requests",
    async () => (await home.list()).length === 2 && home.list(),
  );
  await home.approve(first);
  await home.deny("write");
  assert.deepEqual((await Promise.all(both)).map(codeOf).sort(), ["denied", "no error"]);
  assert.equal(home.received().length, 1);
});

test("a held call outlasts a restart of the vault", async (t) => {
  const { home, client } = await setUp(t);
  const writing = call(client, "write");
  await home.request("write");
  await home.daemon.stop("SIGKILL");
  await home.serve();
  await home.approve("write");
  assert.equal(codeOf(await writing), "no error");
});

test("a request that nobody decides expires", async (t) => {
  const { home, client } = await setUp(t, 'expiry = "1s"');
  assert.equal(codeOf(await call(client, "write")), "request_expired");
  assert.deepEqual([await home.list(), home.received()], [[], []]);
});

test("a call that was sent gets its reply even when the bridge is ended", async (t) => {
  const home = await Home.paired(t, { targets });
  const client = await rawClient(home, "recorder", home.recorder());
  client.call(1, "hang", "{}");
  await home.approve("hang");
  await until("the call", () => home.received().length);
  await client.bridge.stop();
  assert.equal(codeOf(await client.result(1)), "outcome_unknown");
});

test("a late reply to a cancelled read is not taken for a mutation's, under the same id", async (t) => {
  const home = await Home.paired(t, {
    bridge: 'hold = "2s"',
    targets: '[targets.recorder]\npass = ["late"]',
  });
  const client = await rawClient(home, "recorder", home.recorder());
  client.call(1, "hang", "{}");
  await client.reply(1);
  const id = await home.approve("hang");

  client.call(7, "late", "{}");
  await until("the read", () => home.received().length);
  client.send('{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}');
  await client.settle();
  client.call(7, "hang", "{}");
  client.call(8, "late", "{}");
  await client.reply(8);
  await client.bridge.stop();
  assert.equal(await home.outcome(id), "unknown");
});

test("a call cancelled while the vault is down is withdrawn once it is back", async (t) => {
  const { home, client } = await setUp(t);
  const abort = new AbortController();
  const writing = call(client, "write", {}, { signal: abort.signal });
  await home.request("write");
  await home.daemon.stop("SIGKILL");
  abort.abort();
  await assert.rejects(writing);
  await client.ping();
  await home.serve();
  await nothingWaits(home);
});
