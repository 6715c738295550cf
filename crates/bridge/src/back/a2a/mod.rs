//! An A2A 1.0 agent, over JSON-RPC, offered to the caller as an MCP server with three tools.

mod card;
mod message;
mod results;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use sayso_attest::web::Endpoint;
use sayso_protocol::json::{Object, ObjectWriter};
use sayso_protocol::{Code, Json, Refusal};
use serde_json::json;

use super::Reply;
use super::post::unusable;
use crate::gate::Dispatch;
use crate::mcp::{REVISIONS, replies};
use crate::wire::{Id, Message, Shape, envelope};
use card::{Card, Cards};
pub(crate) use message::Outgoing;
pub(crate) use results::Answer;
use tools::Tool;

/// How long to follow a task that an agent returned while still working on it.
const FOLLOW: Duration = Duration::from_secs(10);

pub(crate) struct Agent {
    cards: Cards,
}

/// What a call of one of the agent's tools would do.
pub(crate) enum Intent {
    /// Send a message, given in the form that is signed.
    Send(Json),
    /// Read or cancel the task with this id.
    Task(String),
}

impl Agent {
    pub fn new(
        url: &Endpoint,
        endpoint: Option<Endpoint>,
        headers: &HeaderMap,
    ) -> Result<Self, String> {
        let mut headers = headers.clone();
        headers.insert("a2a-version", HeaderValue::from_static("1.0"));
        Ok(Self { cards: Cards::new(url, endpoint, headers)? })
    }

    pub fn intent(name: &str, args: &Json) -> Result<Intent, Refusal> {
        Ok(match Tool::parse(name, args.as_str())? {
            Tool::Send(message) => Intent::Send(message.neutral_form()?),
            Tool::Task { id, .. } => Intent::Task(id),
        })
    }

    pub async fn card(&self) -> Result<Arc<Card>, Refusal> {
        self.cards.get().await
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
        let failure = answer.failure(matches!(tool, Tool::Task { method: "CancelTask", .. }));
        let result = answer.into_result(failure.as_ref());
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

/// Makes one call, and returns the agent's response to it. `params` is added to the card's own.
pub(crate) async fn relay(
    card: &Card,
    method: &str,
    params: &Object<'_>,
    dispatch: Dispatch,
) -> Result<Message, Refusal> {
    post(
        card,
        method,
        params.iter().fold(card.params(), |all, (key, value)| all.raw(key, value)),
        dispatch,
    )
    .await
}

async fn post(
    card: &Card,
    method: &str,
    params: ObjectWriter,
    dispatch: Dispatch,
) -> Result<Message, Refusal> {
    let id = Id::random();
    let request = envelope(Some(&id)).value("method", method).raw("params", &params.finish());
    let response = card.poster.send(card.poster.post(request.finish(), dispatch)).await?;
    let reply = card.poster.message(response).await?;
    match &reply.shape {
        Shape::Response { id: theirs, is_error } if *is_error || *theirs == Some(id) => Ok(reply),
        _ => Err(card.poster.unavailable("it answered another request")),
    }
}

async fn exchange(
    card: &Card,
    method: &str,
    params: ObjectWriter,
    dispatch: Dispatch,
) -> Result<Answer, Refusal> {
    answer(&post(card, method, params, dispatch).await?, method)
}

pub(crate) fn answer(reply: &Message, method: &str) -> Result<Answer, Refusal> {
    let (body, is_send) = (reply.body().map_err(unusable)?, method == "SendMessage");
    if !reply.is_error() {
        return Answer::parse(&body, is_send).map_err(unusable);
    }
    let (number, text) =
        (body.get("code").unwrap_or("?"), body.string("message").unwrap_or_default());
    // A2A defines -32001 as "task not found", and some agents send it for "unauthorized".
    let code = if number == "-32001" && is_send { Code::TargetRefused } else { Code::TargetFailed };
    Err(code.because(format!("The agent answered with error {number}: {text:.1000}.")))
}
