// A client of one of MCP's eras in front of a server of the other.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { Caller, OWN, pinnedClient } from "./peers/clerk/caller.mjs";
import { ANSWERS, LISTS, QUESTIONS, heard } from "./peers/clerk/messages.mjs";
import { Office, ROUTES } from "./peers/clerk/office.mjs";
import { call, codeOf, stdioClient } from "./support/clients.mjs";
import { until } from "./support/processes.mjs";

const ABLE = { elicitation: {}, sampling: {}, roots: {} };
const PASS = 'pass = ["work", "touch", "look", "ping"]';
const CHANGES = LISTS.map((list) => `notifications/${list}/list_changed`);
const UPDATED = "notifications/resources/updated";
const SCHEMAS = {
  elicitation: types.ElicitRequestSchema,
  sampling: types.CreateMessageRequestSchema,
  roots: types.ListRootsRequestSchema,
};

const paramsOf = (notices, method) =>
  notices.filter((notice) => notice.method === method).map(({ params }) => params);
const changes = (notices, times) =>
  until("the lists' changes", () =>
    CHANGES.every((method) => paramsOf(notices, method).length === times),
  );

async function handshakeClient(t, route) {
  const office = await Office.open(t, ROUTES[route], { rules: PASS });
  const notices = [];
  const client = await stdioClient(office, "clerk", undefined, ABLE, (own) => {
    // The SDK drops progress that arrives in one read with its call's reply.
    own.removeNotificationHandler("notifications/progress");
    own.fallbackNotificationHandler = async (notice) => void notices.push(notice);
    for (const about in SCHEMAS) own.setRequestHandler(SCHEMAS[about], () => ANSWERS[about]);
  });
  return { office, client, notices };
}

async function translating(t) {
  const office = await Office.open(t, ROUTES.handshake, { rules: `${PASS}\ntranslate = true` });
  const door = await office.door();
  return { office, door, caller: new Caller(t, door) };
}

async function listening(caller, notifications) {
  const stream = caller.open("subscriptions/listen", { notifications });
  const { method, params } = await until("the acknowledgement", () => stream.notices[0]);
  assert.equal(method, "notifications/subscriptions/acknowledged");
  assert.deepEqual(params, { notifications, _meta: { [`${OWN}subscriptionId`]: 1 } });
  return stream;
}

for (const route of ["stdio", "http"]) {
  test(`a handshake client answers a stateless server's questions (${route})`, async (t) => {
    const { office, client } = await handshakeClient(t, route);
    assert.equal(client.getServerVersion().name, "clerk");
    for (const about in QUESTIONS) {
      const asking = call(client, "ask", { about });
      await office.sign();
      const { args } = (await office.sign()).call;
      assert.deepEqual(args["sayso/questions"], { question: QUESTIONS[about] });
      assert.deepEqual(heard(await asking), ANSWERS[about]);
    }
    const denied = call(client, "ask", { about: "elicitation" });
    await office.sign();
    await office.refuse();
    assert.deepEqual([codeOf(await denied), office.ran().length], ["denied", 7]);
  });

  test(`a handshake client gets ping, progress, logging and a task's result (${route})`, async (t) => {
    const { office, client, notices } = await handshakeClient(t, route);
    assert.deepEqual(await client.ping(), {});
    for (const level of ["error", "debug"]) {
      await client.setLoggingLevel(level);
      await client.callTool({ name: "work", _meta: { progressToken: level } });
    }
    const [delegated] = await Promise.all([call(client, "delegate"), office.sign()]);
    assert.equal(heard(delegated), "delegated");
    const seen = (name, key) => paramsOf(notices, `notifications/${name}`).map((it) => it[key]);
    assert.deepEqual(seen("progress", "progressToken"), ["error", "debug"]);
    assert.deepEqual(seen("message", "level"), ["error", "debug", "error"]);
  });

  test(`a handshake client hears of changed lists and resources (${route})`, async (t) => {
    const { office, client, notices } = await handshakeClient(t, route);
    const uri = "note://a";
    await client.subscribeResource({ uri });
    await until("both subscriptions", () => office.records("subscriptions/listen").length === 2);
    await call(client, "touch", { uri });
    await changes(notices, 1);
    assert.equal((await until("the update", () => paramsOf(notices, UPDATED)[0])).uri, uri);

    await client.unsubscribeResource({ uri });
    await until("the subscription's end", () =>
      office.records().some(({ closed, method }) => closed || method === "notifications/cancelled"),
    );
    await call(client, "touch", { uri });
    await changes(notices, 2);
    assert.equal(paramsOf(notices, UPDATED).length, 1);
  });
}

test("a subscription that a stateless server refuses is an error", async (t) => {
  const { client } = await handshakeClient(t, "stdio");
  await assert.rejects(client.subscribeResource({ uri: "note://absent" }));
});

test("a pinned client answers a handshake server's questions", async (t) => {
  const { office, door } = await translating(t);
  const client = await pinnedClient(t, door, ABLE);
  for (const [about, { method, params }] of Object.entries(QUESTIONS)) {
    client.setRequestHandler(method, () => ANSWERS[about]);
    const asking = client.callTool({ name: "ask", arguments: { about } });
    await office.sign();
    if (about !== "roots") {
      assert.deepEqual((await office.sign()).call.args, {
        question: params,
        answer: ANSWERS[about],
      });
    }
    assert.deepEqual(heard(await asking), ANSWERS[about]);
  }
  assert.equal(office.ran().length, 3);
});

test("a stateless client gets progress and the log lines it asks for, and pings are answered", async (t) => {
  const { caller } = await translating(t);
  assert.deepEqual(heard(await caller.call("ping")), {});
  for (const [level, expected] of [
    [undefined, []],
    ["error", ["error"]],
    ["debug", ["debug", "error"]],
  ]) {
    const _meta = { progressToken: "p", [`${OWN}logLevel`]: level };
    const { reply, notices } = caller.start("work", {}, { _meta });
    assert.equal((await reply).result.resultType, "complete");
    assert.deepEqual(paramsOf(notices, "notifications/progress"), [
      { progressToken: "p", progress: 1, message: "halfway" },
    ]);
    assert.deepEqual(
      paramsOf(notices, "notifications/message").map((it) => it.level),
      expected,
    );
  }
});

test("a pinned client hears of changed lists and resources, until it stops listening", async (t) => {
  const { door } = await translating(t);
  const [client, notices, uri] = [await pinnedClient(t, door), [], "note://a"];
  for (const method of [...CHANGES, UPDATED]) {
    client.setNotificationHandler(method, (notice) => void notices.push(notice));
  }
  const lists = Object.fromEntries(LISTS.map((list) => [`${list}ListChanged`, true]));
  const subscription = await client.listen({ ...lists, resourceSubscriptions: [uri] });
  await client.callTool({ name: "touch", arguments: { uri } });
  await changes(notices, 1);
  assert.deepEqual(
    paramsOf(notices, UPDATED).map((it) => it.uri),
    [uri],
  );
  await subscription.close();
  await until("the end", async () => heard(await client.callTool({ name: "look" })).length === 0);
});

test("a stateless client hears only what it subscribed to", async (t) => {
  const { caller } = await translating(t);
  const { notices } = await listening(caller, { resourceSubscriptions: ["note://1"] });
  await listening(caller, { resourceSubscriptions: ["note://12"], toolsListChanged: true });
  for (const uri of ["note://12", "note://1"]) await caller.call("touch", { uri });
  await until("the update", () => notices.at(-1).params.uri === "note://1");
  assert.deepEqual(
    notices.slice(1).map(({ params }) => params.uri),
    ["note://1"],
  );
});

test("a requestState serves only the caller and the call that it was given for", async (t) => {
  const { office, caller } = await translating(t);
  const args = { about: "elicitation" };
  const [{ inputRequests, requestState }] = await Promise.all([
    caller.call("ask", args),
    office.sign(),
  ]);
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "decline" } };
  const round = { inputResponses, requestState };
  const other = new Caller(t, await office.door("other"));
  assert.equal((await other.call("ask", args, round)).error?.code, -32602);
  assert.deepEqual(heard(await caller.call("ask", args, round)), { action: "decline" });
  const unrelated = await caller.call("file", { n: 1 }, round);
  assert.equal(unrelated.error?.code, -32602, JSON.stringify(unrelated));
});
