//! WebAuthn credentials and assertions, verified by `webauthn-rs`.
//!
//! That library picks its own random challenges, where Sayso's is the digest of a statement. So
//! each ceremony is started as usual, and the challenge is then replaced in its serialised state.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use webauthn_rs::prelude::{Passkey, Url, Uuid, Webauthn, WebauthnBuilder};

use crate::{Base64, Code, Digest, Refusal};

/// The relying party id of every credential: they are made on a page served from this host name.
pub const RELYING_PARTY: &str = "localhost";

type Failure = Box<dyn std::error::Error>;

/// A credential as its authenticator registered it. Keeping these bytes, not a library's reading
/// of them, lets any WebAuthn implementation verify an approval later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    pub credential_id: Base64,
    pub client_data: Base64,
    pub attestation_object: Base64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    pub authenticator_data: Base64,
    pub client_data: Base64,
    pub signature: Base64,
}

#[derive(Deserialize)]
struct ClientData {
    origin: Url,
    challenge: Base64,
}

/// A registered key, bound to the origin that it was registered from, port included.
pub(crate) struct Credential {
    party: Webauthn,
    id: Base64,
    passkey: Passkey,
}

impl Registration {
    /// The registration's own challenge is taken as it stands, so this only yields the public key.
    /// Enrolment proves possession with an assertion.
    pub(crate) fn credential(&self) -> Result<Credential, Refusal> {
        let register = || -> Result<Credential, Failure> {
            let client: ClientData = serde_json::from_slice(&self.client_data.0)?;
            let party = WebauthnBuilder::new(RELYING_PARTY, &client.origin)?.build()?;
            let (_, state) =
                party.start_passkey_registration(Uuid::nil(), "sayso", "sayso", None)?;
            let response = json!({
                "clientDataJSON": self.client_data,
                "attestationObject": self.attestation_object,
            });
            let passkey = party.finish_passkey_registration(
                &public_key_credential(&self.credential_id, response)?,
                &with_challenge(&state, "/rs/challenge", client.challenge)?,
            )?;
            Ok(Credential { party, id: self.credential_id.clone(), passkey })
        };
        register().map_err(|error| {
            Code::InvalidRequest.because(format!("The passkey's registration fails: {error}."))
        })
    }
}

impl Credential {
    pub(crate) fn verify(&self, challenge: Digest, assertion: &Assertion) -> Result<(), Failure> {
        let passkeys = std::slice::from_ref(&self.passkey);
        let (_, state) = self.party.start_passkey_authentication(passkeys)?;
        let response = json!({
            "authenticatorData": assertion.authenticator_data,
            "clientDataJSON": assertion.client_data,
            "signature": assertion.signature,
        });
        self.party.finish_passkey_authentication(
            &public_key_credential(&self.id, response)?,
            &with_challenge(&state, "/ast/challenge", Base64(challenge.0.to_vec()))?,
        )?;
        Ok(())
    }
}

fn public_key_credential<T: DeserializeOwned>(
    id: &Base64,
    response: serde_json::Value,
) -> Result<T, Failure> {
    let credential = json!({ "id": id, "rawId": id, "type": "public-key", "response": response });
    Ok(serde_json::from_value(credential)?)
}

fn with_challenge<T>(state: &T, pointer: &str, challenge: Base64) -> Result<T, Failure>
where
    T: Serialize + DeserializeOwned,
{
    let mut state = serde_json::to_value(state)?;
    *state.pointer_mut(pointer).ok_or("the ceremony's state has no challenge")? = json!(challenge);
    Ok(serde_json::from_value(state)?)
}
