//! What a bridge is told about its vault and its targets, and the state that it keeps for each.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use reqwest::header::HeaderMap;
use sayso_attest::web::Endpoint;
use sayso_attest::{Attestor, Clock};
use sayso_protocol::trust::Rule;
use sayso_protocol::{Code, Level, Principal, Refusal};
use sayso_vault_client::Client;
use tokio_util::task::TaskTracker;
use wildmatch::WildMatch;

use crate::back::Connector;
use crate::gate::{Gate, Pins};

/// A vault that may still be starting, so that a target need not wait for it.
#[derive(Clone)]
pub struct VaultSource(Shared<BoxFuture<'static, Result<Client, Refusal>>>);

impl VaultSource {
    pub fn new(client: impl Future<Output = Result<Client, Refusal>> + Send + 'static) -> Self {
        Self(client.boxed().shared())
    }

    pub async fn client(&self) -> Result<Client, Refusal> {
        self.0.clone().await
    }
}

/// What all of one bridge's targets share.
#[derive(Clone)]
pub struct Bridge {
    pub vault: VaultSource,
    pub clock: Arc<dyn Clock>,
    /// How long a call waits before its request is parked.
    pub hold: Duration,
    /// How long a request and its approval last.
    pub expiry: Duration,
    /// Work that the vault should hear the end of before the process exits.
    pub errands: TaskTracker,
}

/// How to start an MCP server on stdio.
#[derive(Clone)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub folder: PathBuf,
}

pub enum Route {
    Stdio(Launch),
    Mcp {
        url: Endpoint,
        headers: HeaderMap,
    },
    /// `endpoint` is needed only if the agent's card points away from the origin of `url`.
    A2a {
        url: Endpoint,
        endpoint: Option<Endpoint>,
        headers: HeaderMap,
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
            Self::Mcp { url, .. } | Self::A2a { url, endpoint: None, .. } => url.url().to_string(),
            Self::A2a { endpoint: Some(endpoint), .. } => endpoint.url().to_string(),
        }
    }
}

/// Patterns of tool names, with `*` and `?`. They outrank the pin, and the strictest match wins.
#[derive(Default)]
pub struct Rules(Vec<(WildMatch, Rule)>);

impl Rules {
    pub fn new(block: &[String], ask: &[String], pass: &[String]) -> Self {
        let lists = [(block, Rule::Block), (ask, Rule::Ask), (pass, Rule::Pass)].into_iter();
        Self(
            lists
                .flat_map(|(list, rule)| list.iter().map(move |it| (WildMatch::new(it), rule)))
                .collect(),
        )
    }

    pub(crate) fn get(&self, tool: &str) -> Option<Rule> {
        self.0.iter().find(|(pattern, _)| pattern.matches(tool)).map(|(_, rule)| *rule)
    }
}

pub struct TargetSpec {
    pub name: String,
    pub route: Route,
    /// `None` for a target that acts as the person themselves. Any other principal is the subject
    /// of an attestor, so it cannot be named without one.
    pub attestor: Option<Attestor>,
    pub rules: Rules,
    /// By default, `verified` for an attested target and `click` for the person's own.
    pub level: Option<Level>,
}

pub struct Target {
    pub(crate) gate: Gate,
    pub(crate) rules: Rules,
    pub(crate) pins: Pins,
    pub(crate) connector: Connector,
}

impl Target {
    pub fn new(spec: TargetSpec, bridge: Bridge) -> Result<Arc<Self>, Refusal> {
        let TargetSpec { name, route, attestor, rules, level } = spec;
        if name == sayso_protocol::Target::VAULT {
            return Err(
                Code::InvalidRequest.because("The name `vault` is kept for the vault itself.")
            );
        }
        let folder = match &route {
            Route::Stdio(launch) => Some(launch.folder.display().to_string()),
            _ => None,
        };
        let principal = attestor.as_ref().map_or_else(Principal::own, |it| it.subject().clone());
        let level =
            level.unwrap_or(if attestor.is_some() { Level::Verified } else { Level::Click });
        let connector = Connector::new(&route).map_err(|why| {
            Code::TargetUnavailable.because(format!("The target {name} cannot be set up: {why}."))
        })?;
        let target = sayso_protocol::Target { name, principal, location: route.location(), folder };
        let gate = Gate { bridge, target, level, attestor };
        Ok(Arc::new(Self { gate, rules, pins: Pins::default(), connector }))
    }

    pub fn name(&self) -> &str {
        &self.gate.target.name
    }
}
