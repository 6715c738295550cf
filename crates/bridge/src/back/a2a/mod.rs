//! An A2A 1.0 agent, over JSON-RPC, offered to the caller as an MCP server with three tools.

mod card;
mod owners;
mod results;
mod tools;

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderValue};
use sayso_attest::web::Endpoint;
use sayso_protocol::json::{Object, ObjectWriter};
use sayso_protocol::{Code, Json, Kind, Refusal, RequestId, Requester};
use serde_json::json;

use super::Reply;
use super::post::unusable;
use crate::gate::Dispatch;
use crate::mcp::{REVISIONS, replies};
use crate::wire::{Id, Message, Shape, envelope};
use card::{Card, Cards};
use owners::Owners;
use results::Answer;
use tools::Tool;

/// How long to follow a task that an agent returned while still working on it.
const FOLLOW: Duration = Duration::from_secs(10);

pub(crate) struct Agent {
    cards: Cards,
    owners: Mutex<Owners>,
}

impl Agent {
    pub fn new(
        url: &Endpoint,
        endpoint: Option<Endpoint>,
        headers: &HeaderMap,
    ) -> Result<Self, String> {
        let mut headers = headers.clone();
        headers.insert("a2a-version", HeaderValue::from_static("1.0"));
        Ok(Self { cards: Cards::new(url, endpoint, headers)?, owners: Mutex::default() })
    }

    /// What must be signed for this call, or `None` if it passes. Every message must be: A2A
    /// cannot hold one to a single skill.
    pub fn classify(
        &self,
        name: &str,
        args: &Json,
        requester: &Requester,
    ) -> Result<Option<(Kind, Json)>, Refusal> {
        match Tool::parse(name, args.as_str())? {
            Tool::Send(message) => Ok(Some((Kind::Message, message.neutral_form()?))),
            Tool::Task { id, .. } => {
                let is_own = self.owners.lock().owns(requester, &id);
                Ok((!is_own).then(|| (Kind::Tool, args.clone())))
            }
        }
    }

    /// Notes that the task in the reply to an approved message is its requester's own.
    pub fn note_owner(&self, reply: &Reply, requester: &Requester) {
        let task =
            || reply.message.body().ok()?.object("structuredContent").ok()?.string("task_id");
        if let Some(task) = task() {
            self.owners.lock().note(requester, task.into_owned());
        }
    }

    pub async fn call(&self, id: &Id, text: String, dispatch: Dispatch) -> Result<Reply, Refusal> {
        let request = Message::lenient(text.into_bytes()).map_err(|it| it.refusal)?;
        let params = request.body()?;
        let result = match request.method().unwrap_or_default() {
            "initialize" => {
                let asked = params.string("protocolVersion").unwrap_or_default();
                let revision =
                    REVISIONS.iter().find(|known| **known == asked).unwrap_or(&REVISIONS[0]);
                let server = json!({ "name": "sayso", "version": env!("CARGO_PKG_VERSION") });
                json!({ "protocolVersion": revision, "capabilities": { "tools": {} }, "serverInfo": server })
            }
            "ping" => json!({}),
            // An agent that is down can still be listed, and says so when it is called.
            "tools/list" => tools::list(self.cards.get().await.ok().as_deref()),
            "tools/call" => return self.call_tool(id, &params, dispatch).await,
            _ => {
                return Ok(replies::as_message(replies::error(
                    Some(id),
                    -32601,
                    "Method not found.",
                ))
                .into());
            }
        };
        Ok(replies::as_message(replies::result(id, &result.to_string())).into())
    }

    async fn call_tool(
        &self,
        id: &Id,
        params: &Object<'_>,
        dispatch: Dispatch,
    ) -> Result<Reply, Refusal> {
        let name = params.string("name").unwrap_or_default();
        let tool = Tool::parse(&name, params.get("arguments").unwrap_or("{}"))?;
        let card = self.cards.get().await?;
        let answer = match &tool {
            Tool::Send(message) => {
                let grant = params.object("_meta")?.get("sayso/grant");
                let metadata =
                    grant.map(|grant| ObjectWriter::default().raw("sayso/grant", grant).finish());
                let params = card.params().raw("message", &message.wire_form());
                let params = params.optional("metadata", metadata.as_deref());
                self.follow(&card, exchange(&card, "SendMessage", params, dispatch).await?).await
            }
            Tool::Task { method, id } => {
                exchange(&card, method, card.params().value("id", id), dispatch).await?
            }
        };
        let (result, failure) =
            answer.into_result(matches!(tool, Tool::Task { method: "CancelTask", .. }));
        Ok(Reply { message: replies::as_message(replies::result(id, &result)), failure })
    }

    /// `SendMessage` should block until the task stops, but not every agent does.
    async fn follow(&self, card: &Card, mut answer: Answer) -> Answer {
        let until = tokio::time::Instant::now() + FOLLOW;
        let mut pause = Duration::from_millis(20);
        while let Some(task) = answer.task_under_way() {
            let next = async {
                tokio::time::sleep(pause).await;
                exchange(card, "GetTask", card.params().value("id", task), Dispatch::passing())
                    .await
            };
            match tokio::time::timeout_at(until, next).await {
                Ok(Ok(next)) => answer = next,
                // The message was sent, so failing to follow it must not read as its failure.
                _ => break,
            }
            pause = (pause * 2).min(Duration::from_secs(1));
        }
        answer
    }
}

async fn exchange(
    card: &Card,
    method: &str,
    params: ObjectWriter,
    dispatch: Dispatch,
) -> Result<Answer, Refusal> {
    let id = Id::parse(&format!("\"{}\"", RequestId::random())).expect("a string is an id");
    let request = envelope(Some(&id)).value("method", method).raw("params", &params.finish());
    let response = card.poster.send(card.poster.post(request.finish(), dispatch)).await?;
    let reply = card.poster.message(response).await?;
    match &reply.shape {
        Shape::Response { is_error: true, .. } => {
            let error = reply.body().map_err(unusable)?;
            let (number, text) =
                (error.get("code").unwrap_or("?"), error.string("message").unwrap_or_default());
            // A2A defines -32001 as "task not found", and some agents send it for "unauthorized".
            let code = if number == "-32001" && method == "SendMessage" {
                Code::TargetRefused
            } else {
                Code::TargetFailed
            };
            Err(code.because(format!("The agent answered with error {number}: {text:.1000}.")))
        }
        Shape::Response { id: theirs, .. } if *theirs == Some(id) => {
            Answer::parse(&reply.body().map_err(unusable)?, method == "SendMessage")
                .map_err(unusable)
        }
        _ => Err(card.poster.unavailable("it answered another request")),
    }
}
