// Every way in which a target can fail to be provably fresh, and callers' own JWTs.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { UnsecuredJWT, decodeJwt } from "jose";
import Provider from "oidc-provider";
import { approved, call, codeOf, errorOf, httpClient, stdioClient } from "./support/clients.mjs";
import { Home } from "./support/home.mjs";
import { Issuer, PRINCIPAL } from "./support/issuer.mjs";
import { TESTS, freePort, listen, run, until } from "./support/processes.mjs";

const now = () => Math.floor(Date.now() / 1000);
const route = (home) =>
  `command = ${JSON.stringify(home.recorder())}\npass = ["echo"]\nask = ["write"]`;
const callers = (issuer, jwks) =>
  `[bridge.callers]\nissuer = "${issuer}"\naudience = "urn:sayso"\njwks = "${jwks}"\n`;

async function setUp(t, more = () => "", bridge = "") {
  const [home, issuer] = [new Home(t), await Issuer.start(t)];
  const targets =
    callers("https://id.example", `${issuer.url}/jwks.json`) +
    issuer.target(route(home), more(issuer));
  home.configure({ bridge, targets });
  await home.serve();
  await home.pair();
  return { home, issuer };
}

test("each bad refresh is refused with its cause, nobody is asked, and reads go on", async (t) => {
  const { home, issuer } = await setUp(t, () => 'budget = "3s"');
  const stranger = await Issuer.start(t);
  const client = await stdioClient(home, "records");
  const refreshes = [
    [() => new Promise(() => {}), /longer than the budget of 3 s/],
    [
      () => issuer.attest({ iat: now() - 90, exp: now() - 30 }),
      /has expired \(age 9\d(\.\d+)? s, lifetime 60 s\)/,
    ],
    [() => issuer.attest({ exp: now() + 4 }), /expires within the margin/],
    [() => issuer.attest({ sub: "spiffe://example/other" }), /another subject/],
    [() => issuer.attest({ aud: ["other"] }), /another audience/],
    [() => issuer.attest({ iss: "https://other.example" }), /another issuer/],
    [() => issuer.attest({ iat: now() + 86_400, exp: now() + 86_460 }), /dated in the future/],
    [() => issuer.attest({ nbf: now() + 50 }), /dated in the future/],
    [() => issuer.attest({ iat: now() - 301 }), /older than max_age/],
    [() => issuer.attest({ iat: undefined }), /has no `iat`/],
    [() => issuer.attest({ exp: undefined }), /unusable claims/],
    [async () => new UnsecuredJWT(decodeJwt(await issuer.attest())).encode(), /not a signed JWT/],
    [() => stranger.attest(), /not signed by any of the issuer's keys/],
  ];
  for (const [instead, cause] of refreshes) {
    issuer.instead = instead;
    const error = errorOf(await call(client, "write"));
    assert.equal(error.code, "stale_attestation");
    assert.match(error.cause.split("Re-attesting failed")[1], cause);
    assert.match(error.cause, new RegExp(`${PRINCIPAL}.*margin is 5 s`));
  }
  assert.deepEqual([await home.calls(), home.received()], [[], []]);
  assert.equal(codeOf(await call(client, "echo")), "no error");

  issuer.instead = null;
  await issuer.rotate("ES256");
  assert.equal(
    codeOf(await approved(home, client, "write")),
    "no error",
    "a rotated key is picked up",
  );
});

test("a revocation in mid-session is refused at once, and so is introspection being down", async (t) => {
  const { home, issuer } = await setUp(
    t,
    ({ url }) => `introspection = "${url}/introspect"\nbudget = "20s"`,
  );
  const client = await stdioClient(home, "records");
  assert.equal(codeOf(await approved(home, client, "write")), "no error");
  for (const [change, cause] of [
    [{ isActive: false }, /revoked/],
    [{ isIntrospectionDown: true }, /introspection at .* failed.*503/],
  ]) {
    const writing = call(client, "write", change);
    const request = await home.request("write");
    Object.assign(issuer, change);
    await home.approve(request);
    assert.match(errorOf(await writing).cause, cause);
    assert.equal(codeOf(await call(client, "write")), "stale_attestation");
    Object.assign(issuer, { isActive: true, isIntrospectionDown: false });
  }
  assert.equal(home.received().length, 1);
});

test("a caller's JWT that expires during the wait is refused, and a new one picks the approval up", async (t) => {
  const { home, issuer } = await setUp(t, () => 'budget = "20s"');
  const token = (more) => issuer.attest({ sub: "alice", aud: "urn:sayso", ...more });
  const exp = now() + 5;
  const writing = call(await httpClient(home, "records", await token({ exp })), "write");
  const request = await home.request("write");
  assert.match(
    await home.output("sayso-signer", "list"),
    /alice \(https:\/\/id\.example\) \(authenticated\)/,
  );
  await until("the token to expire", () => now() > exp);
  await home.approve(request);
  assert.equal(codeOf(await writing), "token_expired");
  assert.deepEqual(home.received(), []);

  const stranger = await Issuer.start(t);
  const bad = [
    token({ exp }),
    token({ aud: "sayso" }),
    token({ iss: "https://other.example" }),
    token({ nbf: now() + 60 }),
    stranger.attest({ aud: "urn:sayso" }),
  ];
  for (const each of bad)
    await assert.rejects(httpClient(home, "records", await each), /unauthorized/);
  const other = await httpClient(home, "records", await token({ sub: "bob" }));
  assert.equal(codeOf(await call(other, "sayso_resume", { id: request.id })), "not_found");
  const again = await call(await httpClient(home, "records", await token()), "write");
  assert.equal(again._meta["sayso/receipt"].id, request.id);
});

test("tokens from oidc-provider attest a target and authenticate a caller", async (t) => {
  const server = createServer();
  const url = `http://127.0.0.1:${await listen(t, server)}`;
  const client = (client_id) => ({
    client_id,
    client_secret: "s3cr+t %",
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  });
  const provider = new Provider(url, {
    clients: [client("records"), client("agent")],
    jwks: {
      keys: [
        generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }),
      ],
    },
    ttl: { ClientCredentials: 60 },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      introspection: { enabled: true, allowedPolicy: () => true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ scope: "", audience, accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  const printToken = (id) => {
    const form = JSON.stringify({
      grant_type: "client_credentials",
      resource: "urn:sayso",
      client_id: id,
      client_secret: "s3cr+t %",
    });
    const script = `fetch("${url}/token", { method: "POST", body: new URLSearchParams(${form}) }).then((it) => it.json()).then((it) => console.log(it.access_token))`;
    return [process.execPath, "-e", script];
  };

  const home = new Home(t);
  const attested = `[targets.records]\n${route(home)}\nprincipal = "records"\n[targets.records.attestation]
command = ${JSON.stringify(printToken("records"))}\nissuer = "${url}"\naudience = "urn:sayso"\njwks = "${url}/jwks"\nbudget = "20s"\n`;
  home.configure({ targets: callers(url, `${url}/jwks`) + attested });
  await home.serve();
  await home.pair();
  const [node, ...args] = printToken("agent");
  const result = await approved(
    home,
    await httpClient(home, "records", (await run(node, args)).stdout.trim()),
    "write",
  );
  assert.equal(result._meta["sayso/receipt"].principal, "records");

  // This issuer will not introspect a JWT (400), and says so only to a client that it knows (else 401).
  for (const [secret, status] of [
    ["s3cr+t %", /400/],
    ["wrong", /401/],
  ]) {
    home.configure({
      targets: `${attested}introspection = "${url}/token/introspection"\nclient_id = "agent"\nclient_secret = "${secret}"`,
    });
    assert.match((await home.status()).targets[0].cause, status);
  }
});

test("metrics count calls and refusals, and time attestations", async (t) => {
  const port = await freePort();
  const { home, issuer } = await setUp(
    t,
    ({ url }) => `introspection = "${url}/introspect"\nbudget = "20s"`,
    `metrics = "127.0.0.1:${port}"`,
  );
  const client = await httpClient(home, "records", await home.output("sayso", "token", "ci"));
  await call(client, "echo");
  await approved(home, client, "write");
  issuer.isActive = false;
  await call(client, "write");

  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  const expected = [
    'sayso_calls_total{target="records",class="read",outcome="relayed"} 2',
    'sayso_calls_total{target="records",class="mutation",outcome="succeeded"} 1',
    'sayso_calls_total{target="records",class="mutation",outcome="refused"} 1',
    'sayso_refusals_total{target="records",code="stale_attestation"} 1',
    'sayso_reattestation_seconds_count{target="records",result="fresh"} 2',
    'sayso_reattestation_seconds_count{target="records",result="stale"} 1',
    'sayso_attestation_life_at_dispatch_seconds_bucket{le="5.0",target="records"} 0',
    'sayso_attestation_life_at_dispatch_seconds_bucket{le="60.0",target="records"} 1',
    'sayso_dispatches_inside_margin_total{target="records"} 0',
  ];
  assert.deepEqual(
    expected.filter((line) => !text.split("\n").includes(line)),
    [],
    text,
  );
});

test("the alert rules fire when they should, by Prometheus's own tool", async () => {
  const { status, stdout, stderr } = await run("promtool", ["test", "rules", "alerts.yml"], {
    cwd: TESTS,
  });
  assert.equal(status, 0, stdout + stderr);
});

test("an attestation's command is found from the folder of sayso.toml, not from the agent's", async (t) => {
  const [home, issuer] = [new Home(t), await Issuer.start(t)];
  const script = (path, line) => writeFileSync(path, `#!/bin/sh\n${line}\n`, { mode: 0o700 });
  mkdirSync(home.path("project"));
  script(home.path("attest.sh"), `echo ${await issuer.attest()}`);
  script(home.path("project", "attest.sh"), "touch ran");
  home.configure({
    targets: issuer.target(route(home), 'budget = "20s"', 'command = ["./attest.sh"]'),
  });
  await home.serve("--only", "vault");
  const { stdout } = await home.run("sayso", ["status", "--json"], { cwd: home.path("project") });
  assert.equal(JSON.parse(stdout).targets[0].freshness, "fresh");
  assert.ok(!existsSync(home.path("project", "ran")));
});
