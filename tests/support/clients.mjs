// MCP clients of the bridge: the official SDK's, and one that writes raw lines.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { atEnd, binary, installed, until } from "./processes.mjs";

export const server = (name, ...args) => [
  process.execPath,
  installed(`@modelcontextprotocol/server-${name}/dist/index.js`),
  ...args,
];

export async function connect(t, transport, capabilities = {}, prepare = () => {}) {
  const client = new Client({ name: "Test agent", version: "1" }, { capabilities });
  prepare(client);
  atEnd(t, () => client.close());
  await client.connect(transport);
  return client;
}

/** The SDK's client on `sayso mcp TARGET`, or `sayso mcp TARGET -- COMMAND`. */
export function stdioClient(home, target, command, ...rest) {
  const args = ["mcp", target, ...(command ? ["--", ...command] : [])];
  const launch = {
    command: binary("sayso"),
    args,
    env: home.env,
    cwd: home.root,
    stderr: "ignore",
  };
  return connect(home.t, new StdioClientTransport(launch), ...rest);
}

/** The SDK's client on the home's recorder, once its pin is signed. */
export async function pinnedRecorder(home) {
  const client = await stdioClient(home, "recorder", home.recorder());
  await home.approve("pin_tools");
  return client;
}

export async function httpClient(home, target, token, ...rest) {
  const url = new URL(`/mcp/${target}`, (await home.status()).bridge);
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  return connect(home.t, new StreamableHTTPClientTransport(url, { requestInit }), ...rest);
}

export const call = (client, name, args = {}, options) =>
  client.callTool({ name, arguments: args }, undefined, options);

/** Makes a call, and approves it in the terminal signer. */
export async function approved(home, client, tool, args) {
  const result = call(client, tool, args);
  await home.approve(tool);
  return result;
}

export const errorOf = (result) => result._meta?.["sayso/error"];
export const codeOf = (result) => (result.isError ? errorOf(result)?.code : "no error");
export const textOf = (result) => result.content.map((block) => block.text).join("\n");

/** A client that sends and receives exact bytes. */
export async function rawClient(home, target, command) {
  const bridge = home.start("sayso", ["mcp", target, ...(command ? ["--", ...command] : [])]);
  const lines = [];
  void (async () => {
    for (;;) lines.push(await bridge.line());
  })().catch(() => {});
  const client = {
    bridge,
    lines,
    send: (line) => bridge.child.stdin.write(`${line}\n`),
    async reply(id) {
      const at = await until(
        `reply ${id}`,
        () => 1 + lines.findIndex((line) => JSON.parse(line).id === id),
      );
      return lines.splice(at - 1, 1)[0];
    },
    call(id, name, args, more = "") {
      const params = `{"name":"${name}","arguments":${args}${more}}`;
      client.send(`{"jsonrpc":"2.0","method":"tools/call","params":${params},"id":${id}}`);
    },
    result: async (id) => JSON.parse(await client.reply(id)).result,
    /** Resolves once everything sent before has been through the target. */
    async settle() {
      client.send('{"jsonrpc":"2.0","id":"settle","method":"ping"}');
      await client.reply("settle");
    },
  };
  const params = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "Raw", version: "1" },
  };
  client.send(JSON.stringify({ jsonrpc: "2.0", id: 0, method: "initialize", params }));
  await client.reply(0);
  client.send('{"jsonrpc":"2.0","method":"notifications/initialized"}');
  return client;
}
