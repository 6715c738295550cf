// MCP clients' own files: where they are, what is in them, and how a client starts an entry.

import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { connect } from "./clients.mjs";

export const CURSOR = ".cursor/mcp.json";
export const CODEX = ".codex/config.toml";
export const CLAUDE_SETTINGS = ".claude/settings.json";
export const NOTES = { command: "npx", args: ["-y", "notes"] };
export const PLAIN = { mcpServers: { notes: NOTES } };
export const PLAIN_TOML = '[mcp_servers.notes]\ncommand = "npx"\nargs = ["-y", "notes"]\n';

export const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

export const commented = (command, args) => `// My servers
{
\t"mcpServers": { /* "command": "old", */
\t\t"notes": {
\t\t\t"command": ${command}, // é, and a ] too
\t\t\t"args": [ // in order
\t\t\t\t${args.join(",\n\t\t\t\t")},
\t\t\t],
\t\t\t"env": { "SITE": "https://example.com/*", },
\t\t},
\t},
}`;

/** Starts an entry as a client does, which passes on few of its own variables. */
export function launch(user, { command, args, env, cwd = user.project }, variables = {}) {
  const expand = (word) => word.replace(/\$\{(.*?)\}/g, (_, name) => variables[name]);
  const transport = new StdioClientTransport({
    command: expand(command),
    args: args.map(expand),
    env: { HOME: user.env.HOME, ...env },
    cwd,
    stderr: "ignore",
  });
  return connect(user.t, transport);
}
