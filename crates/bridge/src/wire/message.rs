//! One JSON-RPC message: its text as it arrived, and where the envelope's members lie in it.

use std::ops::Range;

use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Json, Refusal};

use super::Unreadable;

/// An id or a progress token in canonical form, so that it matches however a peer echoes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(String);

impl Id {
    pub fn parse(span: &str) -> Option<Self> {
        if span.len() < 16 && span.bytes().all(|byte| byte.is_ascii_digit()) {
            return Some(Self(span.to_owned()));
        }
        let is_scalar = span.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit());
        let value = Json::parse(span.as_bytes()).ok().filter(|_| is_scalar)?;
        String::from_utf8(value.canonical()).ok().map(Self)
    }

    /// For a request of the bridge's own. An agent cannot guess it, so no reply to one of its
    /// requests can be taken for the reply to this.
    pub fn random() -> Self {
        Self(format!("\"sayso-{}\"", sayso_protocol::RequestId::random()))
    }

    pub fn numbered(number: u64) -> Self {
        Self(number.to_string())
    }

    pub fn as_json(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Request {
        id: Id,
        method: String,
    },
    Notification {
        method: String,
    },
    /// The id is absent from an error about a message that could not be read.
    Response {
        id: Option<Id>,
        is_error: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Message {
    text: String,
    pub shape: Shape,
    /// `params`, `result` or `error`.
    body: Option<Range<usize>>,
    id: Option<Range<usize>>,
}

impl Message {
    /// For what an agent sends: the whole message must pass the strict parse.
    pub fn strict(bytes: Vec<u8>) -> Result<Self, Unreadable> {
        match json::check(&bytes) {
            Ok(()) => Self::read(utf8(bytes)?, |text| Object::of_valid(text)),
            Err(refusal) => Err(Unreadable::of(&bytes, refusal)),
        }
    }

    /// For what a target sends. Nothing in it is signed, so only the envelope is held to the
    /// strict rules, and a result reaches the agent as the target wrote it.
    pub fn lenient(bytes: Vec<u8>) -> Result<Self, Unreadable> {
        Self::lenient_text(utf8(bytes)?)
    }

    pub fn lenient_text(text: String) -> Result<Self, Unreadable> {
        Self::read(text, |text| Object::parse(text))
    }

    fn read(text: String, split: Split) -> Result<Self, Unreadable> {
        match read_envelope(&text, split) {
            Ok((shape, [body, id])) => Ok(Self { text, shape, body, id }),
            Err(refusal) => Err(Unreadable::of(text.as_bytes(), refusal)),
        }
    }

    /// A message that the bridge has written from valid parts.
    pub fn own(text: String) -> Self {
        Self::lenient_text(text).expect("the bridge writes valid messages")
    }

    pub fn request(id: &Id, method: &str, params: &str) -> Self {
        Self::own(envelope(Some(id)).value("method", method).raw("params", params).finish())
    }

    pub fn id(&self) -> Option<&Id> {
        match &self.shape {
            Shape::Request { id, .. } => Some(id),
            Shape::Response { id, .. } => id.as_ref(),
            Shape::Notification { .. } => None,
        }
    }

    pub fn method(&self) -> Option<&str> {
        match &self.shape {
            Shape::Request { method, .. } | Shape::Notification { method } => Some(method),
            Shape::Response { .. } => None,
        }
    }

    pub fn is_error(&self) -> bool {
        matches!(self.shape, Shape::Response { is_error: true, .. })
    }

    pub fn body_text(&self) -> Option<&str> {
        self.body.clone().map(|body| &self.text[body])
    }

    /// The members of `params`, `result` or `error`. Absent parameters are empty ones.
    pub fn body(&self) -> Result<Object<'_>, Refusal> {
        self.body_text()
            .filter(|body| *body != "null")
            .map_or(Ok(Object::default()), Object::of_valid)
    }

    pub fn error_code(&self) -> Option<i32> {
        self.is_error().then(|| self.body().ok()?.get("code")?.parse().ok())?
    }

    /// A quick look that spares most messages a parse. Any letter can be written as an escape.
    pub fn mentions(&self, text: &str) -> bool {
        let body = self.body_text().unwrap_or_default().as_bytes();
        [text, "\\u00"].iter().any(|it| memchr::memmem::find(body, it.as_bytes()).is_some())
    }

    /// The same message with another body, which is valid JSON. There must be one to replace.
    pub fn with_body(mut self, body: &str) -> Self {
        splice(&mut self.text, &mut self.body, &mut self.id, body);
        self
    }

    /// The same request or response under another id.
    pub fn with_id(mut self, new: &Id) -> Self {
        match &mut self.shape {
            Shape::Request { id, .. } => *id = new.clone(),
            Shape::Response { id, .. } if self.id.is_some() => *id = Some(new.clone()),
            Shape::Response { .. } => {
                return Self::own(envelope(Some(new)).optional("error", self.body_text()).finish());
            }
            Shape::Notification { .. } => return self,
        }
        splice(&mut self.text, &mut self.id, &mut self.body, new.as_json());
        self
    }

    pub fn into_text(self) -> String {
        self.text
    }
}

type Span = Option<Range<usize>>;
type Split = fn(&str) -> Result<Object<'_>, Refusal>;

fn utf8(bytes: Vec<u8>) -> Result<String, Unreadable> {
    String::from_utf8(bytes).map_err(|error| {
        Unreadable::of(error.as_bytes(), Code::InvalidJson.because("The message is not UTF-8."))
    })
}

/// Replaces one span of the text, and keeps the other pointing at what it did.
fn splice(text: &mut String, span: &mut Span, other: &mut Span, new: &str) {
    let Some(old) = span.take() else { return };
    let end = old.start + new.len();
    if let Some(later) = other.as_mut().filter(|it| it.start >= old.end) {
        *later = later.start - old.end + end..later.end - old.end + end;
    }
    *span = Some(old.start..end);
    text.replace_range(old, new);
}

/// With the spans of the body and the id.
fn read_envelope(text: &str, split: Split) -> Result<(Shape, [Span; 2]), Refusal> {
    let refuse = |why: &str| Code::InvalidRequest.because(format!("The message {why}."));
    if text.trim_start().starts_with('[') {
        return Err(refuse("is a batch").then("Send one message at a time."));
    }
    let envelope = split(text)?;
    check_lookalikes(&envelope, &["jsonrpc", "id", "method", "params", "result", "error"])?;
    if envelope.string("jsonrpc").as_deref() != Some("2.0") {
        return Err(refuse("is not JSON-RPC 2.0"));
    }
    let id = envelope.get("id").map(Id::parse);
    let method = envelope.get("method").map(|method| json::string(method).map(String::from));
    let (shape, body) = match (method, id, envelope.get("result"), envelope.get("error")) {
        (Some(Some(method)), Some(Some(id)), None, None) => {
            (Shape::Request { id, method }, envelope.get("params"))
        }
        (Some(Some(method)), None, None, None) => {
            (Shape::Notification { method }, envelope.get("params"))
        }
        // Some servers write out the member that does not apply, as null.
        (None, id, None | Some("null"), Some(error)) if error != "null" => {
            (Shape::Response { id: id.flatten(), is_error: true }, Some(error))
        }
        (None, Some(id @ Some(_)), Some(result), None | Some("null")) => {
            (Shape::Response { id, is_error: false }, Some(result))
        }
        _ => return Err(refuse("is not a request, a notification or a response")),
    };
    let range = |span| text.substr_range(span).map(Range::from);
    Ok((shape, [body.and_then(range), envelope.get("id").and_then(range)]))
}

/// Refuses a key that is not one of `reserved` but that a target might take for one. Go's
/// `encoding/json` matches `Method` and `paramſ`, and C parsers stop at a NUL; the target would
/// then run something other than what was classified here.
pub(crate) fn check_lookalikes(object: &Object, reserved: &[&str]) -> Result<(), Refusal> {
    let resembles = |key: &str| {
        let letters = key.chars().take_while(|&c| c != '\0').filter(|c| !"_-".contains(*c));
        let folded: String =
            letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
        reserved.iter().find(|name| name.eq_ignore_ascii_case(&folded))
    };
    match object.keys().filter(|key| !reserved.contains(key)).find_map(resembles) {
        Some(name) => Err(Code::DuplicateKey
            .because(format!("The message has a key that a target could mistake for `{name}`."))),
        None => Ok(()),
    }
}

/// The start of a message that the bridge writes itself.
pub(crate) fn envelope(id: Option<&Id>) -> ObjectWriter {
    ObjectWriter::default().raw("jsonrpc", "\"2.0\"").optional("id", id.map(Id::as_json))
}

pub(crate) fn notification(method: &str, params: &str) -> String {
    envelope(None).value("method", method).raw("params", params).finish()
}
