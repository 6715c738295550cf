//! From a raw request to the view that a person reads. The app and the terminal signer both draw
//! this view, and neither adds to it. There is no I/O here.

mod fields;
mod terminal;
mod text;

use sayso_protocol::json::Object;
use sayso_protocol::trust::{Change, Rule, tool_hint};
use sayso_protocol::{Call, Json, KeyKind, Kind, Refusal};
use serde::Serialize;

pub use fields::{Field, Label, Value};
pub use text::Text;

#[derive(Debug, Serialize)]
pub struct Review {
    pub requester: Text,
    /// False when the requester's name is only its own claim.
    pub authenticated: bool,
    /// Completes "the requester wants to ...", and comes before the command.
    pub action: &'static str,
    pub command: Text,
    pub target: Text,
    /// Absent when the target acts as the person themselves.
    pub principal: Option<Text>,
    pub location: Text,
    pub folder: Option<Text>,
    /// What the tool says of itself, which nobody has checked.
    pub tool: Option<ToolClaims>,
    /// The requester's claim about the call, if it made one.
    pub message: Option<Text>,
    pub trust: Option<Trust>,
    /// Every key and value of the arguments, in their written order.
    pub fields: Vec<Field>,
}

#[derive(Debug, Serialize)]
pub struct ToolClaims {
    pub title: Option<Text>,
    pub description: Option<Text>,
    pub destructive: bool,
}

/// A change of trust in plain terms. The fields hold the whole of it.
#[derive(Debug, Serialize)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Trust {
    Pin { target: Text, location: Text, tools: Vec<PinLine> },
    Enrol { name: Text, kind: KeyKind, code: Text },
}

#[derive(Debug, Serialize)]
pub struct PinLine {
    pub name: Text,
    pub rule: Rule,
    pub claims: ToolClaims,
}

impl Review {
    pub fn of(call: &Call) -> Result<Self, Refusal> {
        call.check_limits()?;
        let target = &call.target;
        let trust = Change::from_call(call)?.map(Trust::of);
        let has_message = trust.is_none()
            && call.binding_message != Call::default_message(&call.command, &target.name);
        Ok(Self {
            requester: Text::line(&call.requester.name),
            authenticated: call.requester.authenticated,
            action: match call.kind {
                Kind::Tool => "run the tool",
                Kind::Method => "call the method",
                Kind::Message => "send a message with",
                Kind::Answer => "answer the question",
                Kind::Trust => "change what Sayso trusts with",
            },
            command: Text::line(&call.command),
            target: Text::line(&target.name),
            principal: (!target.principal.is_own()).then(|| Text::line(&target.principal.0)),
            location: Text::line(&target.location),
            folder: target.folder.as_deref().map(Text::line),
            tool: call.tool.as_ref().map(ToolClaims::of),
            message: has_message.then(|| Text::block(&call.binding_message)),
            trust,
            fields: fields::of(&call.args),
        })
    }
}

impl ToolClaims {
    fn of(definition: &Json) -> Self {
        let members = Object::parse(definition.as_str()).unwrap_or_default();
        Self {
            title: members.string("title").as_deref().map(Text::line),
            description: members.string("description").as_deref().map(Text::block),
            destructive: tool_hint(definition, "destructiveHint") == Some(true),
        }
    }
}

impl Trust {
    fn of(change: Change) -> Self {
        match change {
            Change::Pin(pin) => {
                let line = |tool: &sayso_protocol::trust::PinnedTool| PinLine {
                    name: Text::line(&tool.name),
                    rule: tool.rule,
                    claims: ToolClaims::of(&tool.definition),
                };
                let tools = pin.tools.iter().map(line).collect();
                Self::Pin {
                    target: Text::line(&pin.target),
                    location: Text::line(&pin.location),
                    tools,
                }
            }
            Change::Enrol(new) => Self::Enrol {
                name: Text::line(&new.name),
                kind: new.key.kind(),
                code: Text::line(&new.code),
            },
        }
    }
}
