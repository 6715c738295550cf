// Fills a vault's disk, and a guard's. `crash.test.mjs` runs this with mounts of its own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Bank, Caller, tally } from "../support/crowd.mjs";
import { Guard } from "../support/guard.mjs";
import { Home } from "../support/home.mjs";
import { Approver } from "../support/outsider.mjs";
import { atEnd, until } from "../support/processes.mjs";

const SIZE = 8 << 20;

/** Gives a folder of the home a small disk. `fill` leaves that many bytes of it free. */
function smallDisk(home, name) {
  const [folder, ballast] = [home.path(name), home.path(name, "ballast")];
  mkdirSync(folder);
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${SIZE},mode=700`, "none", folder]);
  atEnd(home.t, () => execFileSync("umount", ["--lazy", folder]));
  return {
    fill(free = 0) {
      assert.throws(() => writeFileSync(ballast, Buffer.alloc(SIZE)), { code: "ENOSPC" });
      truncateSync(ballast, statSync(ballast).size - free);
    },
    clear: () => rmSync(ballast),
  };
}

/** Calls are parked at once, so that the test takes each step itself. */
async function setUp(t, full) {
  const [home, bridge] = [new Home(t), new Home(t)];
  const bank = await Bank.open(home);
  let disk = full === "vault" && smallDisk(home, "vault");
  await home.serve("--only", "vault");
  const person = await new Approver().enrol(home);
  const route = `mcp = "${bank.url}"\nprincipal =`;
  const settings = { bridge: 'hold = "1ms"' };
  let guard;
  if (full === "guard") {
    guard = await Guard.trusting(home, (own) => {
      disk = smallDisk(own, "guard");
      return `[guard.targets.bank]\n${route} "bank"`;
    });
    guard.connect(bridge, settings);
  } else bridge.configure({ ...settings, targets: `[targets.bank]\n${route} "self"` });
  bridge.env.SAYSO_VAULT = await home.output("sayso", "token", "bridge", "--bridge");
  const running = bridge.start("sayso", ["serve", "--only", "bridge"]);
  const front = await until("the bridge", () => /bridge at (\S+)/.exec(running.stderr)?.[1]);
  const caller = new Caller(front, "bank", await home.output("sayso", "token", "agent"));

  const file = (job) => caller.call("pay", { job });
  const resume = (id) => caller.call("sayso_resume", { id });
  const approved = async (job) => {
    const { id } = await file(job);
    assert.equal(await person.approve(id), null);
    return id;
  };
  assert.equal((await resume(await approved("first"))).code, "ran");
  const ran = () => bank.record().map(({ job }) => job);
  return { home, guard, disk, person, file, resume, approved, ran };
}

test("a vault with a full disk refuses each step, and carries on once there is room", async (t) => {
  const { home, disk, person, file, resume, approved, ran } = await setUp(t, "vault");
  const [ready, undecided] = [await approved("ready"), (await file("undecided")).id];
  disk.fill();
  const answers = [await file("new"), await person.approve(undecided), await resume(ready)];
  for (const { code, cause } of answers) {
    assert.equal(code, "vault_unavailable");
    assert.match(cause, /full/);
  }
  assert.deepEqual(ran(), ["first"]);

  disk.clear();
  assert.equal((await resume(undecided)).code, "approval_pending");
  assert.equal(await home.outcome((await resume(ready)).id), "succeeded");
  assert.deepEqual(ran(), ["first", "ready"]);
});

test("wherever the vault's disk runs out, a call that runs is on record", async (t) => {
  const { home, disk, resume, approved, ran } = await setUp(t, "vault");
  const tries = [];
  for (let pages = 0; pages <= 30; pages += 2) {
    const id = await approved(pages);
    disk.fill(pages * 4096);
    tries.push({ pages, id, code: (await resume(id)).code });
    disk.clear();
  }
  const codes = Object.keys(tally(tries.map(({ code }) => code)));
  assert.deepEqual(codes.sort(), ["ran", "vault_unavailable"]);

  await home.daemon.stop("SIGKILL");
  await home.serve("--only", "vault");
  const input = `${await home.output("sayso", "audit", "export")}\n`;
  assert.equal((await home.run("sayso", ["audit", "verify", "-"], { input })).status, 0);
  const events = await home.events();
  const redeemed = events.filter(({ type }) => type === "redeemed").map((it) => it.request);
  const successes = tries.filter(({ code }) => code === "ran");
  assert.deepEqual(ran(), ["first", ...successes.map(({ pages }) => pages)]);
  assert.deepEqual(
    redeemed.slice(1),
    successes.map(({ id }) => id),
  );
});

test("a guard with a full disk forwards nothing, and carries on once there is room", async (t) => {
  const { home, guard, disk, resume, approved, ran } = await setUp(t, "guard");
  disk.fill();
  const id = await approved("refused");
  const { code, cause } = await resume(id);
  assert.equal(code, "target_refused");
  assert.match(cause, /full/);
  assert.equal(await home.outcome(id), "failed");

  disk.clear();
  assert.equal((await resume(await approved("last"))).code, "ran");
  assert.deepEqual(ran(), ["first", "last"]);
  assert.equal(guard.process.child.exitCode, null);
});
