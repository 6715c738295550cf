// Claude Code's hook: what it allows and blocks, and installing it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { allowing, signer } from "./support/bounds.mjs";
import { CLAUDE_SETTINGS } from "./support/client-files.mjs";
import { run } from "./support/processes.mjs";
import { SAYSO, User, assertEnds } from "./support/user.mjs";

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

/** Runs the installed hook as Claude Code does: in a shell, with no word of Sayso's home. */
async function installedHook(user, input) {
  const { command } = (await user.parse(CLAUDE_SETTINGS)).hooks.PreToolUse[0].hooks[0];
  const env = { ...user.env, SAYSO_HOME: "" };
  return run("sh", ["-c", command], { input, env, cwd: user.project });
}

test("the installed hook allows a call that is signed, and blocks one that is denied", async (t) => {
  const user = await User.paired(t);
  user.folder(".claude");
  await user.output("sayso", "hook", "--install");
  const passing = installedHook(user, event(user));
  const request = await user.request("Bash");
  assert.equal(request.target, "claude-code");
  await user.approve(request);
  const { status, stdout, stderr } = await passing;
  assert.equal(status, 0, stderr);
  const { hookEventName, permissionDecision } = JSON.parse(stdout).hookSpecificOutput;
  assert.deepEqual([hookEventName, permissionDecision], ["PreToolUse", "allow"]);
  assert.match(await signer(user, "history", "--json"), /make clean/);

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
  const request = await user.request("Write");
  const bounds = ["--under", `file_path=${user.project}`, "--any", "content"];
  await signer(user, ...allowing(user, request, bounds));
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

  await signer(user, "freeze");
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
  const installed = user.read(CLAUDE_SETTINGS);
  user.write(CLAUDE_SETTINGS, installed.replace(SAYSO, user.file("gone/sayso")));
  assertEnds(await installedHook(user, event(user)), 2, /gone\/sayso/);
  assert.match((await user.doctor()).said, /^fault Claude Code: .*sayso hook --install/m);
  await user.output("sayso", "hook", "--install");
  assert.equal(user.read(CLAUDE_SETTINGS), installed);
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
    user.write(CLAUDE_SETTINGS, settings);
    const [original, before] = [user.read(CLAUDE_SETTINGS), await user.parse(CLAUDE_SETTINGS)];
    await user.output("sayso", "hook", "--install");
    await user.output("sayso", "hook", "--install");
    const [own, ...others] = (await user.parse(CLAUDE_SETTINGS)).hooks.PreToolUse;
    assert.deepEqual(others, before.hooks?.PreToolUse ?? []);
    for (const tool of ["Bash", "Write", "Edit", "NotebookEdit"]) {
      assert.ok(own.matcher.split("|").includes(tool), tool);
    }
    assert.equal((await user.report("connections")).hook, true);
    await user.output("sayso", "hook", "--uninstall");
    assert.equal(user.read(CLAUDE_SETTINGS), original);
  }
});

test("unprotecting everything takes the hook out, from among hooks added since", async (t) => {
  const user = new User(t);
  user.folder(".claude");
  await user.output("sayso", "hook", "--install");
  const [own] = (await user.parse(CLAUDE_SETTINGS)).hooks.PreToolUse;
  const theirs = { matcher: "Bash", hooks: [{ type: "command", command: "lint" }] };
  for (const groups of [[own, theirs], [theirs, own], [theirs, own, theirs], [own]]) {
    user.write(CLAUDE_SETTINGS, { hooks: { PreToolUse: groups } });
    await user.output("sayso", "unprotect", "--dry-run");
    assert.equal((await user.report("connections")).hook, true);
    await user.output("sayso", "unprotect");
    assert.deepEqual(
      JSON.parse(user.read(CLAUDE_SETTINGS)).hooks.PreToolUse,
      groups.filter((it) => it !== own),
    );
  }
});

test("the hook is not installed without Claude Code, or in settings that do not parse", async (t) => {
  const user = new User(t);
  assertEnds(await user.sayso("hook", "--install"), 2, /Run it once first/);
  for (const text of ['{"model": ', '{"hooks": []}', '{"hooks": {"PreToolUse": {}}}']) {
    user.write(CLAUDE_SETTINGS, text);
    assertEnds(await user.sayso("hook", "--install"), 2, /settings\.json.*left alone/);
    assert.equal(user.read(CLAUDE_SETTINGS), text);
  }
});
