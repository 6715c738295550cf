// Erasing stored arguments, by hand and when their retention period ends.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { assertVerifies, eventsOf, exported, spend } from "./support/audit.mjs";
import { allow, fate, inForce, signer } from "./support/bounds.mjs";
import { call, codeOf, pinnedRecorder } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Bridge } from "./support/outsider.mjs";
import { until } from "./support/processes.mjs";

const secret = (word) => ({ text: `hunter2 ${word}` });

function isStored(home, word) {
  const files = readdirSync(home.path("vault"));
  return files.some((name) => readFileSync(home.path("vault", name)).includes(secret(word).text));
}

/** Ended requests, one of them on many pages, beside an open one, a pin and a standing approval. */
async function withArguments(home) {
  const bob = await home.admit("bob");
  const client = await pinnedRecorder(home);
  await allow(home, client, "write", secret("covered"), "--any", "text");
  const bridge = new Bridge(home);
  const open = await bridge.submit(Bridge.call(secret("open")));
  const large = { text: secret("large").text.repeat(10_000) };
  const spent = await spend(home, bob, Bridge.call(large));
  const denied = await bridge.submit(Bridge.call(secret("denied")));
  await bob.ask(`requests/${denied.id}/deny`, {});

  async function assertAllElseWorks() {
    assert.ok(isStored(home, "open"));
    assert.equal(codeOf(await call(client, "echo")), "no error");
    assert.equal(await fate(home, client, "write", { text: "more" }), "ran");
    await home.approve("pay");
    assert.ok((await bridge.redeem(open.id, Bridge.call(secret("open")))).grant);
    assert.match(await signer(home, "history"), /pay/);
    assert.ok(eventsOf(await exported(home)).some((it) => it.requests?.includes(spent.id)));
    await assertVerifies(home);
  }
  return { open, spent, assertAllElseWorks };
}

const stored = (home) => ["large", "denied", "covered"].filter((word) => isStored(home, word));

test("erasing leaves no trace in the vault's files, and spares what is still needed", async (t) => {
  const home = await Home.paired(t);
  const { open, spent, assertAllElseWorks } = await withArguments(home);
  const erase = (...args) => home.run("sayso", ["audit", "erase", ...args]);
  const pin = eventsOf(await exported(home)).find((it) => it.call?.command === "pin_tools");
  for (const id of [open.id, pin.request, (await inForce(home))[0].id])
    assert.match((await erase(id)).stderr, /still needed/);
  assert.match((await erase("--older-than", "1d")).stdout, /erased: 0/);
  assert.deepEqual(stored(home), ["large", "denied", "covered"]);

  assert.match((await erase(spent.id)).stdout, /erased: 1/);
  assert.deepEqual(stored(home), ["denied", "covered"]);
  assert.equal((await erase("--older-than", "0s")).status, 0);
  assert.deepEqual(stored(home), []);
  await assertAllElseWorks();
});

test("arguments are erased when their retention period ends", async (t) => {
  const home = await Home.paired(t, { vault: 'keep_arguments = "1s"' });
  const { assertAllElseWorks } = await withArguments(home);
  await until("the arguments to go", () => stored(home).length === 0);
  await assertAllElseWorks();
});
