//! A real issuer: attestations and keys from a URL, a file or a command, and RFC 7662 introspection.

use std::fmt;
use std::path::PathBuf;
use std::process::Stdio;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::Issuer;
use crate::web::{self, Endpoint};

/// Far more than any JWT or key set needs.
const LIMIT: usize = 1 << 20;

pub enum Source {
    Url {
        endpoint: Endpoint,
        headers: HeaderMap,
        client: reqwest::Client,
    },
    File(PathBuf),
    /// A program and its arguments. It prints the text, and exits 0.
    Command(String, Vec<String>),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url { endpoint, .. } => endpoint.fmt(f),
            Self::File(path) => path.display().fmt(f),
            Self::Command(program, _) => program.fmt(f),
        }
    }
}

impl Source {
    pub fn url(endpoint: Endpoint, headers: HeaderMap) -> Result<Self, String> {
        Ok(Self::Url { client: endpoint.client()?, endpoint, headers })
    }

    /// Without the line end or byte-order mark that an editor or a shell may have added.
    pub async fn read(&self) -> Result<String, String> {
        let text = match self {
            Self::Url { endpoint, headers, client } => {
                web::fetch(client.get(endpoint.url().clone()).headers(headers.clone()), LIMIT).await
            }
            Self::File(path) => {
                let read = async { bounded(tokio::fs::File::open(path).await?).await };
                read.await.map_err(|error| error.to_string())
            }
            Self::Command(program, args) => run(program, args).await.map_err(|e| e.to_string()),
        };
        let text = text.map_err(|why| format!("reading {self} failed: {why}"))?;
        Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
    }
}

async fn bounded(input: impl AsyncRead + Unpin) -> std::io::Result<String> {
    let mut text = String::new();
    if input.take(LIMIT as u64 + 1).read_to_string(&mut text).await? > LIMIT {
        return Err(std::io::Error::other(format!("it is past the limit of {LIMIT} bytes")));
    }
    Ok(text)
}

async fn run(program: &str, args: &[String]) -> std::io::Result<String> {
    let mut command = tokio::process::Command::new(program);
    command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let text = bounded(child.stdout.take().expect("its output is piped")).await?;
    match child.wait().await? {
        status if status.success() => Ok(text),
        status => Err(std::io::Error::other(format!("it ended with {status}"))),
    }
}

pub struct Introspection {
    endpoint: Endpoint,
    client: reqwest::Client,
    /// A client id and its secret.
    credentials: Option<(String, SecretString)>,
}

impl Introspection {
    pub fn new(
        endpoint: Endpoint,
        credentials: Option<(String, SecretString)>,
    ) -> Result<Self, String> {
        Ok(Self { client: endpoint.client()?, endpoint, credentials })
    }

    pub async fn is_active(&self, token: &str) -> Result<bool, String> {
        #[derive(Deserialize)]
        struct Answer {
            active: bool,
        }

        let mut request = self.client.post(self.endpoint.url().clone()).form(&[("token", token)]);
        if let Some((id, secret)) = &self.credentials {
            // RFC 6749, section 2.3.1: each half is form-encoded first.
            let encode = |text: &str| {
                String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()))
            };
            request = request.basic_auth(encode(id), Some(encode(secret.expose_secret())));
        }
        let answer = web::fetch(request.header("accept", "application/json"), LIMIT).await;
        answer
            .and_then(|text| {
                serde_json::from_str::<Answer>(&text).map_err(|error| error.to_string())
            })
            .map(|answer| answer.active)
            .map_err(|why| format!("introspection at {} failed: {why}", self.endpoint))
    }
}

pub struct Remote {
    pub attestation: Source,
    pub jwks: Source,
    pub introspection: Option<Introspection>,
}

#[async_trait]
impl Issuer for Remote {
    async fn attestation(&self) -> Result<String, String> {
        self.attestation.read().await
    }

    async fn jwks(&self) -> Result<String, String> {
        self.jwks.read().await
    }

    fn introspects(&self) -> bool {
        self.introspection.is_some()
    }

    async fn is_active(&self, token: &str) -> Result<bool, String> {
        self.introspection.as_ref().ok_or("no introspection is configured")?.is_active(token).await
    }
}
