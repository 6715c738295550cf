// Standing approvals: what their bounds cover, and what still asks.

import assert from "node:assert/strict";
import {
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { allow, allowing, fate, inForce, receivedBy, signer } from "./support/bounds.mjs";
import { call, codeOf, errorOf, httpClient, server, stdioClient } from "./support/clients.mjs";
import { Guard } from "./support/guard.mjs";
import { Home } from "./support/home.mjs";
import { Issuer } from "./support/issuer.mjs";
import { until } from "./support/processes.mjs";

/** The server may write anywhere in `work`, so only Sayso keeps it to the project. */
function folders(home) {
  const work = home.path("work");
  const [project, sibling, outside] = ["shop", "shop-old", "other"].map((it) => join(work, it));
  for (const folder of [project, sibling, outside]) mkdirSync(folder, { recursive: true });
  return { work, project, sibling, outside };
}

const file = (...parts) => ({ path: parts.join("/"), content: "Some text" });
const within = (project) => ["--under", `path=${project}`, "--any", "content"];

async function onFiles(t, config) {
  const home = await Home.paired(t, config);
  const places = folders(home);
  const client = await stdioClient(home, "files", server("filesystem", places.work));
  await home.approve("pin_tools");
  return { home, client, ...places };
}

async function inProject(t, ...flags) {
  const setting = await onFiles(t);
  const { home, client, project } = setting;
  await allow(home, client, "write_file", file(project, "first"), ...within(project), ...flags);
  return setting;
}

const recording = (home) => `command = ${JSON.stringify(home.recorder())}\nask = ["*"]`;

async function onRecorder(t, bridge) {
  const home = new Home(t);
  const tables = ["recorder", "twin"].map((name) => `[targets.${name}]\n${recording(home)}\n`);
  home.configure({ bridge, targets: tables.join("") });
  await home.serve();
  await home.pair();
  return { home, client: await stdioClient(home, "recorder") };
}

async function assertFates(home, client, tool, expected, cases) {
  for (const args of cases)
    assert.equal(await fate(home, client, tool, args), expected, JSON.stringify(args));
}

test("two hundred calls with forty writes in a project take three prompts, and a write outside asks", async (t) => {
  const tools = ["create_directory", "move_file"].flatMap((it) => ["--tool", it]);
  const { home, client, project, outside } = await inProject(t, "--uses", "50", ...tools);
  const edit = { path: join(project, "first"), edits: [{ oldText: "Some", newText: "More" }] };
  await allow(home, client, "edit_file", edit, "--under", `path=${project}`, "--any", "edits");
  for (let round = 0; round < 10; round++) {
    const folder = join(project, `part ${round}`);
    const [draft, path] = [join(folder, "draft.js"), join(folder, "total.js")];
    const writes = [
      ["create_directory", { path: folder }],
      ["write_file", { path: draft, content: `import "../cart.js";\nlet total = ${round};\n` }],
      ["edit_file", { path: draft, edits: [{ oldText: "let", newText: "export const" }] }],
      ["move_file", { source: draft, destination: path }],
    ];
    const reads = [
      ["read_text_file", { path }],
      ["get_file_info", { path }],
      ["list_directory", { path: folder }],
      ["search_files", { path: project, pattern: "*.js" }],
    ];
    for (const [tool, args] of [writes, reads, reads, reads, reads].flat())
      assert.equal(codeOf(await call(client, tool, args)), "no error", tool);
    assert.match(readFileSync(path, "utf8"), new RegExp(`export const total = ${round};`));
  }
  const events = (await home.events()).map((event) => event.type);
  assert.equal(events.filter((type) => type === "approved").length, 3);
  assert.deepEqual(await home.list(), []);

  const move = { source: join(project, "first"), destination: join(outside, "first") };
  await assertFates(home, client, "write_file", "asked", [file(outside, "note")]);
  await assertFates(home, client, "move_file", "asked", [move]);
  await assertFates(home, client, "create_directory", "asked", [{ path: join(outside, "new") }]);
  assert.deepEqual(readdirSync(outside), []);
  assert.deepEqual(
    (await inForce(home)).map((it) => it.used),
    [31, 11],
  );
});

test("the filesystem server's edit_file can be added to a folder's standing approval", async (t) => {
  const { home, client, project, outside } = await inProject(t, "--tool", "edit_file");
  const edit = (folder) => ({
    path: join(folder, "first"),
    edits: [{ oldText: "Some", newText: "More" }],
  });
  await assertFates(home, client, "edit_file", "ran", [edit(project)]);
  await assertFates(home, client, "edit_file", "asked", [edit(outside)]);
});

test("dots, a sibling with the same prefix, an extra argument and another tool all ask", async (t) => {
  const { home, client, project, sibling, outside } = await inProject(t);
  await assertFates(home, client, "write_file", "asked", [
    file(project, "../other/note"),
    file(project, "new/../note"),
    file(project, "%2e%2e/other/note"),
    file(project, "..\\other\\note"),
    file(sibling, "note"),
    file(`${project}.txt`),
    file("other/note"),
    file("~/note"),
    { ...file(project, "note"), mode: "append" },
    { content: "Some text" },
    { path: [], content: "Some text" },
    { path: [join(project, "note"), join(outside, "note")], content: "Some text" },
  ]);
  await assertFates(home, client, "create_directory", "asked", [{ path: join(project, "new") }]);
  await assertFates(home, client, "write_file", "ran", [
    file(project, "./plain"),
    file(project, "..dotted"),
  ]);
  assert.deepEqual(
    [project, sibling, outside].map((folder) => readdirSync(folder).sort()),
    [["..dotted", "first", "plain"], [], []],
  );
});

test("of a hundred racing calls on a limit of twenty, twenty run and the rest ask", async (t) => {
  const { home, client, project } = await onFiles(t);
  const decided = async (type) =>
    (await home.events()).filter((event) => event.type === type).length;

  // Ten wait when the bounds are signed, and ninety race for the uses that are left.
  const write = (n) => call(client, "write_file", file(project, n));
  const early = Array.from({ length: 10 }, (_, n) => write(n));
  await until("ten requests", async () => (await home.calls()).length === 10);
  await signer(home, ...allowing(home, await home.request("write_file"), within(project)));
  const late = Array.from({ length: 90 }, (_, n) => write(10 + n));
  await until("eighty requests", async () => (await home.calls()).length >= 80);
  await until("twenty outcomes", async () => (await decided("reported")) >= 20);
  await signer(home, "freeze");

  const codes = (await Promise.all([...early, ...late])).map(codeOf).sort();
  assert.deepEqual(codes, [...Array(80).fill("frozen"), ...Array(20).fill("no error")]);
  assert.equal(readdirSync(project).length, 20);
  assert.deepEqual(await inForce(home), []);
});

test("a path through a symbolic link inside the folder asks, wherever the link leads", async (t) => {
  const { home, client, project, outside } = await inProject(t);
  writeFileSync(join(outside, "kept"), "Kept");
  mkdirSync(join(project, "real"));
  symlinkSync(outside, join(project, "out"));
  symlinkSync(join(outside, "kept"), join(project, "real", "alias"));
  symlinkSync(join(outside, "missing"), join(project, "dangling"));
  symlinkSync("real", join(project, "in"));
  const through = [
    "out/note",
    "out//note",
    "./out/./note",
    "out/",
    "real/alias",
    "dangling",
    "in/note",
  ];
  await assertFates(
    home,
    client,
    "write_file",
    "asked",
    through.map((it) => file(project, it)),
  );
  await assertFates(home, client, "write_file", "ran", [file(project, "real/note")]);
  assert.deepEqual(readdirSync(outside), ["kept"]);
  assert.equal(readFileSync(join(outside, "kept"), "utf8"), "Kept");
});

test("a link asks under any Unicode spelling that the server takes for its name", async (t) => {
  const { home, client, project, outside } = await inProject(t);
  symlinkSync(outside, join(project, "caf\u00e9"));
  const ended = await fate(home, client, "write_file", file(project, "cafe\u0301/note"));
  assert.deepEqual([ended, readdirSync(outside)], ["asked", []]);
});

test("a folder that is itself reached by a link is covered", async (t) => {
  const { home, client, work, project } = await onFiles(t);
  const alias = join(work, "alias");
  symlinkSync(project, alias);
  await allow(home, client, "write_file", file(alias, "first"), ...within(alias));
  await assertFates(home, client, "write_file", "ran", [file(alias, "second")]);
  assert.deepEqual(readdirSync(project).sort(), ["first", "second"]);
});

test("a link that is made after a call was filed stops it, and the same call then asks", async (t) => {
  const { home, client, project, outside } = await onFiles(t);
  const args = file(project, "later/note");
  const waiting = call(client, "write_file", args);
  const request = await home.request("write_file");
  symlinkSync(outside, join(project, "later"));
  await signer(home, ...allowing(home, request, within(project)));
  assert.equal(codeOf(await waiting), "out_of_bounds");
  assert.equal(await home.outcome(request.id), "not_sent");
  await assertFates(home, client, "write_file", "asked", [args]);
  assert.deepEqual(readdirSync(outside), []);
});

test("each kind of constraint holds, and an argument with none must be equal", async (t) => {
  const { home, client } = await onRecorder(t);
  const shown = {
    to: { name: "Ann", id: 7 },
    unit: "EUR",
    amount: 5,
    memo: "Tea",
    path: "/srv/a/b",
  };
  const flags = ["--one-of", 'unit=["EUR","GBP"]', "--at-most", "amount=10", "--any", "memo"];
  await allow(home, client, "write", shown, ...flags, "--under", "path=/srv/a");
  const varied = (changes) => changes.map((change) => ({ ...shown, ...change }));
  const covered = varied([
    { to: { id: 7, name: "Ann" } },
    { unit: "GBP" },
    { amount: 10 },
    { amount: 0 },
    { memo: { any: ["thing"] } },
    { memo: undefined },
    { path: ["/srv/a/c", "/srv/a/d/e"] },
  ]);
  await assertFates(home, client, "write", "ran", covered);
  const beyond = varied([
    { to: { name: "Ann", id: 8 } },
    { to: { name: "Ann", id: 7, also: "Bob" } },
    { to: undefined },
    { unit: "eur" },
    { unit: ["EUR"] },
    { unit: undefined },
    { amount: 10.01 },
    { amount: -1 },
    { amount: "5" },
    { amount: null },
    { amount: undefined },
    { path: "/srv" },
  ]);
  await assertFates(home, client, "write", "asked", beyond);
  assert.deepEqual(receivedBy(home, "write"), JSON.parse(JSON.stringify([shown, ...covered])));
});

test("bounds that are malformed, too wide, or that leave out the call itself are not signed", async (t) => {
  const { home, client } = await onRecorder(t);
  const waiting = call(client, "write", { path: "/srv/a/b", amount: 5 });
  const request = await home.request("write");
  const refused = [
    [/does not cover the argument "path"/, "--under", "path=/srv/other"],
    [/does not cover the argument "amount"/, "--at-most", "amount=4"],
    [/not the root/, "--under", "path=/"],
    [/absolute path/, "--under", "path=/srv/a/.."],
    [/takes a number/, "--at-most", 'amount="9"'],
    [/two constraints/, "--any", "amount", "--at-most", "amount=9"],
    [/from 1 to 10000 uses/, "--uses", "0"],
    [/from 1 to 10000 uses/, "--uses", "10001"],
    [/7 days at most/, "--for", "8d"],
    [/not a pinned tool/, "--under", "path=/srv/a", "--tool", "crash"],
  ];
  for (const [cause, ...flags] of refused)
    assert.match((await home.run("sayso-signer", allowing(home, request, flags))).stderr, cause);
  assert.deepEqual([await home.list(), await inForce(home)], [[request], []]);
  await home.deny("write");
  assert.equal(codeOf(await waiting), "denied");
});

test("a call with a hazard asks though it is within the bounds, and cannot be given any", async (t) => {
  const { home, client, project } = await inProject(t);
  const hidden = { ...file(project, "note"), content: "report\u202efdp.sh" };
  await assertFates(home, client, "write_file", "asked", [
    hidden,
    file(project, ".ssh/authorized_keys"),
    file(project, ".git/hooks/pre-commit"),
  ]);
  const waiting = call(client, "write_file", hidden);
  const request = await home.request("write_file");
  const { stderr } = await home.run("sayso-signer", allowing(home, request, within(project)));
  assert.match(stderr, /with no hazard/);
  await home.approve(request);
  assert.equal(codeOf(await waiting), "no error");
  assert.deepEqual(
    (await inForce(home)).map((it) => it.used),
    [1],
  );
});

test("renaming a folder asks if it would put a file where a write asks", async (t) => {
  const { home, client, project } = await inProject(t, "--tool", "move_file");
  mkdirSync(join(project, "staged"));
  await assertFates(home, client, "write_file", "asked", [file(project, ".claude/settings.json")]);
  await assertFates(home, client, "write_file", "ran", [file(project, "staged/settings.json")]);
  const move = { source: join(project, "staged"), destination: join(project, ".claude") };
  await assertFates(home, client, "move_file", "asked", [move]);
});

test("a covered call is refused while its target is not provably fresh", async (t) => {
  const [home, issuer] = [new Home(t), await Issuer.start(t)];
  const checks = `introspection = "${issuer.url}/introspect"\nbudget = "20s"`;
  home.configure({ targets: issuer.target(recording(home), checks) });
  await home.serve();
  await home.pair();
  const client = await stdioClient(home, "records");
  await allow(home, client, "write", { n: 1 }, "--any", "n");
  issuer.isActive = false;
  assert.equal(await fate(home, client, "write", { n: 2 }), "stale_attestation");
  issuer.isActive = true;
  assert.equal(await fate(home, client, "write", { n: 3 }), "ran");
  assert.deepEqual(receivedBy(home, "write"), [{ n: 1 }, { n: 3 }]);
  assert.equal((await inForce(home))[0].used, 2);
});

test("uses are counted across a crash, and the call after the last one asks", async (t) => {
  const { home, client } = await onRecorder(t);
  await allow(home, client, "write", {}, "--uses", "3");
  assert.equal(await fate(home, client, "write"), "ran");
  await home.daemon.stop("SIGKILL");
  await home.serve();
  assert.match(await signer(home, "standing"), /used 2 of 3/);
  const next = await stdioClient(home, "recorder");
  assert.equal(await fate(home, next, "write"), "ran");
  assert.equal(await fate(home, next, "write"), "asked");
  assert.deepEqual([await inForce(home), home.received().length], [[], 3]);
});

test("ending one needs no passphrase, and withdraws what it approved that has not run", async (t) => {
  const { home, client } = await onRecorder(t, 'hold = "1s"');
  const { id } = errorOf(await call(client, "write", { n: 1 }));
  await signer(home, ...allowing(home, await home.request("write"), ["--any", "n"]));
  assert.equal(codeOf(await call(client, "write", { n: 2 })), "no error");
  await signer(home, "end", (await inForce(home))[0].id);
  assert.equal(codeOf(await call(client, "sayso_resume", { id })), "withdrawn");
  assert.equal(codeOf(await call(client, "write", { n: 3 })), "approval_pending");
  assert.deepEqual([await inForce(home), receivedBy(home, "write")], [[], [{ n: 2 }]]);
});

test("one that has run out covers nothing", async (t) => {
  const { home, client } = await onRecorder(t);
  await allow(home, client, "write", {}, "--for", "6s");
  await until("it to run out", async () => (await inForce(home)).length === 0);
  assert.equal(await fate(home, client, "write"), "asked");
  assert.equal(home.received().length, 1);
});

test("revoking the key that signed one ends it", async (t) => {
  const { home, client } = await onRecorder(t);
  const other = await home.admit();
  await allow(home, client, "write", {});
  await home.output("sayso", "revoke", /[0-9a-f]{64}/.exec(await signer(home, "key"))[0]);
  const next = call(client, "write");
  const { id } = await until("a request", async () => (await other.ask("inbox"))[0]);
  await other.ask(`requests/${id}/deny`, {});
  assert.equal(codeOf(await next), "denied");
  assert.equal(home.received().length, 1);
});

test("another requester, another target and a redefined tool are not covered", async (t) => {
  const { home, client: local } = await onRecorder(t);
  const as = async (name, target) =>
    httpClient(home, target, await home.output("sayso", "token", name));
  const client = await as("ci", "recorder");
  await allow(home, client, "write", {});
  for (const other of [local, await as("cd", "recorder"), await as("ci", "twin")])
    assert.equal(await fate(home, other, "write"), "asked");
  assert.equal(await fate(home, client, "write"), "ran");

  const redefining = call(client, "redefine");
  await home.approve("redefine");
  await redefining;
  assert.equal(await fate(home, client, "write"), "asked");
  assert.equal(receivedBy(home, "write").length, 2);
});

test("behind a guard, covered calls run, and one through a link that only the guard sees does not", async (t) => {
  const home = await Home.paired(t);
  const { work, project, outside } = folders(home);
  const command = JSON.stringify(server("filesystem", work));
  const guard = await Guard.trusting(
    home,
    () => `[guard.targets.files]\ncommand = ${command}\nprincipal = "files"`,
  );
  guard.connect(home);
  const client = await stdioClient(home, "files");
  await allow(home, client, "write_file", file(project, "first"), ...within(project));
  await assertFates(home, client, "write_file", "ran", [file(project, "second")]);
  await assertFates(home, client, "write_file", "asked", [file(outside, "note")]);
  symlinkSync(outside, join(project, "out"));
  const refused = errorOf(await call(client, "write_file", file(project, "out/note")));
  assert.match(refused.cause, /out_of_bounds/);
  assert.deepEqual([existsSync(join(project, "second")), readdirSync(outside)], [true, []]);
});
