// Putting Sayso into MCP clients' own files, and taking it out again.

import assert from "node:assert/strict";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  lstatSync,
  readFileSync,
  readdirSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  CODEX,
  CURSOR,
  NOTES,
  PLAIN,
  PLAIN_TOML,
  commented,
  launch,
  windows,
} from "./support/client-files.mjs";
import { call, codeOf, server, textOf } from "./support/clients.mjs";
import { run } from "./support/processes.mjs";
import { SAYSO, User } from "./support/user.mjs";

const quote = JSON.stringify;
const states = ({ servers }) => Object.fromEntries(servers.map((it) => [it.name, it.state]));
const launched = ({ args }) => args.slice(args.indexOf("--") + 1);
const backups = (user) =>
  existsSync(user.path("backups")) ? readdirSync(user.path("backups")) : [];

async function git(user, ...args) {
  const { status, stderr } = await run("git", args, { env: user.env, cwd: user.project });
  assert.equal(status, 0, stderr);
}

const table = (command, args) => `# Codex
model = "large"

[mcp_servers.notes]  # mine
command = ${command} # é
args = [
  # in order
  ${args.join(",\n  ")},
]

[mcp_servers.notes.env]
SITE = 'C:\\notes'
`;

/** What each is, its file, its text given a quoted command and arguments, and where its entry is. */
const SAVED = [
  ["comments, tabs and trailing commas", CURSOR, commented, (it) => it.mcpServers.notes],
  [
    "a byte-order mark and CRLF",
    ".config/Claude/claude_desktop_config.json",
    (...words) => windows(commented(...words)),
    (it) => it.mcpServers.notes,
  ],
  [
    "one line, with `args` first and a number too long for a double",
    "a folder/ünï cödé.json",
    (command, args) =>
      `{"id":9007199254740993,"mcpServers":{"notes":{"args":[${args}],"command":${command}}}}`,
    (it) => it.mcpServers.notes,
  ],
  [
    "`servers` and `inputs`",
    "project/.vscode/mcp.json",
    (command, args) => `{
    "inputs": [{ "id": "key", "type": "promptString" }],
    "servers": { "notes": { "type": "stdio", "command": ${command}, "args": [${args.join(", ")}] } }
}\n`,
    (it) => it.servers.notes,
  ],
  [
    "`mcp.servers` among other settings",
    ".config/Code/User/settings.json",
    (command, args) =>
      `{"editor.fontSize": 14.0,\n"mcp": {"servers": {"notes": {"command": ${command}, "args": [ ${args} ]}}}}`,
    (it) => it.mcp.servers.notes,
  ],
  [
    "an entry for one project",
    ".claude.json",
    (command, args) =>
      `{"projects": {"café": {"mcpServers": {"notes": {"command": ${command}, "args": [${args}]}}}}}`,
    (it) => it.projects["café"].mcpServers.notes,
  ],
  ["TOML tables and comments", CODEX, table, (it) => it.mcp_servers.notes],
  [
    "TOML, a byte-order mark and CRLF",
    CODEX,
    (...words) => windows(table(...words)),
    (it) => it.mcp_servers.notes,
  ],
  [
    "an inline TOML table",
    CODEX,
    (command, args) => `[mcp_servers]\nnotes = { command = ${command}, args = [${args}] }`,
    (it) => it.mcp_servers.notes,
  ],
];

for (const [what, name, save, entryOf] of SAVED) {
  test(`a file with ${what} is protected once, starts its server, and comes back byte for byte`, async (t) => {
    const user = await User.served(t, { targets: '[targets.notes]\npass = ["echo"]' });
    const [command, ...args] = user.recorder();
    const original = save(
      quote(command),
      args.map((it) => quote(it)),
    );
    const file = user.write(name, original);
    const before = await user.parse(name);

    assert.deepEqual(states((await user.report("protect", file)).files[0]), { notes: "protected" });
    const [wrapped, after] = [user.read(name), await user.parse(name)];
    const entry = { ...entryOf(after) };
    assert.equal(entry.command, SAYSO);
    assert.deepEqual(entry.args.slice(0, 2), ["mcp", "notes"]);
    assert.deepEqual(launched(entry), user.recorder());
    Object.assign(entryOf(after), { command, args });
    assert.deepEqual(after, before);
    const others = original.split("\n").filter((line) => !/command|args/.test(line));
    for (const line of others) assert.ok(wrapped.split("\n").includes(line), line);

    const client = await launch(user, entry);
    assert.deepEqual((await call(client, "echo", { n: 1 })).structuredContent, { n: 1 });

    await user.output("sayso", "protect", file);
    assert.equal(user.read(name), wrapped);
    assert.equal(backups(user).length, 1);
    await user.output("sayso", "unprotect", file);
    assert.equal(user.read(name), original);
    await user.output("sayso", "unprotect", file);
    assert.equal(user.read(name), original);
  });
}

test("an entry with no arguments, or an empty list of them, comes back as it was", async (t) => {
  const user = new User(t);
  for (const [name, text] of [
    [CURSOR, '{"mcpServers": {"notes": {"command": "notes"}}}'],
    [CURSOR, '{"mcpServers": {"notes": {"command": "notes", "args": []}}}'],
    [CURSOR, '{"mcpServers": {"notes": {"command": "notes", "args": [ /* none */ ],}}}'],
    [CURSOR, windows('{"mcpServers": {"notes": {\n"command": "notes" // alone\n}}}\n')],
    [CODEX, "[mcp_servers.notes]\ncommand = 'notes' # alone"],
    [CODEX, windows("[mcp_servers.notes]\n  command = 'notes'\n[other]\n")],
    [CODEX, windows('mcp_servers.notes.command = "notes"\n')],
    [CODEX, '[mcp_servers.notes]\n"command" = "notes"\n'],
    [CODEX, 'mcp_servers = { notes = { command = "notes" } }\n'],
    [CODEX, 'mcp_servers = { notes.command = "notes" }\n'],
  ]) {
    const file = user.write(name, text);
    await user.output("sayso", "protect", file);
    const { mcpServers, mcp_servers } = await user.parse(name);
    assert.deepEqual(launched({ args: [], ...(mcpServers ?? mcp_servers).notes }), ["notes"], text);
    await user.output("sayso", "unprotect", file);
    assert.equal(user.read(name), text);
  }
});

test("a protected server keeps its environment and its client's variables", async (t) => {
  const user = await User.served(t, { targets: '[targets.all]\npass = ["*"]' });
  const [node, script] = server("everything");
  const all = { command: "${env:NODE}", args: ["${script}"], env: { TOKEN: "sé cret $HOME" } };
  await user.output("sayso", "protect", user.write(CURSOR, { mcpServers: { all } }));
  const entry = (await user.parse(CURSOR)).mcpServers.all;
  const client = await launch(user, entry, { "env:NODE": node, script });
  assert.equal(JSON.parse(textOf(await call(client, "get-env"))).TOKEN, all.env.TOKEN);
});

test("a protected server starts in its own folder, and its write waits for approval", async (t) => {
  const user = await User.paired(t, { targets: '[targets.files]\nask = ["*"]' });
  const [command, ...args] = server("filesystem", ".");
  const files = { command, args, cwd: user.folder("mes notes d'été") };
  await user.output("sayso", "protect", user.write(CURSOR, { mcpServers: { files } }));
  const client = await launch(user, (await user.parse(CURSOR)).mcpServers.files);

  const path = join(files.cwd, "plan.md");
  const writing = call(client, "write_file", { path, content: "Go" });
  const request = await user.request("write_file");
  assert.equal(request.target, "files");
  assert.ok(!existsSync(path));
  await user.approve(request);
  assert.equal(codeOf(await writing), "no error");
  assert.equal(readFileSync(path, "utf8"), "Go");
});

test("a server whose name could be mistaken for something else still starts", async (t) => {
  const user = await User.served(t, { targets: '[targets.taken]\ncommand = ["another"]' });
  const [command, ...args] = user.recorder("--", "--hold");
  const names = ["vault", "taken", "--help", "", "${HOME}", 'my "nötes"/2'];
  const mcpServers = Object.fromEntries(names.map((name) => [name, { command, args }]));
  const file = user.write(CURSOR, { mcpServers });
  const original = user.read(CURSOR);
  await user.output("sayso", "protect", file);
  for (const entry of Object.values((await user.parse(CURSOR)).mcpServers)) {
    assert.doesNotMatch(entry.args[1], /^(vault|taken|)$|^-|\$/);
    assert.equal((await launch(user, entry)).getServerVersion().name, "recorder");
  }
  await user.output("sayso", "unprotect", file);
  assert.equal(user.read(CURSOR), original);
});

test("a call is held for less time than its client will wait", async (t) => {
  const user = new User(t);
  user.write(CURSOR, PLAIN);
  user.write(".claude.json", PLAIN);
  user.write(".gemini/settings.json", { mcpServers: { notes: { ...NOTES, timeout: 20_000 } } });
  user.write(CODEX, `${PLAIN_TOML}tool_timeout_sec = 120\n`);
  await user.output("sayso", "protect", "--yes");
  const holds = [CURSOR, ".claude.json", ".gemini/settings.json", CODEX].map(
    (name) => /"--hold", "(\w+)"/.exec(user.read(name))[1],
  );
  assert.deepEqual(holds, ["45s", "450s", "15s", "90s"]);
});

test("edits made while a file is protected survive", async (t) => {
  const user = new User(t);
  const original = commented('"npx"', ['"-y"', '"notes"']);
  const edit = (text) =>
    text
      .replace('\t"notes",', '\t"notes@2",\n"--verbose",')
      .replace("// My servers", "// Our servers")
      .replace('"mcpServers": {', '"theme": "dark", "mcpServers": { "new": {"command": "new"},');
  await user.output("sayso", "protect", user.write(CURSOR, original));
  await user.output("sayso", "unprotect", user.write(CURSOR, edit(user.read(CURSOR))));
  assert.equal(user.read(CURSOR), edit(original));
});

test("a file that its client has laid out anew is unprotected in the new layout", async (t) => {
  const user = new User(t);
  await user.output("sayso", "protect", user.write(".claude.json", PLAIN));
  const file = user.write(".claude.json", { starts: 2, ...(await user.parse(".claude.json")) });
  await user.output("sayso", "unprotect", file);
  assert.equal(user.read(".claude.json"), `${quote({ starts: 2, ...PLAIN }, null, 2)}\n`);
});

test("a file that does not parse is never written", async (t) => {
  const user = new User(t);
  const good = quote(PLAIN, null, 2);
  for (const [name, content, cause] of [
    [CURSOR, good.slice(0, -1), /cannot be parsed.*line \d/],
    [CURSOR, good.replace('"npx",', '"npx"'), /cannot be parsed.*line [45]/],
    [CURSOR, good.replace('"npx"', "“npx”"), /cannot be parsed.*line 4/],
    [CURSOR, good.replace("npx", "C:\\Users\\npx"), /cannot be parsed.*line 4/],
    [CURSOR, good + good, /cannot be parsed/],
    [CURSOR, `[${good}]`, /not an object/],
    [CURSOR, Buffer.from(`\ufeff${good}`, "utf16le"), /save it as UTF-8/],
    [CODEX, `${PLAIN_TOML}model = large\n`, /cannot be parsed.*line 4/],
  ]) {
    const file = user.write(name, content);
    for (const command of ["protect", "unprotect"]) {
      const { status, stderr } = await user.sayso(command, file);
      assert.equal(status, 1, `${content}`);
      assert.match(stderr, cause);
      assert.ok(stderr.includes(file), stderr);
      assert.deepEqual(readFileSync(file), Buffer.from(content));
    }
  }
  assert.deepEqual(backups(user), []);
});

test("a file that is broken, read-only or absent is reported, and the others are protected", async (t) => {
  const user = new User(t);
  user.write(".claude.json", "{");
  chmodSync(user.write(CURSOR, quote(PLAIN)), 0o444);
  user.write(CODEX, PLAIN_TOML);
  const { status, stdout } = await user.sayso("protect", "--yes", "--json");
  assert.equal(status, 1);
  const [broken, locked, good] = JSON.parse(stdout).files;
  assert.match(broken.problem, /cannot be parsed/);
  assert.match(locked.problem, /read-only/);
  assert.deepEqual([locked, good].map(states), [{ notes: "unprotected" }, { notes: "protected" }]);
  assert.equal(user.read(CURSOR), quote(PLAIN));

  assert.equal((await user.sayso("protect", "absent.json")).status, 1);
  assert.deepEqual(readdirSync(user.project), []);
});

test("entries that cannot be wrapped safely are left alone, each with its reason", async (t) => {
  const user = new User(t);
  const cases = [
    ['{"url": "https://mcp.example"}', /at a URL/],
    ['{"serverUrl": "https://mcp.example"}', /at a URL/],
    ['{"command": "npx -y notes"}', /whole command line/],
    ['{"command": ["npx"]}', /not the name of a program/],
    ['{"command": "npx", "args": "-y notes"}', /not a list/],
    ['{"command": "one", "command": "two"}', /twice/],
    ['{"command": "npx", "sandboxEnabled": true}', /sandbox/],
  ];
  const entries = cases.map(([entry], at) => `"s${at}": ${entry},\n`).join("");
  const spaced = '"spaced": {"command": "/opt/My Tools/notes"}';
  const file = user.write(CURSOR, `{"servers": {\n${entries}${spaced}}}`);
  const { servers } = (await user.report("protect", file)).files[0];
  cases.forEach(([, reason], at) => assert.match(servers[at].reason, reason));
  assert.equal(servers.at(-1).state, "protected");
  assert.ok(user.read(CURSOR).includes(entries));
});

test("an entry that a person wrapped by hand is neither wrapped again nor unwrapped", async (t) => {
  const user = new User(t);
  const text = quote({ servers: { notes: { command: SAYSO, args: ["mcp", "n", "--", "npx"] } } });
  for (const command of ["protect", "unprotect"]) {
    const { files } = await user.report(command, user.write(CURSOR, text));
    assert.deepEqual(states(files[0]), { notes: "protected" });
    assert.equal(user.read(CURSOR), text);
  }
});

test("an entry whose sayso has moved is shown as broken, and protecting mends it", async (t) => {
  const user = new User(t);
  await user.output("sayso", "protect", user.write(CURSOR, PLAIN));
  const wrapped = user.read(CURSOR);
  user.write(CURSOR, wrapped.replace(SAYSO, user.file("gone/sayso")));
  assert.deepEqual(states((await user.report("connections")).files[0]), { notes: "broken" });
  await user.output("sayso", "protect", "--yes");
  assert.equal(user.read(CURSOR), wrapped);
});

test("a sayso under another name makes no change that it could not undo", async (t) => {
  const user = new User(t);
  const [renamed, file] = [user.file("sayso-linux"), user.write(CURSOR, quote(PLAIN))];
  copyFileSync(SAYSO, renamed);
  for (const command of ["protect", "unprotect"]) {
    await run(renamed, [command, file], { env: user.env, cwd: user.project });
  }
  assert.equal(user.read(CURSOR), quote(PLAIN));
});

test("a symlinked file stays a link, and keeps its permissions", async (t) => {
  const user = new User(t);
  const real = user.write("dot files/mcp.json", quote(PLAIN));
  chmodSync(real, 0o640);
  const link = join(user.folder(".cursor"), "mcp.json");
  symlinkSync("../dot files/mcp.json", link);
  for (const command of ["protect", "unprotect"]) {
    await user.output("sayso", command, "--yes");
    assert.equal(user.read(CURSOR) === quote(PLAIN), command === "unprotect");
    assert.ok(lstatSync(link).isSymbolicLink());
    assert.equal(statSync(real).mode & 0o777, 0o640);
    assert.deepEqual(readdirSync(user.file("dot files")), ["mcp.json"]);
  }
});

test("each change leaves a private copy of the file as it was", async (t) => {
  const user = new User(t);
  const file = user.write(CURSOR, quote(PLAIN));
  const kept = [];
  for (const command of ["protect", "unprotect", "protect"]) {
    const before = user.read(CURSOR);
    kept.push([(await user.report(command, file)).files[0].backup, before]);
  }
  for (const [backup, text] of kept) {
    assert.equal(readFileSync(backup, "utf8"), text);
    assert.equal(statSync(backup).mode & 0o077, 0);
  }
});

test("a file that git tracks is changed only when it is named", async (t) => {
  const user = new User(t);
  const tracked = ["project/.mcp.json", "project/dotfiles/cursor.json"];
  for (const name of [...tracked, "project/.vscode/mcp.json"]) user.write(name, quote(PLAIN));
  symlinkSync(user.file(tracked[1]), join(user.folder(".cursor"), "mcp.json"));
  await git(user, "init");
  await git(user, "add", ".mcp.json", "dotfiles");

  const said = await user.output("sayso", "protect", "--yes");
  assert.equal(said.match(/git tracks it/g).length, 2);
  for (const name of tracked) assert.equal(user.read(name), quote(PLAIN));
  assert.ok(user.read("project/.vscode/mcp.json").includes(SAYSO));

  await user.output("sayso", "protect", ".mcp.json");
  assert.ok(user.read(tracked[0]).includes(SAYSO));
  await user.output("sayso", "unprotect");
  assert.equal(user.read(tracked[0]), quote(PLAIN));
});

test("every client's files are found, protected together, and unprotected in one step", async (t) => {
  const user = new User(t);
  const places = {
    ".config/Claude/claude_desktop_config.json": "Claude Desktop",
    ".claude.json": "Claude Code",
    "project/.mcp.json": "Claude Code",
    "other café/.mcp.json": "Claude Code",
    [CURSOR]: "Cursor",
    "project/.cursor/mcp.json": "Cursor",
    ".config/Code/User/mcp.json": "VS Code",
    ".config/Code/User/profiles/5ab1/mcp.json": "VS Code",
    ".config/Code - Insiders/User/mcp.json": "VS Code",
    "project/.vscode/mcp.json": "VS Code",
    [CODEX]: "Codex",
    "project/.codex/config.toml": "Codex",
    ".gemini/settings.json": "Gemini CLI",
    "project/.gemini/settings.json": "Gemini CLI",
    ".codeium/windsurf/mcp_config.json": "Windsurf",
  };
  assert.match(await user.output("sayso", "connections"), /No MCP client/);
  const names = Object.keys(places);
  for (const name of names) user.write(name, name.endsWith(".toml") ? PLAIN_TOML : PLAIN);
  const projects = { [user.file("other café")]: {}, [user.project]: {} };
  user.write(".claude.json", { ...PLAIN, projects });
  const texts = () => names.map((name) => user.read(name));
  const original = texts();

  const allAre = async (state) =>
    assert.deepEqual(
      (await user.report("connections")).files
        .map((it) => `${it.path} ${it.client} ${states(it).notes}`)
        .toSorted(),
      names.map((name) => `${user.file(name)} ${places[name]} ${state}`).toSorted(),
    );
  await allAre("unprotected");
  await user.output("sayso", "protect", "--yes");
  await allAre("protected");
  await user.output("sayso", "unprotect");
  assert.deepEqual(texts(), original);
});

test("the variables that move a client's folder are followed", async (t) => {
  const user = new User(t);
  const moved = {
    XDG_CONFIG_HOME: ["Claude/claude_desktop_config.json", PLAIN],
    CLAUDE_CONFIG_DIR: [".claude.json", PLAIN],
    CODEX_HOME: ["config.toml", PLAIN_TOML],
    GEMINI_CLI_HOME: [".gemini/settings.json", PLAIN],
  };
  user.write(CODEX, PLAIN_TOML);
  const expected = Object.entries(moved).map(([variable, [name, content]]) => {
    user.env[variable] = user.file(variable);
    return user.write(`${variable}/${name}`, content);
  });
  const { files } = await user.report("connections");
  assert.deepEqual(
    files.map((it) => it.path),
    expected,
  );
});

test("files that were found are changed only after a preview and a yes", async (t) => {
  const user = new User(t);
  user.write(CURSOR, { mcpServers: { notes: { ...NOTES, env: { TOKEN: "hunter2" } } } });
  const original = user.read(CURSOR);

  const preview = await user.output("sayso", "protect", "--dry-run");
  assert.match(preview, /notes: would be protected\n +- "command": "npx"/);
  assert.doesNotMatch(preview, /hunter2/);
  await user.output("sayso", "protect", "--dry-run", user.file(CURSOR));
  for (const input of ["", "\n", "no\n"]) {
    const { status, stdout, stderr } = await user.run("sayso", ["protect"], { input });
    assert.deepEqual([status, stdout.trim()], [1, preview]);
    assert.match(stderr, /Nothing was changed/);
  }
  assert.equal(user.read(CURSOR), original);
  assert.deepEqual(backups(user), []);

  assert.equal((await user.run("sayso", ["protect"], { input: "y\n" })).status, 0);
  await user.output("sayso", "unprotect", "--dry-run");
  assert.ok(user.read(CURSOR).includes(SAYSO));
});

test("a mistake in sayso.toml does not stand in the way of unprotecting", async (t) => {
  const user = new User(t);
  await user.output("sayso", "protect", user.write(CURSOR, quote(PLAIN)));
  user.configure({ bridge: "nonsense" });
  await user.output("sayso", "unprotect");
  assert.equal(user.read(CURSOR), quote(PLAIN));
});
