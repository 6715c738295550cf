// Running programs, and waiting for things to become true.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { join, resolve as resolvePath } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const TESTS = fileURLToPath(new URL("..", import.meta.url));

function setting(name) {
  if (!process.env[name]) throw new Error(`${name} is not set. Run the tests with scripts/test.`);
  return process.env[name];
}

export const binary = (name) => resolvePath(setting("SAYSO_TEST_BINARIES"), name);
export const python = () => setting("SAYSO_TEST_PYTHON");
export const peer = (name) => join(TESTS, "peers", name);
export const installed = (path) => join(TESTS, "node_modules", path);

/** Runs a program to its end. */
export async function run(program, args, { input = "", ...options } = {}) {
  const child = spawn(program, args, options);
  const [out, err] = [[], []];
  child.stdout.on("data", (chunk) => out.push(chunk));
  child.stderr.on("data", (chunk) => err.push(chunk));
  // A program may refuse its input before it has read all of it.
  child.stdin.on("error", () => {}).end(input);
  const [status] = await once(child, "close");
  return { status, stdout: Buffer.concat(out).toString(), stderr: Buffer.concat(err).toString() };
}

/** Starts a program that runs until `stop`, which the end of the test calls too. */
export function start(t, program, args, options = {}) {
  const child = spawn(program, args, options);
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const started = {
    child,
    exited,
    stderr: "",
    async line() {
      const { value, done } = await lines.next();
      if (done) throw new Error(`${program} ended: ${started.stderr}`);
      return value;
    },
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await exited;
    },
  };
  child.stdin.on("error", () => {});
  child.stderr.on("data", (chunk) => (started.stderr += chunk));
  atEnd(t, () => started.stop());
  return started;
}

const endings = new WeakMap();

/** Like `t.after`, but in reverse order, so that things end before what they stand on. */
export function atEnd(t, end) {
  if (!endings.has(t)) {
    endings.set(t, []);
    t.after(async () => {
      for (const each of endings.get(t).reverse()) await each();
    });
  }
  endings.get(t).push(end);
}

/** Resolves to the first truthy result of `look`. */
export async function until(what, look) {
  const deadline = Date.now() + 60_000;
  for (;;) {
    const found = await look();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
    await sleep(25);
  }
}

/** Has a server listen on loopback until the test ends, and returns its port. */
export async function listen(t, server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  atEnd(t, () => {
    server.closeAllConnections?.();
    server.close();
  });
  return server.address().port;
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
