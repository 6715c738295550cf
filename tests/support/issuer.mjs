// An issuer of attestations on loopback, signing with the `jose` library.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { SignJWT, exportJWK, generateKeyPair } from "jose";
import { listen, peer, python, start } from "./processes.mjs";

export const PRINCIPAL = "spiffe://example/records";

export class Issuer {
  lifetime = 60;
  isDown = false;
  isActive = true;
  issued = [];
  /** Claims that replace the honest ones. */
  claims = {};
  /** Answers in place of an honest attestation. */
  instead = null;
  isIntrospectionDown = false;

  static async start(t, algorithm = "EdDSA") {
    const issuer = new Issuer();
    await issuer.rotate(algorithm);
    const server = createServer(async (request, response) => {
      const body = issuer.isDown ? null : await issuer.answer(request);
      response.writeHead(body ? 200 : 503).end(body);
    });
    issuer.url = `http://127.0.0.1:${await listen(t, server)}`;
    return issuer;
  }

  async rotate(alg) {
    const { privateKey, publicKey } = await generateKeyPair(alg);
    const header = { alg, kid: crypto.randomUUID() };
    this.key = { privateKey, header };
    this.jwks = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), ...header }] });
  }

  async answer(request) {
    if (request.url === "/jwks.json") return this.jwks;
    if (request.url === "/attestation") return `${await (this.instead?.() ?? this.attest())}\n`;
    if (this.isIntrospectionDown) return null;
    const token = new URLSearchParams(await text(request)).get("token");
    return JSON.stringify({
      active: this.isActive && this.issued.some((it) => it.token === token),
    });
  }

  async attest(more) {
    const iat = Math.floor(Date.now() / 1000);
    const honest = {
      iss: "https://id.example",
      aud: "sayso",
      sub: PRINCIPAL,
      iat,
      exp: iat + this.lifetime,
    };
    const claims = { ...honest, ...this.claims, ...more };
    const token = await new SignJWT(claims)
      .setProtectedHeader(this.key.header)
      .sign(this.key.privateKey);
    this.issued.push({ token, expiresAt: claims.exp * 1000 });
    return token;
  }

  /** The tables of a target that this issuer attests. `route` is its first line. */
  target(route, more = "", source = `url = "${this.url}/attestation"`) {
    return `[targets.records]
${route}
principal = "${PRINCIPAL}"
[targets.records.attestation]
${source}
issuer = "https://id.example"
audience = "sayso"
jwks = "${this.url}/jwks.json"
${more}`;
  }
}

/** Starts the agent on the official A2A SDK, recording into the home, and returns its URL. */
export async function startAgent(home) {
  const agent = start(home.t, python(), [peer("agent.py"), home.path("received")]);
  return `http://127.0.0.1:${await agent.line()}`;
}
