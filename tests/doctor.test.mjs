// What `sayso doctor` finds, and the remedies that it gives.

import assert from "node:assert/strict";
import { test } from "node:test";
import { signer } from "./support/bounds.mjs";
import { CLAUDE_SETTINGS } from "./support/client-files.mjs";
import { freePort } from "./support/processes.mjs";
import { User } from "./support/user.mjs";

test("doctor leads from a new home to a working one, and notices a freeze", async (t) => {
  const user = new User(t);
  const finds = async (expected, pattern) => {
    const { status, said } = await user.doctor();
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
  await signer(user, "freeze");
  await finds(1, /^fault Vault: .*unfreeze/);
});

test("doctor tries each target, asks nobody, and names each thing that is broken", async (t) => {
  const user = await User.paired(t);
  user.configure({
    targets: `[targets.good]\ncommand = ${JSON.stringify(user.recorder())}
      [targets.absent]\ncommand = ${JSON.stringify([user.file("no-such-server")])}
      [targets.unset]\ncommand = ["true"]\nenv = { TOKEN = "\${SAYSO_TEST_UNSET}" }
      [targets.down]\nmcp = "http://127.0.0.1:${await freePort()}"\nprincipal = "self"`,
  });
  user.write(".claude.json", "{");
  user.write(CLAUDE_SETTINGS, "{");
  const notes = { command: user.file("gone/sayso"), args: ["mcp", "notes", "--", "notes"] };
  user.write(".cursor/mcp.json", { mcpServers: { notes } });
  const { status, said } = await user.doctor();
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
