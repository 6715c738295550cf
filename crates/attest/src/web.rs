//! Reaching other parties over HTTP: TLS off loopback, no redirects, no retries, bounded answers.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use reqwest::{Client, Response};
use sayso_protocol::{Digest, root_cause};
use serde::Deserialize;
use url::{Host, Url};

/// A URL that is `https`, or plain `http` to this host, and has no password in it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(Url);

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let endpoint = Self(text.parse().map_err(|error| format!("this is not a URL: {error}"))?);
        match endpoint.0.scheme() {
            _ if endpoint.0.password().is_some() || !endpoint.0.username().is_empty() => {
                Err("a URL may not hold credentials; put them in `headers`".into())
            }
            "https" => Ok(endpoint),
            "http" if endpoint.is_loopback() => Ok(endpoint),
            _ => Err("a URL must start with https://, or with http:// for loopback only".into()),
        }
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Leaves out the query, where some services put a secret.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[..url::Position::AfterPath])
    }
}

impl Endpoint {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// The whole URL, for people to read. A value in its query that is named like a secret gives way
    /// to the start of its digest, which still tells one account from another.
    pub fn without_secrets(&self) -> String {
        const SIGNS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "sig", "credential"];
        let masked = |pair: &str| match pair.split_once('=') {
            Some((name, value)) if SIGNS.iter().any(|it| name.to_lowercase().contains(it)) => {
                format!("{name}=(hidden:{:.16})", Digest::of(value).to_string())
            }
            _ => pair.to_owned(),
        };
        let mut url = self.0.clone();
        let query =
            self.0.query().map(|it| it.split('&').map(masked).collect::<Vec<_>>().join("&"));
        url.set_query(query.as_deref());
        url.into()
    }

    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    /// A client for this endpoint. A redirect or a retry would send a mutation twice.
    pub fn client(&self) -> Result<Client, String> {
        let builder = self.builder();
        // Spares loading the system's certificates.
        let builder = if self.0.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
        builder.build().map_err(|error| root_cause(&error))
    }

    /// The same, for following this endpoint's word to other hosts.
    pub fn client_for_any_host(&self) -> Result<Client, String> {
        self.builder().build().map_err(|error| root_cause(&error))
    }

    fn builder(&self) -> reqwest::ClientBuilder {
        install_tls();
        let builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(10))
            // Node and uvicorn close idle connections after 5 s. A call that raced such a close
            // would have an unknown outcome.
            .pool_idle_timeout(Duration::from_secs(4))
            .user_agent(concat!("sayso/", env!("CARGO_PKG_VERSION")));
        if self.is_loopback() { builder.no_proxy() } else { builder }
    }
}

/// Chooses the cryptography for every HTTP client in the process.
#[allow(deprecated, reason = "deprecated for want of post-quantum key exchange, and still kept")]
pub fn install_tls() {
    // An error only means that a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("its answer is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("{0}")]
    Broken(String),
}

/// Reads a whole body as text, giving up as soon as it is past `limit`.
pub async fn text(mut response: Response, limit: usize) -> Result<String, BodyError> {
    let expected = response.content_length().unwrap_or(0);
    if expected > limit as u64 {
        return Err(BodyError::TooLarge(limit));
    }
    let mut body = Vec::with_capacity(expected as usize + 1);
    while let Some(chunk) = response.chunk().await.map_err(|e| BodyError::Broken(root_cause(&e)))? {
        if body.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    String::from_utf8(body).map_err(|_| BodyError::Broken("its answer is not UTF-8".into()))
}

/// Sends a request whose only good answer is a success with a body of at most `limit` bytes.
pub async fn fetch(request: reqwest::RequestBuilder, limit: usize) -> Result<String, String> {
    let response = request.send().await.map_err(|error| root_cause(&error))?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    text(response, limit).await.map_err(|error| error.to_string())
}
