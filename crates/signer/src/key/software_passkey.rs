//! A WebAuthn authenticator in software, from the `passkey` crate.

use async_trait::async_trait;
use passkey::authenticator::{Authenticator, UiHint, UserCheck, UserValidationMethod};
use passkey::client::{Client, DefaultClientData};
use passkey::crypto::coset::{CborSerializable, CoseKey};
use passkey::crypto::rust_crypto::RustCryptoBackend;
use passkey::types::Passkey;
use passkey::types::ctap2::{Aaguid, Ctap2Error};
use sayso_protocol::{
    Assertion, Base64, Code, Digest, RELYING_PARTY, Refusal, Registration, random,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;
use zeroize::Zeroizing;

use super::seal::damaged;

/// Makes a credential, and returns its registration and its private key in COSE form.
pub(super) async fn create(name: &str) -> Result<(Registration, Zeroizing<Vec<u8>>), Refusal> {
    let mut client = Client::new(authenticator(None)).allows_insecure_localhost(true);
    let options = public_key(json!({
        "rp": { "id": RELYING_PARTY, "name": "Sayso" },
        "user": { "id": random::<16>(), "name": name, "displayName": name },
        "challenge": random::<32>(),
        "pubKeyCredParams": [{ "type": "public-key", "alg": -7 }],
        "authenticatorSelection": { "userVerification": "required" },
    }));
    let made = client.register(&origin(), options, DefaultClientData).await.map_err(failed)?;
    let passkey =
        client.authenticator().store().as_ref().ok_or_else(|| failed("no key was kept"))?;
    let registration = Registration {
        credential_id: Base64(made.raw_id.into()),
        client_data: Base64(made.response.client_data_json.into()),
        attestation_object: Base64(made.response.attestation_object.into()),
    };
    Ok((registration, Zeroizing::new(passkey.key.clone().to_vec().map_err(damaged)?)))
}

pub(super) async fn assert(
    registration: &Registration,
    key: &[u8],
    challenge: Digest,
) -> Result<Assertion, Refusal> {
    let passkey = Passkey {
        key: CoseKey::from_slice(key).map_err(damaged)?,
        credential_id: registration.credential_id.0.clone().into(),
        rp_id: RELYING_PARTY.into(),
        user_handle: None,
        username: None,
        user_display_name: None,
        // Single use rests on the request id, not on a counter.
        counter: None,
        extensions: Default::default(),
    };
    let mut client = Client::new(authenticator(Some(passkey))).allows_insecure_localhost(true);
    let options = public_key(json!({
        "rpId": RELYING_PARTY,
        "challenge": challenge.0,
        "allowCredentials": [{ "type": "public-key", "id": registration.credential_id }],
        "userVerification": "required",
    }));
    let made = client.authenticate(&origin(), options, DefaultClientData).await.map_err(failed)?;
    Ok(Assertion {
        authenticator_data: Base64(made.response.authenticator_data.into()),
        client_data: Base64(made.response.client_data_json.into()),
        signature: Base64(made.response.signature.into()),
    })
}

fn origin() -> Url {
    Url::parse(&format!("http://{RELYING_PARTY}")).expect("the relying party is a host name")
}

/// The options that a web page would pass to `navigator.credentials`.
fn public_key<T: DeserializeOwned>(options: serde_json::Value) -> T {
    serde_json::from_str(&json!({ "publicKey": options }).to_string())
        .expect("the options are WebAuthn's")
}

fn authenticator(
    passkey: Option<Passkey>,
) -> Authenticator<Option<Passkey>, Unsealed, RustCryptoBackend> {
    Authenticator::new(Aaguid::new_empty(), passkey, Unsealed, RustCryptoBackend)
}

fn failed(error: impl std::fmt::Debug) -> Refusal {
    Code::KeyUnavailable.because(format!("The software passkey failed: {error:?}."))
}

/// The person was verified when their passphrase unsealed the key. A verifier learns nothing from
/// these flags, and reads the statement's level instead.
struct Unsealed;

#[async_trait]
impl UserValidationMethod for Unsealed {
    type PasskeyItem = Passkey;

    async fn check_user<'a>(
        &self,
        _: UiHint<'a, Passkey>,
        _: bool,
        _: bool,
    ) -> Result<UserCheck, Ctap2Error> {
        Ok(UserCheck { presence: true, verification: true })
    }

    fn is_presence_enabled(&self) -> bool {
        true
    }

    fn is_verification_enabled(&self) -> Option<bool> {
        Some(true)
    }
}
