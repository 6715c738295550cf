//! The whole view of one call: who asks, for what, on which target, and what to beware of.

use std::ops::Range;

use sayso_protocol::trust::{Change, tool_hint};
use sayso_protocol::{Call, Json, Kind, Refusal};
use serde::Serialize;

use crate::claims::Facts;
use crate::fields::{Scrutiny, Walk, check_characters};
use crate::hazard::Findings;
use crate::role::Role;
use crate::schema::Schema;
use crate::{Field, Hazard, Text, Trust, Value, links};

/// A few screens. The first is about one, so that it is painted sooner.
const PAGE: usize = 12 << 10;
const FIRST_PAGE: usize = 4 << 10;
const FIELD_WEIGHT: usize = 160;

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
    pub hazards: Vec<Hazard>,
    /// Every key and value of the arguments, in their written order. There may be millions, so
    /// they are serialised by [`pages`](Self::pages), and not with the rest.
    #[serde(skip)]
    pub fields: Vec<Field>,
}

#[derive(Debug, Serialize)]
pub struct ToolClaims {
    pub title: Option<Text>,
    pub description: Option<Text>,
    pub destructive: bool,
    pub reads_only: bool,
}

impl Review {
    pub fn of(call: &Call) -> Result<Self, Refusal> {
        call.check_limits()?;
        let (target, trust) = (&call.target, Change::from_call(call)?.map(Trust::of));
        let has_message = trust.is_none()
            && !call.binding_message.is_empty()
            && call.binding_message != Call::default_message(&call.command, &target.name);
        let tool = call
            .tool
            .as_ref()
            .filter(|_| call.kind == Kind::Tool)
            .and_then(|tool| tool.decode::<serde_json::Value>().ok());
        let schema = Schema(tool.as_ref().and_then(|tool| tool.get("inputSchema")));
        let scrutiny = if trust.is_some() { Scrutiny::Description } else { Scrutiny::Arguments };
        let mut walk = Walk::over(
            &call.args,
            &call.command,
            schema,
            scrutiny,
            has_message.then(Facts::default),
        );

        let mut hazards = Vec::new();
        let mut checked = |path: &str, place: &str, text: &str, facts: Option<&Facts>| {
            let mut found = Findings::default();
            let marked = check_characters(
                text,
                if facts.is_some() { Role::Prose } else { Role::Name },
                &mut found,
            );
            if let Some(facts) = facts {
                links::check(text, Role::Prose, &mut found);
                facts.check(text, &mut found);
            }
            let hazard = |(kind, why)| Hazard {
                kind,
                path: path.to_owned(),
                place: Text::line(place),
                why,
                field: None,
            };
            hazards.extend(found.0.into_iter().map(hazard));
            marked
        };
        walk.facts.iter_mut().for_each(|facts| {
            [&call.command, &target.name].into_iter().for_each(|name| facts.note(&[], name, None))
        });
        Ok(Self {
            requester: checked("/requester", "the requester's name", &call.requester.name, None),
            authenticated: call.requester.authenticated,
            action: match call.kind {
                Kind::Tool => "run the tool",
                Kind::Method => "call the method",
                Kind::Message => "send a message with",
                Kind::Answer => "answer the question",
                Kind::Trust => "change what Sayso trusts with",
            },
            command: checked("/command", "the command", &call.command, None),
            target: checked("/target", "the target's name", &target.name, None),
            principal: (!target.principal.is_own()).then(|| Text::line(&target.principal.0)),
            location: Text::line(&target.location),
            folder: target.folder.as_deref().map(Text::line),
            tool: call.tool.as_ref().map(ToolClaims::of),
            message: walk.facts.as_ref().map(|facts| {
                checked("/binding_message", "the message", &call.binding_message, Some(facts))
            }),
            trust,
            hazards: hazards.into_iter().chain(walk.hazards).collect(),
            fields: walk.fields,
        })
    }

    /// The fields in runs that are each quick to draw. There is always at least one.
    pub fn pages(&self) -> Vec<Range<usize>> {
        let (mut pages, mut start, mut weight) = (Vec::new(), 0, 0);
        for (at, field) in self.fields.iter().enumerate() {
            if weight >= if pages.is_empty() { FIRST_PAGE } else { PAGE } {
                pages.push(start..at);
                (start, weight) = (at, 0);
            }
            weight +=
                FIELD_WEIGHT + if let Value::Text(text) = &field.value { text.weight() } else { 0 };
        }
        pages.push(start..self.fields.len());
        pages
    }
}

impl ToolClaims {
    pub(crate) fn of(definition: &Json) -> Self {
        let members = definition.members().unwrap_or_default();
        let title =
            members.string("title").or_else(|| members.object("annotations").ok()?.string("title"));
        Self {
            title: title.as_deref().map(Text::line),
            description: members.string("description").as_deref().map(Text::block),
            destructive: tool_hint(definition, "destructiveHint") == Some(true),
            reads_only: tool_hint(definition, "readOnlyHint") == Some(true),
        }
    }
}
