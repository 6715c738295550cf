//! A2A's objects, read from any of its versions and written in any. Whatever another party wrote
//! inside them stays the JSON text that it was.

mod answer;
mod content;
mod message;
mod outgoing;
mod task;
mod version;

use std::sync::Arc;

use sayso_protocol::json::{Object, array};
use sayso_protocol::{Code, Refusal};

use crate::notes::OWN_PREFIX;
pub(crate) use ::a2a::{TaskState, error_code};
pub(crate) use answer::Answer;
pub(crate) use content::{content_of, parts_of};
pub(crate) use message::{Part, Said};
pub(crate) use outgoing::{Outgoing, carried_whole};
pub(crate) use task::{Artifact, Event, Status, Task};
pub(crate) use version::Method;
pub use version::Version;

/// The command of every message to an agent, and the tool that sends one.
pub(crate) const SEND: &str = "send_message";
/// The tools for an agent's tasks. A rule for one holds for A2A's method too.
pub(crate) const GET_TASK: &str = "get_task";
pub(crate) const CANCEL_TASK: &str = "cancel_task";

/// JSON text, which is cheap to clone.
type Span = Arc<str>;

/// Older SDKs write an absent member as null, and to A2A an empty id is an absent one.
fn given<'a>(object: &Object<'a>, key: &str) -> Option<&'a str> {
    object.get(key).filter(|span| *span != "null")
}

fn id(object: &Object, keys: &[&str]) -> Result<Option<String>, Refusal> {
    let Some(key) = keys.iter().find(|key| given(object, key).is_some()) else { return Ok(None) };
    let id = object.string(key).ok_or_else(|| malformed(&format!("`{key}` must be a string")))?;
    Ok(Some(id.into_owned()).filter(|id| !id.is_empty()))
}

fn items<'a>(object: &Object<'a>, key: &str) -> Result<Vec<&'a str>, Refusal> {
    given(object, key)
        .map_or(Some(vec![]), sayso_protocol::json::items)
        .ok_or_else(|| malformed(&format!("`{key}` must be an array")))
}

/// The `metadata`, less the keys that only Sayso may write.
fn metadata(object: &Object) -> Result<Option<Span>, Refusal> {
    let theirs = object.object("metadata")?.keeping(|key| !key.starts_with(OWN_PREFIX));
    Ok((!theirs.is_empty()).then(|| theirs.finish().into()))
}

fn malformed(why: &str) -> Refusal {
    Code::InvalidRequest.because(format!("In an A2A message, {why}."))
}
