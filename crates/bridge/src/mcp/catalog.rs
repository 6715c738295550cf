//! The target's tools as it lists them now, which a pin is compared with. This is a cache of
//! capabilities, and says nothing of trust.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::trust::{PinnedTool, Rule, tool_hint};
use sayso_protocol::{Code, Digest, Json, Refusal, RequestId, Requester};

use super::{Session, replies};
use crate::gate::Dispatch;
use crate::wire::{Id, Message, envelope};

const PAGES: usize = 1000;
const LISTING: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Tool {
    pub definition: Json,
    pub digest: Digest,
}

/// A name whose definition cannot be trusted to be one thing has none, and is never pinned.
type Tools = HashMap<String, Option<Tool>>;

#[derive(Default)]
pub(super) struct Catalog {
    known: Mutex<Known>,
    listing: tokio::sync::Mutex<()>,
    /// The tools that are being proposed for a pin.
    proposed: Mutex<Option<Digest>>,
}

#[derive(Default)]
struct Known {
    /// The count of announced changes when the whole list was last read.
    complete_at: Option<u64>,
    tools: Tools,
}

/// The tools on one page of a list, and the cursor of the next.
fn read_page(reply: &Message) -> Result<(Tools, Option<String>), Refusal> {
    let body = reply.body()?;
    let mut tools = HashMap::new();
    for span in body.get("tools").and_then(json::items).unwrap_or_default() {
        let name = Object::with_duplicates(span).ok().and_then(|tool| tool.string("name"));
        let Some(name) = name.filter(|name| name != replies::RESUME) else { continue };
        let tool = Json::parse(span.as_bytes()).ok();
        let tool =
            tool.map(|definition| Tool { digest: definition.canonical_digest(), definition });
        tools.entry(name.into_owned()).and_modify(|twice| *twice = None).or_insert(tool);
    }
    Ok((tools, body.string("nextCursor").map(String::from)))
}

impl Session {
    /// The tool's definition, if the whole list is known and current. `None` means "not known yet".
    pub(super) fn cached_tool(&self, name: &str) -> Option<Option<Tool>> {
        let known = self.catalog.known.lock();
        let is_current = known.complete_at == Some(*self.upstream.tool_changes.borrow());
        is_current.then(|| known.tools.get(name).cloned().flatten())
    }

    /// `meta` holds the transport fields that a stateless target needs on every request.
    pub(super) async fn tool(
        &self,
        name: &str,
        meta: Option<&str>,
    ) -> Result<Option<Tool>, Refusal> {
        self.list_tools(meta).await?;
        Ok(self.catalog.known.lock().tools.get(name).cloned().flatten())
    }

    /// Learns from a list on its way to the agent. What the agent is shown outranks what the
    /// bridge was told, or a target could show each a different definition.
    pub(super) fn observe_list(
        &self,
        reply: &Message,
        is_first_page: bool,
        asked_at: u64,
    ) -> Result<(), Refusal> {
        let (tools, next) = read_page(reply)?;
        let mut known = self.catalog.known.lock();
        if is_first_page && next.is_none() {
            *known = Known { complete_at: Some(asked_at), tools };
        } else {
            known.tools.extend(tools);
        }
        Ok(())
    }

    async fn list_tools(&self, meta: Option<&str>) -> Result<(), Refusal> {
        let _listing = self.catalog.listing.lock().await;
        let asked_at = *self.upstream.tool_changes.borrow();
        let known_before = self.catalog.known.lock().complete_at;
        if known_before == Some(asked_at) {
            return Ok(());
        }
        let late = || Code::TargetUnavailable.because("The target did not list its tools in time.");
        let mut tools =
            tokio::time::timeout(LISTING, self.all_pages(meta)).await.map_err(|_| late())??;
        let mut known = self.catalog.known.lock();
        if known_before.is_none() {
            tools.extend(known.tools.drain());
        }
        if known.complete_at != Some(asked_at) {
            *known = Known { complete_at: Some(asked_at), tools };
        }
        Ok(())
    }

    async fn all_pages(&self, meta: Option<&str>) -> Result<Tools, Refusal> {
        let (mut tools, mut cursor) = (HashMap::new(), None::<String>);
        for _ in 0..PAGES {
            let id = Id::parse(&format!("\"sayso-{}\"", RequestId::random()))
                .expect("a string is an id");
            let page = cursor.as_ref().map(json::text_of);
            let params =
                ObjectWriter::default().optional("cursor", page.as_deref()).optional("_meta", meta);
            let request =
                envelope(Some(&id)).value("method", "tools/list").raw("params", &params.finish());
            let reply = self.back.call(&id, request.finish(), Dispatch::passing()).await?.message;
            if reply.is_error() {
                // A target that will not list has no pinned tools, so each of its calls asks.
                return Ok(HashMap::new());
            }
            let page;
            (page, cursor) = read_page(&reply)?;
            tools.extend(page);
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(Code::LimitExceeded
            .because(format!("The target lists more than {PAGES} pages of tools.")))
    }

    /// In the background, asks for a signature on the tools that neither the configuration nor the
    /// pin covers. Until it comes, they ask.
    pub(super) fn propose_pin(self: &Arc<Self>, requester: Requester, meta: Option<String>) {
        if self.back.agent().is_some() {
            return;
        }
        let session = self.clone();
        let propose = async move {
            session.list_tools(meta.as_deref()).await?;
            let (target, proposed) = (&session.target, &session.catalog.proposed);
            if !session.unpinned().is_empty() {
                target.pins.reload(&target.gate).await?;
            }
            let tools = session.unpinned();
            let digest = Some(Digest::of_value(&tools));
            if tools.is_empty() || std::mem::replace(&mut *proposed.lock(), digest) == digest {
                return Ok(());
            }
            let result = target.pins.propose(&target.gate, requester, tools).await;
            proposed.lock().take_if(|current| Some(*current) == digest);
            result
        };
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(propose));
    }

    fn unpinned(&self) -> Vec<PinnedTool> {
        let known = self.catalog.known.lock();
        let unpinned = known.tools.iter().filter_map(|(name, tool)| {
            let Tool { definition, digest } = tool.clone()?;
            let is_settled =
                self.target.rules.get(name).or(self.target.pins.rule(name, digest)).is_some();
            let reads_only = tool_hint(&definition, "readOnlyHint") == Some(true);
            let rule = if reads_only { Rule::Pass } else { Rule::Ask };
            (!is_settled).then(|| PinnedTool { name: name.clone(), rule, definition })
        });
        let mut tools: Vec<_> = unpinned.collect();
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools
    }
}
