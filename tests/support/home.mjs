// A temporary Sayso home, with the real daemon and the real terminal signer.

import assert from "node:assert/strict";
import {
  existsSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Approver } from "./outsider.mjs";
import { newDatabase, sql } from "./postgres.mjs";
import { atEnd, binary, peer, python, run, start, until } from "./processes.mjs";

export const PASSPHRASE = "correct horse battery";

export class Home {
  /**
   * `vault` and `bridge` hold lines for those tables, and `targets` any tables after them.
   * `database` is a PostgreSQL URL. Under `on-postgres.mjs` a home has one by default.
   */
  constructor(t, config) {
    const server = process.env.SAYSO_TEST_POSTGRES;
    this.t = t;
    this.database = config?.database ?? (server && newDatabase(server));
    this.root = realpathSync(mkdtempSync(join(tmpdir(), "sayso é%20 ")));
    this.env = { ...process.env, SAYSO_HOME: this.root, SAYSO_VAULT: "" };
    this.configure(config);
    writeFileSync(this.path("passphrase"), `${PASSPHRASE}\n`);
    atEnd(t, async () => {
      await this.run("sayso", ["stop"]);
      rmSync(this.root, { recursive: true, force: true });
    });
  }

  /** A home whose daemon is running, with no approver. */
  static async served(t, config) {
    const home = new this(t, config);
    await home.serve();
    return home;
  }

  /** A home whose daemon is running, with the terminal signer as its first approver. */
  static async paired(t, config) {
    const home = await this.served(t, config);
    await home.pair();
    return home;
  }

  path(...parts) {
    return join(this.root, ...parts);
  }

  /** The line that chooses this home's database, if it is not SQLite. */
  get storage() {
    return this.database ? `database = "${this.database}"\n` : "";
  }

  configure({ vault = "", bridge = "", targets = "" } = {}) {
    const listen = 'listen = "127.0.0.1:0"';
    const own = `${this.storage}${vault && `${vault}\n`}`;
    const text = `[vault]\n${listen}\n${own}[bridge]\n${listen}\n${bridge}\n${targets}\n`;
    writeFileSync(this.path("sayso.toml"), text);
  }

  run(program, args, options) {
    return run(binary(program), args, { env: this.env, ...options });
  }

  start(program, args) {
    return start(this.t, binary(program), args, { env: this.env, cwd: this.root });
  }

  /** What a command that must succeed prints. */
  async output(program, ...args) {
    const { status, stdout, stderr } = await this.run(program, args);
    assert.equal(status, 0, `${program} ${args[0]}: ${stderr}`);
    return stdout.trim();
  }

  async serve(...args) {
    this.daemon = this.start("sayso", ["serve", ...args]);
    await until("the daemon", async () => {
      assert.equal(this.daemon.child.exitCode, null, this.daemon.stderr);
      return (await this.run("sayso", ["status"])).status === 0;
    });
  }

  async status() {
    return JSON.parse(await this.output("sayso", "status", "--json"));
  }

  get unlock() {
    return ["--passphrase-file", this.path("passphrase")];
  }

  link(...args) {
    return this.output("sayso", "pair", "--no-confirm", ...args);
  }

  async pair(link) {
    await this.output("sayso-signer", "pair", link ?? (await this.link()), "--yes", ...this.unlock);
  }

  async list() {
    return JSON.parse(await this.output("sayso-signer", "list", "--json"));
  }

  /** The undecided requests other than changes of trust. */
  async calls() {
    return (await this.list()).filter((request) => request.target !== "vault");
  }

  request(command) {
    return until(`a request for ${command}`, async () =>
      (await this.list()).find((request) => request.command === command),
    );
  }

  /** Approves the given request, or the next one for the given command. */
  async approve(which) {
    const { id, digest } = typeof which === "string" ? await this.request(which) : which;
    await this.output("sayso-signer", "approve", id, "--digest", digest, ...this.unlock);
    return id;
  }

  /** Enrols a scripted approver, whom the terminal signer lets in. */
  async admit(name) {
    const person = await new Approver().enrol(this, name);
    await this.approve("enrol_approver");
    return person;
  }

  async deny(command, ...args) {
    await this.output("sayso-signer", "deny", (await this.request(command)).id, ...args);
  }

  /** The command of a server that records every line that it receives. */
  recorder(...args) {
    return [process.execPath, peer("recorder.mjs"), this.path("received"), ...args];
  }

  receivedLines() {
    const file = this.path("received");
    return existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  }

  /** The lines with a `tools/call` that the recorder has received. */
  received() {
    return this.receivedLines().filter((line) => line.includes("tools/call"));
  }

  /** The audit log's entries as stored, read by another client than the vault's. */
  async log() {
    if (this.database) return sql(this.database, "SELECT entry FROM sayso_vault.log ORDER BY seq");
    const script = `import json, sqlite3, sys
print(json.dumps([row[0] for row in sqlite3.connect(sys.argv[1]).execute("SELECT entry FROM log ORDER BY seq")]))`;
    const { stdout, stderr } = await run(python(), ["-c", script, this.path("vault", "vault.db")]);
    assert.equal(stderr, "");
    return JSON.parse(stdout);
  }

  /** What the audit log's entries record, oldest first. */
  async events() {
    return (await this.log()).map((entry) => JSON.parse(entry).event);
  }

  /** Waits for the outcome that the bridge reports for a request. */
  outcome(id) {
    return until("an outcome", async () => {
      const events = await this.events();
      return events.find((event) => event.type === "reported" && event.request === id)?.outcome;
    });
  }
}
