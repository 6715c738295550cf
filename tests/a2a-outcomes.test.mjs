// What each answer of a target comes to, between MCP and A2A, and an agent as an MCP client sees it.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import {
  FrontClient,
  MockAgent,
  VERSIONS,
  noteOf,
  partFor,
  respond,
  wordFor,
} from "./support/agent.mjs";
import { approveAll } from "./support/approver.mjs";
import { call, codeOf, errorOf, httpClient, textOf } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { listen, until } from "./support/processes.mjs";

const ends = (state) => ({ steps: [{ state, text: `It is ${state}` }] });

// The script, the code in `sayso/error`, the vault's outcome, and the state at the A2A front.
const STATES = [
  [ends("completed"), undefined, "succeeded", "completed"],
  [ends("failed"), "target_failed", "failed", "failed"],
  [ends("rejected"), "target_failed", "failed", "rejected"],
  [ends("canceled"), "target_failed", "failed", "canceled"],
  [ends("input-required"), "input_required", "unknown", "input-required"],
  [ends("auth-required"), "auth_required", "unknown", "auth-required"],
  [ends("unknown"), "task_pending", "unknown", "unknown"],
];
const ERRORS = [
  -32700, -32600, -32601, -32602, -32603, -32002, -32003, -32004, -32005, -32006, -32007, -32008,
  -32009,
];
const FAULTS = [
  ...ERRORS.map((error) => [{ error }, "target_failed", "failed"]),
  ...[401, 403].map((status) => [{ status }, "target_refused", "failed"]),
  ...[500, 502, 503, 504].map((status) => [{ status }, "outcome_unknown", "unknown"]),
  [{ status: 500, error: -32603 }, "outcome_unknown", "unknown"],
  [{ drop: true }, "outcome_unknown", "unknown"],
  [{ status: 200 }, "outcome_unknown", "unknown"],
  [{ result: {} }, "outcome_unknown", "unknown"],
];

/** Every state that the version has. The faults are the same in each, so most get a sample. */
function rowsFor({ version, streams }) {
  const has = ([{ steps }]) =>
    version !== "0.1" || wordFor(version, steps[0].state) === steps[0].state;
  const faults = version === "1.0" && !streams ? FAULTS : FAULTS.slice(-3, -2);
  return [...STATES.filter(has), [{ error: -32001 }, "target_refused", "failed"], ...faults];
}

/** An MCP server over HTTP, which answers a call as its `script` says. */
async function startServer(t) {
  const server = { calls: 0 };
  const serverInfo = { name: "mock", version: "1" };
  const results = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo },
    "tools/list": { tools: [{ name: "write", inputSchema: { type: "object" } }] },
  };
  const http = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    if (method === "tools/call") server.calls += 1;
    const usual = results[method] ? { result: results[method] } : { error: -32601 };
    return respond(response, id, method === "tools/call" ? server.script : usual);
  });
  return Object.assign(server, { url: `http://127.0.0.1:${await listen(t, http)}/mcp` });
}

test("between MCP and A2A", async (t) => {
  const home = new Home(t);
  const server = await startServer(t);
  const kinds = VERSIONS.flatMap((version) => [false, true].map((streams) => [version, streams]));
  const agents = await Promise.all(kinds.map((kind) => MockAgent.start(t, ...kind)));
  const targets = [
    ...agents.map((agent, at) => agent.target(`agent${at}`)),
    `[targets.http]\nmcp = "${server.url}"\nprincipal = "self"`,
    `[targets.stdio]\ncommand = ${JSON.stringify(home.recorder())}`,
  ];
  home.configure({ bridge: 'hold = "5s"', targets: targets.join("\n") });
  await home.serve();
  await approveAll(home).ready;
  const token = await home.output("sayso", "token", "tester");
  const { bridge } = await home.status();

  // Reading the log starts a program, so it is read once, at the end.
  const outcomes = [];
  const expectOutcome = (notes, outcome, what) =>
    outcomes.push([what, notes["sayso/receipt"].id, outcome]);

  async function viaFront(target, parts, [script, code, outcome, state = "failed"]) {
    const what = `${target} ${JSON.stringify(script)}`;
    const front = new FrontClient(bridge, target, token);
    const task = await front.settled(await front.send(parts));
    // An interrupted task is not an error to a caller who speaks A2A.
    const isOpen = ["input-required", "auth-required", "unknown"].includes(state);
    assert.deepEqual(
      [what, task.status.state, noteOf(task)?.code],
      [what, wordFor("1.0", state), isOpen ? undefined : code],
    );
    assert.ok(task.status.message?.parts.length || task.artifacts?.length, `${what} says nothing`);
    expectOutcome(task.metadata, outcome, what);
  }

  for (const [at, agent] of agents.entries()) {
    const { version, streams } = agent;
    const name = `an agent in ${version}${streams ? " that streams" : ""}`;
    const client = await httpClient(home, `agent${at}`, token);
    const send = (script, args, options) => {
      agent.will(script);
      return call(client, "send_message", { text: "Go", ...args }, options);
    };

    await t.test(`each outcome, from MCP to ${name}`, async () => {
      for (const [script, code = "no error", outcome] of rowsFor(agent)) {
        const [what, result] = [JSON.stringify(script), await send(script)];
        assert.deepEqual([what, codeOf(result), agent.messages.length], [what, code, 1]);
        assert.match(textOf(result), script.steps ? /It is / : /^Sayso: ./, what);
        expectOutcome(result._meta, outcome, `${name} ${what}`);
      }
    });

    await t.test(`each outcome, from A2A to ${name}`, async () => {
      for (const row of rowsFor(agent)) {
        agent.will(row[0]);
        await viaFront(`agent${at}`, [{ text: "Go" }], row);
        assert.equal(agent.messages.length, 1);
      }
    });

    await t.test(`a skill of ${name} is a tool, sent in the card's version`, async () => {
      const names = (await client.listTools()).tools.map((tool) => tool.name);
      assert.ok(names.includes("send_message") && names.includes("file_record"), `${names}`);
      agent.will(ends("completed"));
      const file = { raw: "AAEC", filename: "a.bin", mediaType: "application/octet-stream" };
      await call(client, "file_record", { text: "Go", data: { n: 1 }, parts: [file] });
      const [{ operation, params, headers }] = agent.received;
      assert.deepEqual([operation, headers["a2a-version"]], [streams ? "stream" : "send", version]);
      assert.deepEqual(params.message.metadata, { skillId: "file.record" });
      const parts = [{ text: "Go" }, { data: { n: 1 } }, file];
      assert.deepEqual(
        params.message.parts,
        parts.map((part) => partFor(version, part)),
      );
    });

    await t.test(`a long task of ${name} gives progress, and then content`, async () => {
      const files = [
        { raw: "AAEC", filename: "a.png", mediaType: "image/png" },
        { raw: "AwQF", filename: "b.pdf", mediaType: "application/pdf" },
        { url: "https://files.example/c", filename: "c", mediaType: "text/csv" },
      ];
      const steps = [
        { state: "submitted" },
        { state: "working", text: "Halfway" },
        { artifact: [{ text: "First" }, { data: { n: 1 } }] },
        { drop: true },
        { artifact: files, append: true },
        { state: "completed" },
      ];
      const said = [];
      const result = await send({ steps }, {}, { onprogress: (it) => said.push(it.message) });
      assert.deepEqual(result.content.slice(0, 5), [
        { type: "text", text: "First" },
        { type: "text", text: '{"n":1}' },
        { type: "image", data: "AAEC", mimeType: "image/png" },
        {
          type: "resource",
          resource: { uri: "a2a:b.pdf", mimeType: "application/pdf", blob: "AwQF" },
        },
        { type: "resource_link", uri: "https://files.example/c", name: "c", mimeType: "text/csv" },
      ]);
      assert.deepEqual([codeOf(result), result.structuredContent.data], ["no error", [{ n: 1 }]]);
      assert.ok(said.includes("Halfway"), `${said}`);
      assert.equal(agent.messages.length, 1, "a broken connection does not send it again");
    });

    await t.test(`a question of ${name} is answered in its task and context`, async () => {
      const { task_id, context_id } = (await send(ends("input-required"))).structuredContent;
      assert.deepEqual([task_id, context_id], [agent.last.taskId, agent.last.contextId]);
      const script = { ...ends("completed"), opening: "input-required" };
      const answered = await send(script, { task_id, context_id });
      assert.deepEqual([codeOf(answered), agent.last.taskId], ["no error", task_id]);
      await send(ends("completed"), { context_id });
      assert.deepEqual([agent.last.contextId, agent.last.taskId === task_id], [context_id, false]);
    });

    await t.test(`cancelling the call cancels the task of ${name}`, async () => {
      const stop = new AbortController();
      const steps = [{ state: "working" }, { state: "working", text: "Begun" }];
      const onprogress = ({ message }) => message === "Begun" && stop.abort();
      await assert.rejects(send({ steps }, {}, { signal: stop.signal, onprogress }));
      const { params } = await until("the cancellation", () => agent.asked("cancel")[0]);
      assert.equal(params.id, agent.last.taskId);
    });

    if (version === "1.0" && !streams) {
      await t.test("a direct reply is a success, unless it is empty", async () => {
        assert.match(textOf(await send({ reply: [{ text: "Hello" }] })), /^Hello/);
        await viaFront(
          `agent${at}`,
          [{ text: "Go" }],
          [agent.script, undefined, "succeeded", "completed"],
        );
        assert.equal(codeOf(await send({ reply: [] })), "outcome_unknown");
      });
      await t.test("a task that outlasts the hold is pending, and can be read later", async () => {
        const result = await send(ends("working"));
        assert.equal(codeOf(result), "task_pending");
        outcomes.push(["still working", errorOf(result).id, "unknown"]);
        agent.last.steps.push(...ends("completed").steps);
        const read = await call(client, "get_task", { task_id: result.structuredContent.task_id });
        assert.deepEqual([codeOf(read), agent.messages.length], ["no error", 1]);
      });
    }
  }

  await t.test("each outcome, from A2A to an MCP server over HTTP", async () => {
    const content = [{ type: "text", text: "Said" }];
    const rows = [
      [{ result: { content } }, undefined, "succeeded", "completed"],
      [{ result: { content, isError: true } }, "target_failed", "failed"],
      [{ error: -32001 }, "target_failed", "failed"],
      ...FAULTS,
    ];
    for (const row of rows) {
      Object.assign(server, { script: row[0], calls: 0 });
      await viaFront("http", [{ data: { tool: "write" } }], row);
      assert.equal(server.calls, 1);
    }
  });

  await t.test("each outcome, from A2A to an MCP server on stdio", async () => {
    const rows = [
      ["write", undefined, "succeeded", "completed"],
      ["fail", "target_failed", "failed"],
      ["crash", "outcome_unknown", "unknown"],
      ["write", undefined, "succeeded", "completed"],
    ];
    for (const row of rows) await viaFront("stdio", [{ data: { tool: row[0] } }], row);
    assert.deepEqual(
      home.received().map((line) => JSON.parse(line).params.name),
      rows.map(([tool]) => tool),
    );
  });

  await t.test("the vault has each outcome", async () => {
    await home.outcome(outcomes.at(-1)[1]);
    const events = await home.events();
    const reported = (id) =>
      events.find((it) => it.type === "reported" && it.request === id)?.outcome;
    const wrong = outcomes.map(([what, id, expected]) => ({ what, expected, found: reported(id) }));
    assert.deepEqual(
      wrong.filter(({ expected, found }) => expected !== found),
      [],
    );
  });
});

test("a block on send_message refuses an agent's skills too, and the log has it", async (t) => {
  const agent = await MockAgent.start(t, "1.0");
  const home = await Home.paired(t, {
    targets: `${agent.target("agent")}block = ["send_message"]`,
  });
  const client = await httpClient(home, "agent", await home.output("sayso", "token", "tester"));
  assert.equal(codeOf(await call(client, "file_record", { text: "Go" })), "blocked");
  const { call: logged, refusal } = await until("the log's entry", async () =>
    (await home.events()).find(({ type }) => type === "refused"),
  );
  assert.deepEqual([logged.command, refusal.code], ["send_message", "blocked"]);
  assert.deepEqual(agent.received, []);
});
