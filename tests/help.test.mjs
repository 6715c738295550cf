// The command line's help and completions.

import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "./support/processes.mjs";
import { User } from "./support/user.mjs";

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
