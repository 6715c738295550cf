// The app is in this network namespace. The vault and the bridge each get another, and only the
// vault is linked to both.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { call, codeOf, connect } from "../support/clients.mjs";
import { firstRun } from "../support/desktop.mjs";
import { Home, PASSPHRASE } from "../support/home.mjs";
import { binary, run, start, until } from "../support/processes.mjs";

/** A home whose programs run in a new network namespace. */
class Host extends Home {
  static async start(t) {
    const holder = start(t, "unshare", [
      "--net",
      "sh",
      "-c",
      "ip link set lo up; echo; exec sleep 600",
    ]);
    await holder.line();
    return Object.assign(new Host(t), { pid: holder.child.pid });
  }

  inside(program, args) {
    return ["--target", String(this.pid), "--net", binary(program), ...args];
  }

  run(program, args, options) {
    return run("nsenter", this.inside(program, args), { env: this.env, ...options });
  }

  start(program, args) {
    return start(this.t, "nsenter", this.inside(program, args), { env: this.env });
  }
}

async function ip(pid, command) {
  const { status, stderr } = await run("nsenter", [
    "--target",
    String(pid),
    "--net",
    "ip",
    ...command.split(" "),
  ]);
  assert.equal(status, 0, stderr);
}

async function wire(name, subnet, ...ends) {
  await ip(ends[0], `link add ${name} type veth peer name ${name} netns ${ends[1]}`);
  for (const [index, pid] of ends.entries()) {
    await ip(pid, `address add ${subnet}.${index + 1}/24 dev ${name}`);
    await ip(pid, `link set ${name} up`);
  }
}

test("three hosts", async (t) => {
  const [vault, worker] = [await Host.start(t), await Host.start(t)];
  await wire("laptop", "192.0.2", vault.pid, process.pid);
  await wire("worker", "198.51.100", vault.pid, worker.pid);
  writeFileSync(vault.path("sayso.toml"), '[vault]\nlisten = "0.0.0.0:7420"');
  await vault.serve("--only", "vault");

  const { desktop, app } = await firstRun(t);
  const handler = () => run("gio", ["mime", "x-scheme-handler/sayso"], { env: desktop.env });
  await until("the link handler", async () => (await handler()).stdout.includes("sayso-app"));
  const pairing = vault.start("sayso", ["pair", "--url", "https://192.0.2.1:7420"]);
  await desktop.output("gio", "open", await pairing.line());
  await app.shows("send you requests from 192.0.2.1:7420");
  await app.type("passphrase", PASSPHRASE);
  await app.click("Pair");
  await app.shows("Is this the same code?");
  const code = await app.text(".code");
  await app.click("It is the same");
  await until("the same code at the vault", () => pairing.stderr.includes(code));
  pairing.child.stdin.end("y\n");
  await app.shows("Nothing needs your say-so");

  const SAYSO_VAULT = await vault.output(
    "sayso",
    "token",
    "ci",
    "--bridge",
    "--url",
    "https://198.51.100.1:7420",
  );
  const args = worker.inside("sayso", [
    "mcp",
    "recorder",
    "--ask",
    "*",
    "--hold",
    "5m",
    "--",
    ...worker.recorder(),
  ]);
  const client = await connect(
    t,
    new StdioClientTransport({ command: "nsenter", args, env: { ...worker.env, SAYSO_VAULT } }),
  );
  const first = call(client, "write", { note: "before the cut" });
  await app.shows("before the cut");
  await app.approve();
  assert.equal(codeOf(await first), "no error");

  // The cut lasts until the app has noticed it, so that the app must connect again.
  await ip(vault.pid, "link set laptop down");
  const second = call(client, "write", { note: "during the cut" }, { timeout: 300_000 });
  await until("the request", async () => (await vault.status()).pending);
  await app.shows("Nothing from it can be approved until it is back");
  assert.ok(!(await app.text()).includes("during the cut"));
  await ip(vault.pid, "link set laptop up");
  await app.shows("during the cut");
  await app.approve();
  assert.equal(codeOf(await second), "no error");
  assert.equal(readFileSync(worker.path("received"), "utf8").match(/the cut/g).length, 2);
});
