// Runs one WebAuthn ceremony, and hands the result to the app. The review is never here.

/** @typedef {{ challenge: string, credential?: string, user?: string, name?: string }} Options */

const status = /** @type {HTMLElement} */ (document.querySelector("p"));
const button = /** @type {HTMLButtonElement} */ (document.querySelector("button"));

/** @param {string} text Unpadded base64url. */
const decode = (text) =>
  Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer} bytes */
const encode = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

/** @param {Options} options */
async function create({ challenge, user = "", name = "" }) {
  const made = await navigator.credentials.create({
    publicKey: {
      challenge: decode(challenge),
      rp: { id: location.hostname, name: "Sayso" },
      user: { id: decode(user), name: `${name} (Sayso)`, displayName: name },
      // ES256, and RS256 for Windows Hello.
      pubKeyCredParams: [-7, -257].map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { userVerification: "required", residentKey: "preferred" },
    },
  });
  const { rawId, response } = /** @type {PublicKeyCredential} */ (made);
  return {
    credential_id: encode(rawId),
    client_data: encode(response.clientDataJSON),
    attestation_object: encode(
      /** @type {AuthenticatorAttestationResponse} */ (response).attestationObject,
    ),
  };
}

/** @param {Options} options */
async function sign({ challenge, credential = "" }) {
  const made = await navigator.credentials.get({
    publicKey: {
      challenge: decode(challenge),
      allowCredentials: [{ type: "public-key", id: decode(credential) }],
      userVerification: "required",
    },
  });
  const response = /** @type {AuthenticatorAssertionResponse} */ (
    /** @type {PublicKeyCredential} */ (made).response
  );
  return {
    authenticator_data: encode(response.authenticatorData),
    client_data: encode(response.clientDataJSON),
    signature: encode(response.signature),
  };
}

/** @param {Options} options */
async function run(options) {
  button.hidden = true;
  let body;
  try {
    body = JSON.stringify(await (options.credential ? sign(options) : create(options)));
    status.textContent = "Done. You can close this page, and go back to Sayso.";
  } catch (error) {
    body = String(error);
    status.textContent = "Nothing was signed. You can close this page, and try again from Sayso.";
  }
  await fetch("answer", { method: "POST", body });
}

const given = await fetch("options", { method: "POST" });
if (given.ok) {
  const options = await given.json();
  // Safari starts a ceremony only from a click.
  button.addEventListener("click", () => run(options));
  button.disabled = false;
  button.focus();
} else {
  button.hidden = true;
  status.textContent = "This page has been used. Start again from Sayso.";
}
