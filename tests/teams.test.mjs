// People, quorums, revoking, recovery, and being told of a request.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { call, codeOf, stdioClient } from "./support/clients.mjs";
import { mintGrant } from "./support/grants.mjs";
import { Guard } from "./support/guard.mjs";
import { Home } from "./support/home.mjs";
import { startAgent } from "./support/issuer.mjs";
import { Approver, Bridge, localVault, termsOf } from "./support/outsider.mjs";
import { until } from "./support/processes.mjs";

const TWO_OF_THREE = 'approvers = ["alice", "bob", "carol"]\nquorum = 2';

/** Alice is the admin and has two keys. Dave is enrolled, and no target names him. */
async function team(t, targets = `[targets.bank]\nprincipal = "bank"\n${TWO_OF_THREE}`) {
  const home = await Home.served(t, { targets });
  const alice = await new Approver().enrol(home, "alice");
  const others = [];
  for (const name of ["alice", "bob", "carol", "dave"]) {
    others.push(await new Approver().enrol(home, name));
    await alice.approve((await alice.ask("inbox"))[0].id);
  }
  const [aliceAgain, bob, carol, dave] = others;
  return { home, alice, aliceAgain, bob, carol, dave, bridge: new Bridge(home) };
}

test("at the vault two of three needs two people, whatever the bridge asks for or calls the target", async (t) => {
  const { alice, aliceAgain, bob, carol, dave, bridge } = await team(t);
  const payment = Bridge.call({ amount: 5 }, { name: "sandbox", principal: "bank" });
  const { id } = await bridge.submit(payment, { policy: { quorum: 1 } });
  const request = await alice.ask(`requests/${id}`);
  const offer = async (by) => (await by.ask(`requests/${id}/approve`, by.approval(request)))?.code;

  assert.deepEqual(
    [await dave.ask("inbox"), (await dave.ask(`requests/${id}`)).code],
    [[], "not_found"],
  );
  assert.deepEqual(
    [await offer(dave), (await dave.ask(`requests/${id}/deny`, {})).code],
    ["not_allowed", "not_found"],
  );
  assert.deepEqual([await offer(alice), await offer(aliceAgain)], [undefined, "quorum_not_met"]);
  assert.equal((await bridge.redeem(id, payment)).code, "not_approved");
  assert.deepEqual(
    [await aliceAgain.ask("inbox"), (await alice.ask("history", {}))[0].state],
    [[], "signed"],
  );
  assert.equal(await offer(bob), undefined);
  assert.ok((await bridge.redeem(id, payment)).grant);
  assert.ok(!(await dave.ask("history", {})).some((entry) => entry.id === id));

  const second = await bridge.submit(Bridge.call());
  await alice.approve(second.id);
  await carol.ask(`requests/${second.id}/deny`, {});
  assert.equal((await bridge.ask(`requests/${second.id}/decision`)).state, "denied");
});

test("a pin needs the target's quorum, and a policy that nobody can meet is refused at once", async (t) => {
  const { home, alice, bob, bridge } = await team(
    t,
    `[targets.recorder]\n${TWO_OF_THREE}\n[targets.bank]\nkeys = ["passkey"]`,
  );
  assert.equal((await bridge.submit(Bridge.call())).code, "no_approver");
  const client = await stdioClient(home, "recorder", home.recorder());
  const pin = await until("the pin", async () => (await alice.ask("inbox"))[0]);
  await alice.approve(pin.id);
  const reading = call(client, "echo");
  await until("the read to ask", async () => (await bob.ask("inbox")).length === 2);
  await bob.approve(pin.id);
  assert.equal(codeOf(await reading), "no error");
});

test("at the guard two of three needs two people, and a key taken out of its file stops at once", async (t) => {
  const { home, alice, aliceAgain, bob, dave } = await team(t, "");
  const guard = await Guard.trusting(
    home,
    async (own) =>
      `[guard.targets.agent]\na2a = "${await startAgent(own)}"\nprincipal = "agent"\n${TWO_OF_THREE}`,
  );
  const message = {
    ...Bridge.call({ text: "hello" }, { principal: "agent" }),
    kind: "message",
    command: "send_message",
  };
  let serial = 0;
  const sendSignedBy = async (...people) => {
    const request = {
      id: String(++serial).padStart(32, "0"),
      call: message,
      expires_at: Date.now() + 600_000,
    };
    const claims = {
      aud: "agent",
      jti: request.id,
      approvals: people.map((by) => by.approval(request)),
    };
    const params = {
      message: { role: "ROLE_USER", parts: [{ text: "hello" }] },
      metadata: { "sayso/grant": await mintGrant(home, claims) },
    };
    const { task } = (
      await (await guard.post("/a2a/agent", { method: "SendMessage", params })).json()
    ).result;
    return task.metadata["sayso/error"]?.code ?? "ran";
  };
  for (const people of [[alice], [alice, alice], [alice, aliceAgain]])
    assert.equal(await sendSignedBy(...people), "quorum_not_met");
  assert.equal(await sendSignedBy(alice, dave), "not_allowed");
  assert.deepEqual(guard.receivedLines(), []);

  guard.connect(home);
  const sending = call(await stdioClient(home, "agent"), "send_message", { text: "honest" });
  const { id } = await until("the request", async () => (await alice.ask("inbox"))[0]);
  await aliceAgain.approve(id);
  await bob.approve(id);
  assert.equal(codeOf(await sending), "no error");

  await home.output("sayso", "revoke", bob.id.slice(0, 12));
  writeFileSync(guard.path("keys.json"), await home.output("sayso", "keys"));
  assert.equal(await sendSignedBy(alice, bob), "unknown_key");
  const methods = guard.receivedLines().map((line) => JSON.parse(line).method);
  assert.deepEqual(
    methods.filter((method) => method !== "GetTask"),
    ["SendMessage"],
  );
});

test("revoking a key holds at once, and revoking every key does not reopen the first enrolment", async (t) => {
  const { home, alice, aliceAgain, bob, carol, dave, bridge } = await team(t, "");
  const [approved, waiting] = [
    await bridge.submit(Bridge.call({ n: 1 })),
    await bridge.submit(Bridge.call({ n: 2 })),
  ];
  await bob.approve(approved.id);
  const late = bob.approval(await bob.ask(`requests/${waiting.id}`));
  await home.output("sayso", "revoke", bob.id);
  assert.equal((await bridge.redeem(approved.id, Bridge.call({ n: 1 }))).code, "withdrawn");
  assert.equal((await bob.ask("inbox")).code, "unauthorized");
  assert.equal((await alice.ask(`requests/${waiting.id}/approve`, late)).code, "unknown_key");
  assert.equal((await bob.enrol(home, "bob")).token, undefined);

  for (const key of [alice, aliceAgain, carol, dave]) await home.output("sayso", "revoke", key.id);
  const pairing = home.start("sayso-signer", [
    "pair",
    await home.link("--admin"),
    "--yes",
    "--name",
    "alice",
    ...home.unlock,
  ]);
  await until("it to need an admin", () => pairing.stderr.includes("Waiting for its admin"));
  assert.equal(
    (await (await new Approver().enrol(home, "alice")).ask("inbox")).code,
    "unauthorized",
  );
  assert.deepEqual((await home.status()).approvers, []);
});

test("a recovery key lets a new computer in, and approves no call", async (t) => {
  const [home, laptop] = [await Home.paired(t), new Home(t)];
  const written = await home.output("sayso-signer", "recovery-key", ...home.unlock);
  const recover = async (text, at = laptop, ...more) => {
    writeFileSync(laptop.path("recovery"), text);
    return at.run("sayso-signer", [
      "pair",
      ...more,
      await home.link(),
      "--yes",
      "--recovery-file",
      laptop.path("recovery"),
      ...laptop.unlock,
    ]);
  };
  assert.match((await recover("0000 ".repeat(16))).stderr, /unknown_key/);
  assert.match((await recover(written, new Home(t), "--name", "Another")).stderr, /lets in only/);
  assert.equal(
    (await recover(`\ufeff${written.toLowerCase().replaceAll(" ", "-")}\r\n`)).status,
    0,
  );
  assert.deepEqual(
    (await home.status()).approvers.map((key) => [key.kind, key.admin]),
    [
      ["software-passkey", true],
      ["recovery", true],
      ["software-passkey", true],
    ],
  );

  const { token } = JSON.parse(readFileSync(laptop.path("signer", "vaults.json")))[0].access;
  const bridge = new Bridge(home);
  const { id } = (await home.status()).approvers[1];
  const paper = Object.assign(new Approver(Buffer.from(written.replaceAll(" ", ""), "hex")), {
    id,
    token,
    vault: bridge.vault,
  });
  assert.equal(
    (await paper.approve((await bridge.submit(Bridge.call())).id)).code,
    "wrong_key_kind",
  );
  assert.doesNotMatch(await home.output("sayso", "keys"), /recovery/);
});

test("an approval from before the rules were tightened is neither resumed nor spent", async (t) => {
  const { home, alice, bridge } = await team(t, "");
  const { id } = await bridge.submit(Bridge.call());
  await alice.approve(id);
  const { requester, target } = termsOf(Bridge.call());
  const resumption = { requester, target, level: "click", holder: bridge.holder, hold_ms: 1000 };
  const resume = async (policy) =>
    (await bridge.ask(`requests/${id}/resume`, { ...resumption, policy })).code;
  assert.deepEqual(
    [await resume({}), await resume({ quorum: 2 })],
    ["request_busy", "quorum_not_met"],
  );

  await home.daemon.stop();
  home.configure({ targets: `[targets.bank]\n${TWO_OF_THREE}` });
  await home.serve();
  bridge.vault = localVault(home);
  assert.equal(await resume({}), "quorum_not_met");
  assert.equal((await bridge.redeem(id, Bridge.call())).code, "quorum_not_met");
});

test("an enrolment lapses with the key that asked for it, or when its name is taken meanwhile", async (t) => {
  const { home, alice, bob } = await team(t, "");
  const { key } = new Approver();
  assert.equal((await bob.ask("keys", { recovery: key.keychain })).code, "not_admin");
  await bob.ask("keys", key);
  assert.equal((await alice.ask("inbox")).length, 1);
  await home.output("sayso", "revoke", bob.id);
  assert.deepEqual(await alice.ask("inbox"), []);

  await new Approver().enrol(home, "ubuntu");
  await new Approver().enrol(home, "ubuntu");
  const [first, second] = await alice.ask("inbox");
  assert.equal(await alice.approve(first.id), null);
  assert.match((await alice.approve(second.id)).cause, /has been enrolled as ubuntu/);
});

test("the terminal signer's passphrase can be changed", async (t) => {
  const home = await Home.paired(t);
  writeFileSync(home.path("new"), "another passphrase");
  await home.output(
    "sayso-signer",
    "passphrase",
    ...home.unlock,
    "--new-passphrase-file",
    home.path("new"),
  );
  await new Bridge(home).submit(Bridge.call());
  await assert.rejects(home.approve("pay"), /wrong_passphrase/);
  writeFileSync(home.path("passphrase"), "another passphrase");
  await home.approve("pay");
});

test("notify_command runs for a waiting request, and is given none of the call's arguments", async (t) => {
  const notify = `notify_command = ["sh", "-c", '{ env; echo "$#"; cat; } > told.part; mv told.part told', "notify"]`;
  const home = await Home.paired(t, { vault: notify });
  const { id } = await new Bridge(home).submit({
    ...Bridge.call({ password: "hunter2" }),
    command: "$(touch ran)",
    binding_message: "hunter2",
  });
  await until("the command", () => existsSync(home.path("told")));
  const told = readFileSync(home.path("told"), "utf8");
  for (const line of [
    `SAYSO_LINK=sayso://request/${id}`,
    "SAYSO_TARGET=bank",
    "SAYSO_COMMAND=$(touch ran)",
    "0",
  ])
    assert.ok(told.split("\n").includes(line), line);
  assert.doesNotMatch(told, /hunter2/);
  assert.equal(existsSync(home.path("ran")), false);
});
