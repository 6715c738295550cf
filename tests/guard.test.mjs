// The guard with an honest bridge and vault.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createRemoteJWKSet, jwtVerify } from "jose";
import {
  approved,
  call,
  codeOf,
  errorOf,
  rawClient,
  server,
  stdioClient,
  textOf,
} from "./support/clients.mjs";
import { Guard } from "./support/guard.mjs";
import { Home } from "./support/home.mjs";
import { PRINCIPAL, startAgent } from "./support/issuer.mjs";
import { listen, run } from "./support/processes.mjs";

const table = (route) => `[guard.targets.records]\n${route}\nprincipal = "${PRINCIPAL}"`;

async function setUp(t, tables) {
  const home = await Home.paired(t);
  const guard = await Guard.trusting(home, tables);
  guard.connect(home);
  return { home, guard };
}

test("an unmodified MCP server behind a guard, over TLS, with the owner choosing what passes", async (t) => {
  const { home, guard } = await setUp(t, async (own) => {
    mkdirSync(own.path("notes"));
    const [key, certificate] = [own.path("key.pem"), own.path("certificate.pem")];
    const names = [
      "-subj",
      "/CN=guard",
      "-addext",
      "subjectAltName=IP:127.0.0.1",
      "-addext",
      "basicConstraints=CA:FALSE",
    ];
    await run("openssl", [
      "req",
      "-x509",
      "-newkey",
      "ed25519",
      "-nodes",
      "-keyout",
      key,
      "-out",
      certificate,
      ...names,
    ]);
    const command = JSON.stringify(server("filesystem", own.path("notes")));
    return `tls = { certificate = "certificate.pem", key = "key.pem" }\n${table(`command = ${command}\npass = ["read_*"]`)}`;
  });
  assert.match((await home.status()).targets[0].cause, /certificate/);
  home.env.SSL_CERT_FILE = guard.path("certificate.pem");
  const roots = [{ uri: pathToFileURL(guard.root).href }];
  const offerRoots = (own) => own.setRequestHandler(ListRootsRequestSchema, () => ({ roots }));
  const client = await stdioClient(home, "records", undefined, { roots: {} }, offerRoots);
  await home.approve("pin_tools");
  const outside = await call(client, "read_text_file", { path: guard.path("key.pem") });
  assert.match(
    textOf(outside),
    /Access denied/,
    "a client's roots do not replace the owner's folders",
  );

  const path = guard.path("notes", "a.txt");
  const written = await approved(home, client, "write_file", { path, content: "signed" });
  assert.equal(written._meta["sayso/receipt"].principal, PRINCIPAL);
  assert.equal(readFileSync(path, "utf8"), "signed");
  assert.equal(textOf(await call(client, "read_text_file", { path })), "signed");
  const listed = await approved(home, client, "list_directory", { path: guard.path("notes") });
  assert.match(
    textOf(listed),
    /a\.txt/,
    "a read that the owner does not pass asks, and then works",
  );
});

test("an A2A agent behind a guard: its card, a message, and one's own task after a restart", async (t) => {
  const { home, guard } = await setUp(t, async (own) => table(`a2a = "${await startAgent(own)}"`));
  const cardUrl = `${guard.url}/a2a/records/.well-known/agent-card.json`;
  assert.equal((await fetch(cardUrl)).status, 401);
  const card = await (
    await fetch(cardUrl, { headers: { authorization: `Bearer ${guard.token}` } })
  ).json();
  const [{ uri, params }] = card.capabilities.extensions;
  assert.deepEqual(
    [card.name, card.supportedInterfaces[0].url, uri],
    ["Records", `${guard.url}/a2a/records`, "urn:sayso:guard:1"],
  );
  const attestation = await (await fetch(params.url)).text();
  const { payload } = await jwtVerify(attestation, createRemoteJWKSet(new URL(params.jwks)), {
    issuer: params.issuer,
    audience: params.audience,
    subject: PRINCIPAL,
  });
  assert.equal(payload.exp - payload.iat, 60);

  const client = await stdioClient(home, "records");
  const sent = await approved(home, client, "send_message", { text: "row 7", data: { n: 1 } });
  assert.match(textOf(sent), /Filed: row 7/);
  assert.equal(
    JSON.parse(guard.receivedLines()[0]).params.metadata,
    undefined,
    "the agent never sees the grant",
  );
  assert.equal(
    codeOf(await approved(home, client, "send_message", { text: "fail" })),
    "target_failed",
  );

  await guard.restart();
  await guard.output("sayso", "guard", "revoke", "records");
  const { task_id } = sent.structuredContent;
  assert.match(textOf(await call(client, "get_task", { task_id })), /Filed: row 7/);
  const authorization = `Bearer ${await guard.output("sayso", "guard", "token", "other")}`;
  const foreign = await guard.post(
    "/a2a/records",
    { method: "CancelTask", params: { id: task_id } },
    { authorization },
  );
  assert.equal((await foreign.json()).error.code, -32001);
});

test("revoking holds at once, for a call that is already approved too", async (t) => {
  const { home, guard } = await setUp(t, (own) =>
    table(`command = ${JSON.stringify(own.recorder())}`),
  );
  const client = await stdioClient(home, "records");
  const token = await (await fetch(`${guard.url}/attestation/records`)).text();
  const introspect = (secret) => {
    const headers = { authorization: `Basic ${btoa(`bridge:${secret}`)}` };
    return fetch(`${guard.url}/introspect`, {
      method: "POST",
      headers,
      body: new URLSearchParams({ token }),
    });
  };
  assert.equal((await introspect("wrong")).status, 401);
  assert.equal((await (await introspect(guard.token)).json()).active, true);

  const writing = call(client, "write");
  const request = await home.request("write");
  await guard.output("sayso", "guard", "revoke", "records");
  await home.approve(request);
  assert.equal(codeOf(await writing), "stale_attestation");
  assert.deepEqual(guard.received(), []);

  await guard.output("sayso", "guard", "reinstate", "records");
  assert.deepEqual(await (await introspect(guard.token)).json(), { active: false });
  assert.equal((await call(client, "write"))._meta["sayso/receipt"].id, request.id);
  await guard.output("sayso", "guard", "token", "bridge", "--revoke");
  assert.equal((await introspect(guard.token)).status, 401);
});

test("an answer in the middle of a call is signed for the guard too, and a crash behind it is unknown", async (t) => {
  const { home, guard } = await setUp(t, (own) =>
    table(`command = ${JSON.stringify(own.recorder())}`),
  );
  const client = await rawClient(home, "records");
  const answer = '{"jsonrpc":"2.0","id":"q","result":{"action":"accept","content":{"n":1.0}}}';
  client.call(1, "ask", "{}");
  await home.approve("ask");
  await client.reply("q");
  client.send(answer);
  await home.approve("elicitation/create");
  await client.reply(1);
  assert.equal(guard.receivedLines().at(-1), answer);

  client.call(2, "crash", "{}");
  const id = await home.approve("crash");
  assert.equal(codeOf(await client.result(2)), "outcome_unknown");
  assert.equal(await home.outcome(id), "unknown");
});

test("the guard alone holds the target's credentials, and no muddle behind it becomes a success", async (t) => {
  const seen = new Set();
  const result = {
    message: { parts: [] },
    task: { id: "t", status: { state: "TASK_STATE_FAILED" } },
  };
  const agent = createServer(async (request, response) => {
    seen.add(request.headers.authorization);
    if (request.method === "POST") {
      const { id, params } = await json(request);
      if (params.message.parts[0].text === "drop") return response.destroy();
      return response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    }
    const supportedInterfaces = [
      {
        url: `http://${request.headers.host}/`,
        protocolBinding: "JSONRPC",
        protocolVersion: "1.0",
      },
    ];
    return response.end(
      JSON.stringify({ name: "A", version: "1", supportedInterfaces, capabilities: {} }),
    );
  });
  const route = `a2a = "http://127.0.0.1:${await listen(t, agent)}"\nheaders = { Authorization = "Bearer owner's" }`;
  const { home } = await setUp(t, () => table(route));
  const client = await stdioClient(home, "records");
  for (const text of ["drop", "both"]) {
    assert.equal(
      errorOf(await approved(home, client, "send_message", { text })).code,
      "outcome_unknown",
    );
  }
  assert.deepEqual([...seen], ["Bearer owner's"]);
});
