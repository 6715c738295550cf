// Reading sayso.toml, and what is said of a mistake in it.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Home } from "./support/home.mjs";
import { User } from "./support/user.mjs";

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

test("a configuration that would weaken a promise, or has a slip in it, names the fault", async (t) => {
  const home = new Home(t);
  const cases = [
    ['[bridge]\nholt = "45s"', /line 2[^]*unknown field `holt`, expected one of `listen`, `hold`/],
    ['[bridge]\nlisten = "0.0.0.0:0"', /must be a loopback address/],
    ['[targets.a]\na2a = "https://agent.example"', /targets\.a.*principal = "self"/],
    [
      '[targets.a]\na2a = "https://agent.example"\nprincipal = "them"',
      /needs a \[targets\.a\.attestation\]/,
    ],
    ['[targets.a]\nmcp = "http://agent.example"\nprincipal = "self"', /line 2[^]*loopback only/],
    [
      '[targets.a]\na2a = "https://agent.example"\nprincipal = "self"\npass = ["*"]',
      /every message/,
    ],
    [
      '[targets.a]\ncommand = ["true"]\nenv = { A = "${NOT_SET_ANYWHERE}" }',
      /NOT_SET_ANYWHERE is not set/,
    ],
    ['[targets.vault]\ncommand = ["true"]', /kept for the vault/],
    ["[bridge]\nhold = 45", /line 2[^]*Write it like this: "45s"/],
    ['[targets.a]\ncommand = ["true"]\nfolder = "nowhere"', /there is no folder .*nowhere/],
    ['[guard.targets.a]\ncommand = ["true"]', /needs `principal`/],
    [
      '[guard.targets]\na = { command = ["true"], principal = "p" }\nb = { command = ["true"], principal = "p" }',
      /principal of its own/,
    ],
    ["", /has no \[targets\.a\]/],
  ];
  for (const [text, fault] of cases) {
    writeFileSync(home.path("sayso.toml"), text);
    const { status, stderr } = await home.run("sayso", ["mcp", "a"]);
    assert.equal(status, 1, text);
    assert.match(stderr, fault);
  }
});

test("a configuration saved on Windows works like a clean one", async (t) => {
  const home = new Home(t, { targets: '[targets.a]\ncommand = ["true"]' });
  writeFileSync(
    home.path("sayso.toml"),
    `\ufeff${readFileSync(home.path("sayso.toml"), "utf8").replaceAll("\n", "\r\n")}`,
  );
  await home.serve();
  assert.deepEqual((await home.status()).targets, [
    { name: "a", kind: "command", principal: "self", freshness: "not_needed" },
  ]);
});

test("what is said of a mistake repeats no value, since it may be a secret", async (t) => {
  const user = new User(t);
  for (const line of [
    "env = { PAT = canary }",
    'env = "PAT=canary"',
    "env = { PIN = 48151623 }",
    'command = "npx notes --pat canary"',
    'command = ["npx" "--pat=canary"]',
    'mcp = "http://example.com/?pat=canary"',
  ]) {
    writeFileSync(user.path("sayso.toml"), `[targets.notes]\n${line}\n`);
    const { status, stderr } = await user.sayso("protect", "--dry-run");
    assert.equal(status, 1);
    assert.match(stderr, /line 2,/);
    assert.doesNotMatch(stderr, /canary|48151623/);
  }
});
