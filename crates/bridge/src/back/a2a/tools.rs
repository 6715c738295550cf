//! The tools that stand for an agent.

use std::fmt::Write;

use sayso_protocol::json::{self, Object};
use sayso_protocol::{Code, Refusal};
use serde_json::{Value, json};

use super::Outgoing;
use super::card::Card;

pub(super) enum Tool<'a> {
    Send(Outgoing<'a>),
    Task { method: &'static str, id: String },
}

impl<'a> Tool<'a> {
    pub fn parse(name: &str, args: &'a str) -> Result<Self, Refusal> {
        let args = Object::parse(args)?;
        let refuse = |why: String| Code::InvalidRequest.because(format!("{name} {why}."));
        let only = |known: &[&str]| match args.keys().find(|key| !known.contains(key)) {
            Some(key) => {
                Err(refuse(format!("has no argument {key:?}; it takes {}", known.join(", "))))
            }
            None => Ok(()),
        };
        let given = |key| args.get(key).filter(|span| *span != "null");
        let string = |key| match given(key) {
            Some(span) if !span.starts_with('"') => Err(refuse(format!("takes a string as {key}"))),
            span => Ok(span),
        };
        // To A2A an empty id is an absent one.
        let id = |key| string(key).map(|span| span.filter(|span| *span != "\"\""));
        let method = match name {
            "send_message" => {
                only(&["text", "data", "context_id", "task_id"])?;
                let text = string("text")?.ok_or_else(|| refuse("needs text".into()))?;
                let (data, context_id, task_id) =
                    (given("data"), id("context_id")?, id("task_id")?);
                return Ok(Self::Send(Outgoing { text, data, context_id, task_id }));
            }
            "get_task" => "GetTask",
            "cancel_task" => "CancelTask",
            _ => return Err(Code::NotFound.because(format!("An A2A agent has no tool {name:?}."))),
        };
        only(&["task_id"])?;
        let id =
            id("task_id")?.and_then(json::string).ok_or_else(|| refuse("needs task_id".into()))?;
        Ok(Self::Task { method, id: id.into_owned() })
    }
}

pub(super) fn list(card: Option<&Card>) -> Value {
    let mut about = "Sends a message to an A2A agent, once a person has approved it.".to_owned();
    if let Some(Card { agent, .. }) = card {
        let _ = write!(about, "\n\n{}: {}", agent.name, agent.description);
        for skill in &agent.skills {
            let _ = write!(about, "\n- {}: {}", skill.name, skill.description);
        }
    }
    let string = |description| json!({ "type": "string", "description": description });
    let task = json!({
        "type": "object",
        "properties": { "task_id": string("The task's id.") },
        "required": ["task_id"],
    });
    json!({ "tools": [
        {
            "name": "send_message",
            "description": about,
            "inputSchema": {
                "type": "object",
                "properties": {
                    "text": string("What to say."),
                    "data": { "type": "object", "description": "Structured input. Send long numbers as strings." },
                    "context_id": string("Continues an earlier conversation."),
                    "task_id": string("Answers a task that asked for input."),
                },
                "required": ["text"],
            },
        },
        {
            "name": "get_task",
            "description": "Reads the state and result of a task that send_message started.",
            "inputSchema": task,
            "annotations": { "readOnlyHint": true },
        },
        {
            "name": "cancel_task",
            "description": "Cancels a task that send_message started.",
            "inputSchema": task,
        },
    ]})
}
