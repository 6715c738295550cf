//! One `[targets.NAME.attestation]` table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, bail, ensure};
use sayso_attest::web::Endpoint;
use sayso_attest::{Algorithm, Attestor, Introspection, Policy, Remote, Source, SystemClock};
use sayso_protocol::Principal;
use serde::Deserialize;

use super::values;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttestationConfig {
    url: Option<Endpoint>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    file: Option<PathBuf>,
    command: Option<Vec<String>>,
    issuer: String,
    audience: String,
    jwks: Jwks,
    algorithm: Option<Algorithm>,
    introspection: Option<Endpoint>,
    client_id: Option<String>,
    client_secret: Option<String>,
    #[serde(default, with = "humantime_serde")]
    margin: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    max_age: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    budget: Option<Duration>,
}

impl AttestationConfig {
    pub fn check(&self) -> Result<()> {
        let sources = [self.url.is_some(), self.file.is_some(), self.command.is_some()];
        ensure!(
            sources.iter().filter(|given| **given).count() == 1,
            "The attestation needs one of `url`, `file` and `command`."
        );
        ensure!(
            self.client_id.is_some() == self.client_secret.is_some(),
            "`client_id` and `client_secret` go together."
        );
        ensure!(
            self.introspection.is_some() || self.client_id.is_none(),
            "`client_id` is for `introspection`."
        );
        Ok(())
    }

    pub fn attestor(&self, subject: Principal, base: &Path) -> Result<Attestor> {
        let attestation = match (self.url.clone(), &self.file, self.command.as_deref()) {
            (Some(url), ..) => {
                Source::url(url, values::headers(&self.headers)?).map_err(Error::msg)?
            }
            (_, Some(file), _) => Source::File(base.join(file)),
            (.., Some([program, args @ ..])) => values::command_source(program, args, base),
            _ => bail!("The attestation's `command` is empty."),
        };
        let jwks = self.jwks.source(base)?;
        let secret = self.client_secret.as_deref().map(values::expand).transpose()?;
        let credentials = self.client_id.clone().zip(secret.map(Into::into));
        let introspection =
            self.introspection.clone().map(|url| Introspection::new(url, credentials));
        let issuer = Remote {
            attestation,
            jwks,
            introspection: introspection.transpose().map_err(Error::msg)?,
        };

        let usual = Policy::new(self.issuer.clone(), self.audience.clone(), subject);
        let policy = Policy {
            algorithm: self.algorithm,
            margin: self.margin.unwrap_or(usual.margin),
            max_age: self.max_age.unwrap_or(usual.max_age),
            budget: self.budget.unwrap_or(usual.budget),
            ..usual
        };
        Ok(Attestor::new(policy, Box::new(issuer), Arc::new(SystemClock)))
    }
}

/// Where an issuer's keys are.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub enum Jwks {
    Url(Endpoint),
    File(PathBuf),
}

impl TryFrom<String> for Jwks {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains("://") { text.parse().map(Self::Url) } else { Ok(Self::File(text.into())) }
    }
}

impl Jwks {
    pub fn source(&self, base: &Path) -> Result<Source> {
        match self {
            Self::Url(url) => Source::url(url.clone(), Default::default()).map_err(Error::msg),
            Self::File(file) => Ok(Source::File(base.join(file))),
        }
    }
}
