// Exporting the log, and verifying it in Sayso and in the example.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import canonicalize from "canonicalize";
import {
  assertVerifies,
  entriesOf,
  eventsOf,
  exported,
  publicKeys,
  sealed,
  spend,
  verdict,
} from "./support/audit.mjs";
import { allow, fate, inForce, signer } from "./support/bounds.mjs";
import { pinnedRecorder, rawClient } from "./support/clients.mjs";
import { vaultKey } from "./support/grants.mjs";
import { Home } from "./support/home.mjs";
import { Approver, Bridge, termsOf } from "./support/outsider.mjs";
import { until } from "./support/processes.mjs";

const SECRET = "hunter2";
const secret = (word) => ({ text: `${SECRET} ${word}` });

/** A history with every kind of decision. The admin has a passkey, and the others Ed25519 keys. */
async function live(t) {
  const home = await Home.paired(t);
  const [bob, zoe] = [await home.admit("bob"), await home.admit("Zoë 😀")];
  const client = await pinnedRecorder(home);
  await allow(
    home,
    client,
    "write",
    { ...secret("bound"), n: 1 },
    "--at-most",
    "n=5",
    "--uses",
    "3",
  );
  assert.equal(await fate(home, client, "write", { ...secret("bound"), n: 2 }), "ran");
  await signer(home, "end", (await inForce(home))[0].id);

  const bridge = new Bridge(home);
  const file = async (word, more) => (await bridge.submit(Bridge.call(secret(word)), more)).id;
  const joint = await file("joint", { policy: { quorum: 2 } });
  await bob.approve(joint);
  await home.approve("pay");
  assert.ok((await bridge.redeem(joint, Bridge.call(secret("joint")))).grant);
  await spend(home, zoe, Bridge.call(secret("alone")));
  await bob.ask(`requests/${await file("denied")}/deny`, { reason: "No\u2028\n“thanks”" });
  await bridge.ask(`requests/${await file("withdrawn")}/withdraw`, { holder: bridge.holder });
  await file("expired", { expiry_ms: 1 });
  await until("the expiry", async () => (await home.log()).join().includes('"type":"expired"'));
  await bob.approve(await file("frozen"));
  await signer(home, "freeze");
  assert.equal((await bridge.submit(Bridge.call(secret("refused")))).code, "frozen");
  await signer(home, "unfreeze", ...home.unlock);

  const laptop = new Home(t);
  writeFileSync(laptop.path("recovery"), await signer(home, "recovery-key", ...home.unlock));
  const recovery = ["--yes", "--recovery-file", laptop.path("recovery"), ...laptop.unlock];
  await signer(laptop, "pair", await home.link(), ...recovery);
  await home.output("sayso", "token", "ci");
  await home.output("sayso", "token", "ci", "--revoke");
  await home.output("sayso", "revoke", zoe.id);
  await spend(home, bob, Bridge.call(secret("last")));
  await client.close();

  const history = {
    bob,
    zoe,
    paper: Buffer.from(readFileSync(laptop.path("recovery"), "utf8").replaceAll(" ", ""), "hex"),
    checkpoint: await signer(home, "checkpoint"),
    lines: await exported(home),
    full: await exported(home, "--arguments"),
    keys: await publicKeys(home),
    guardKeys: await home.output("sayso", "keys"),
    key: vaultKey(home),
  };
  await home.daemon.stop();
  return history;
}

test("a real history", async (t) => {
  const { bob, zoe, paper, checkpoint, lines, full, keys, guardKeys, key } = await live(t);
  const auditor = new Home(t);
  const check = (text, kept) => verdict(auditor, text, keys, kept);
  const last = entriesOf(lines).length;

  await t.test("verifies offline, from public keys alone", async () => {
    const types = new Set(eventsOf(lines).map((event) => event.type));
    const kinds = `approved covered denied enrolled expired frozen key_revoked redeemed refused reported
      requested standing_ended token_issued tokens_revoked withdrawn`;
    assert.deepEqual([...types].sort(), kinds.split(/\s+/));
    for (const text of [lines, full]) {
      const { verified, cause, entries, redeemed, unknown, signers } = await check(
        text,
        checkpoint,
      );
      assert.ok(verified, cause);
      assert.deepEqual([entries, redeemed, unknown, signers.length], [last, 5, 3, 4]);
    }
    assert.ok(!readdirSync(auditor.root).includes("vault"));
  });

  await t.test("has arguments only on request", () => {
    assert.ok(!lines.join().includes(SECRET));
    for (const word of ["bound", "joint", "denied", "expired"])
      assert.ok(full.join().includes(secret(word).text), word);
  });

  await t.test("verifies as Windows would save it", async () => {
    const saved = `\ufeff${full.join("\r\n")}\r\n\r\n`;
    assert.ok((await verdict(auditor, saved, `\ufeff${keys}\r\n`, `\ufeff${checkpoint}`)).verified);
    assert.ok((await check(full.join("\n"))).verified);
  });

  await t.test("fails under keys that lack a signer's, or are another vault's", async () => {
    assert.equal((await verdict(auditor, lines, guardKeys)).kind, "unknown_key");
    const other = JSON.stringify({ ...JSON.parse(keys), vault: new Approver().key.keychain });
    assert.equal((await verdict(auditor, lines, other)).verified, false);
  });

  const damages = {
    altered: (at) => lines.with(at, lines[at].replace(/"at":1/, '"at":2')),
    removed: (at) => lines.toSpliced(at, 1),
    reordered: (at, next) => lines.with(at, lines[next]).with(next, lines[at]),
    cut_off: (at) => lines.slice(0, at),
  };
  const places = lines.flatMap((line, at) => (JSON.parse(line).seq ? [at] : []));
  for (const [turn, [kind, damage]] of Object.entries(damages).entries())
    await t.test(`has each entry that is ${kind.replace("_", " ")} named`, async () => {
      for (const [index, at] of places.entries()) {
        const [entry, next] = [index + 1, places[index + 1]];
        // Each entry meets one kind of damage, and those at the two ends meet every kind.
        if (index % 4 !== turn && entry > 1 && entry < last - 1) continue;
        if (kind === "reordered" && !next) continue;
        const said = await check(damage(at, next));
        assert.deepEqual([said.kind, said.entry], [kind, entry], said.cause);
      }
    });

  await t.test("has damage to a call line, to the checkpoint or in mid-line named", async () => {
    const at = full.findIndex((line) => line.includes(`${SECRET} joint`));
    const changed = await check(full.with(at, full[at].replace("joint", "other")));
    assert.deepEqual([changed.kind, changed.line], ["altered", at + 1]);
    const enrolment = lines.findIndex((line) => JSON.parse(line).call);
    assert.equal((await check(lines.toSpliced(enrolment, 1))).kind, "removed");
    assert.equal((await check(lines.slice(0, -1))).kind, "cut_off");
    assert.equal((await check(lines.join("\n").slice(0, -500))).kind, "cut_off");
    assert.equal((await check(damages.altered(lines.length - 1))).kind, "bad_checkpoint");
  });

  const records = full.slice(0, -1).map((line) => JSON.parse(line));
  const forged = (all) => sealed(all, key, bob.vault.id);
  const now = entriesOf(full).at(-1).at;
  const event = (type, id, more) => ({ event: { type, request: id, ...more } });
  const id = "f".repeat(32);
  const asked = (what, more) => {
    const usual = { bridge: "local", level: "click", policy: {}, expires_at: now + 1000 };
    return event("requested", id, { call: termsOf(what), ...usual, ...more });
  };
  const signed = (by, what, edit) => {
    const request = { id, call: what, expires_at: now + 1000 };
    return event("approved", id, { approval: by.approval(request, edit, bob.vault) });
  };
  const [pay, redeemed] = [Bridge.call(), event("redeemed", id)];
  const honest = [asked(pay), signed(bob, pay), redeemed];
  const stranger = new Approver();
  const recovery = new Approver(paper);
  recovery.id = eventsOf(full).find((it) => it.key?.recovery).approver;
  const newcomer = { name: "eve", key: stranger.key, admin: false };
  const model = records.find((it) => it.call?.command === "enrol_approver");
  const enrolment = { ...model.call, args: { ...model.call.args, ...newcomer } };
  const enrolling = [asked(enrolment, { level: "verified" }), { id, call: enrolment }];
  const enrolled = (request) => event("enrolled", request, { ...newcomer, approver: stranger.id });
  const standing = eventsOf(full).find((it) => it.type === "covered").standing;
  const unended = records.filter((it) => it.event?.type !== "standing_ended");
  const bounded = records.findLast((it) => it.call?.command === "write").call;
  const covered = (what) => [
    asked(what),
    { id, call: what },
    event("covered", id, { standing }),
    redeemed,
  ];

  await t.test("can be added to by its vault with what a person has signed", async () => {
    for (const all of [
      [...records, ...honest],
      [...unended, ...covered(bounded)],
    ]) {
      const { verified, cause } = await check(forged(all));
      assert.ok(verified, cause);
    }
  });

  const forgeries = {
    "a redemption with no approval": [asked(pay), redeemed],
    "a redemption under a quorum of none": [asked(pay, { policy: { quorum: 0 } }), redeemed],
    "a second redemption": [...honest, redeemed],
    "a second redemption, by filing the request and its approval again": [...honest, ...honest],
    "a redemption after a denial": honest.toSpliced(2, 0, event("denied", id)),
    "a redemption after the expiry": honest.with(2, { ...redeemed, at: now + 1000 }),
    "an approval of other arguments": honest.with(0, asked(Bridge.call({ amount: 500 }))),
    "an approval for another vault": honest.with(
      1,
      signed(bob, pay, (it) => (it.vault = bob.id)),
    ),
    "an approval by a key that was never enrolled": honest.with(1, signed(stranger, pay)),
    "an approval under another's id": honest.with(
      1,
      signed(stranger, pay, (it) => (it.approver = bob.id)),
    ),
    "an approval by a revoked key": honest.with(1, signed(zoe, pay)),
    "a call that a recovery key approved": honest.with(1, signed(recovery, pay)),
    "one person twice as a quorum": [
      asked(pay, { policy: { quorum: 2 } }),
      honest[1],
      ...honest.slice(1),
    ],
    "a second first approver": [enrolled(null)],
    "an enrolment with no approval": [...enrolling, enrolled(id)],
    "an enrolment that no admin approved": [...enrolling, signed(bob, enrolment), enrolled(id)],
    "an enrolment under another's approval": [enrolled(model.id)],
    "a call under a standing approval that has ended": covered(bounded),
  };
  const pastBounds = {
    "a call outside a standing approval's bounds": covered({ ...bounded, args: { n: 6 } }),
    "another target's call under a standing approval, by leaving out its arguments": covered(
      pay,
    ).toSpliced(1, 1),
  };
  for (const [before, cases] of [
    [records, forgeries],
    [unended, pastBounds],
  ])
    for (const [name, added] of Object.entries(cases))
      await t.test(`cannot be given ${name}`, async () => {
        const said = await check(forged([...before, ...added]));
        assert.equal(said.kind, "unsigned", said.cause);
        assert.ok(said.entry > entriesOf(forged(before)).length, said.cause);
      });

  // Signatures are checked ahead of their turn, a batch of lines at a time.
  await t.test("is judged alike when more than a batch of lines comes first", async () => {
    const long = [...records, ...Array.from({ length: 1100 }, () => event("frozen"))];
    assert.ok((await check(forged([...long, ...honest]))).verified);
    const revocation = { event: { type: "key_revoked", approver: bob.id } };
    for (const added of [
      honest.toSpliced(1, 0, revocation),
      forgeries["an approval under another's id"],
      forgeries["an approval of other arguments"],
    ]) {
      const said = await check(forged([...long, ...added]));
      assert.deepEqual([said.kind, said.line], ["unsigned", long.length + added.length - 1]);
    }
  });

  await t.test("cannot have a passkey's approval moved to another request", async () => {
    const { approval } = eventsOf(full).find((it) => it.approval?.proof.webauthn);
    const { approver } = JSON.parse(approval.statement);
    const statement = canonicalize({ ...JSON.parse(honest[1].event.approval.statement), approver });
    const moved = event("approved", id, { approval: { ...approval, statement } });
    assert.equal((await check(forged([...records, ...honest.with(1, moved)]))).kind, "unsigned");
  });

  await t.test("is held to a signer's checkpoint if its vault rewrites or cuts it", async () => {
    const rewritten = records.filter((it) => it.event?.type !== "frozen");
    for (const [kind, all] of [
      ["rewritten", [...rewritten, ...honest]],
      ["cut_off", records.slice(0, -1)],
    ]) {
      assert.ok((await check(forged(all))).verified);
      assert.equal((await check(forged(all), checkpoint)).kind, kind);
    }
  });
});

test("arguments verify however the agent wrote them, and at the deepest that is allowed", async (t) => {
  const home = await Home.paired(t, { targets: '[targets.recorder]\nask = ["*"]' });
  const client = await rawClient(home, "recorder", home.recorder());
  const written = [
    String.raw`{ "b" : [1.0, 1E+2, -0.0, 1e21, 12e-8, 9007199254740993, 0.5],	"a": "\u00e9\/ \"\\" }`,
    '{"😀":"\u007f","\uff21":{"args":1},"call":null}',
    `{"deep":${"[".repeat(125)}${"]".repeat(125)}}`,
  ];
  for (const [at, args] of written.entries()) {
    client.call(at + 1, "write", args);
    await home.approve("write");
    await client.reply(at + 1);
  }
  const deep = JSON.parse(`{"line":"\u2028","deep":${"[".repeat(127)}${"]".repeat(127)}}`);
  assert.ok((await new Bridge(home).submit(Bridge.call(deep))).id);
  await assertVerifies(home);
});
