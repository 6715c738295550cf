// Starting and stopping the daemon, and the files that it keeps.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { test } from "node:test";
import { sql } from "./support/audit.mjs";
import { call, codeOf, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";

test("bridges that start together start one vault between them, which outlives them", async (t) => {
  const home = new Home(t);
  assert.match((await home.run("sayso", ["status"])).stderr, /not running/);
  const clients = await Promise.all(
    [1, 2, 3].map(() => stdioClient(home, "recorder", home.recorder())),
  );
  for (const client of clients) assert.equal(codeOf(await call(client, "write")), "no_approver");
  await Promise.all(clients.map((client) => client.close()));
  assert.equal((await home.status()).isolation, "same_user");

  await home.output("sayso", "serve", "--detach");
  assert.ok((await home.status()).bridge, "the whole daemon takes over from that vault");
  assert.match((await home.run("sayso", ["serve"])).stderr, /already running/);
  await home.output("sayso", "stop");
  assert.equal((await home.run("sayso", ["status"])).status, 1);
});

test("a bridge elsewhere needs only $SAYSO_VAULT, and its target never sees it", async (t) => {
  const [home, remote] = [await Home.paired(t), new Home(t)];
  remote.env.SAYSO_VAULT = await home.output("sayso", "token", "ci", "--bridge");
  const wrapped = ["sh", "-c", 'test -z "$SAYSO_VAULT" && exec "$@"', "sh", ...remote.recorder()];
  const writing = call(await stdioClient(remote, "recorder", wrapped), "write");
  await home.approve("write");
  assert.equal(codeOf(await writing), "no error");
  assert.equal((await remote.status()).isolation, "separate");
  assert.ok(!readdirSync(remote.root).includes("vault"));
});

test("the vault's and the signer's files are private to the user", async (t) => {
  const home = await Home.paired(t);
  for (const folder of ["vault", "signer"]) {
    const paths = [
      home.path(folder),
      ...readdirSync(home.path(folder)).map((name) => home.path(folder, name)),
    ];
    assert.ok(paths.length > 2);
    assert.deepEqual(
      paths.filter((path) => statSync(path).mode & 0o077),
      [],
    );
  }
});

test("a database from a newer version is refused, untouched", async (t) => {
  const home = await Home.paired(t);
  await home.daemon.stop();
  const file = home.path("vault", "vault.db");
  await sql(file, "INSERT INTO formats VALUES (99)");
  const before = readFileSync(file);
  assert.match((await home.run("sayso", ["serve"])).stderr, /format 99.*Upgrade Sayso/);
  assert.deepEqual(readFileSync(file), before);
});
