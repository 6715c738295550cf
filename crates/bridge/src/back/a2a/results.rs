//! An agent's answer as a tool's result. Only a completed task or a direct reply is a success.

use a2a::TaskState;
use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Refusal};

use crate::mcp::replies::guard_failure;

/// A task or a direct reply. Ids and content are JSON, as the agent wrote it.
pub(crate) struct Answer {
    /// `None` for a direct reply.
    task: Option<(String, TaskState)>,
    context_id: Option<String>,
    content: Vec<String>,
    data: Vec<String>,
    /// What a guard in front of the agent says went wrong.
    guard_failure: Option<Refusal>,
}

impl Answer {
    /// The result of `SendMessage` wraps a task or a message. That of the other methods is a task.
    pub fn parse(result: &Object, is_wrapped: bool) -> Result<Self, Refusal> {
        let wrapped =
            |key| result.get(key).filter(|span| *span != "null").map(Object::parse).transpose();
        match (is_wrapped, wrapped("task")?, wrapped("message")?) {
            (false, ..) => Self::of_task(result),
            (true, Some(task), None) => Self::of_task(&task),
            (true, None, Some(message)) => {
                let mut answer = Self::new(None, &message);
                answer.add_parts(&message)?;
                Ok(answer)
            }
            _ => Err(Code::InvalidRequest.because("It is neither a task nor a message.")),
        }
    }

    fn new(task: Option<(String, TaskState)>, holder: &Object) -> Self {
        Self {
            task,
            context_id: holder.string("contextId").map(String::from),
            content: vec![],
            data: vec![],
            guard_failure: holder.object("metadata").ok().as_ref().and_then(guard_failure),
        }
    }

    fn of_task(task: &Object) -> Result<Self, Refusal> {
        let id =
            task.string("id").ok_or_else(|| Code::InvalidRequest.because("Its task has no id."))?;
        let status = task.object("status")?;
        let state = status.get("state").and_then(|state| serde_json::from_str(state).ok());
        let mut answer = Self::new(Some((id.into_owned(), state.unwrap_or_default())), task);
        answer.add_parts(&status.object("message")?)?;
        for artifact in task.get("artifacts").and_then(json::items).unwrap_or_default() {
            answer.add_parts(&Object::parse(artifact)?)?;
        }
        Ok(answer)
    }

    fn add_parts(&mut self, holder: &Object) -> Result<(), Refusal> {
        for part in holder.get("parts").and_then(json::items).unwrap_or_default() {
            let object = Object::parse(part)?;
            self.data.extend(object.get("data").map(String::from));
            self.content.push(content(&object).unwrap_or_else(|| text(&json::text_of(part))));
        }
        Ok(())
    }

    pub fn task_under_way(&self) -> Option<&str> {
        match &self.task {
            Some((id, TaskState::Submitted | TaskState::Working)) => Some(id),
            _ => None,
        }
    }

    pub fn task_id(&self) -> Option<&str> {
        self.task.as_ref().map(|(id, _)| id.as_str())
    }

    /// Why this is not a success. A cancelled task is one only for the call that asked to cancel it.
    pub fn failure(&self, is_cancellation: bool) -> Option<Refusal> {
        self.guard_failure.clone().or_else(|| {
            let (id, state) = self.task.as_ref()?;
            let (code, what) = match state {
                TaskState::Completed if !is_cancellation => return None,
                TaskState::Canceled if is_cancellation => return None,
                TaskState::Completed => (Code::TargetFailed, "had already completed"),
                TaskState::Failed => (Code::TargetFailed, "failed"),
                TaskState::Rejected => (Code::TargetFailed, "was rejected"),
                TaskState::Canceled => (Code::TargetFailed, "was cancelled"),
                TaskState::InputRequired => (Code::InputRequired, "needs more input"),
                TaskState::AuthRequired => (Code::InputRequired, "needs authorisation"),
                TaskState::Submitted | TaskState::Working => {
                    (Code::TaskPending, "is still under way")
                }
                TaskState::Unspecified => (Code::TaskPending, "is in an unknown state"),
            };
            Some(code.because(format!("The agent's task {id:?} {what}.")))
        })
    }

    pub(super) fn into_result(self, failure: Option<&Refusal>) -> String {
        let mut ids = ObjectWriter::default();
        if let Some((id, state)) = &self.task {
            ids = ids.value("task_id", id).value("state", state);
        }
        let ids = ids
            .optional("context_id", self.context_id.as_ref().map(json::text_of).as_deref())
            .finish();
        // Many clients show a model only `content`, and it needs the ids to go on.
        let lead = failure.map(|failure| text(&json::text_of(&format!("Sayso: {failure}"))));
        let trail = (ids != "{}").then(|| text(&json::text_of(&ids)));
        let content: Vec<_> = lead.into_iter().chain(self.content).chain(trail).collect();
        let structured = Object::parse(&ids)
            .unwrap_or_default()
            .with("data", &format!("[{}]", self.data.join(",")));
        let result = ObjectWriter::default()
            .raw("content", &format!("[{}]", content.join(",")))
            .raw("structuredContent", &structured)
            .value("isError", &failure.is_some());
        result.finish()
    }
}

fn block(kind: &str) -> ObjectWriter {
    ObjectWriter::default().value("type", kind)
}

fn text(string: &str) -> String {
    block("text").raw("text", string).finish()
}

/// The MCP content for a part, or `None` for a kind of part that is not known.
fn content(part: &Object) -> Option<String> {
    let string = |key| part.get(key).filter(|span| span.starts_with('"'));
    let (media_type, name) = (string("mediaType"), string("filename"));
    if let Some(string) = string("text") {
        return Some(text(string));
    }
    if let Some(data) = part.get("data") {
        return Some(text(&json::text_of(data)));
    }
    if let Some(url) = string("url") {
        let link = block("resource_link").raw("uri", url).raw("name", name.unwrap_or(url));
        return Some(link.optional("mimeType", media_type).finish());
    }
    let bytes = string("raw")?;
    let family = part.string("mediaType").unwrap_or_default();
    Some(match family.split('/').next() {
        Some(kind @ ("image" | "audio")) => {
            block(kind).raw("data", bytes).optional("mimeType", media_type).finish()
        }
        _ => {
            let name = part.string("filename").unwrap_or_default();
            let uri = format!(
                "a2a:{}",
                String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes()))
            );
            let resource =
                ObjectWriter::default().value("uri", &uri).optional("mimeType", media_type);
            block("resource").raw("resource", &resource.raw("blob", bytes).finish()).finish()
        }
    })
}
