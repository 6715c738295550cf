// A person's account in a temporary folder, so that no command finds the machine's own clients.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { runInNewContext } from "node:vm";
import { Home } from "./home.mjs";
import { binary, python, run } from "./processes.mjs";

/** The path that `sayso` writes into a client's files. */
export const SAYSO = realpathSync(binary("sayso"));
const ELSEWHERE = /^(XDG_|GIT_|CLAUDE_CONFIG_DIR$|CODEX_HOME$|GEMINI_CLI_HOME$)/;

/** Files are named from the account's home folder, and commands run in its `project`. */
export class User extends Home {
  constructor(t, config) {
    super(t, config);
    this.env = {
      ...Object.fromEntries(Object.entries(this.env).filter(([name]) => !ELSEWHERE.test(name))),
      HOME: this.file(""),
      XDG_CONFIG_HOME: this.file(".config"),
      XDG_DATA_HOME: this.file(".local/share"),
      XDG_STATE_HOME: this.file(".local/state"),
      XDG_CACHE_HOME: this.file(".cache"),
    };
    this.project = this.folder("project");
  }

  run(program, args, options) {
    return super.run(program, args, { cwd: this.project, ...options });
  }

  sayso(...args) {
    return this.run("sayso", args);
  }

  /** What a command that must succeed prints with `--json`. */
  async report(...args) {
    return JSON.parse(await this.output("sayso", ...args, "--json"));
  }

  /** How `sayso doctor` exits, and its findings, one a line. */
  async doctor() {
    const { status, stdout } = await this.sayso("doctor", "--json");
    const findings = JSON.parse(stdout).map((it) => `${it.verdict} ${it.about}: ${it.said}`);
    return { status, said: findings.join("\n") };
  }

  file(name) {
    return this.path("Zoë Müller", name);
  }

  folder(name) {
    mkdirSync(this.file(name), { recursive: true });
    return this.file(name);
  }

  /** Writes text or bytes as they are and anything else as JSON, and returns the path. */
  write(name, content) {
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    this.folder(dirname(name));
    writeFileSync(this.file(name), isRaw ? content : `${JSON.stringify(content, null, 2)}\n`);
    return this.file(name);
  }

  read(name) {
    return readFileSync(this.file(name), "utf8");
  }

  /** A client's file, read by other parsers than Sayso's. JSON with comments is JavaScript. */
  async parse(name) {
    const input = this.read(name).replace(/^\ufeff/, "");
    if (!name.endsWith(".toml")) return JSON.parse(runInNewContext(`JSON.stringify(${input}\n)`));
    const script = "import json, sys, tomllib; print(json.dumps(tomllib.load(sys.stdin.buffer)))";
    const { stdout, stderr } = await run(python(), ["-c", script], { input });
    assert.equal(stderr, "");
    return JSON.parse(stdout);
  }
}

/** A command exited with `expected`, and gave its cause on standard error alone. */
export function assertEnds({ status, stdout, stderr }, expected, cause) {
  assert.deepEqual([status, stdout], [expected, ""], stderr);
  assert.match(stderr, cause);
}
