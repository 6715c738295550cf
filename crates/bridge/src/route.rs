//! How a target is reached.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use sayso_attest::web::Endpoint;
use sayso_protocol::Refusal;

use crate::A2aVersion;

/// How to start an MCP server on stdio.
#[derive(Clone)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub folder: PathBuf,
}

/// A header whose value changes while the bridge runs.
#[async_trait]
pub trait Credential: Send + Sync {
    async fn header(&self) -> Result<(HeaderName, HeaderValue), Refusal>;
    /// The target has answered 401 to `sent`. Returns whether there is now another value to try.
    async fn renew(&self, sent: &HeaderMap) -> Result<bool, Refusal>;
    /// What to do when the target refuses it, given the target's `WWW-Authenticate`.
    fn remedy(&self, _challenge: &str) -> Option<String> {
        None
    }
}

/// What goes to a target with every request. A caller's own token never does.
#[derive(Clone, Default)]
pub struct Headers {
    pub fixed: HeaderMap,
    pub changing: Vec<Arc<dyn Credential>>,
}

pub enum Route {
    Stdio(Launch),
    Mcp {
        url: Endpoint,
        headers: Headers,
    },
    A2a {
        url: Endpoint,
        /// Needed only if the agent's card points away from the origin of `url`.
        endpoint: Option<Endpoint>,
        /// Needed only if the card does not tell.
        version: Option<A2aVersion>,
        headers: Headers,
    },
}

impl Route {
    /// As a person is shown it, and as pins and approvals are bound to it.
    pub fn location(&self) -> String {
        match self {
            Self::Stdio(Launch { program, args, .. }) => {
                let is_plain = |c: char| c.is_alphanumeric() || "-_./:@=+,\\".contains(c);
                let word = |word: &String| match !word.is_empty() && word.chars().all(is_plain) {
                    true => word.clone(),
                    false => format!("{word:?}"),
                };
                std::iter::once(program).chain(args).map(word).collect::<Vec<_>>().join(" ")
            }
            Self::Mcp { url, .. } | Self::A2a { url, endpoint: None, .. } => url.without_secrets(),
            Self::A2a { endpoint: Some(endpoint), .. } => endpoint.without_secrets(),
        }
    }

    pub(crate) fn folder(&self) -> Option<String> {
        match self {
            Self::Stdio(launch) => Some(launch.folder.display().to_string()),
            _ => None,
        }
    }

    /// What a pin is bound to. `node server.js` is another program in another folder, where
    /// `npx some-server` is not, and should not need a pin for each project.
    pub(crate) fn pinned_location(&self) -> String {
        let Self::Stdio(Launch { program, args, folder, .. }) = self else {
            return self.location();
        };
        let is_here = |word: &String| {
            !word.is_empty() && Path::new(word).is_relative() && folder.join(word).exists()
        };
        match std::iter::once(program).chain(args).any(is_here) {
            true => format!("{} (in {})", self.location(), folder.display()),
            false => self.location(),
        }
    }
}

/// What the A2A agent at a URL calls itself. An error says why it cannot be used.
pub async fn agent_name(url: &Endpoint) -> Result<String, Refusal> {
    let agent = crate::back::a2a::Agent::new(url, None, None, &Headers::default());
    let card =
        agent.map_err(|why| sayso_protocol::Code::TargetUnavailable.because(why))?.card().await?;
    Ok(card.members().string("name").unwrap_or_default().into_owned())
}
