// An MCP server over HTTP as the target, doing things that the specification allows it to.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { approved, call, codeOf, rawClient, stdioClient, textOf } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { listen } from "./support/processes.mjs";

/** A strict server: it takes a while over `initialized`, and wants nothing before that is done. */
async function setUp(t, query = "") {
  const target = { session: 0, isReady: false, calls: 0, methods: [] };
  const server = createServer(async (request, response) => {
    const stream = (text) =>
      response.writeHead(200, { "content-type": "text/event-stream" }).end(text);
    if (request.method !== "POST") {
      return request.headers["last-event-id"] === "e1"
        ? stream(target.rest)
        : response.writeHead(405).end();
    }
    const { id, method, params } = await json(request);
    const message = (result) => JSON.stringify({ jsonrpc: "2.0", id, result });
    const reply = (result) =>
      response
        .writeHead(200, { "content-type": "application/json", "mcp-session-id": target.session })
        .end(message(result));
    target.methods.push(method);
    target.path = request.url;
    if (method === "initialize") {
      Object.assign(target, { session: target.session + 1, isReady: false });
      return reply({
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "strict", version: "1" },
      });
    }
    if (request.headers["mcp-session-id"] !== String(target.session))
      return response.writeHead(404).end();
    if (method === "notifications/initialized") {
      await sleep(100);
      target.isReady = true;
      return response.writeHead(202).end();
    }
    if (!target.isReady) return response.writeHead(400).end();
    if (method === "tools/list") return reply({ tools: [] });
    if (params?.task) return reply({ task: { taskId: "mine" } });
    const result = { content: [{ type: "text", text: String(++target.calls) }] };
    if (params?.name !== "read_slowly") return reply(result);
    target.rest = `event: ping\ndata: 2027\n\nid: e2\ndata: ${message(result)}\n\n`;
    return stream("id: e1\nretry: 10\ndata: \n\n");
  });
  const url = `http://127.0.0.1:${await listen(t, server)}/${query}`;
  const home = await Home.paired(t, {
    targets: `[targets.hosted]\nmcp = "${url}"\nprincipal = "self"\npass = ["read*"]`,
  });
  return { home, target };
}

test("the handshake keeps its order, and is made again when the target ends the session", async (t) => {
  const { home, target } = await setUp(t);
  const client = await stdioClient(home, "hosted");
  assert.equal(textOf(await call(client, "read")), "1");
  target.session += 1;
  assert.equal(codeOf(await call(client, "read")), "target_failed");
  assert.equal(textOf(await call(client, "read")), "2");
});

test("a stream that the target closes is taken up again, and the call is not sent twice", async (t) => {
  const { home, target } = await setUp(t);
  assert.equal(textOf(await call(await stdioClient(home, "hosted"), "read_slowly")), "1");
  assert.equal(target.calls, 1);
});

test("one's own task can be cancelled freely, and another's cannot", async (t) => {
  const { home, target } = await setUp(t);
  const client = await rawClient(home, "hosted");
  const cancel = (id, taskId) =>
    client.send(JSON.stringify({ jsonrpc: "2.0", id, method: "tasks/cancel", params: { taskId } }));
  client.call(1, "read", "{}", ',"task":{}');
  await client.reply(1);
  cancel(2, "mine");
  assert.ok(await client.result(2));
  cancel(3, "theirs");
  await home.deny("tasks/cancel");
  assert.match(await client.reply(3), /denied/);
  assert.equal(target.methods.filter((method) => method === "tasks/cancel").length, 1);
});

test("a key in the target's URL goes to the target, and not to the vault", async (t) => {
  const query = "?project=live&apiKey=canary";
  const { home, target } = await setUp(t, query);
  assert.equal(textOf(await approved(home, await stdioClient(home, "hosted"), "write")), "1");
  assert.equal(target.path, `/${query}`);
  const stored = await home.output("sayso", "audit", "export", "--arguments");
  assert.match(stored, /\?project=live&apiKey=\(hidden:[0-9a-f]{16}\)/);
  assert.doesNotMatch(stored, /canary/);
});
