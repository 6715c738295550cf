// A pin's rules, and what becomes of them when the person or the server changes something.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { allowing, fate, receivedBy, signer } from "./support/bounds.mjs";
import { call, codeOf, errorOf, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { until } from "./support/processes.mjs";

async function signPin(home, ...rules) {
  const { id, digest } = await home.request("pin_tools");
  await signer(home, "approve", id, "--digest", digest, ...rules, ...home.unlock);
}

async function pinned(t, config, ...rules) {
  const home = await Home.paired(t, config);
  const client = await stdioClient(home, "recorder", home.recorder());
  await signPin(home, ...rules);
  return { home, client };
}

async function fates(home, client, ...tools) {
  const all = [];
  for (const tool of tools) all.push(await fate(home, client, tool));
  return all;
}

test("a pin's rules are signed once, and a change to them reaches a running bridge", async (t) => {
  const { home, client } = await pinned(
    t,
    {},
    "--pass",
    "write",
    "--ask",
    "echo",
    "--block",
    "late",
  );
  assert.deepEqual(await home.list(), []);
  const tools = ["write", "echo", "late", "forge", "fail"];
  assert.deepEqual(await fates(home, client, ...tools), [
    "ran",
    "asked",
    "blocked",
    "ran",
    "asked",
  ]);
  assert.match(await signer(home, "pins"), /^recorder .*: 5 pass, 6 ask, 1 block$/);

  await signer(home, "pins", "recorder");
  assert.match(await signer(home, "list"), /These will be blocked\n +late\n/);
  assert.equal(await fate(home, client, "write"), "ran");
  await signPin(home, "--block", "write", "--pass", "echo", "--ask", "forge");
  await until("the new rules", async () => (await fate(home, client, "write")) === "blocked");
  const changed = ["blocked", "ran", "blocked", "asked", "asked"];
  assert.deepEqual(await fates(home, client, ...tools), changed);
  const another = await stdioClient(home, "recorder", home.recorder());
  assert.deepEqual(await fates(home, another, ...tools), changed);
  assert.deepEqual(await home.list(), []);
});

test("a rule for an unknown tool, or with the wrong passphrase, leaves the pin unsigned", async (t) => {
  const home = await Home.paired(t);
  await stdioClient(home, "recorder", home.recorder());
  const request = await home.request("pin_tools");
  const failure = async (...args) =>
    (await home.run("sayso-signer", ["approve", request.id, "--digest", request.digest, ...args]))
      .stderr;
  writeFileSync(home.path("wrong"), "incorrect horse battery\n");
  assert.match(await failure("--pass", "wirte", ...home.unlock), /no tool "wirte"/);
  assert.match(
    await failure("--pass", "write", "--passphrase-file", home.path("wrong")),
    /passphrase/,
  );
  assert.deepEqual([await home.list(), await signer(home, "pins")], [[request], ""]);
  assert.match((await home.run("sayso-signer", ["pins", "recorder"])).stderr, /has no pin/);
});

test("blocking a tool stops the calls that a standing approval covers, parked ones too", async (t) => {
  const { home, client } = await pinned(t, { bridge: 'hold = "1s"' });
  const { id } = errorOf(await call(client, "write", { n: 1 }));
  await signer(home, ...allowing(home, await home.request("write"), ["--any", "n"]));
  await signer(home, "pins", "recorder");
  await signPin(home, "--block", "write");
  await until("the block", async () => codeOf(await call(client, "write")) === "blocked");
  assert.equal(codeOf(await call(client, "sayso_resume", { id })), "blocked");
  assert.deepEqual(
    receivedBy(home, "write").filter((args) => args.n),
    [],
  );
});

test("changed tools ask until one difference is accepted, which keeps the person's rules", async (t) => {
  const { home, client } = await pinned(t, {}, "--pass", "write");
  await call(client, "redefine");
  assert.deepEqual(await fates(home, client, "echo", "write", "forge"), ["asked", "asked", "ran"]);
  await home.request("pin_tools");
  assert.equal((await home.list()).length, 1);
  const review = await signer(home, "list");
  assert.deepEqual(
    review.match(/^ +[-+] │ .*/gm).map((line) => line.trim()),
    ["echo", "write"].flatMap(() => [
      '- │ description: "Edition 1"',
      '+ │ description: "Edition 2"',
    ]),
  );
  assert.match(review, /These will run without asking\n +echo\n +write\n/);
  await signPin(home);
  assert.deepEqual(await fates(home, client, "echo", "write", "fail"), ["ran", "ran", "asked"]);
});

test("a server cannot get an old rule back by going back to an old definition", async (t) => {
  const { home, client } = await pinned(t);
  await call(client, "redefine");
  assert.equal(await fate(home, client, "echo"), "asked");
  await signPin(home, "--block", "echo");
  const restarted = await stdioClient(home, "recorder", home.recorder());
  assert.deepEqual(await fates(home, restarted, "echo", "forge"), ["blocked", "ran"]);
  assert.deepEqual(receivedBy(home, "echo"), []);
});

test("after a change of launch command every tool asks, and the review shows both commands", async (t) => {
  const { home } = await pinned(t, {}, "--block", "late");
  const client = await stdioClient(home, "recorder", home.recorder("--elsewhere"));
  assert.equal(await fate(home, client, "echo"), "asked");
  await home.request("pin_tools");
  const [, now, before] = /Found at(.*?)Was at(.*?)\n\n/s.exec(await signer(home, "list"));
  const [isNow, wasBefore] = [now, before].map((text) => text.replaceAll(/\s/g, ""));
  assert.equal(isNow, `${wasBefore}--elsewhere`);
  await signPin(home);
  assert.deepEqual(await fates(home, client, "echo", "late", "write"), ["ran", "blocked", "asked"]);
});
