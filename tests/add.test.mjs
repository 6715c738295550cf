// Adding an A2A agent to sayso.toml and to MCP clients' own files, with `sayso add`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { MockAgent } from "./support/agent.mjs";
import {
  CODEX,
  CURSOR,
  PLAIN,
  PLAIN_TOML,
  commented,
  launch,
  windows,
} from "./support/client-files.mjs";
import { call, textOf } from "./support/clients.mjs";
import { freePort } from "./support/processes.mjs";
import { User } from "./support/user.mjs";

test("an A2A agent added by its URL is reached from each client named, after approval", async (t) => {
  const user = await User.paired(t);
  const agent = await MockAgent.start(t, "1.0");
  const clients = [
    [CURSOR, windows(commented('"npx"', ['"notes"'])), "mcpServers"],
    [".config/Code/User/mcp.json", "{}", "servers"],
    [".config/Claude/claude_desktop_config.json", "", "mcpServers"],
    [CODEX, PLAIN_TOML.trim(), "mcp_servers"],
  ];
  const to = clients.flatMap(([name, text]) => ["--to", user.write(name, text)]);
  await user.output("sayso", "add", agent.url, "--acts-as-me", ...to);

  for (const [name, text, key] of clients) {
    const { mock, notes } = (await user.parse(name))[key];
    assert.equal(notes?.command, text.includes("npx") ? "npx" : undefined);
    const client = await launch(user, mock);
    assert.ok((await client.listTools()).tools.some((tool) => tool.name === "send_message"));
  }
  const client = await launch(user, (await user.parse(CURSOR)).mcpServers.mock);
  const sending = call(client, "send_message", { text: "Hello" });
  const request = await user.request("send_message");
  assert.deepEqual(agent.messages, []);
  await user.approve(request);
  assert.match(textOf(await sending), /Done/);
});

test("an agent added to a file with only a byte-order mark goes after the mark", async (t) => {
  const user = new User(t);
  const { url } = await MockAgent.start(t, "1.0");
  await user.output("sayso", "add", url, "--acts-as-me", "--to", user.write(CURSOR, "\ufeff"));
  assert.match(user.read(CURSOR), /^\ufeff\{"mcpServers".*\}\n$/s);
});

test("adding an agent twice makes one target, and a refused one changes nothing", async (t) => {
  const user = new User(t, { targets: '[targets.files]\ncommand = ["notes"]' });
  const { url } = await MockAgent.start(t, "0.3");
  const settings = () => readFileSync(user.path("sayso.toml"), "utf8");
  const original = settings();
  await user.output("sayso", "add", url, "--acts-as-me", "--name", "my.agent");
  const added = settings();
  assert.ok(added.startsWith(`${original}\n[targets."my.agent"]`), added);
  await user.output("sayso", "add", url, "--acts-as-me", "--name", "my.agent");

  for (const [args, cause] of [
    [[url], /--acts-as-me/],
    [[url, "--acts-as-me", "--name", "files"], /already another target/],
    [[url, "--acts-as-me", "--name", "vault"], /another name/],
    [[`http://127.0.0.1:${await freePort()}`, "--acts-as-me"], /127\.0\.0\.1/],
  ]) {
    const { status, stderr } = await user.sayso("add", ...args);
    assert.equal(status, 1);
    assert.match(stderr, cause);
  }
  assert.equal(settings(), added);

  const file = user.write(CURSOR, JSON.stringify(PLAIN));
  const clash = await user.sayso("add", url, "--acts-as-me", "--name", "notes", "--to", file);
  assert.match(clash.stderr, /already has a server named "notes"/);
  assert.equal(user.read(CURSOR), JSON.stringify(PLAIN));
});
