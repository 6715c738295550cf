//! The vault's key, and the grants that it mints: short-lived JWTs that carry the approvals.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};
use serde::{Deserialize, Serialize};

use crate::encoding::as_text;
use crate::standing::Standing;
use crate::{Approval, Base64, Code, Digest, Json, Principal, Refusal, RequestId, Timestamp, json};

/// Keeps a grant apart from any other JWT under the same key (RFC 8725, section 3.11).
const TYPE: &str = "sayso-grant+jwt";
const LIFETIME: Duration = Duration::from_secs(60);

/// A vault's public key. It identifies the vault in TLS, and verifies its grants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VaultKey(pub VerifyingKey);

impl VaultKey {
    pub fn id(&self) -> Digest {
        Digest::of(self.0.as_bytes())
    }
}

impl fmt::Display for VaultKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Base64(self.0.as_bytes().to_vec()).fmt(f)
    }
}

impl FromStr for VaultKey {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        VerifyingKey::try_from(text.parse::<Base64>()?.0.as_slice())
            .map(Self)
            .map_err(|_| Code::InvalidRequest.because("The vault's key is not an Ed25519 key."))
    }
}

as_text!(VaultKey);

/// A grant's claims. Times are in seconds, as in any JWT.
#[derive(Debug, Serialize, Deserialize)]
pub struct Grant {
    /// The vault's id.
    pub iss: Digest,
    /// The target's principal.
    pub aud: Principal,
    pub jti: RequestId,
    pub iat: i64,
    pub exp: i64,
    pub approvals: Vec<Approval>,
    /// Present if the approvals are of these bounds, and not of the call itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<StandingGrant>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StandingGrant {
    /// The request in which the bounds were signed.
    pub id: RequestId,
    /// Their JSON.
    pub bounds: String,
}

impl StandingGrant {
    pub fn bounds(&self) -> Result<Standing, Refusal> {
        Json::parse(self.bounds.as_bytes())?.decode()
    }
}

impl Grant {
    /// Checks the signature, type, issuer, audience and length of life. The caller checks `exp`
    /// against its own clock.
    pub fn open(token: &str, vault: &VaultKey, audience: &Principal) -> Result<Self, Refusal> {
        let refuse = |why: &str| Code::InvalidGrant.because(format!("The grant {why}."));
        let mut rules = Validation::new(Algorithm::EdDSA);
        (rules.validate_exp, rules.validate_aud) = (false, false);
        let key = DecodingKey::from_ed_der(vault.0.as_bytes());
        let opened = jsonwebtoken::decode::<Self>(token, &key, &rules)
            .map_err(|error| refuse(&format!("does not verify under the vault's key: {error}")))?;
        let grant = opened.claims;
        if opened.header.typ.as_deref() != Some(TYPE) || grant.iss != vault.id() {
            return Err(refuse("has the wrong type or issuer"));
        }
        if grant.expires_at() > grant.issued_at() + LIFETIME {
            return Err(refuse("lasts longer than 60 s"));
        }
        if grant.aud != *audience {
            return Err(Code::WrongTarget.because("The grant was minted for another target."));
        }
        Ok(grant)
    }

    pub fn issued_at(&self) -> Timestamp {
        Timestamp(self.iat.saturating_mul(1000))
    }

    pub fn expires_at(&self) -> Timestamp {
        Timestamp(self.exp.saturating_mul(1000))
    }
}

/// Mints grants with the vault's private key.
pub struct Minter {
    vault: Digest,
    key: SigningKey,
    header: Base64,
}

impl Minter {
    pub fn new(key: &SigningKey) -> Self {
        let header = Header { typ: Some(TYPE.to_owned()), ..Header::new(Algorithm::EdDSA) };
        Self { vault: VaultKey(key.verifying_key()).id(), key: key.clone(), header: part(&header) }
    }

    /// The grant ends no later than `approved_until`.
    pub fn mint(
        &self,
        request: RequestId,
        audience: Principal,
        (approvals, standing): (Vec<Approval>, Option<StandingGrant>),
        now: Timestamp,
        approved_until: Timestamp,
    ) -> String {
        let (iat, exp) = (now.seconds(), approved_until.min(now + LIFETIME).seconds());
        let grant =
            Grant { iss: self.vault, aud: audience, jti: request, iat, exp, approvals, standing };
        // RFC 7515, section 7.1. `jsonwebtoken::encode` would derive the public key anew each time.
        let signed = format!("{}.{}", self.header, part(&grant));
        format!("{signed}.{}", Base64(self.key.sign(signed.as_bytes()).to_vec()))
    }
}

fn part(value: &impl Serialize) -> Base64 {
    Base64(json::text_of(value).into_bytes())
}
