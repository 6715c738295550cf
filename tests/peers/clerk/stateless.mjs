// An MCP server that has only the 2026-07-28 revision, and records every message with its headers.
// Arguments: the file to record in, then `stdio` or `http`.

import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { CAPABILITIES, LISTS, QUESTIONS, said } from "./messages.mjs";

const [file, transport] = process.argv.slice(2);
const OWN = "io.modelcontextprotocol/";
const record = (entry) =>
  appendFileSync(file, `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
const [subscriptions, tasks, waiting] = [new Map(), new Map(), []];

/** A tool that returns nothing has left its call open. */
const TOOLS = {
  file: (args) => said(args),
  look: () => said("seen"),
  ask({ about, rounds = 1 }, { params }) {
    const round = Number(params.requestState ?? 0);
    if (round === rounds) return said(params.inputResponses.question);
    const inputRequests = { question: QUESTIONS[about] };
    return { resultType: "input_required", inputRequests, requestState: String(round + 1) };
  },
  work(_, call) {
    call.progress("halfway");
    if (call.params._meta[`${OWN}logLevel`] === "debug") call.log("debug");
    if (call.params._meta[`${OWN}logLevel`]) call.log("error");
    return said("done");
  },
  touch({ uri }) {
    for (const { filter, tell } of subscriptions.values()) {
      if (filter.resourceSubscriptions?.includes(uri)) tell("resources/updated", { uri });
      for (const list of LISTS) if (filter[`${list}ListChanged`]) tell(`${list}/list_changed`);
    }
    return said("touched");
  },
  delegate({ about, endless }) {
    const taskId = `theirs-${tasks.size}`;
    tasks.set(taskId, { question: QUESTIONS[about], endless });
    return { resultType: "task", ...describe(taskId, "working") };
  },
  wait: ({ text }, call) => void waiting.push({ text, call }),
  // Cancelling is a hint, so this also goes on with the calls that were cancelled.
  release() {
    const all = waiting.splice(0);
    for (const { text, call } of all) call.progress(text);
    for (const { text, call } of all) call.reply(said(text));
    return said(all.length);
  },
  crash() {
    const child = spawn(process.execPath, ["-e", "setTimeout(() => {}, 120_000)"]);
    record({ child: child.pid });
    process.exit(3);
  },
  junk(_, { write }) {
    for (const line of ["not JSON", "[]", '{"jsonrpc":"2.0","id":"nobody","result":{}}'])
      write(line);
    return said("after the junk");
  },
  garble: (_, { id, write }) => write(`{"jsonrpc":"2.0","id":${JSON.stringify(id)}}`),
  flood: () => said("x".repeat(17 << 20)),
  chatter(_, call) {
    for (let n = 0; n < 400; n++) call.progress("x".repeat(1 << 16), n);
    return said("done");
  },
};

const region = { type: "string", "x-mcp-header": "Region" };
const listed = (name) => ({ name, inputSchema: { type: "object", properties: { region } } });
const UNCACHED = { ttlMs: 0, cacheScope: "private" };

function describe(taskId, status) {
  const now = new Date().toISOString();
  return { taskId, status, createdAt: now, lastUpdatedAt: now, ttlMs: null, pollIntervalMs: 50 };
}

const METHODS = {
  "server/discover": () => ({
    ...UNCACHED,
    supportedVersions: ["2026-07-28"],
    capabilities: { ...CAPABILITIES, extensions: { [`${OWN}tasks`]: {} } },
    _meta: { [`${OWN}serverInfo`]: { name: "clerk", version: "1" } },
  }),
  "tools/list": () => ({ ...UNCACHED, tools: Object.keys(TOOLS).map(listed) }),
  "tools/call": (params, call) => TOOLS[params.name](params.arguments ?? {}, call),
  "subscriptions/listen"({ notifications }, { id, notify, fail }) {
    if (notifications.resourceSubscriptions?.includes("note://absent")) return fail(-32602);
    const _meta = { [`${OWN}subscriptionId`]: id };
    const tell = (method, params) => notify(method, { ...params, _meta });
    subscriptions.set(id, { filter: notifications, tell });
    tell("subscriptions/acknowledged", { notifications });
  },
  "tasks/get"({ taskId }) {
    const { question, answer, endless } = tasks.get(taskId);
    if (endless) return describe(taskId, "working");
    if (question && !answer) {
      return { ...describe(taskId, "input_required"), inputRequests: { question } };
    }
    const result = { resultType: "complete", ...said(answer ?? "delegated") };
    return { ...describe(taskId, "completed"), result };
  },
  "tasks/update"({ taskId, inputResponses }) {
    tasks.get(taskId).answer = inputResponses.question;
    return {};
  },
  "tasks/cancel": () => ({}),
};

function serve({ id, method, params }, write, end = () => {}) {
  if (method === "notifications/cancelled") subscriptions.delete(params.requestId);
  if (id === undefined) return end();
  const send = (message) => void write(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const finish = (message) => void (send({ id, ...message }), end());
  const notify = (name, body) => send({ method: `notifications/${name}`, params: body });
  const { progressToken, [`${OWN}protocolVersion`]: version } = params?._meta ?? {};
  const call = {
    id,
    params,
    write,
    notify,
    reply: (result) => finish({ result: { resultType: "complete", ...result } }),
    fail: (code) => finish({ error: { code, message: "The clerk refuses." } }),
    log: (level) => notify("message", { level, data: level }),
    progress(message, progress = 1) {
      if (progressToken !== undefined) notify("progress", { progressToken, progress, message });
    },
  };
  if (!METHODS[method]) return call.fail(-32601);
  if (version !== "2026-07-28") return call.fail(-32602);
  const result = METHODS[method](params, call);
  if (result) call.reply(result);
}

if (transport === "http") {
  const server = createServer(async (request, response) => {
    const message = await json(request);
    record({ ...message, headers: request.headers });
    response.on("close", () => {
      subscriptions.delete(message.id);
      if (!response.writableEnded) record({ closed: message.id });
    });
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    const write = (text) => void response.write(`data: ${text}\n\n`);
    serve(message, write, () => response.end());
  });
  server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
} else {
  for await (const line of createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    record(message);
    serve(message, (text) => void process.stdout.write(`${text}\n`));
  }
}
