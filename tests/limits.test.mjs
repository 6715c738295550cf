// Past each limit the refusal names it, the daemon stays under a memory cap, and others are served.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { Approver, Bridge, sha256 } from "./support/outsider.mjs";
import { until } from "./support/processes.mjs";
import { Capped, MIB, Session, assertRefused, offer, post, send } from "./support/servers.mjs";

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, at) => make(at)));
const from = (name, args) => ({ ...Bridge.call(args), requester: { name, authenticated: true } });

test("a call at each limit of its shape passes, and one past it is refused by name", async (t) => {
  const home = await Capped.start(t);
  const session = await home.session("ci");
  const echo = (value) =>
    session.send(
      `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo","arguments":{"a":${value}}},"id":1}`,
    );
  // The envelope, its parameters and the arguments are three levels.
  const nested = (levels) => "[".repeat(levels - 3) + "]".repeat(levels - 3);
  await home.meanwhile(async () => {
    for (const [at, past, words] of [
      [nested(128), nested(129), /limit of 128 levels/],
      [nested(128), nested(1_000_000), /limit of 128 levels/],
      ["7".repeat(1000), "7".repeat(1001), /limit of 1000 digits/],
      ["1e9999", "1e10000", /limit of ±9999/],
      ["1e-9999", "1e-10000", /limit of ±9999/],
    ]) {
      assert.ok((await echo(at)).body.includes(`"structuredContent":{"a":${at}}`), at);
      assert.match((await echo(past)).body, words);
    }
    const bridge = new Bridge(home);
    for (const [limit, make] of [
      [256, (name) => from(name)],
      [256, (name) => Bridge.call({}, { name })],
      [256, (command) => ({ ...Bridge.call(), command })],
      [1000, (binding_message) => ({ ...Bridge.call(), binding_message })],
    ]) {
      const { cause } = await bridge.submit(make("é".repeat(limit + 1)));
      assert.match(cause, new RegExp(`limit of ${limit} characters`));
      const { id } = await bridge.submit(make("é".repeat(limit)));
      const deny = (length) =>
        home.person.ask(`requests/${id}/deny`, { reason: "é".repeat(length) });
      assert.match((await deny(1001)).cause, /limit of 1000 characters/);
      assert.equal(await deny(1000), null);
    }
  });
});

test("a body that is too large is refused, whether or not its length was declared", async (t) => {
  const home = await Capped.start(t);
  const [caller, bridge] = [await home.token("ci"), await home.token("far", "bridge")];
  await home.meanwhile(async () => {
    for (const [url, token, limit, status, words] of [
      [home.front, caller, 16 * MIB, 413, /limit of 16 MiB/],
      [home.vault("requests"), bridge, 33 * MIB, 400, /limit of 34603008 bytes/],
      [home.vault("refusals"), bridge, 64 << 10, 400, /limit of 65536 bytes/],
    ]) {
      assert.equal((await offer(t, url, token, limit)).refusal, undefined);
      for (const bytes of [limit + 1, 2 ** 50])
        assertRefused((await offer(t, url, token, bytes)).refusal, status, words);
      const { request, answer } = post(url, token);
      request.write(Buffer.alloc(limit + 1, " "));
      assertRefused(await answer, status, words);
      request.destroy();
    }
  });
});

for (const [server, role, status] of [
  ["front", "caller", 429],
  ["vault", "bridge", 400],
]) {
  test(`the ${server} holds 80 MiB of large messages for one caller and 256 MiB for all, and small ones still get in`, async (t) => {
    const home = await Capped.start(t);
    const url = server === "front" ? home.front : home.vault("requests");
    const tokens = await times(4, (at) => home.token(`heavy-${at}`, role));
    const [nearlyAll, held] = [Buffer.alloc(16 * MIB - 1, " "), []];
    const hold = async (token, count) => {
      for (let at = 0; at < count; at++) {
        const { request, refusal } = await offer(t, url, token, 16 * MIB);
        assert.equal(refusal, undefined);
        await new Promise((written) => request.write(nearlyAll, written));
        held.push(request);
      }
    };
    const refusalOf = async (token) => (await offer(t, url, token, (64 << 10) + 1)).refusal;
    await home.meanwhile(async () => {
      await hold(tokens[0], 5);
      assertRefused(await refusalOf(tokens[0]), status, /This caller is at the limit of 80 MiB/);
      await hold(tokens[1], 5);
      await hold(tokens[2], 5);
      await hold(tokens[3], 1);
      assertRefused(await refusalOf(tokens[3]), status, /This server is at the limit of 256 MiB/);
      assert.equal((await offer(t, url, tokens[0], 64 << 10)).refusal, undefined);
    });
    for (const request of held) request.destroy();
    await until("the room to be given back", async () => !(await refusalOf(tokens[0])));
  });
}

test("a session has 1,024 open calls, and a caller 2,048 open requests", async (t) => {
  const home = await Capped.start(t);
  const first = await home.session("ci");
  const second = await Session.open(home.front, first.token);
  let open = 0;
  const hanging = () => home.received().filter((line) => line.includes('"hang"')).length;
  const fill = async (session) => {
    // A few at a time, to stay within the socket's backlog.
    for (let batch = 0; batch < 16; batch++) {
      void times(64, () => session.call("hang"));
      open += 64;
      await until(`${open} open calls`, () => hanging() === open);
    }
  };
  await home.meanwhile(async () => {
    await fill(first);
    assert.match((await first.call("echo")).body, /limit of 1024/);
    await fill(second);
    assertRefused(await second.call("echo"), 429, /limit of 2048 HTTP requests/);
  });
  await home.daemon.stop("SIGKILL");
});

test("a caller's 33rd session ends its longest idle one, and is refused if none is idle", async (t) => {
  const home = await Capped.start(t);
  const idle = await home.session("ci");
  const busy = async () => void (await Session.open(home.front, idle.token)).call("hang");
  const hanging = () => home.received().filter((line) => line.includes('"hang"')).length;
  await home.meanwhile(async () => {
    await times(31, busy);
    await until("31 busy sessions", () => hanging() === 31);
    assert.equal((await idle.call("echo")).status, 200);
    await busy();
    await until("32 busy sessions", () => hanging() === 32);
    assert.equal((await idle.call("echo")).status, 404);
    const { opening } = await Session.open(home.front, idle.token);
    assertRefused(opening, 429, /limit of 32 sessions/);
  });
  await home.daemon.stop("SIGKILL");
});

test("a caller has 64 MiB pending, and a decision makes room", async (t) => {
  const home = await Capped.start(t);
  const bridge = new Bridge(home);
  const filling = (bytes) => ({ a: "x".repeat(bytes - '{"a":""}'.length) });
  await home.meanwhile(async () => {
    let id;
    for (let at = 0; at < 8; at++) ({ id } = await bridge.submit(from("heavy", filling(8 * MIB))));
    const { code, cause } = await bridge.submit(from("heavy", {}));
    assert.equal(code, "limit_exceeded");
    assert.match(cause, /caller is at the limit of 64 MiB of pending/);
    assert.equal((await bridge.submit(from("other", filling(MIB)))).code, undefined);
    await home.person.ask(`requests/${id}/deny`, {});
    assert.equal((await bridge.submit(from("heavy", {}))).code, undefined);
  });
});

test("a vault has 1 GiB of large requests pending, and small ones still get in", async (t) => {
  const home = await Capped.start(t);
  const bridge = new Bridge(home);
  const large = { a: "x".repeat(MIB - '{"a":""}'.length) };
  const { id } = await bridge.submit(from("heavy", {}));
  // One row's recorded size stands in for a gibibyte on disk.

  const database = new DatabaseSync(home.path("vault", "vault.db"), { timeout: 30_000 });
  database.prepare("UPDATE requests SET bytes = ? WHERE id = ?").run(1023 * MIB, id);
  database.close();
  await home.meanwhile(async () => {
    assert.equal((await bridge.submit(from("second", large))).code, undefined);
    assert.match(
      (await bridge.submit(from("third", large))).cause,
      /vault is at the limit of 1024/,
    );
    assert.equal((await bridge.submit(from("third", {}))).code, undefined);
  });
  await home.person.ask(`requests/${id}/deny`, {});
  assert.equal((await bridge.submit(from("third", large))).code, undefined);
});

test("a request's head may have 128 KiB", async (t) => {
  const home = await Capped.start(t);
  for (const url of [home.front, home.vault("requests")]) {
    const padded = (bytes) => send(url, "sayso_wrong", "", { padding: "x".repeat(bytes) });
    assert.equal((await padded(127 << 10)).status, 401);
    assert.equal((await padded(128 << 10)).status, 431);
  }
});

test("an address fails to authenticate 60 times a minute, and its valid tokens still work", async (t) => {
  const home = await Capped.start(t);
  await home.meanwhile(async () => {
    for (const url of [home.front, home.vault("requests")]) {
      const answers = await times(70, (at) => send(url, `sayso_wrong${at}`, "{}"));
      const limited = answers.filter(({ status }) => status !== 401);
      assert.equal(limited.length, 10, url.href);
      for (const answer of limited) {
        assertRefused(answer, 429, /limit of 60 failed authentications a minute/, "unauthorized");
        assert.equal(answer.headers["retry-after"], "60");
      }
    }
    const late = await home.session("late");
    assert.match((await late.call("echo", { b: 2 })).body, /"structuredContent":{"b":2}/);
  });
});

test("after 20 failed pairings no link from that address is tried", async (t) => {
  const home = await Capped.start(t);
  const link = await home.link();
  const stranger = new Approver();
  const claim = { name: "Eve", key: stranger.key, nonce: sha256("n"), proof: stranger.prove("") };
  const guess = (at) => send(home.vault("pairings/claim"), `wrong${at}`, JSON.stringify(claim));
  await home.meanwhile(async () => {
    for (let at = 0; at < 20; at++) assert.doesNotMatch((await guess(at)).body, /limit/);
    assertRefused(await guess(20), 429, /limit of 20 failed pairings a minute/);
    const pairing = await home.run("sayso-signer", ["pair", link, "--yes", ...home.unlock]);
    assert.notEqual(pairing.status, 0);
    assert.match(pairing.stderr, /limit of 20 failed pairings a minute/);
  });
});

test("one caller's flood neither buries nor starves another's request", async (t) => {
  const home = await Capped.start(t, 'hold = "10m"');
  const inInbox = (command) =>
    until(command, async () =>
      (await home.person.ask("inbox")).find((it) => it.command === command),
    );
  const pairing = home.pair();
  await home.person.approve((await inInbox("enrol_approver")).id);
  await pairing;

  const flooder = await home.session("flooder");
  const flood = (at) => flooder.call("overwrite", { at });
  const refusals = [];
  for (let filed = 20; filed <= 100; filed += 20) {
    void times(20, (at) => flood(`${filed}.${at}`));
    await until(`${filed} requests`, async () => {
      const inbox = await home.person.ask("inbox");
      return inbox.filter((it) => it.command === "overwrite").length === filed;
    });
  }
  const end = new AbortController();
  const flooding = times(4, async () => {
    do refusals.push(await flood(refusals.length));
    while (!end.signal.aborted);
  });

  try {
    const writing = home.bystander.call("write", { mine: true });
    await inInbox("write");
    const listed = await home.calls();
    assert.deepEqual(
      listed.map((it) => it.command),
      ["write", ...Array(100).fill("overwrite")],
    );
    const shown = await home.output("sayso-signer", "list");
    assert.equal(/run the tool (\w+)/.exec(shown)[1], "write");
    await home.approve(listed[0]);
    assert.match((await writing).body, /"structuredContent":{"mine":true}/);
  } finally {
    end.abort();
    await flooding;
  }
  for (const { body } of refusals) assert.match(body, /limit of 100 pending requests/);
  assert.equal(home.received().length, 1);
});

test("a thousand calls at once from one caller do not put the vault out of another's reach", async (t) => {
  const home = await Capped.start(t, 'hold = "10m"');
  const flooder = await home.session("flooder");
  const answers = [];
  void times(1000, async (at) => answers.push(await flooder.call("overwrite", { at })));
  await until("the flood", async () => (await home.person.ask("inbox")).length > 10);
  await home.assertServes();
  await until("the rest to be refused", () => answers.length >= 900);
  for (const { body, error } of answers) assert.match(body ?? error.code, /limit_exceeded/);
});
