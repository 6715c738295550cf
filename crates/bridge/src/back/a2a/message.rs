//! A message to an agent, between its form on the wire and the form that is signed. A bridge and a
//! guard both go through [`Outgoing::neutral_form`], so they cannot disagree about what was signed.

use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Json, Refusal, RequestId};

use crate::GUARD_EXTENSION;

/// Each field is the caller's own JSON.
pub(crate) struct Outgoing<'a> {
    pub(super) text: &'a str,
    pub(super) data: Option<&'a str>,
    pub(super) context_id: Option<&'a str>,
    pub(super) task_id: Option<&'a str>,
}

impl<'a> Outgoing<'a> {
    /// Reads the parameters of `SendMessage`, and returns the grant that came with them. Whatever
    /// the signed form has no place for is refused.
    pub fn from_wire(params: &Object<'a>) -> Result<(Self, Option<&'a str>), Refusal> {
        let unsigned = |what: &str| {
            Code::UnsignedContent
                .because(format!("The message has {what}, which no approval covers."))
        };
        let only = |object: &Object, known: &[&str]| match object
            .keys()
            .find(|key| !known.contains(key))
        {
            Some(key) => Err(unsigned(&format!("the member {key:.80?}"))),
            None => Ok(()),
        };
        let (message, metadata) = (params.object("message")?, params.object("metadata")?);
        only(params, &["message", "metadata", "configuration"])?;
        only(&params.object("configuration")?, &[])?;
        only(&metadata, &["sayso/grant"])?;
        only(&message, &["messageId", "role", "parts", "contextId", "taskId", "extensions"])?;
        let is_own = |span: &&str| json::string(span).as_deref() == Some(GUARD_EXTENSION);
        if message
            .get("extensions")
            .is_some_and(|list| !json::items(list).is_some_and(|uris| uris.iter().all(is_own)))
        {
            return Err(unsigned("an extension"));
        }
        if message.string("role").as_deref() != Some("ROLE_USER") {
            return Err(unsigned("another role than ROLE_USER"));
        }

        let part = |span, kind| {
            let part = Object::parse(span)?;
            only(&part, &[kind])?;
            part.get(kind).ok_or_else(|| unsigned("an empty part"))
        };
        let (text, data) = match message.get("parts").and_then(json::items).unwrap_or_default()[..]
        {
            [text] => (part(text, "text")?, None),
            [text, data] => (part(text, "text")?, Some(part(data, "data")?)),
            _ => return Err(unsigned("other parts than one of text and at most one of data")),
        };
        let outgoing = Self {
            text,
            data,
            context_id: message.get("contextId"),
            task_id: message.get("taskId"),
        };
        Ok((outgoing, metadata.get("sayso/grant")))
    }

    /// The form that is shown and signed. It names no version of A2A.
    pub fn neutral_form(&self) -> Result<Json, Refusal> {
        let form = ObjectWriter::default()
            .raw("text", self.text)
            .optional("data", self.data)
            .optional("context_id", self.context_id)
            .optional("task_id", self.task_id);
        let form = Json::parse(form.finish().as_bytes())?;
        match form.unsafe_number() {
            None => Ok(form),
            Some(number) => Err(Code::UnsafeNumber.because(format!(
                "A2A carries numbers as doubles, which would change {number:.60}."
            ))),
        }
    }

    pub fn wire_form(&self) -> String {
        let data = self.data.map(|data| format!(",{{\"data\":{data}}}")).unwrap_or_default();
        ObjectWriter::default()
            .value("messageId", &RequestId::random())
            .optional("contextId", self.context_id)
            .optional("taskId", self.task_id)
            .value("role", "ROLE_USER")
            .raw("parts", &format!("[{{\"text\":{}}}{data}]", self.text))
            .finish()
    }
}
