// A person who takes longer than a client will wait, and one who answers just as it gives up.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_REQUEST_TIMEOUT_MSEC } from "@modelcontextprotocol/sdk/shared/protocol.js";
import { CreateTaskResultSchema, ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { pinnedClient } from "./peers/clerk/caller.mjs";
import { heard } from "./peers/clerk/messages.mjs";
import { Office, ROUTES } from "./peers/clerk/office.mjs";
import { codeOf, errorOf, rawClient, stdioClient } from "./support/clients.mjs";
import { until } from "./support/processes.mjs";

const ROUNDS = 60;

async function outwaits(office, client) {
  const calling = (async () => {
    const parked = errorOf(await client.callTool({ name: "file", arguments: { text: "late" } }));
    assert.equal(parked.code, "approval_pending");
    assert.deepEqual(office.ran(), []);
    return client.callTool({ name: "sayso_resume", arguments: { id: parked.id } });
  })();
  const deciding = (async () => {
    const { id } = await office.next();
    await sleep(DEFAULT_REQUEST_TIMEOUT_MSEC + 1000);
    assert.deepEqual(
      (await office.waiting()).map((request) => request.id),
      [id],
    );
    return office.sign();
  })();
  const [result, { id }] = await Promise.all([calling, deciding]);
  assert.deepEqual(heard(result), { text: "late" });
  assert.equal(result._meta["sayso/receipt"].id, id);
  assert.deepEqual([office.ran().length, await office.waiting()], [1, []]);
}

/**
 * Has each round's call approved and cancelled at nearly the same moment. The first round cancels
 * well before, and the second well after, so that both ends are met on any machine.
 */
async function race(office, seed, { file, cancel }) {
  const pause = () => sleep((seed = (seed * 48_271) % 2_147_483_647) % 25);
  const runs = (round) => office.ran().filter(({ params }) => params.arguments.round === round);
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const handle = await file(round);
    const request = await office.next();
    const approve = () => office.approveAsRead(request);
    const cancelling = (round === 1 ? until("the call", () => runs(1).length) : pause()).then(() =>
      cancel(handle),
    );
    const approving = (round === 0 ? cancelling.then(() => office.emptied()) : pause()).then(
      approve,
    );
    const [told, answer] = await Promise.all([cancelling, approving]);
    rounds.push({ id: request.id, told, isRefused: Boolean(answer?.code) });
  }
  return () => rounds.map((each, round) => ({ ...each, round, runs: runs(round).length }));
}

describe("with the default limits", { concurrency: true }, () => {
  test("a handshake client completes a call that is approved after its timeout", async (t) => {
    const office = await Office.open(t, ROUTES.handshake);
    await outwaits(office, await stdioClient(office, "clerk"));
  });

  test("a stateless client does so over HTTP", async (t) => {
    const office = await Office.open(t, ROUTES.stdio);
    await outwaits(office, await pinnedClient(t, await office.door()));
  });

  test("a cancellation that races an approval leaves one run on record, or none", async (t) => {
    const office = await Office.open(t, ROUTES.handshake);
    const client = await rawClient(office, "clerk");
    const tally = await race(office, 1, {
      file(round) {
        client.call(round + 1, "file", JSON.stringify({ round }));
        return { requestId: round + 1 };
      },
      cancel(params) {
        client.send(JSON.stringify({ jsonrpc: "2.0", method: "notifications/cancelled", params }));
      },
    });
    client.bridge.child.stdin.end();
    await client.bridge.exited;

    const events = await office.events();
    const reports = events.filter(({ type }) => type === "reported");
    assert.deepEqual([tally()[0].isRefused, tally()[1].runs], [true, 1]);
    for (const { id, round, runs, isRefused } of tally()) {
      const outcome = reports.find(({ request }) => request === id)?.outcome;
      const possible = (!isRefused && { succeeded: [1], unknown: [0, 1] }[outcome]) || [0];
      assert.ok(possible.includes(runs), `round ${round} is ${outcome}, and ran ${runs} times`);
    }
  });

  test("a task that is reported withdrawn has not run, though an approval raced it", async (t) => {
    const office = await Office.open(t, ROUTES.handshake);
    const client = await stdioClient(office, "clerk", undefined, { tasks: {} });
    const tally = await race(office, 2, {
      async file(round) {
        const params = { name: "file", arguments: { round }, task: {} };
        return (await client.request({ method: "tools/call", params }, CreateTaskResultSchema))
          .task;
      },
      async cancel({ taskId }) {
        const { tasks } = client.experimental;
        await tasks.cancelTask(taskId).catch((error) => assert.equal(error.code, -32602));
        return codeOf(await tasks.getTaskResult(taskId, ResultSchema));
      },
    });
    await client.ping();

    assert.deepEqual([tally()[0].told, tally()[1].runs], ["withdrawn", 1]);
    for (const { round, runs, told } of tally()) {
      const possible = { withdrawn: [0], outcome_unknown: [0, 1], "no error": [1] }[told];
      assert.ok(possible?.includes(runs), `round ${round} was told ${told}, and ran ${runs} times`);
    }
  });
});
