//! The tools that stand for an agent: one to send a message, one for each skill, and two for tasks.

use std::collections::HashSet;
use std::fmt::Write;

use sayso_protocol::json::{self, Object};
use sayso_protocol::{Code, Json, Refusal};
use serde_json::{Value, json};

use super::{Agent, Card};
use crate::a2a::{CANCEL_TASK, GET_TASK, Method, Outgoing, SEND};
use crate::mcp::replies::RESUME;

/// What a call of one of the agent's tools would do.
pub(crate) enum Intent {
    /// Send a message, given in the form that is signed.
    Send(Json),
    Task(Method, String),
}

impl Agent {
    pub async fn intent(&self, name: &str, args: &str) -> Result<Intent, Refusal> {
        let method = match name {
            GET_TASK => Method::Get,
            CANCEL_TASK => Method::Cancel,
            _ => return self.message(name, args).await.map(Intent::Send),
        };
        let args = Object::parse(args)?;
        match args.string("task_id").filter(|id| !id.is_empty() && args.keys().count() == 1) {
            Some(id) => Ok(Intent::Task(method, id.into_owned())),
            None => Err(Code::InvalidRequest
                .because(format!("{name} takes one argument, the string task_id."))),
        }
    }

    /// Nobody is asked to approve a message to an agent that cannot be found, or cannot take it.
    async fn message(&self, name: &str, args: &str) -> Result<Json, Refusal> {
        let mut message = Outgoing::from_arguments(args)?;
        let plain = message.neutral_form()?;
        let card = self.card().await?;
        message.check_version(card.version)?;
        if name == SEND {
            return Ok(plain);
        }
        let skill = skills(&card).find(|(tool, _)| tool == name).and_then(|(_, it)| it.get("id"));
        let skill = skill.ok_or_else(|| {
            Code::NotFound.because(format!("The agent has no tool {name:.100?}."))
        })?;
        // A2A has no way to name a skill, so this is only a hint. It is signed like the rest.
        let metadata = message.metadata.as_deref().map_or(Ok(Object::default()), Object::parse)?;
        message.metadata = Some(metadata.with("skillId", skill).into());
        message.neutral_form()
    }
}

/// Each skill, with a name that any client accepts for a tool and that no other tool has.
fn skills(card: &Card) -> impl Iterator<Item = (String, Object<'_>)> {
    let mut taken = HashSet::from([SEND, GET_TASK, CANCEL_TASK, RESUME].map(String::from));
    card.skills().filter_map(move |skill| {
        let id = skill.string("id").filter(|id| !id.is_empty())?;
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name: String = id.chars().take(56).map(plain).collect();
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let name =
            std::iter::once(name.clone()).chain(numbered).find(|it| taken.insert(it.clone()))?;
        Some((name, skill))
    })
}

pub(super) fn list(card: Option<&Card>) -> Value {
    let string = |description| json!({ "type": "string", "description": description });
    let message = json!({
        "type": "object",
        "properties": {
            "text": string("What to say."),
            "data": { "type": "object", "description": "Structured input. Send long numbers as strings." },
            "parts": {
                "type": "array",
                "description": "Files, each with `url` or with `raw` in base64.",
                "items": {
                    "type": "object",
                    "properties": { "url": { "type": "string" }, "raw": { "type": "string" }, "filename": { "type": "string" }, "mediaType": { "type": "string" } },
                },
            },
            "context_id": string("Continues an earlier conversation."),
            "task_id": string("Answers a task that asked for input."),
        },
        "required": ["text"],
    });
    let task = json!({
        "type": "object",
        "properties": { "task_id": string("The task's id.") },
        "required": ["task_id"],
    });

    let said = |object: &Object, key| object.string(key).unwrap_or_default().into_owned();
    let mut about = "Sends a message to an A2A agent, once a person has approved it.".to_owned();
    let mut of_skills = Vec::new();
    if let Some(card) = card {
        let _ = write!(
            about,
            "\n\n{}: {}",
            said(&card.members(), "name"),
            said(&card.members(), "description")
        );
        for (name, skill) in skills(card) {
            let (title, mut description) = (said(&skill, "name"), said(&skill, "description"));
            let _ = write!(about, "\n- {title}: {description}");
            let examples = skill.get("examples").and_then(json::items).unwrap_or_default();
            for example in examples.into_iter().filter_map(json::string) {
                let _ = write!(description, "\nFor example: {example}");
            }
            of_skills.push(json!({ "name": name, "title": title, "description": description, "inputSchema": message }));
        }
    }
    let own = [
        json!({ "name": SEND, "description": about, "inputSchema": message }),
        json!({
            "name": GET_TASK,
            "description": "Reads the state and result of a task that a message started.",
            "inputSchema": task,
            "annotations": { "readOnlyHint": true },
        }),
        json!({ "name": CANCEL_TASK, "description": "Cancels a task that a message started.", "inputSchema": task }),
    ];
    json!({ "tools": own.into_iter().chain(of_skills).collect::<Vec<_>>() })
}
