// What a freeze stops, and what lifts it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { allow, fate, inForce, receivedBy, signer } from "./support/bounds.mjs";
import { call, codeOf, errorOf, pinnedRecorder, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge } from "./support/outsider.mjs";

test("a freeze refuses waiting, parked and covered calls at once, and reads pass", async (t) => {
  const home = await Home.paired(t);
  const client = await pinnedRecorder(home);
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
