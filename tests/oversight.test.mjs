// What a person does besides deciding on calls: editing pins, freezing, and reading the history.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { allow, allowing, fate, inForce, receivedBy, signer } from "./support/bounds.mjs";
import { call, codeOf, errorOf, rawClient, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge } from "./support/outsider.mjs";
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

async function history(home, ...args) {
  const lines = (await signer(home, "history", "--json", ...args)).split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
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

test("a freeze refuses waiting, parked and covered calls at once, and reads pass", async (t) => {
  const { home, client } = await pinned(t);
  await allow(home, client, "write", { covered: true });
  home.configure({ bridge: 'hold = "1s"' });
  const hasty = await stdioClient(home, "recorder", home.recorder());
  const { id } = errorOf(await call(hasty, "write", { parked: true }));
  assert.equal(await home.approve("write"), id);
  const waiting = call(client, "write", { waiting: true });
  await home.request("write");

  await signer(home, "freeze");
  const refused = [
    await waiting,
    await call(hasty, "sayso_resume", { id }),
    await call(hasty, "write", { parked: true }),
    await call(client, "write", { covered: true }),
    await call(client, "unlisted"),
  ];
  assert.deepEqual(refused.map(codeOf), Array(5).fill("frozen"));
  assert.equal(await fate(home, client, "echo"), "ran");
  assert.deepEqual([await home.list(), receivedBy(home, "write").length], [[], 1]);

  await signer(home, "unfreeze", ...home.unlock);
  assert.equal(codeOf(await call(hasty, "sayso_resume", { id })), "withdrawn");
  assert.equal(await fate(home, client, "write", { covered: true }), "ran");
  assert.equal((await inForce(home))[0].used, 2);
});

test("a freeze survives a crash, and only the passphrase lifts it", async (t) => {
  const home = await Home.paired(t, { targets: '[targets.recorder]\nask = ["*"]' });
  await signer(home, "freeze");
  await home.daemon.stop("SIGKILL");
  await home.serve();
  const client = await stdioClient(home, "recorder", home.recorder());
  writeFileSync(home.path("wrong"), "incorrect horse battery\n");
  const { status } = await home.run("sayso-signer", [
    "unfreeze",
    "--passphrase-file",
    home.path("wrong"),
  ]);
  assert.equal(status, 1);
  assert.equal(await fate(home, client, "write"), "frozen");
  await signer(home, "unfreeze", ...home.unlock);
  assert.equal(await fate(home, client, "write"), "asked");
});

test("a click does not lift a freeze, nor does a signature that was meant for an earlier one", async (t) => {
  const home = await Home.served(t);
  const [person, bridge] = [await new Approver().enrol(home), new Bridge(home)];
  assert.equal((await bridge.ask("freeze", {})).code, "unauthorized");
  await person.ask("freeze", {});
  const id = await person.ask("proposals", "thaw");
  assert.equal((await person.approve(id, (it) => (it.level = "click"))).code, "level_too_low");
  await person.ask("freeze", {});
  assert.equal((await person.approve(id)).code, "already_decided");
  assert.equal((await bridge.submit(Bridge.call())).code, "frozen");
  await person.approve(await person.ask("proposals", "thaw"));
  assert.ok((await bridge.submit(Bridge.call())).id);
});

test("the history says what was asked, who signed and how it ended, and can be searched", async (t) => {
  const targets = '[targets.recorder]\nask = ["*"]\n[targets.record]\nask = ["*"]';
  const home = await Home.paired(t, { targets });
  const client = await stdioClient(home, "recorder", home.recorder());
  const failing = call(client, "fail", { memo: "Green tea" });
  await home.outcome(await home.approve("fail"));
  await failing;
  const covered = await allow(home, client, "write", { memo: "Black tea, 100%" }, "--any", "memo");
  await home.outcome(covered._meta["sayso/receipt"].id);
  const other = await stdioClient(home, "record", home.recorder());
  await fate(home, other, "write", { memo: 'Black "coffee"' });
  const waiting = call(other, "write", { memo: "Undecided tea" });
  await home.request("write");

  const [{ name }] = JSON.parse(await home.output("sayso", "keys")).approvers;
  const [{ id }] = await inForce(home);
  assert.deepEqual(
    (await history(home)).map((it) => [it.command, it.state, it.signed_by, it.standing]),
    [
      ["write", "denied", [], null],
      ["standing_approval", "succeeded", [name], null],
      ["write", "succeeded", [name], id],
      ["fail", "failed", [name], null],
    ],
  );
  const [green, black, coffee] = ["Green tea", "Black tea, 100%", 'Black "coffee"'];
  const searches = [
    [["TEA"], [black, green]],
    [["tea", "black"], [black]],
    [['"coffee"'], [coffee]],
    [["100%"], [black]],
    [["gr%en"], []],
    [["gr_en"], []],
    [["--target", "record"], [coffee]],
    [["--target", "recorder", "black"], [black]],
    [
      ["--state", "denied", "--state", "failed"],
      [coffee, green],
    ],
    [["--standing"], [black]],
  ];
  for (const [args, memos] of searches)
    assert.deepEqual(
      (await history(home, ...args)).map((it) => it.args.memo),
      memos,
      args.join(" "),
    );
  const text = await signer(home, "history");
  assert.ok(
    text.includes(`write on recorder for Test agent, under a standing approval by ${name}`),
  );
  assert.ok(text.includes(`fail on recorder for Test agent, signed by ${name}`));

  await signer(home, "freeze");
  await waiting;
  await call(client, "write", { memo: "Frozen tea" });
  const [refused] = await history(home, "--state", "refused");
  assert.deepEqual([refused.args, /frozen/.test(refused.note)], [null, true]);
});

test("a search finds a word with an accent, however the agent's JSON spelled it", async (t) => {
  const home = await Home.paired(t, { targets: '[targets.recorder]\nask = ["*"]' });
  const client = await rawClient(home, "recorder", home.recorder());
  for (const [id, args] of [
    '{"memo":"école"}',
    '{"memo":"\\u00e9cole"}',
    '{"memo":"École"}',
  ].entries()) {
    client.call(id + 1, "write", args);
    await home.deny("write");
    await client.reply(id + 1);
  }
  const found = await history(home, "école");
  assert.deepEqual(
    found.map((it) => it.args.memo),
    ["École", "école", "école"],
  );
});

test("an export has every match past the first page, with the agent's own tokens", async (t) => {
  const home = await Home.paired(t, { targets: '[targets.recorder]\nask = ["*"]' });
  const client = await rawClient(home, "recorder", home.recorder());
  const written = Array.from({ length: 60 }, (_, n) => `{"n":${n}.0,"id":9007199254740993}`);
  written.forEach((args, n) => client.call(n + 1, "write", args));
  await until("every request", async () => (await home.calls()).length === written.length);
  await signer(home, "freeze");
  const lines = (await signer(home, "history", "--json", "--state", "withdrawn")).split("\n");
  assert.deepEqual(lines.map((line) => /"args":(\{.*?\})/.exec(line)[1]).sort(), written.sort());
});

test("large arguments are found, exported, verified and erased like small ones", async (t) => {
  const home = await Home.paired(t);
  const args = { text: `${"é日😀 ".repeat(40_000)}needle` };
  const { id } = await new Bridge(home).submit(Bridge.call(args));
  await home.deny("pay");
  assert.deepEqual(
    (await history(home, "needle")).map((it) => it.args),
    [args],
  );
  assert.deepEqual(await history(home, "haystack"), []);
  const input = await home.output("sayso", "audit", "export", "--arguments");
  const { stdout } = await home.run("sayso", ["audit", "verify", "-", "--json"], { input });
  assert.equal(JSON.parse(stdout).arguments, 1);

  await home.output("sayso", "audit", "erase", id);
  assert.deepEqual(await history(home, "needle"), []);
  for (const name of readdirSync(home.path("vault")))
    assert.ok(!readFileSync(home.path("vault", name)).includes("é日😀"), name);
});
