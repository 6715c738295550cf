// Grants that a test signs itself with a vault's key, as a hostile vault would.

import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { SignJWT } from "jose";
import { localVault } from "./outsider.mjs";

/** The recorder's `write`, as a guard expects to find it in an approval. */
export const WRITE_TOOL = {
  name: "write",
  description: "Edition 1",
  inputSchema: { type: "object" },
  annotations: { readOnlyHint: false },
};

export function vaultKey(home) {
  const key = readFileSync(home.path("vault", "vault.key"));
  return createPrivateKey({ key, format: "der", type: "pkcs8" });
}

/** A grant from the home's vault that is good for a minute, unless `claims` say otherwise. */
export function mintGrant(home, claims, key = vaultKey(home)) {
  const iat = Math.floor(Date.now() / 1000);
  return new SignJWT({ iss: localVault(home).id, iat, exp: iat + 60, ...claims })
    .setProtectedHeader({ alg: "EdDSA", typ: "sayso-grant+jwt" })
    .sign(key);
}
