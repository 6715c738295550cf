//! Who knows of tasks: what a client declares, what a tool allows, and what the bridge offers.

use sayso_protocol::Refusal;
use sayso_protocol::json::{self, Object};
use serde_json::json;

use crate::mcp::catalog::FOR_READS;
use crate::mcp::revision::{self, CAPABILITIES, MISSING_CAPABILITY, REVISIONS, TASKS};
use crate::mcp::{Session, replies};
use crate::wire::{Id, Message};

pub(in crate::mcp) fn is_called_as_task(request: &Message) -> bool {
    let has_task = |params: Object| params.get("task").is_some_and(|it| it.starts_with('{'));
    request.method() == Some("tools/call")
        && request.mentions("\"task\"")
        && request.body().is_ok_and(has_task)
        && !revision::is_stateless(request)
}

/// Whether a handshake or a stateless request says that its client knows of tasks.
pub(in crate::mcp) fn is_declared(request: &Message) -> bool {
    let declared = || match request.method() {
        Some("initialize") => request.body().ok()?.object("capabilities").ok()?.get("tasks"),
        _ => {
            revision::meta(request).object(CAPABILITIES).ok()?.object("extensions").ok()?.get(TASKS)
        }
    };
    request.mentions("tasks") && declared().is_some_and(|it| it.starts_with('{'))
}

/// A client of 2025-11-25 asks for a task only of a tool that says it allows one.
pub(in crate::mcp) fn offered_for_each_tool(list: Message) -> Result<Message, Refusal> {
    let offered =
        |span: &str| {
            let tool = Object::parse(span)
                .ok()
                .filter(|_| task_support(span).as_deref() != Some("required"))?;
            Some(tool.with(
                "execution",
                &tool.object("execution").ok()?.with("taskSupport", "\"optional\""),
            ))
        };
    let body = list.body()?;
    let tools = body.get("tools").and_then(json::items).unwrap_or_default().into_iter();
    let tools: Vec<_> =
        tools.map(|span| offered(span).unwrap_or_else(|| span.to_owned())).collect();
    let body = body.with("tools", &json::array(tools));
    Ok(list.with_body(&body))
}

fn task_support(tool: &str) -> Option<String> {
    Object::parse(tool).ok()?.object("execution").ok()?.string("taskSupport").map(String::from)
}

pub(in crate::mcp) fn undeclared(id: &Id) -> Message {
    let needed = json!({ "requiredCapabilities": { "extensions": { TASKS: {} } } });
    let error = json!({ "code": MISSING_CAPABILITY, "message": "This needs the tasks extension.", "data": needed });
    replies::error_of(Some(id), &error.to_string())
}

impl Session {
    /// A job asks the target for a task of its own only if the tool insists on one.
    pub(in crate::mcp) async fn as_task_if_required(&self, method: &str, params: String) -> String {
        let with_task = async {
            let params = Object::parse(&params).ok().filter(|_| method == "tools/call")?;
            let meta = revision::protocol_fields(&params.object("_meta").ok()?);
            let tool =
                self.tool(&params.string("name")?, FOR_READS, meta.as_deref()).await.ok()??;
            (task_support(tool.definition.as_str())? == "required")
                .then(|| params.with("task", "{}"))
        };
        with_task.await.unwrap_or(params)
    }

    /// Adds tasks to the capabilities in the reply to `initialize` or `server/discover`.
    pub(in crate::mcp) fn offer_tasks(&self, reply: Message) -> Result<Message, Refusal> {
        let result = reply.body()?;
        let (body, theirs) = (result.get("capabilities"), result.object("capabilities")?);
        let ours = match result.string("protocolVersion").as_deref() {
            _ if reply.is_error() || body.is_none() || theirs.get("tools").is_none() => {
                return Ok(reply);
            }
            None => theirs.with("extensions", &theirs.object("extensions")?.with(TASKS, "{}")),
            Some(revision) if revision == REVISIONS[0] => {
                let tasks = theirs.object("tasks")?;
                self.offers_tasks.get_or_init(|| tasks.get("list").is_some());
                let requests = tasks.object("requests")?.with("tools", r#"{"call":{}}"#);
                let kept = tasks.keeping(|key| !["list", "cancel", "requests"].contains(&key));
                theirs.with(
                    "tasks",
                    &kept.raw("list", "{}").raw("cancel", "{}").raw("requests", &requests).finish(),
                )
            }
            Some(_) => return Ok(reply),
        };
        let result = result.with("capabilities", &ours);
        Ok(reply.with_body(&result))
    }
}
