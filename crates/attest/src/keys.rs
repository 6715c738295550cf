//! An issuer's key set (RFC 7517), and verifying a JWT's signature under it.

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Deadline, Reading};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Algorithm {
    EdDSA,
    ES256,
    RS256,
}

impl From<Algorithm> for jsonwebtoken::Algorithm {
    fn from(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::EdDSA => Self::EdDSA,
            Algorithm::ES256 => Self::ES256,
            Algorithm::RS256 => Self::RS256,
        }
    }
}

/// The algorithm comes from the key, never from the token (RFC 8725, section 3.1).
struct Key {
    id: Option<String>,
    algorithm: Algorithm,
    key: DecodingKey,
}

/// Keys are kept only until a deadline, so that one which the issuer withdraws stops working.
#[derive(Default)]
pub(crate) struct KeyCache(Option<(Vec<Key>, Deadline)>);

impl KeyCache {
    /// Keys of other kinds and uses are passed over (RFC 7517, section 5).
    pub fn fill(
        &mut self,
        text: &str,
        only: Option<Algorithm>,
        until: Deadline,
    ) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Value>,
        }
        let set: Set = serde_json::from_str(text)
            .map_err(|error| format!("the JWKS is not valid: {error}"))?;
        let keys = set.keys.into_iter().filter_map(Key::parse);
        self.0 = Some((
            keys.filter(|key| only.is_none_or(|only| key.algorithm == only)).collect(),
            until,
        ));
        Ok(())
    }

    pub fn last_for(&self, duration: std::time::Duration, now: Reading) -> bool {
        self.0.as_ref().is_some_and(|(_, until)| until.left(now) > duration)
    }

    /// The token's claims, of which none has been checked. An error completes "the token ...".
    pub fn verify<T: DeserializeOwned>(&self, token: &str, now: Reading) -> Result<T, String> {
        let keys =
            self.0.iter().filter(|(_, until)| !until.has_passed(now)).flat_map(|(keys, _)| keys);
        let header = jsonwebtoken::decode_header(token).map_err(|_| "is not a signed JWT")?;
        if header.crit.is_some() {
            return Err("has critical header parameters, which are not supported".into());
        }
        let fits = |key: &&Key| {
            header.alg == key.algorithm.into()
                && (header.kid.is_none() || key.id.is_none() || header.kid == key.id)
        };
        let mut rules = Validation::new(header.alg);
        rules.required_spec_claims.clear();
        (rules.validate_exp, rules.validate_aud) = (false, false);
        let verified = |key: &Key| jsonwebtoken::decode::<Value>(token, &key.key, &rules).ok();
        let token = keys.filter(fits).find_map(verified);
        let claims = token.ok_or("is not signed by any of the issuer's keys")?.claims;
        serde_json::from_value(claims).map_err(|error| format!("has unusable claims: {error}"))
    }
}

impl Key {
    fn parse(jwk: Value) -> Option<Self> {
        let field = |name| jwk.get(name).and_then(Value::as_str);
        // SPIFFE bundles mark their JWT keys `jwt-svid`.
        if !matches!(field("use"), None | Some("sig" | "jwt-svid")) {
            return None;
        }
        let algorithm = match (field("kty")?, field("crv"), field("alg")) {
            ("OKP", Some("Ed25519"), None | Some("EdDSA")) => Algorithm::EdDSA,
            ("EC", Some("P-256"), None | Some("ES256")) => Algorithm::ES256,
            ("RSA", _, None | Some("RS256")) => Algorithm::RS256,
            _ => return None,
        };
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        Some(Self { id: jwk.common.key_id, algorithm, key })
    }
}
