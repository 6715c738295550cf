//! The freshness decision. It is pure: the claims and the time go in, and a verdict comes out.

use std::time::Duration;

use sayso_protocol::{Principal, Timestamp};
use serde::Deserialize;

use crate::Algorithm;

/// What an attestation must say, and how recent it must be.
#[derive(Clone, Debug)]
pub struct Policy {
    pub issuer: String,
    pub audience: String,
    pub subject: Principal,
    /// Each key is good for one algorithm only. This narrows the keys to those of one.
    pub algorithm: Option<Algorithm>,
    /// How much life an attestation must have left. Two to three times the expected clock skew.
    pub margin: Duration,
    /// Without introspection, the longest that a revocation can go unnoticed.
    pub max_age: Duration,
    /// How long re-attesting and introspection may take, together.
    pub budget: Duration,
}

impl Policy {
    pub fn new(issuer: String, audience: String, subject: Principal) -> Self {
        let [margin, max_age, budget] = [5, 300, 1].map(Duration::from_secs);
        Self { issuer, audience, subject, algorithm: None, margin, max_age, budget }
    }
}

/// The claims of a JWT whose signature has been verified.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Claims {
    iss: Option<String>,
    sub: Option<String>,
    aud: Option<Audience>,
    exp: f64,
    iat: Option<f64>,
    nbf: Option<f64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Many(Vec<String>),
}

/// Each message completes "the attestation ...".
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Stale {
    #[error("has another {0} than the configured one")]
    Foreign(&'static str),
    #[error("has expired")]
    Expired,
    #[error("expires within the margin")]
    WithinMargin,
    #[error("is dated in the future")]
    NotYet,
    #[error("has no `iat`, and no introspection is configured")]
    Undated,
    #[error("is older than max_age")]
    TooOld,
    #[error("was fetched before this host's clock was set back")]
    ClockSetBack,
}

impl Claims {
    pub fn expires_at(&self) -> Timestamp {
        Timestamp::from_seconds(self.exp)
    }

    pub fn issued_at(&self) -> Option<Timestamp> {
        self.iat.map(Timestamp::from_seconds)
    }

    /// The last instant at which these claims are fresh, if they are so `now`. `introspected`
    /// says that revocation is ruled out by asking the issuer, and not by age.
    pub fn fresh_until(
        &self,
        policy: &Policy,
        introspected: bool,
        now: Timestamp,
    ) -> Result<Timestamp, Stale> {
        if self.subject(&policy.issuer, &policy.audience)? != policy.subject.0 {
            return Err(Stale::Foreign("subject"));
        }
        self.check_started(now + policy.margin)?;
        let until = self.expires_at() - policy.margin;
        if now > until {
            return Err(if now >= self.expires_at() {
                Stale::Expired
            } else {
                Stale::WithinMargin
            });
        }
        if introspected {
            return Ok(until);
        }
        match self.issued_at().ok_or(Stale::Undated)? + policy.max_age {
            oldest if now > oldest => Err(Stale::TooOld),
            oldest => Ok(until.min(oldest)),
        }
    }

    /// The subject, if the issuer and the audience are the given ones.
    pub fn subject(&self, issuer: &str, audience: &str) -> Result<&str, Stale> {
        let audiences = match &self.aud {
            Some(Audience::One(one)) => std::slice::from_ref(one),
            Some(Audience::Many(many)) => many,
            None => &[],
        };
        if self.iss.as_deref() != Some(issuer) {
            return Err(Stale::Foreign("issuer"));
        }
        if !audiences.iter().any(|named| named == audience) {
            return Err(Stale::Foreign("audience"));
        }
        self.sub.as_deref().ok_or(Stale::Foreign("subject"))
    }

    pub fn check_started(&self, by: Timestamp) -> Result<(), Stale> {
        let starts = [self.iat, self.nbf].into_iter().flatten().map(Timestamp::from_seconds);
        if starts.max().is_some_and(|start| start > by) { Err(Stale::NotYet) } else { Ok(()) }
    }
}
