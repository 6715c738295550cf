//! The target's tools as it lists them now, which a pin is compared with. This is a cache of
//! capabilities, and says nothing of trust.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::trust::Rule;
use sayso_protocol::{Code, Digest, Json, Refusal};

use super::revision::METHOD_NOT_FOUND;
use super::{Session, replies};
use crate::back::Outbound;
use crate::notes::NEEDS_GRANT;
use crate::wire::{Id, Message};

const PAGES: usize = 1000;
const LISTING: Duration = Duration::from_secs(30);

/// Not every target announces a change, so a list is believed only for so long.
pub(super) const FOR_READS: Duration = Duration::from_secs(300);
pub(super) const BEFORE_SENDING: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Tool {
    /// A guard in front of it says that it does not pass.
    pub needs_grant: bool,
    pub definition: Json,
    pub digest: Digest,
}

/// A name whose definition cannot be trusted to be one thing has none, and is never pinned.
type Tools = HashMap<String, Option<Tool>>;

#[derive(Default)]
pub(super) struct Catalog {
    known: Mutex<Known>,
    listing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    /// When the whole list was last asked for.
    complete: Option<Edition>,
    tools: Tools,
}

/// A moment, with the number of changes that the target had announced by then.
#[derive(Clone, Copy)]
pub(super) struct Edition(Instant, u64);

/// The tools on one page of a list, and the cursor of the next.
type Page = (Tools, Option<String>);

/// A target's latest pages, by the digests of their text. Each session lists the tools again before
/// it sends, and mostly gets the same bytes.
#[derive(Default)]
pub(crate) struct Pages(Mutex<VecDeque<(Digest, Page)>>);

impl Pages {
    const KEPT: usize = 4;

    fn read(&self, reply: &Message) -> Result<Page, Refusal> {
        let (digest, mut kept) = (Digest::of(reply.body_text().unwrap_or_default()), self.0.lock());
        if let Some((_, page)) = kept.iter().find(|(known, _)| *known == digest) {
            return Ok(page.clone());
        }
        let page = read_page(reply)?;
        kept.truncate(Self::KEPT - 1);
        kept.push_front((digest, page.clone()));
        Ok(page)
    }
}

fn read_page(reply: &Message) -> Result<Page, Refusal> {
    let body = reply.body()?;
    let guarded =
        body.object("_meta")?.get(NEEDS_GRANT).and_then(|names| serde_json::from_str(names).ok());
    let (mut tools, guarded): (Tools, HashSet<String>) =
        (HashMap::new(), guarded.unwrap_or_default());
    for span in body.get("tools").and_then(json::items).unwrap_or_default() {
        let name = Object::with_duplicates(span).ok().and_then(|tool| tool.string("name"));
        let Some(name) = name.filter(|name| name != replies::RESUME) else { continue };
        let tool = Json::parse(span.as_bytes()).ok();
        let tool = tool.map(|definition| Tool {
            needs_grant: guarded.contains(&*name),
            digest: definition.canonical_digest(),
            definition,
        });
        add_tool(&mut tools, name.into_owned(), tool);
    }
    Ok((tools, body.string("nextCursor").map(String::from)))
}

fn add_tool(tools: &mut Tools, name: String, tool: Option<Tool>) {
    tools.entry(name).and_modify(|twice| *twice = None).or_insert(tool);
}

impl Catalog {
    pub fn tools(&self) -> Vec<(String, Tool)> {
        self.known
            .lock()
            .tools
            .iter()
            .filter_map(|(name, tool)| Some((name.clone(), tool.clone()?)))
            .collect()
    }

    pub fn definitions(&self) -> Vec<(String, Json)> {
        self.tools().into_iter().map(|(name, tool)| (name, tool.definition)).collect()
    }
}

impl Session {
    pub(super) fn list_edition(&self) -> Edition {
        Edition(Instant::now(), *self.upstream.tool_changes.borrow())
    }

    /// The tool's definition, if the whole list is known and current. `None` means "not known".
    pub(super) fn cached_tool(&self, name: &str, max_age: Duration) -> Option<Option<Tool>> {
        let (known, Edition(now, changes)) = (self.catalog.known.lock(), self.list_edition());
        let is_current =
            known.complete.is_some_and(|Edition(at, seen)| seen == changes && now - at < max_age);
        is_current.then(|| known.tools.get(name).cloned().flatten())
    }

    /// `meta` holds the transport fields that a stateless target needs on every request.
    pub(super) async fn tool(
        &self,
        name: &str,
        max_age: Duration,
        meta: Option<&str>,
    ) -> Result<Option<Tool>, Refusal> {
        let _listing = self.catalog.listing.lock().await;
        if let Some(tool) = self.cached_tool(name, max_age) {
            return Ok(tool);
        }
        let edition = self.list_edition();
        let late = || Code::TargetUnavailable.because("The target did not list its tools in time.");
        let tools =
            tokio::time::timeout(LISTING, self.all_pages(meta)).await.map_err(|_| late())??;
        let tool = tools.get(name).cloned().flatten();
        self.learn(&mut self.catalog.known.lock(), edition, tools);
        Ok(tool)
    }

    /// Learns from a list on its way to the agent, and adds to it what this gate has to say.
    pub(super) fn pass_list(
        &self,
        list: Message,
        is_first_page: bool,
        edition: Edition,
    ) -> Result<Message, Refusal> {
        let (mut tools, next) = self.target.pages.read(&list)?;
        let list = replies::stamp(list, None, None)?;
        let list = if self.target.gate.asking().is_some() {
            replies::with_resume_tool(list)?
        } else {
            let guarded =
                tools.keys().filter(|name| self.target.rules.get(name) != Some(Rule::Pass));
            replies::with_note(list, NEEDS_GRANT, &json::text_of(&guarded.collect::<Vec<_>>()))?
        };
        let mut known = self.catalog.known.lock();
        if is_first_page && next.is_none() {
            self.learn(&mut known, edition, tools);
        } else {
            // One page cannot show that a name which came twice no longer does.
            tools.retain(|name, _| !matches!(known.tools.get(name), Some(None)));
            known.tools.extend(tools);
        }
        Ok(list)
    }

    fn learn(&self, known: &mut Known, edition: Edition, tools: Tools) {
        if known.complete.is_none() {
            for pattern in self.target.rules.idle(tools.keys()) {
                tracing::warn!("the pattern {pattern:?} matches no tool of {}", self.target.name());
            }
        }
        *known = Known { complete: Some(edition), tools };
    }

    async fn all_pages(&self, meta: Option<&str>) -> Result<Tools, Refusal> {
        let meta = match self.translation.get() {
            Some(Some(translation)) => translation.protocol_fields(),
            _ => meta.map(String::from),
        };
        let meta = meta.as_deref();
        let (mut tools, mut cursor) = (Tools::new(), None::<String>);
        for _ in 0..PAGES {
            let params = ObjectWriter::default()
                .optional_value("cursor", cursor.as_ref())
                .optional("_meta", meta);
            let request = Message::request(&Id::random(), "tools/list", &params.finish());
            let reply = self.back.call(Outbound::passing(request)).await?.message;
            if reply.is_error() {
                let error = reply.body()?;
                // A target with no such method has no tools to pin, so each of its calls asks.
                if reply.error_code() == Some(METHOD_NOT_FOUND) {
                    return Ok(HashMap::new());
                }
                let why = error.string("message").unwrap_or_default();
                return Err(Code::TargetUnavailable
                    .because(format!("The target would not list its tools: {why:.200}.")));
            }
            let page;
            (page, cursor) = self.target.pages.read(&reply)?;
            for (name, tool) in page {
                add_tool(&mut tools, name, tool);
            }
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(Code::LimitExceeded
            .because(format!("The target lists more than {PAGES} pages of tools.")))
    }
}
