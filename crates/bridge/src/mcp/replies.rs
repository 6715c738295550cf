//! The replies that the bridge writes itself, and the only changes that it makes to a target's.

use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Refusal};
use serde_json::json;

use super::revision::{INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR, SUBSCRIPTION};
use crate::gate::Receipt;
use crate::notes::{ERROR, OWN_PREFIX, RECEIPT};
use crate::wire::{Id, Message, Unreadable, envelope};

/// MCP asks that custom codes stay outside JSON-RPC's reserved range.
const REFUSED: i32 = -31000;

pub(crate) fn result(id: &Id, result: &str) -> Message {
    Message::own(envelope(Some(id)).raw("result", result).finish())
}

pub(crate) fn error(id: Option<&Id>, code: i32, message: &str) -> Message {
    error_of(id, &json!({ "code": code, "message": message }).to_string())
}

pub(crate) fn error_of(id: Option<&Id>, error: &str) -> Message {
    Message::own(
        envelope(None).raw("id", id.map_or("null", Id::as_json)).raw("error", error).finish(),
    )
}

pub(crate) fn no_such_method(id: &Id) -> Message {
    error(Some(id), METHOD_NOT_FOUND, "Method not found.")
}

pub(crate) fn subscription_ended(id: &Id) -> Message {
    let meta = ObjectWriter::default().raw(SUBSCRIPTION, id.as_json()).finish();
    result(
        id,
        &ObjectWriter::default().value("resultType", "complete").raw("_meta", &meta).finish(),
    )
}

/// The refusal that the bridge has put in a reply, if it has.
pub(crate) fn refusal_in(reply: &Message) -> Option<Refusal> {
    serde_json::from_str(notes_of(reply).get(ERROR)?).ok()
}

/// A result's `_meta`, or an error's `data`.
pub(crate) fn notes_of(reply: &Message) -> Object<'_> {
    reply.body().and_then(|body| body.object(place_of_notes(reply))).unwrap_or_default()
}

fn place_of_notes(reply: &Message) -> &'static str {
    if reply.is_error() { "data" } else { "_meta" }
}

/// Refuses a reply that [`stamp`] could not add to. `body` is its own, already parsed.
pub(crate) fn check_notes(reply: &Message, body: &Object) -> Result<(), Refusal> {
    match body.get(place_of_notes(reply)) {
        Some(notes) if notes.starts_with('{') => Object::parse(notes).map(drop),
        _ => Ok(()),
    }
}

pub(crate) fn is_failure(reply: &Message) -> bool {
    reply.is_error() || reply.body().map_or(true, |result| result.get("isError") == Some("true"))
}

pub(crate) fn notes(
    refusal: Option<&Refusal>,
    receipt: Option<&Receipt>,
    writer: ObjectWriter,
) -> ObjectWriter {
    writer.optional_value(ERROR, refusal).optional_value(RECEIPT, receipt)
}

/// A refused tool call is a result with `isError`, which a model gets to read. Anything else is a
/// JSON-RPC error.
pub(crate) fn refusal(
    id: Option<&Id>,
    method: Option<&str>,
    refusal: &Refusal,
    receipt: Option<&Receipt>,
) -> Message {
    let text = format!("Sayso: {refusal}");
    let notes = notes(Some(refusal), receipt, ObjectWriter::default()).finish();
    if let (Some(id), Some("tools/call")) = (id, method) {
        let body = ObjectWriter::default()
            .value("resultType", "complete")
            .value("content", &[json!({ "type": "text", "text": text })])
            .value("isError", &true);
        return result(id, &body.raw("_meta", &notes).finish());
    }
    let code = match refusal.code {
        Code::InvalidJson => PARSE_ERROR,
        Code::InvalidRequest | Code::DuplicateKey => INVALID_REQUEST,
        _ => REFUSED,
    };
    let error =
        ObjectWriter::default().value("code", &code).value("message", &text).raw("data", &notes);
    error_of(id, &error.finish())
}

/// The id is used only for a request: that of a response belongs to the target's numbering.
pub(crate) fn unreadable(message: &Unreadable) -> Message {
    let id = message.id.as_ref().filter(|_| message.method.is_some());
    refusal(id, message.method.as_deref(), &message.refusal, None)
}

/// Drops the `sayso/*` keys of a target's reply, and adds the bridge's own. A reply with nothing to
/// drop or add is returned untouched.
pub(crate) fn stamp(
    reply: Message,
    failure: Option<&Refusal>,
    receipt: Option<&Receipt>,
) -> Result<Message, Refusal> {
    let place = place_of_notes(&reply);
    if !reply.body_text().is_some_and(|body| body.starts_with('{')) {
        return Ok(reply);
    }
    let body = reply.body()?;
    if body.get(place).is_some_and(|notes| !notes.starts_with(['{', 'n'])) {
        return Ok(reply);
    }
    let theirs = body.object(place)?;
    let is_foreign = |key: &str| !key.starts_with(OWN_PREFIX);
    if failure.is_none() && receipt.is_none() && theirs.keys().all(is_foreign) {
        return Ok(reply);
    }
    let body = body.with(place, &notes(failure, receipt, theirs.keeping(is_foreign)).finish());
    Ok(reply.with_body(&body))
}

/// What a guard's note among `notes` means here. A target can write any note, so one is only ever
/// believed as bad news.
pub(crate) fn guard_failure(notes: &Object) -> Option<Refusal> {
    let Refusal { code, cause, .. } = serde_json::from_str(notes.get(ERROR)?).ok()?;
    let ours = if code == Code::OutcomeUnknown { code } else { Code::TargetRefused };
    Some(ours.because(format!("The target answered {code}: {cause:.1000}")).then(match ours {
        Code::OutcomeUnknown => "Check the target's state before repeating the call.",
        _ => "Take it up with the target's owner.",
    }))
}

pub(crate) fn with_note(reply: Message, key: &str, note: &str) -> Result<Message, Refusal> {
    let body = reply.body()?;
    let body = body.with("_meta", &body.object("_meta")?.with(key, note));
    Ok(reply.with_body(&body))
}

/// The tool that the bridge adds to every list.
pub(crate) const RESUME: &str = "sayso_resume";

pub(crate) fn with_resume_tool(list: Message) -> Result<Message, Refusal> {
    let tool = json!({
        "name": RESUME,
        "title": "Resume a call that awaits approval",
        "description": "Keeps waiting for a call that returned approval_pending, and returns its \
                        result once the person has approved it in Sayso.",
        "inputSchema": {
            "type": "object",
            "properties": { "id": { "type": "string", "description": "The request's id." } },
            "required": ["id"],
        },
    })
    .to_string();
    let body = list.body()?;
    let is_foreign = |tool: &&str| {
        !Object::parse(tool).is_ok_and(|tool| tool.string("name").as_deref() == Some(RESUME))
    };
    let Some(theirs) = body.get("tools").and_then(json::items) else { return Ok(list) };
    let is_last_page = body.string("nextCursor").is_none();
    let tools: Vec<_> =
        theirs.into_iter().filter(is_foreign).chain(is_last_page.then_some(&*tool)).collect();
    let body = body.with("tools", &json::array(tools));
    Ok(list.with_body(&body))
}
