// The clerk on the SDK's first major version, which has only the handshake revisions and no tasks.
// It appends each call to the file that its argument names.

import { appendFileSync } from "node:fs";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { CAPABILITIES, LISTS, QUESTIONS, said } from "./messages.mjs";

const server = new Server({ name: "clerk", version: "1" }, { capabilities: CAPABILITIES });
const subscribed = new Set();
const notify = (name, params) => server.notification({ method: `notifications/${name}`, params });

const TOOLS = {
  file: (args) => args,
  ask: ({ about }) => server.request(QUESTIONS[about], types.ResultSchema),
  ping: () => server.ping(),
  async work(_, { progressToken }) {
    if (progressToken !== undefined) {
      await notify("progress", { progressToken, progress: 1, message: "halfway" });
    }
    for (const level of ["debug", "error"]) await server.sendLoggingMessage({ level, data: level });
    return "done";
  },
  async touch({ uri }) {
    if (subscribed.has(uri)) await notify("resources/updated", { uri });
    for (const list of LISTS) await notify(`${list}/list_changed`);
    return "touched";
  },
  look: () => [...subscribed],
};

server.setRequestHandler(types.ListToolsRequestSchema, () => ({
  tools: Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" } })),
}));
server.setRequestHandler(types.CallToolRequestSchema, async (request) => {
  appendFileSync(process.argv[2], `${JSON.stringify(request)}\n`);
  const { name, arguments: args = {}, _meta = {} } = request.params;
  return said(await TOOLS[name](args, _meta));
});
server.setRequestHandler(types.SubscribeRequestSchema, ({ params }) => {
  subscribed.add(params.uri);
  return {};
});
server.setRequestHandler(types.UnsubscribeRequestSchema, ({ params }) => {
  subscribed.delete(params.uri);
  return {};
});
await server.connect(new StdioServerTransport());
