// A counter on the official server SDK, which speaks the stateless revision.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

let count = 0;
const said = (number) => ({ content: [{ type: "text", text: String(number) }] });

serveStdio(() => {
  const server = new McpServer({ name: "counter", version: "1" });
  server.registerTool("count", { annotations: { readOnlyHint: true } }, () => said(count));
  server.registerTool("add", {}, () => said(++count));
  return server;
});
