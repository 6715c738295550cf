//! Signing JWTs as an issuer would.

use std::sync::LazyLock;

use ed25519_dalek::SigningKey;
use ed25519_dalek::pkcs8::EncodePrivateKey;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use sayso_attest::Policy;
use sayso_protocol::{Base64, Principal};
use serde_json::json;

pub const ISSUER: &str = "https://id.example";
pub const AUDIENCE: &str = "sayso";
pub const TARGET: &str = "spiffe://example/records";

static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&[3; 32]));

pub fn jwks() -> String {
    let x = Base64(KEY.verifying_key().to_bytes().to_vec());
    json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "x": x }] }).to_string()
}

/// Times are in seconds.
pub fn token(subject: &str, iat: i64, exp: i64) -> String {
    let claims = json!({ "iss": ISSUER, "aud": AUDIENCE, "sub": subject, "iat": iat, "exp": exp });
    let key = EncodingKey::from_ed_der(KEY.to_pkcs8_der().unwrap().as_bytes());
    jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &key).unwrap()
}

pub fn policy() -> Policy {
    Policy::new(ISSUER.into(), AUDIENCE.into(), Principal(TARGET.into()))
}
