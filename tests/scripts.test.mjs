// Commands for scripts and for setting up: ask, hook, doctor, help, and mistakes in sayso.toml.

import assert from "node:assert/strict";
import { realpathSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { binary, freePort, run } from "./support/processes.mjs";
import { User } from "./support/user.mjs";

const SAYSO = realpathSync(binary("sayso"));
const SETTINGS = ".claude/settings.json";
const quote = JSON.stringify;

const event = (user, more) =>
  quote({
    session_id: "one",
    cwd: user.project,
    hook_event_name: "PreToolUse",
    tool_name: "Bash",
    tool_input: { command: "make clean" },
    ...more,
  });
const hook = (user, input, ...args) => user.run("sayso", ["hook", ...args], { input });
const history = (user) => user.output("sayso-signer", "history", "--json");

/** Runs the installed hook as Claude Code does: in a shell, with no word of Sayso's home. */
async function installedHook(user, input) {
  const { command } = (await user.parse(SETTINGS)).hooks.PreToolUse[0].hooks[0];
  const env = { ...user.env, SAYSO_HOME: "" };
  return run("sh", ["-c", command], { input, env, cwd: user.project });
}

function assertEnds({ status, stdout, stderr }, expected, cause) {
  assert.deepEqual([status, stdout], [expected, ""], stderr);
  assert.match(stderr, cause);
}

async function doctor(user) {
  const { status, stdout } = await user.sayso("doctor", "--json");
  const findings = JSON.parse(stdout).map((it) => `${it.verdict} ${it.about}: ${it.said}`);
  return { status, said: findings.join("\n") };
}

test("ask exits 0 once it is signed, and its approval covers one asking", async (t) => {
  const user = await User.paired(t);
  const args = '{"build":9007199254740993,"to":"préprod"}';
  const words = ["ask", "deploy", "--message", "Ship the fix", "--json", "--args"];
  const asking = user.sayso(...words, args);
  const request = await user.request("deploy");
  assert.equal(request.target, "script");
  await user.approve(request);
  const { status, stdout, stderr } = await asking;
  assert.equal(status, 0, stderr);
  assert.equal(JSON.parse(stdout).id, request.id);
  const past = await history(user);
  for (const part of ["9007199254740993", "préprod", "Ship the fix"]) {
    assert.ok(past.includes(part), past);
  }

  const again = user.run("sayso", [...words, "-"], { input: args });
  assert.notEqual((await user.request("deploy")).id, request.id);
  await user.deny("deploy");
  assertEnds(await again, 1, /denied/);
});

test("ask fails, and leaves nothing to approve, if it runs out of time or is stopped", async (t) => {
  const user = await User.paired(t);
  assertEnds(await user.sayso("ask", "deploy", "--timeout", "1s"), 1, /request_expired/);
  assert.deepEqual(await user.list(), []);

  const asking = user.start("sayso", ["ask", "deploy"]);
  await user.request("deploy");
  await asking.stop("SIGINT");
  assert.equal(asking.child.exitCode, 1);
  assert.deepEqual(await user.list(), []);
});

test("ask needs a signature even for a tool that passes, and refuses a blocked one", async (t) => {
  const user = await User.paired(t, { targets: '[targets.ci]\npass = ["*"]\nblock = ["drop"]' });
  const asking = user.sayso("ask", "deploy", "--target", "ci");
  await user.approve("deploy");
  assertEnds(await asking, 0, /Approved/);
  assertEnds(await user.sayso("ask", "drop", "--target", "ci"), 1, /blocked/);
});

test("ask refuses what it cannot put to a person", async (t) => {
  const user = await User.paired(t);
  for (const [args, cause] of [
    [["--args", "{env: prod}"], /--args/],
    [["--args", '{"env":"test","env":"prod"}'], /--args.*env/],
    [["--args", "[1]"], /object/],
    [["--message", "x".repeat(1001)], /1,?000/],
    [["--target", "vault"], /vault/],
  ]) {
    assertEnds(await user.sayso("ask", "deploy", "--timeout", "5s", ...args), 1, cause);
  }
  assert.deepEqual(await user.list(), []);
});

test("the installed hook allows a call that is signed, and blocks one that is denied", async (t) => {
  const user = await User.paired(t);
  user.folder(".claude");
  await user.output("sayso", "hook", "--install");
  const allowing = installedHook(user, event(user));
  const request = await user.request("Bash");
  assert.equal(request.target, "claude-code");
  await user.approve(request);
  const { status, stdout, stderr } = await allowing;
  assert.equal(status, 0, stderr);
  const { hookEventName, permissionDecision } = JSON.parse(stdout).hookSpecificOutput;
  assert.deepEqual([hookEventName, permissionDecision], ["PreToolUse", "allow"]);
  assert.match(await history(user), /make clean/);

  const blocking = installedHook(user, event(user));
  await user.deny("Bash");
  assertEnds(await blocking, 2, /denied/);
});

test("the hook leaves a tool that passes to Claude Code's own rules", async (t) => {
  const targets = '[targets.claude-code]\npass = ["Edit"]\nblock = ["Bash"]';
  const user = await User.paired(t, { targets });
  assertEnds(await hook(user, event(user, { tool_name: "Edit" })), 0, /^$/);
  assertEnds(await hook(user, event(user)), 2, /blocked/);
});

test("a standing approval lets the hook write in a folder, and nowhere else", async (t) => {
  const user = await User.paired(t);
  const write = (name) => {
    const tool_input = { file_path: user.file(name), content: name };
    return hook(user, event(user, { tool_name: "Write", tool_input }));
  };
  const first = write("project/a.txt");
  const { id, digest } = await user.request("Write");
  const bounds = ["--under", `file_path=${user.project}`, "--any", "content"];
  await user.output("sayso-signer", "allow", id, "--digest", digest, ...bounds, ...user.unlock);
  assert.match((await first).stdout, /"allow"/);
  assert.match((await write("project/b.txt")).stdout, /"allow"/);
  const outside = write("project-two/a.txt");
  await user.deny("Write");
  assertEnds(await outside, 2, /denied/);
});

test("the hook blocks on input that it cannot use", async (t) => {
  const user = await User.paired(t);
  for (const [input, cause] of [
    ["", /sayso: ./],
    [event(user).slice(0, -1), /sayso: ./],
    ["[]", /object/],
    [event(user).replace('"command"', '"command":"ls","command"'), /command/],
    [event(user, { hook_event_name: "PostToolUse" }), /PreToolUse/],
    [event(user, { tool_name: 7 }), /tool_name/],
    [event(user, { tool_input: undefined }), /tool_input/],
    [event(user, { cwd: undefined }), /cwd/],
    [event(user, { tool_input: { command: "x".repeat(17 << 20) } }), /16/],
  ]) {
    assertEnds(await hook(user, input, "--timeout", "5s"), 2, cause);
  }
  assertEnds(await hook(user, event(user), "--timeuot"), 2, /--timeout/);
  assert.deepEqual(await user.list(), []);
});

test("the hook blocks when nobody answers, it is stopped, or Sayso is frozen or misconfigured", async (t) => {
  const user = await User.paired(t);
  assertEnds(await hook(user, event(user), "--timeout", "1s"), 2, /request_expired/);

  const waiting = user.start("sayso", ["hook"]);
  waiting.child.stdin.end(event(user));
  await user.request("Bash");
  await waiting.stop();
  assert.equal(waiting.child.exitCode, 2);
  assert.deepEqual(await user.list(), []);

  await user.output("sayso-signer", "freeze");
  assertEnds(await hook(user, event(user)), 2, /frozen/);
  user.configure({ bridge: "nonsense" });
  assertEnds(await hook(user, event(user)), 2, /sayso\.toml/);
});

test("the hook blocks when there is no approver, or the vault is down", async (t) => {
  const user = await User.served(t);
  assertEnds(await hook(user, event(user), "--timeout", "2s"), 2, /approver|pair/);

  await user.pair();
  user.env.SAYSO_VAULT = await user.output("sayso", "token", "laptop", "--bridge");
  const waiting = hook(user, event(user), "--timeout", "4s");
  await user.request("Bash");
  await user.daemon.stop("SIGKILL");
  assertEnds(await waiting, 2, /vault_unavailable|request_expired/);
  assertEnds(await hook(user, event(user), "--timeout", "1s"), 2, /vault_unavailable/);
  user.env.SAYSO_VAULT = "";
});

test("a hook whose sayso has moved blocks, doctor says so, and installing mends it", async (t) => {
  const user = new User(t);
  user.folder(".claude");
  await user.output("sayso", "hook", "--install");
  const installed = user.read(SETTINGS);
  user.write(SETTINGS, installed.replace(SAYSO, user.file("gone/sayso")));
  assertEnds(await installedHook(user, event(user)), 2, /gone\/sayso/);
  assert.match((await doctor(user)).said, /^fault Claude Code: .*sayso hook --install/m);
  await user.output("sayso", "hook", "--install");
  assert.equal(user.read(SETTINGS), installed);
});

test("the hook is installed once, beside other settings, and comes out byte for byte", async (t) => {
  const user = new User(t);
  const theirs = [{ matcher: "Bash", hooks: [{ type: "command", command: "lint" }] }];
  for (const settings of [
    {},
    { model: "large" },
    { hooks: {} },
    { hooks: { PreToolUse: [] } },
    { model: "large", hooks: { Stop: theirs } },
    { hooks: { PreToolUse: theirs } },
    quote({ hooks: { PreToolUse: theirs } }),
    '\ufeff{\r\n  // mine\r\n  "model": "large",\r\n}\r\n',
  ]) {
    user.write(SETTINGS, settings);
    const [original, before] = [user.read(SETTINGS), await user.parse(SETTINGS)];
    await user.output("sayso", "hook", "--install");
    await user.output("sayso", "hook", "--install");
    const [own, ...others] = (await user.parse(SETTINGS)).hooks.PreToolUse;
    assert.deepEqual(others, before.hooks?.PreToolUse ?? []);
    for (const tool of ["Bash", "Write", "Edit", "NotebookEdit"]) {
      assert.ok(own.matcher.split("|").includes(tool), tool);
    }
    assert.equal((await user.report("connections")).hook, true);
    await user.output("sayso", "hook", "--uninstall");
    assert.equal(user.read(SETTINGS), original);
  }
});

test("unprotecting everything takes the hook out, from among hooks added since", async (t) => {
  const user = new User(t);
  user.folder(".claude");
  await user.output("sayso", "hook", "--install");
  const [own] = (await user.parse(SETTINGS)).hooks.PreToolUse;
  const theirs = { matcher: "Bash", hooks: [{ type: "command", command: "lint" }] };
  for (const groups of [[own, theirs], [theirs, own], [theirs, own, theirs], [own]]) {
    user.write(SETTINGS, { hooks: { PreToolUse: groups } });
    await user.output("sayso", "unprotect", "--dry-run");
    assert.equal((await user.report("connections")).hook, true);
    await user.output("sayso", "unprotect");
    assert.deepEqual(
      JSON.parse(user.read(SETTINGS)).hooks.PreToolUse,
      groups.filter((it) => it !== own),
    );
  }
});

test("the hook is not installed without Claude Code, or in settings that do not parse", async (t) => {
  const user = new User(t);
  assertEnds(await user.sayso("hook", "--install"), 2, /Run it once first/);
  for (const text of ['{"model": ', '{"hooks": []}', '{"hooks": {"PreToolUse": {}}}']) {
    user.write(SETTINGS, text);
    assertEnds(await user.sayso("hook", "--install"), 2, /settings\.json.*left alone/);
    assert.equal(user.read(SETTINGS), text);
  }
});

test("doctor leads from a new home to a working one, and notices a freeze", async (t) => {
  const user = new User(t);
  const finds = async (expected, pattern) => {
    const { status, said } = await doctor(user);
    assert.match(said, pattern);
    assert.equal(status, expected, said);
  };
  await finds(1, /^fault Vault: .*sayso serve/);
  await user.serve();
  await finds(1, /^fault Vault: .*sayso pair/);
  await user.pair();
  user.write(".cursor/mcp.json", { mcpServers: { notes: { command: "notes" } } });
  user.folder(".claude");
  await finds(0, /^note Cursor, notes: .*sayso protect.*\nnote Claude Code: .*hook --install/m);
  await user.output("sayso", "protect", "--yes");
  await user.output("sayso", "hook", "--install");
  await finds(0, /^(ok .*\n)+ok Cursor, notes: .*$/);
  assert.match(await user.output("sayso", "doctor"), /^ok +Vault: It is running/);
  await user.output("sayso-signer", "freeze");
  await finds(1, /^fault Vault: .*unfreeze/);
});

test("doctor tries each target, asks nobody, and names each thing that is broken", async (t) => {
  const user = await User.paired(t);
  user.configure({
    targets: `[targets.good]\ncommand = ${quote(user.recorder())}
      [targets.absent]\ncommand = ${quote([user.file("no-such-server")])}
      [targets.unset]\ncommand = ["true"]\nenv = { TOKEN = "\${SAYSO_TEST_UNSET}" }
      [targets.down]\nmcp = "http://127.0.0.1:${await freePort()}"\nprincipal = "self"`,
  });
  user.write(".claude.json", "{");
  user.write(SETTINGS, "{");
  const notes = { command: user.file("gone/sayso"), args: ["mcp", "notes", "--", "notes"] };
  user.write(".cursor/mcp.json", { mcpServers: { notes } });
  const { status, said } = await doctor(user);
  assert.equal(status, 1);
  assert.deepEqual([await user.list(), user.received()], [[], []]);
  for (const finding of [
    /^ok Target good: It lists 12 tools/m,
    /^fault Target absent: .*no-such-server/m,
    /^fault Target unset: .*SAYSO_TEST_UNSET/m,
    /^fault Target down: .*127\.0\.0\.1/m,
    /^fault Claude Code: .*\.claude\.json.*cannot be parsed/m,
    /^fault Cursor, notes: .*is gone/m,
    /^fault Claude Code: .*settings\.json.*cannot be parsed/m,
  ]) {
    assert.match(said, finding);
  }
});

test("a mistake in sayso.toml names its line and the likely fix", async (t) => {
  const user = new User(t);
  const target = '[targets.notes]\ncommand = ["notes"]\n';
  const missed = [];
  for (const [text, line, fix] of [
    ['[brige]\nhold = "45s"', 1, "Did you mean `bridge`?"],
    ['[bridge]\nHold = "45s"', 2, "Did you mean `hold`?"],
    ['[vault]\nlisen = "127.0.0.1:0"', 2, "Did you mean `listen`?"],
    ['[target.notes]\ncommand = ["notes"]', 1, "Did you mean `targets`?"],
    ['[mcp_servers.notes]\ncommand = "notes"', 1, "Did you mean `targets`?"],
    ['[mcpServers.notes]\ncommand = "notes"', 1, "Did you mean `targets`?"],
    [`${target}blok = ["*"]`, 3, "Did you mean `block`?"],
    [`${target}args = ["-y"]`, 3, "Put the arguments in `command`"],
    [`${target}cwd = "notes"`, 3, "Did you mean `folder`?"],
    [`${target}level = "verifed"`, 3, "Did you mean `verified`?"],
    [`${target}translate = "yes"`, 3, "true or false"],
    [`${target}folder = "C:\\Users\\me"`, 3, "single quotes"],
    [`${target}folder = "C:\\projects"`, 3, "single quotes"],
    [`${target}quorum = "1"`, 3, "no quotes"],
    [`${target}folder = files`, 3, "straight double quotes"],
    [`${target}folder = notes`, 3, "straight double quotes"],
    [`${target}folder = “notes”`, 3, "straight double quotes"],
    [`${target}[targets.notes.attestation]\nisuer = "x"`, 4, "Did you mean `issuer`?"],
    ['[targets.notes]\ncommand = "npx notes"', 2, '["one", "two"]'],
    ["[bridge]\nhold = 45", 2, '"45s"'],
    ['[bridge]\nhold = "45"', 2, '"45s"'],
    ["[bridge]\nhold = 45s", 2, "quotes"],
    ['[vault]\nlisten = "localhost"', 2, '"127.0.0.1:'],
    ["[vault]\nlisten = 7420", 2, '"127.0.0.1:'],
    [`${target}\n[targets.web]\nmcp = "http://127.0.0.1:1"`, 4, 'principal = "self"'],
    [`\ufeff# é\r\n\r\n[targets.notes]\r\ncommand = []\r\n`, 3, "`command` is empty"],
  ]) {
    writeFileSync(user.path("sayso.toml"), text);
    const { status, stderr } = await user.sayso("protect", "--dry-run");
    const parts = ["sayso.toml", `line ${line},`, fix];
    if (status !== 1 || !parts.every((part) => stderr.includes(part))) missed.push(stderr || text);
  }
  assert.deepEqual(missed, []);
});

test("an unknown key in sayso.toml stops each command that reads it, with no wild guess", async (t) => {
  const user = new User(t, { bridge: "zzz = 1" });
  for (const args of [["serve"], ["mcp", "notes", "--", "true"], ["ask", "deploy"], ["doctor"]]) {
    const { status, stdout, stderr } = await user.sayso(...args);
    assert.equal(status, 1);
    assert.match(stdout + stderr, /line 5,.*unknown field `zzz`/s);
    assert.doesNotMatch(stdout + stderr, /Did you mean/);
  }
});

async function commands(user) {
  const help = await user.output("sayso", "--help");
  const listed = /Commands:\n(.*?)\n\n/s.exec(help)[1].matchAll(/^ {2}(\S+)/gm);
  return [...listed].map((it) => it[1]).filter((it) => it !== "help");
}

test("the help says where to begin, and describes every command and option", async (t) => {
  const user = new User(t);
  assert.match(await user.output("sayso", "--help"), /To begin.*sayso protect/s);
  assert.match((await user.sayso("protct")).stderr, /similar.*'protect'/);
  const bare = [];
  for (const command of await commands(user)) {
    const help = await user.output("sayso", command, "-h");
    assert.doesNotMatch(help, /^Usage/, command);
    const lines = help.matchAll(
      /^ +((?:-\w, )?--[\w-]+(?: <\w+>)?|[<[][A-Z]+[>\]]) *$(?!\n {10})/gm,
    );
    bare.push(...[...lines].map((it) => `${command} ${it[1]}`));
  }
  assert.deepEqual(bare, []);
});

test("completions name every command, and bash completes with them", async (t) => {
  const user = new User(t);
  const all = await commands(user);
  assert.ok(all.includes("unprotect"));
  for (const shell of ["bash", "zsh", "fish", "powershell"]) {
    const script = await user.output("sayso", "completions", shell);
    for (const command of all) assert.ok(script.includes(command), `${shell}: ${command}`);
  }
  const input = `${await user.output("sayso", "completions", "bash")}
    COMP_WORDS=(sayso protect --dr); COMP_CWORD=2; _sayso sayso --dr protect; echo "\${COMPREPLY[@]}"`;
  const { stdout } = await run("bash", [], { input, env: user.env, cwd: user.project });
  assert.equal(stdout, "--dry-run\n");
  assert.match((await user.sayso("completions", "csh")).stderr, /possible values: bash/);
});
