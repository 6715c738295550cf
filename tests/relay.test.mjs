// Which calls pass and which ask, and what becomes of a call when its target misbehaves.

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client as StatelessClient } from "@modelcontextprotocol/client";
import { StdioClientTransport as StatelessTransport } from "@modelcontextprotocol/client/stdio";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import {
  approved,
  call,
  codeOf,
  connect,
  errorOf,
  pinnedRecorder,
  rawClient,
  server,
  stdioClient,
  textOf,
} from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { atEnd, binary, peer, run, until } from "./support/processes.mjs";

async function setUp(t, config) {
  const home = await Home.paired(t, config);
  return { home, client: await pinnedRecorder(home) };
}

/** Makes a call that must ask, and denies it. */
async function assertAsks(home, client, tool) {
  const result = call(client, tool);
  await home.deny(tool);
  assert.equal(codeOf(await result), "denied", tool);
}

test("a server looks the same through the bridge as it does directly", async (t) => {
  const home = await Home.paired(t);
  const [command, ...args] = server("everything", "stdio");
  const roots = (client) =>
    client.setRequestHandler(ListRootsRequestSchema, () => ({
      roots: [{ uri: "file:///tmp/root" }],
    }));
  const direct = await connect(
    t,
    new StdioClientTransport({ command, args, stderr: "ignore" }),
    { roots: {} },
    roots,
  );
  const bridged = await stdioClient(home, "everything", [command, ...args], { roots: {} }, roots);
  await until("tools that depend on roots", async () =>
    (await bridged.listTools()).tools.some((tool) => tool.name === "get-roots-list"),
  );
  await until("a pin that has them", async () =>
    (await home.output("sayso-signer", "list")).includes("get-roots-list"),
  );
  await home.approve("pin_tools");

  const survey = async (client) => {
    const { resources } = await client.listResources();
    return {
      about: [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()],
      tools: (await client.listTools()).tools.filter((tool) => tool.name !== "sayso_resume"),
      resources,
      read: await client.readResource({ uri: resources[0].uri }),
      prompt: await client.getPrompt({ name: (await client.listPrompts()).prompts[0].name }),
      level: await client.setLoggingLevel("error"),
      image: await call(client, "get-tiny-image"),
      roots: await call(client, "get-roots-list"),
    };
  };
  assert.deepEqual(await survey(bridged), await survey(direct));

  const steps = [];
  const onprogress = ({ progress }) => steps.push(progress);
  await call(
    bridged,
    "trigger-long-running-operation",
    { duration: 0.6, steps: 3 },
    { onprogress },
  );
  assert.deepEqual(steps.slice(0, 2), [1, 2]);
});

test("a stateless client and server are gated like any other", async (t) => {
  const home = await Home.paired(t);
  const client = new StatelessClient(
    { name: "Stateless agent", version: "1" },
    { versionNegotiation: { mode: "auto" } },
  );
  const args = ["mcp", "counter", "--", process.execPath, peer("stateless.mjs")];
  atEnd(t, () => client.close());
  await client.connect(new StatelessTransport({ command: binary("sayso"), args, env: home.env }));
  assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
  await client.listTools();
  await home.approve("pin_tools");

  const denied = client.callTool({ name: "add", arguments: {} });
  await home.request("add");
  assert.match(await home.output("sayso-signer", "list"), /Stateless agent/);
  await home.deny("add");
  assert.equal(codeOf(await denied), "denied");
  const adding = client.callTool({ name: "add", arguments: {} });
  await home.approve("add");
  await adding;
  assert.equal(textOf(await client.callTool({ name: "count", arguments: {} })), "1");
});

test("until its pin is signed even a read asks, and the pin lasts for that command alone", async (t) => {
  const home = await Home.paired(t);
  const client = await stdioClient(home, "recorder", home.recorder());
  await assertAsks(home, client, "echo");
  await stdioClient(home, "recorder", home.recorder());
  await home.approve("pin_tools");
  assert.equal(codeOf(await call(client, "echo")), "no error");
  await assertAsks(home, client, "unlisted");

  const again = await stdioClient(home, "recorder", home.recorder());
  assert.equal(codeOf(await call(again, "echo")), "no error");
  assert.deepEqual(await home.list(), []);
  await assertAsks(home, await stdioClient(home, "recorder", home.recorder("another")), "echo");
});

test("signing the pin lets through the reads that were waiting with it", async (t) => {
  const home = await Home.paired(t);
  const client = await stdioClient(home, "recorder", home.recorder());
  const [reading, writing] = [call(client, "echo", { n: 1 }), call(client, "write")];
  await until("both requests", async () => (await home.calls()).length === 2);
  await home.approve("pin_tools");
  assert.deepEqual((await reading).structuredContent, { n: 1 });
  assert.deepEqual(
    (await home.list()).map((request) => request.command),
    ["write"],
  );
  await home.deny("write");
  assert.equal(codeOf(await writing), "denied");
  assert.equal(home.received().length, 1);
});

test("a pin for a relative path does not follow the command to another folder", async (t) => {
  const home = await Home.paired(t);
  const inFolder = (name) => {
    mkdirSync(home.path(name));
    copyFileSync(peer("recorder.mjs"), home.path(name, "server.mjs"));
    const args = ["mcp", "local", "--", process.execPath, "server.mjs", home.path("received")];
    return connect(
      t,
      new StdioClientTransport({
        command: binary("sayso"),
        args,
        env: home.env,
        cwd: home.path(name),
      }),
    );
  };
  const first = await inFolder("first");
  await home.approve("pin_tools");
  assert.equal(codeOf(await call(first, "echo")), "no error");
  await assertAsks(home, await inFolder("second"), "echo");
});

test("a tool that changes with no announcement while a call waits does not run", async (t) => {
  const { home, client } = await setUp(t);
  const writing = call(client, "write");
  const request = await home.request("write");
  await call(client, "quietly_redefine");
  await sleep(1100);
  await home.approve(request);
  assert.equal(codeOf(await writing), "tool_changed");
});

test("a tool that changes after it was pinned asks, and one that changes while a call waits does not run", async (t) => {
  const { home, client } = await setUp(t);
  const writing = call(client, "write");
  const request = await home.request("write");
  await call(client, "redefine");
  await home.approve(request);
  assert.equal(codeOf(await writing), "tool_changed");

  await assertAsks(home, client, "echo");
  assert.equal(codeOf(await call(client, "forge")), "no error", "unchanged tools still pass");
  await home.approve("pin_tools");
  assert.equal(codeOf(await call(client, "echo")), "no error");
  assert.ok(!home.received().some((line) => line.includes('"write"')));
});

test("the configuration outranks the pin, and its strictest rule wins", async (t) => {
  const { home, client } = await setUp(t, {
    targets: '[targets.recorder]\npass = ["wr*", "e*"]\nblock = ["echo"]\nask = ["forge"]',
  });
  assert.equal(codeOf(await call(client, "write")), "no error");
  assert.equal(codeOf(await call(client, "echo")), "blocked");
  await assertAsks(home, client, "forge");
  assert.equal(home.received().length, 1);
});

test("an unknown method asks, and is sent as it was signed", async (t) => {
  const home = await Home.paired(t);
  const client = await rawClient(home, "recorder", home.recorder());
  client.send(
    '{"jsonrpc":"2.0","id":1,"method":"admin/wipe","params":{"all":1.0,"_meta":{"x":1}}}',
  );
  await home.approve("admin/wipe");
  await client.reply(1);
  assert.match(home.receivedLines().at(-1), /"method":"admin\/wipe","params":\{"all":1\.0\}\}$/);
});

test("with the vault down, lists and pinned reads work and mutations are refused", async (t) => {
  const { home, client } = await setUp(t);
  await call(client, "echo");
  await home.daemon.stop();
  assert.ok((await client.listTools()).tools.length);
  assert.equal(codeOf(await call(client, "echo")), "no error");
  assert.equal(codeOf(await call(client, "write")), "vault_unavailable");
  assert.equal(home.received().length, 2);
});

test("a target's failure is never a success, and a crash after sending is called unknown", async (t) => {
  const { home, client } = await setUp(t);
  assert.equal(codeOf(await call(client, "flood")), "limit_exceeded");
  const failing = call(client, "fail");
  const failed = await home.approve("fail");
  assert.equal((await failing).isError, true);
  assert.equal(await home.outcome(failed), "failed");

  const crashing = call(client, "crash");
  const crashed = await home.approve("crash");
  assert.equal(codeOf(await crashing), "outcome_unknown");
  assert.match(errorOf(await crashing).cause, /exit status: 3/);
  assert.equal(await home.outcome(crashed), "unknown");
});

test("a target that cannot start is named, and one that will not stop is ended with its children", async (t) => {
  const home = await Home.paired(t);
  const missing = await home.run("sayso", ["mcp", "gone", "--", "no-such-program"]);
  assert.equal(missing.status, 1);
  assert.match(missing.stderr, /gone did not start: `no-such-program` was not found/);

  const stubborn = `trap '' TERM; sleep 600 & echo '{"jsonrpc":"2.0","method":"notifications/pid","params":{"pid":'$!'}}'; wait`;
  const bridge = home.start("sayso", ["mcp", "stubborn", "--", "sh", "-c", stubborn]);
  const { pid } = JSON.parse(await bridge.line()).params;
  bridge.child.stdin.end();
  assert.deepEqual(await bridge.exited, [0, null]);
  await until(
    "the grandchild to end",
    async () => !/^[^Z]/.test((await run("ps", ["-o", "stat=", "-p", pid])).stdout),
  );
});

test("a call whose reply repeats a key in its notes has an unknown outcome, and its receipt", async (t) => {
  const { home, client } = await setUp(t);
  const result = await approved(home, client, "twice");
  assert.equal(codeOf(result), "outcome_unknown");
  assert.ok(result._meta["sayso/receipt"].id);
  assert.equal(home.received().length, 1);
});

test("a tool that is listed on two pages is not pinned", async (t) => {
  const home = await Home.paired(t);
  const client = await stdioClient(home, "recorder", home.recorder("repeats"));
  await home.approve("pin_tools");
  assert.equal(codeOf(await call(client, "forge")), "no error");
  await assertAsks(home, client, "echo");
});
