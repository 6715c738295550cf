// `sayso ask`, with which a script asks for approval.

import assert from "node:assert/strict";
import { test } from "node:test";
import { signer } from "./support/bounds.mjs";
import { User, assertEnds } from "./support/user.mjs";

test("ask exits 0 once it is signed, and its approval covers one asking", async (t) => {
  const user = await User.paired(t);
  const args = '{"build":9007199254740993,"to":"préprod"}';
  const words = ["ask", "deploy", "--message", "Ship the fix", "--json", "--args"];
  const asking = user.sayso(...words, args);
  const request = await user.request("deploy");
  assert.equal(request.target, "script");
  await user.approve(request);
  const { status, stdout, stderr } = await asking;
  assert.equal(status, 0, stderr);
  assert.equal(JSON.parse(stdout).id, request.id);
  const past = await signer(user, "history", "--json");
  for (const part of ["9007199254740993", "préprod", "Ship the fix"]) {
    assert.ok(past.includes(part), past);
  }

  const again = user.run("sayso", [...words, "-"], { input: args });
  assert.notEqual((await user.request("deploy")).id, request.id);
  await user.deny("deploy");
  assertEnds(await again, 1, /denied/);
});

test("ask fails, and leaves nothing to approve, if it runs out of time or is stopped", async (t) => {
  const user = await User.paired(t);
  assertEnds(await user.sayso("ask", "deploy", "--timeout", "1s"), 1, /request_expired/);
  assert.deepEqual(await user.list(), []);

  const asking = user.start("sayso", ["ask", "deploy"]);
  await user.request("deploy");
  await asking.stop("SIGINT");
  assert.equal(asking.child.exitCode, 1);
  assert.deepEqual(await user.list(), []);
});

test("ask needs a signature even for a tool that passes, and refuses a blocked one", async (t) => {
  const user = await User.paired(t, { targets: '[targets.ci]\npass = ["*"]\nblock = ["drop"]' });
  const asking = user.sayso("ask", "deploy", "--target", "ci");
  await user.approve("deploy");
  assertEnds(await asking, 0, /Approved/);
  assertEnds(await user.sayso("ask", "drop", "--target", "ci"), 1, /blocked/);
});

test("ask refuses what it cannot put to a person", async (t) => {
  const user = await User.paired(t);
  for (const [args, cause] of [
    [["--args", "{env: prod}"], /--args/],
    [["--args", '{"env":"test","env":"prod"}'], /--args.*env/],
    [["--args", "[1]"], /object/],
    [["--message", "x".repeat(1001)], /1,?000/],
    [["--target", "vault"], /vault/],
  ]) {
    assertEnds(await user.sayso("ask", "deploy", "--timeout", "5s", ...args), 1, cause);
  }
  assert.deepEqual(await user.list(), []);
});
