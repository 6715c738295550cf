// MCP over HTTP: the bridge's front, and a target behind it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { call, codeOf, errorOf, httpClient, stdioClient, textOf } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { listen, until } from "./support/processes.mjs";

async function setUp(t, bridge) {
  const home = new Home(t);
  home.configure({
    bridge,
    targets: `[targets.recorder]\ncommand = ${JSON.stringify(home.recorder())}\npass = ["echo"]`,
  });
  await home.serve();
  await home.pair();
  return { home, token: await home.output("sayso", "token", "ci") };
}

async function statusOf(home, headers, path = "/mcp/recorder") {
  const sent = request(new URL(path, (await home.status()).bridge), {
    method: "POST",
    headers,
    agent: false,
  });
  const [response] = await once(sent.end('{"jsonrpc":"2.0","id":1,"method":"ping"}'), "response");
  return response.resume().statusCode;
}

test("an HTTP caller is named by its token, and its mutation waits like any other", async (t) => {
  const { home, token } = await setUp(t);
  const client = await httpClient(home, "recorder", token);
  assert.deepEqual((await call(client, "echo", { a: 1 })).structuredContent, { a: 1 });
  const progress = [];
  const writing = call(client, "write", { b: 2 }, { onprogress: (step) => progress.push(step) });
  await until("progress", () => progress.length);
  assert.match(
    await home.output("sayso-signer", "list"),
    /Asked by {2}ci \(authenticated\)\nTo +run the tool write/,
  );
  assert.equal(home.received().length, 1);
  await home.approve("write");
  assert.deepEqual((await writing).structuredContent, { b: 2 });
  assert.ok(!home.receivedLines().join().includes(token));
});

test("the front turns away a missing token, a web page, and another caller's session", async (t) => {
  const { home, token } = await setUp(t);
  const session = (await httpClient(home, "recorder", token)).transport.sessionId;
  const good = { authorization: `Bearer ${token}`, "mcp-session-id": session };
  const other = `Bearer ${await home.output("sayso", "token", "other")}`;
  const cases = [
    [200, good],
    [200, { ...good, origin: "http://localhost:3000" }],
    [401, { "mcp-session-id": session }],
    [401, { ...good, authorization: "Bearer sayso_wrong" }],
    [403, { ...good, origin: "https://localhost.example" }],
    [403, { ...good, host: "rebound.example" }],
    [404, { ...good, authorization: other }],
    [400, { ...good, "mcp-protocol-version": "1999-01-01" }],
    [400, { authorization: good.authorization }],
  ];
  for (const [status, headers] of cases)
    assert.equal(await statusOf(home, headers), status, JSON.stringify(headers));
  assert.equal(await statusOf(home, good, "/mcp/unknown"), 404);
});

test("revoking a token ends its sessions and withdraws what they wait for", async (t) => {
  const { home, token } = await setUp(t);
  const client = await httpClient(home, "recorder", token);
  const writing = call(client, "write");
  await home.request("write");
  await home.output("sayso", "token", "ci", "--revoke");
  assert.equal(codeOf(await writing), "withdrawn");
  assert.equal(await statusOf(home, { authorization: `Bearer ${token}` }), 401);
  assert.deepEqual([await home.calls(), home.received()], [[], []]);
});

test("one caller cannot resume or join another's request", async (t) => {
  const { home, token } = await setUp(t, 'hold = "2s"');
  const owner = await httpClient(home, "recorder", token);
  const other = await httpClient(home, "recorder", await home.output("sayso", "token", "other"));
  const { id } = errorOf(await call(owner, "write"));
  await home.approve("write");
  assert.equal(codeOf(await call(other, "sayso_resume", { id })), "not_found");
  assert.equal(codeOf(await call(other, "write")), "approval_pending");
  assert.equal(codeOf(await call(owner, "sayso_resume", { id })), "no error");
});

test("a dropped connection parks the request, so that it runs only if the caller comes back", async (t) => {
  const { home, token } = await setUp(t);
  const client = await httpClient(home, "recorder", token);
  const headers = {
    authorization: `Bearer ${token}`,
    "mcp-session-id": client.transport.sessionId,
  };
  const sent = request(new URL("/mcp/recorder", (await home.status()).bridge), {
    method: "POST",
    headers,
  });
  sent
    .on("error", () => {})
    .end('{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"write"}}');
  const waiting = await home.request("write");
  sent.destroy();
  await home.approve(waiting);
  await client.ping();
  assert.deepEqual(home.received(), []);
  assert.equal((await call(client, "write"))._meta["sayso/receipt"].id, waiting.id);
});

/** A server on the SDK's own HTTP transport. `sabotage` may answer a tool call in its place. */
async function hostedTarget(t, home) {
  const target = { count: 0, posts: 0, sabotage: null };
  const said = (number) => ({ content: [{ type: "text", text: String(number) }] });
  const server = new McpServer({ name: "counter", version: "1" });
  server.registerTool("count", { annotations: { readOnlyHint: true } }, () => said(target.count));
  server.registerTool("add", {}, () => said(++target.count));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await server.connect(transport);
  const http = createServer(async (incoming, response) => {
    if (incoming.headers.authorization !== "Bearer from-the-environment")
      return response.writeHead(401).end();
    const body = incoming.method === "POST" ? await json(incoming) : undefined;
    if (!target.sabotage || body?.method !== "tools/call")
      return transport.handleRequest(incoming, response, body);
    target.posts += 1;
    return target.sabotage(response);
  });
  const url = `http://127.0.0.1:${await listen(t, http)}/mcp`;
  home.env.HOSTED_TOKEN = "from-the-environment";
  home.configure({
    targets: `[targets.hosted]\nmcp = "${url}"\nprincipal = "self"\nheaders = { Authorization = "Bearer \${HOSTED_TOKEN}" }`,
  });
  return Object.assign(target, { http, url });
}

test("a hosted target is gated, and no failure of it is retried or taken for success", async (t) => {
  const home = await Home.paired(t);
  const target = await hostedTarget(t, home);
  const client = await stdioClient(home, "hosted");
  await home.approve("pin_tools");
  const add = async () => {
    const result = call(client, "add");
    const id = await home.approve("add");
    return [codeOf(await result), await home.outcome(id)];
  };
  assert.deepEqual(await add(), ["no error", "succeeded"]);
  assert.equal(textOf(await call(client, "count")), "1");

  const cases = [
    [(response) => response.writeHead(403).end(), "target_refused", "failed"],
    [(response) => response.writeHead(500).end(), "outcome_unknown", "unknown"],
    [
      (response) => response.writeHead(307, { location: target.url }).end(),
      "outcome_unknown",
      "unknown",
    ],
    [(response) => response.writeHead(200).end("<html>"), "outcome_unknown", "unknown"],
    [(response) => response.destroy(), "outcome_unknown", "unknown"],
  ];
  for (const [sabotage, ...expected] of cases) {
    Object.assign(target, { sabotage, posts: 0 });
    assert.deepEqual([...(await add()), target.posts], [...expected, 1], String(sabotage));
  }
});
