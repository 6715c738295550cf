// A signer and a bridge written from docs/formats.md with stock libraries. They share no code with
// Sayso, so they both check the formats and can send what Sayso's own programs never would.

import { createHash, createPrivateKey, createPublicKey, randomBytes, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request as httpsRequest } from "node:https";
import { json } from "node:stream/consumers";
import canonicalize from "canonicalize";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const digestOf = (value) => sha256(canonicalize(value));

export function localVault(home) {
  const local = JSON.parse(readFileSync(home.path("vault", "local.json"), "utf8"));
  return { ...local, id: sha256(Buffer.from(local.key, "base64url")) };
}

/** Resolves to the answer, which for a refusal has a `code`. */
export async function api(vault, token, path, body) {
  const options = {
    method: body === undefined ? "GET" : "POST",
    headers: { authorization: `Bearer ${token}` },
    // The test started this vault itself, on loopback.
    rejectUnauthorized: false,
    agent: false,
  };
  const sent = httpsRequest(new URL(`/v1/${path}`, vault.url), options).end(JSON.stringify(body));
  return json((await once(sent, "response"))[0]);
}

export function termsOf({ target, args, tool, ...rest }) {
  const { name, principal, location, folder } = target;
  return {
    ...rest,
    target: { name, principal, place: digestOf([location, folder]) },
    args_canonical: digestOf(args),
    args_written: sha256(JSON.stringify(args)),
    tool: tool && digestOf(tool),
  };
}

export class Approver {
  /** `seed` is the 32 bytes of an Ed25519 private key. */
  constructor(seed = randomBytes(32)) {
    const key = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), seed]);
    this.privateKey = createPrivateKey({ key, format: "der", type: "pkcs8" });
    this.key = { keychain: createPublicKey(this.privateKey).export({ format: "jwk" }).x };
    this.id = digestOf(this.key);
  }

  prove(text) {
    return { ed25519: sign(null, Buffer.from(text), this.privateKey).toString("base64url") };
  }

  /** Claims a link and agrees to its code. */
  async enrol(home, name = "Outsider") {
    this.vault = localVault(home);
    const secret = new URL(await home.link()).searchParams.get("token");
    const link = sha256(secret);
    const possession = { type: "sayso/pairing", vault: this.vault.id, approver: this.id, link };
    const claim = {
      name,
      key: this.key,
      nonce: sha256("n"),
      proof: this.prove(canonicalize(possession)),
    };
    this.token = (await api(this.vault, secret, "pairings/claim", claim)).token;
    await this.ask(`pairings/${link}/answer`, { matches: true });
    return this;
  }

  ask(path, body) {
    return api(this.vault, this.token, path, body);
  }

  /** An approval of a request, signed after `edit` has had the statement. */
  approval(request, edit = () => {}, vault = this.vault) {
    const statement = {
      type: "sayso/statement",
      version: 1,
      vault: vault.id,
      request: request.id,
      call: termsOf(request.call),
      approver: this.id,
      level: "verified",
      issued_at: Date.now(),
      expires_at: request.expires_at,
    };
    edit(statement);
    const text = canonicalize(statement);
    return { statement: text, proof: this.prove(text) };
  }

  async approve(id, edit) {
    return this.ask(
      `requests/${id}/approve`,
      this.approval(await this.ask(`requests/${id}`), edit),
    );
  }
}

export class Bridge {
  holder = randomBytes(16).toString("hex");

  constructor(home) {
    this.vault = localVault(home);
  }

  ask(path, body) {
    return api(this.vault, this.vault.bridge_token, path, body);
  }

  static call(args = { amount: 5 }, target = {}) {
    return {
      requester: { name: "Outsider", authenticated: false },
      target: { name: "bank", principal: "self", location: "bank-server", folder: null, ...target },
      kind: "tool",
      command: "pay",
      args,
      binding_message: "Pay",
      tool: null,
    };
  }

  submit(call, more) {
    const usual = { level: "click", holder: this.holder, hold_ms: 60_000, expiry_ms: 600_000 };
    return this.ask("requests", { call, ...usual, ...more });
  }

  redeem(id, call) {
    return this.ask(`requests/${id}/redeem`, { holder: this.holder, call: termsOf(call) });
  }
}
