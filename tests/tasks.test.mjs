// Holding a call by a task, in the two revisions that have them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CallToolResultSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Caller, OWN } from "./peers/clerk/caller.mjs";
import { ANSWERS, QUESTIONS, heard } from "./peers/clerk/messages.mjs";
import { Office, ROUTES } from "./peers/clerk/office.mjs";
import { codeOf, httpClient, server, stdioClient, textOf } from "./support/clients.mjs";
import { until } from "./support/processes.mjs";

const everything = () => `command = ${JSON.stringify(server("everything", "stdio"))}`;
const ABLE = { elicitation: {}, extensions: { [`${OWN}tasks`]: {} } };

/** The SDK's way to a task in 2025-11-25. `last` gives the stream's last message. */
async function streamed(client, name, args = {}) {
  await client.listTools();
  const stream = client.experimental.tasks.callToolStream({ name, arguments: args });
  const { value } = await stream.next();
  assert.equal(value.type, "taskCreated", value.error?.message);
  return { ...value.task, last: async () => (await Array.fromAsync(stream)).at(-1) };
}

async function handshake(t, route = ROUTES.handshake) {
  const office = await Office.open(t, route);
  const client = await stdioClient(office, "clerk", undefined, { tasks: {}, elicitation: {} });
  client.setRequestHandler(ElicitRequestSchema, () => ANSWERS.elicitation);
  return { office, client, tasks: client.experimental.tasks };
}

async function stateless(t, route = ROUTES.stdio) {
  const office = await Office.open(t, route);
  const door = await office.door();
  const caller = new Caller(t, door, ABLE);
  const get = async (taskId) => (await caller.ask("tasks/get", { taskId })).result;
  const stops = (taskId) =>
    until("the task", () => get(taskId).then((task) => task.status !== "working" && task));
  const update = (taskId, inputResponses) => caller.ask("tasks/update", { taskId, inputResponses });
  return { office, door, caller, get, stops, update };
}

const keyOf = (task) => Object.keys(task.inputRequests)[0];

test("2025-11-25: a task comes once the request is filed, and runs by itself once signed", async (t) => {
  const { office, client, tasks } = await handshake(t);
  const { taskId, status, last } = await streamed(client, "file", { n: 1 });
  assert.deepEqual([status, (await office.waiting()).length, office.ran()], ["working", 1, []]);
  const { id } = await office.sign();
  await until("the call", () => office.ran().length);
  const { result } = await last();
  assert.deepEqual(heard(result), { n: 1 });
  assert.equal(result._meta["sayso/receipt"].id, id);
  assert.deepEqual(result._meta[`${OWN}related-task`], { taskId });
  await assert.rejects(tasks.cancelTask(taskId), { code: -32602 });
  assert.equal((await tasks.getTask(taskId)).status, "completed");
  assert.deepEqual(
    office.ran().map(({ params }) => params.task),
    [undefined],
  );
});

test("2025-11-25: a denied task fails, a cancelled one is withdrawn, and neither runs", async (t) => {
  const { office, client, tasks } = await handshake(t);
  const endOf = async ({ taskId, last }) => [
    (await last()).type,
    (await tasks.getTask(taskId)).status,
    codeOf(await tasks.getTaskResult(taskId, CallToolResultSchema)),
  ];
  const denied = await streamed(client, "file");
  await office.refuse();
  assert.deepEqual((await endOf(denied)).slice(1), ["failed", "denied"]);

  const cancelled = await streamed(client, "file");
  const request = await office.next();
  assert.equal((await tasks.cancelTask(cancelled.taskId)).status, "cancelled");
  assert.equal((await office.approveAsRead(request)).code, "withdrawn");
  assert.deepEqual(await endOf(cancelled), ["error", "cancelled", "withdrawn"]);
  assert.deepEqual(office.ran(), []);
});

test("2025-11-25: a task is listed though the target has no tasks", async (t) => {
  const { client, tasks } = await handshake(t);
  const { taskId } = await streamed(client, "file");
  assert.deepEqual(
    (await tasks.listTasks()).tasks.map((task) => task.taskId),
    [taskId],
  );
  assert.deepEqual(client.getServerCapabilities().tasks.list, {});
});

test("2025-11-25: another caller cannot list, read or cancel a task", async (t) => {
  const office = await Office.open(t, everything);
  const connect = async (name) =>
    httpClient(office, "clerk", (await office.door(name)).token, { tasks: {} });
  const [owner, other] = [await connect("owner"), await connect("other")];
  const { taskId, last } = await streamed(owner, "echo", { message: "mine" });
  const listed = async ({ experimental }) =>
    (await experimental.tasks.listTasks()).tasks.map((task) => task.taskId);
  assert.deepEqual([await listed(owner), await listed(other)], [[taskId], []]);
  for (const method of ["getTask", "getTaskResult", "cancelTask"]) {
    await assert.rejects(other.experimental.tasks[method](taskId), { code: -32602 });
  }
  await office.sign();
  assert.match(textOf((await last()).result), /mine/);
});

test("2025-11-25: a target's own task is followed to its result", async (t) => {
  const { office, client } = await handshake(t, everything);
  const { last } = await streamed(client, "simulate-research-query", { topic: "owls" });
  const { id } = await office.sign();
  const { result } = await last();
  assert.match(textOf(result), /Research Report: owls/);
  assert.equal(result._meta["sayso/receipt"].id, id);
});

test("2025-11-25: a task's question reaches the client, and the answer is signed", async (t) => {
  const { office, client } = await handshake(t);
  const ending = (await streamed(client, "ask", { about: "elicitation" })).last();
  await office.sign();
  assert.deepEqual((await office.sign()).call.args.answer, ANSWERS.elicitation);
  assert.deepEqual(heard((await ending).result), ANSWERS.elicitation);
});

test("2026-07-28: a task comes once the request is filed, and runs by itself once signed", async (t) => {
  const { office, caller, get, stops } = await stateless(t);
  const { resultType, taskId } = await caller.call("file", { n: 1 });
  assert.deepEqual([resultType, (await office.waiting()).length], ["task", 1]);
  assert.deepEqual([(await get(taskId)).status, office.ran()], ["working", []]);
  const { id } = await office.sign();
  await until("the call", () => office.ran().length);
  const { status, result } = await stops(taskId);
  assert.deepEqual([status, heard(result), office.ran().length], ["completed", { n: 1 }, 1]);
  assert.equal(result._meta["sayso/receipt"].id, id);
});

test("2026-07-28: a denial is an error, a cancellation withdraws, and neither runs", async (t) => {
  const { office, caller, stops } = await stateless(t);
  const denied = await caller.call("file");
  await office.refuse();
  assert.equal(codeOf((await stops(denied.taskId)).result), "denied");

  const { taskId } = await caller.call("file");
  const request = await office.next();
  assert.deepEqual((await caller.ask("tasks/cancel", { taskId })).result, {
    resultType: "complete",
  });
  assert.equal((await office.approveAsRead(request)).code, "withdrawn");
  const { status, result } = await stops(taskId);
  assert.deepEqual([status, result, office.ran()], ["cancelled", undefined, []]);
});

test("2026-07-28: another caller cannot read, answer or cancel a task", async (t) => {
  const { office, caller, get } = await stateless(t);
  const { taskId } = await caller.call("file");
  const other = new Caller(t, await office.door("other"), ABLE);
  for (const method of ["tasks/get", "tasks/update", "tasks/cancel"]) {
    assert.equal((await other.ask(method, { taskId, inputResponses: {} })).error?.code, -32602);
  }
  assert.equal((await get(taskId)).status, "working");
});

test("2026-07-28: a request about a task must declare the extension", async (t) => {
  const { door, caller } = await stateless(t);
  const { taskId } = await caller.call("file");
  assert.equal((await new Caller(t, door).ask("tasks/get", { taskId })).error?.code, -32021);
});

for (const route of ["stdio", "http"]) {
  test(`2026-07-28: a task of a target on ${route} is followed, answered and cancelled`, async (t) => {
    const { office, caller, stops, update } = await stateless(t, ROUTES[route]);
    const { taskId } = await caller.call("delegate", { about: "elicitation" });
    const { id } = await office.sign();
    await update(taskId, { [keyOf(await stops(taskId))]: ANSWERS.elicitation });
    const { args } = (await office.next()).call;
    assert.deepEqual(args["sayso/questions"], { question: QUESTIONS.elicitation });
    assert.deepEqual(office.records("tasks/update"), []);
    await office.sign();
    const { result } = await stops(taskId);
    assert.deepEqual([heard(result), result._meta["sayso/receipt"].id], [ANSWERS.elicitation, id]);

    const endless = await caller.call("delegate", { endless: true });
    await office.sign();
    await until("a poll", () => office.records("tasks/get").at(-1).params.taskId === "theirs-1");
    await caller.ask("tasks/cancel", { taskId: endless.taskId });
    assert.equal((await stops(endless.taskId)).status, "cancelled");
    assert.equal(office.records("tasks/cancel")[0]?.params.taskId, "theirs-1");
  });
}

test("2026-07-28: an answer to no open question is ignored", async (t) => {
  const { office, caller, get, stops, update } = await stateless(t);
  const { taskId } = await caller.call("ask", { about: "elicitation" });
  await office.sign();
  const { inputRequests } = await stops(taskId);
  await update(taskId, { unasked: ANSWERS.elicitation });
  assert.deepEqual((await get(taskId)).inputRequests, inputRequests);
});

test("2026-07-28: each question of a task has a key of its own", async (t) => {
  const { office, caller, stops, update } = await stateless(t);
  const { taskId } = await caller.call("ask", { about: "elicitation", rounds: 2 });
  const keys = [];
  while (keys.length < 2) {
    await office.sign();
    keys.push(keyOf(await stops(taskId)));
    await update(taskId, { [keys.at(-1)]: ANSWERS.elicitation });
  }
  await office.sign();
  assert.deepEqual(heard((await stops(taskId)).result), ANSWERS.elicitation);
  assert.notEqual(keys[0], keys[1]);
});
