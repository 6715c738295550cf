//! The agent's card: what it offers and where to send messages. A card is a capability, and is
//! cached as one. It is never evidence of trust.

use std::sync::Arc;
use std::time::{Duration, Instant};

use a2a::AgentCard;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use sayso_attest::web::{self, Endpoint};
use sayso_protocol::json::{self, ObjectWriter};
use sayso_protocol::{Code, Refusal};

use crate::GUARD_EXTENSION;
use crate::back::post::Poster;

const WELL_KNOWN: &str = "/.well-known/agent-card.json";
const EXTENSIONS: &str = "a2a-extensions";
const KEEP: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Card {
    pub agent: AgentCard,
    /// As the agent wrote it.
    pub text: String,
    pub(super) poster: Poster,
    tenant: Option<String>,
}

impl Card {
    /// The start of any request's parameters. The interface's tenant goes in each (A2A 1.0, 8.3.2).
    pub(super) fn params(&self) -> ObjectWriter {
        ObjectWriter::default()
            .optional("tenant", self.tenant.as_ref().map(json::text_of).as_deref())
    }
}

pub(super) struct Cards {
    source: Poster,
    endpoint: Option<Endpoint>,
    headers: HeaderMap,
    cached: tokio::sync::Mutex<Option<(Instant, Arc<Card>)>>,
}

impl Cards {
    /// `url` is the agent's base, or the card itself.
    pub fn new(
        url: &Endpoint,
        endpoint: Option<Endpoint>,
        headers: HeaderMap,
    ) -> Result<Self, String> {
        let mut card = url.url().clone();
        if !card.path().ends_with(".json") {
            card.set_path(&format!("{}{WELL_KNOWN}", card.path().trim_end_matches('/')));
        }
        let source = Poster::new(&card.as_str().parse()?, &headers)?;
        Ok(Self { source, endpoint, headers, cached: Default::default() })
    }

    pub async fn get(&self) -> Result<Arc<Card>, Refusal> {
        let mut cached = self.cached.lock().await;
        if let Some((_, card)) = cached.as_ref().filter(|(at, _)| at.elapsed() < KEEP) {
            return Ok(card.clone());
        }
        let card = tokio::time::timeout(PATIENCE, self.fetch()).await;
        let card = card.unwrap_or(Err("it did not answer in time".into())).map_err(|why| {
            let url = &self.source.endpoint;
            Code::TargetUnavailable
                .because(format!("The agent's card at {url} cannot be used: {why}."))
        })?;
        Ok(cached.insert((Instant::now(), Arc::new(card))).1.clone())
    }

    async fn fetch(&self) -> Result<Card, String> {
        let text = web::fetch(self.source.builder(Method::GET), 1 << 20).await?;
        let agent: AgentCard = serde_json::from_str(&text)
            .map_err(|error| format!("it is not an A2A 1.0 card: {error}"))?;
        let interface = agent.supported_interfaces.iter().find(|interface| {
            interface.protocol_binding == "JSONRPC"
                && interface.protocol_version.split('.').next() == Some("1")
        });
        let interface = interface.ok_or("it offers no JSON-RPC interface for A2A 1.0")?;
        let endpoint = match &self.endpoint {
            Some(configured) => configured.clone(),
            None => self.same_origin(interface.url.parse()?)?,
        };
        let tenant = interface.tenant.clone().filter(|tenant| !tenant.is_empty());
        let mut headers = self.headers.clone();
        let declared = |uri: &str| {
            headers
                .get_all(EXTENSIONS)
                .iter()
                .any(|list| list.to_str().is_ok_and(|list| list.contains(uri)))
        };
        let required =
            agent.capabilities.extensions.iter().flatten().filter(|it| it.required == Some(true));
        let (ours, theirs): (Vec<_>, Vec<_>) = required.partition(|it| it.uri == GUARD_EXTENSION);
        if let Some(extension) = theirs.iter().find(|it| !declared(&it.uri)) {
            return Err(format!(
                "it requires the extension {}; if it needs nothing in a message, name it in an A2A-Extensions header",
                extension.uri
            ));
        }
        if !ours.is_empty() {
            headers.append(EXTENSIONS, HeaderValue::from_static(GUARD_EXTENSION));
        }
        Ok(Card { poster: Poster::new(&endpoint, &headers)?, tenant, agent, text })
    }

    /// The person approves a call to the configured address, so a card cannot send the call, and
    /// the bridge's credentials, anywhere else.
    fn same_origin(&self, theirs: Endpoint) -> Result<Endpoint, String> {
        let ours = &self.source.endpoint;
        let is_this_host =
            ours.is_loopback() && theirs.is_loopback() && ours.url().port() == theirs.url().port();
        if !is_this_host && ours.url().origin() != theirs.url().origin() {
            return Err(format!(
                "it points to another origin, {theirs}; if that is right, set the target's `endpoint` to it"
            ));
        }
        let mut url = ours.url().clone();
        url.set_path(theirs.url().path());
        url.set_query(theirs.url().query());
        url.as_str().parse()
    }
}
