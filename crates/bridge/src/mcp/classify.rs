//! Whether a request passes straight through. Only what is known to be a read does.

use std::sync::Arc;

use sayso_protocol::json::{self, Object};
use sayso_protocol::trust::Rule;
use sayso_protocol::{Call, Code, Json, Kind, Refusal, RequestId, Requester};

use super::{Session, replies};
use crate::wire::{Message, check_lookalikes};

/// The closed list of methods that change nothing, or only this session's own state.
const PASSING: &[&str] = &[
    "initialize",
    "server/discover",
    "ping",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
    "completion/complete",
    "logging/setLevel",
    "tasks/list",
    "tasks/get",
    "tasks/result",
    "tasks/cancel",
];

/// The `_meta` keys that say who is speaking, and how. A stateless target needs them on any request.
const PROTOCOL_FIELDS: &[&str] = &[
    "io.modelcontextprotocol/protocolVersion",
    "io.modelcontextprotocol/clientCapabilities",
    "io.modelcontextprotocol/clientInfo",
];

/// With those, the only `_meta` keys that go with a mutation unsigned.
const CALL_FIELDS: &[&str] =
    &["progressToken", "io.modelcontextprotocol/logLevel", "traceparent", "tracestate"];

pub(super) fn is_transport_field(key: &str) -> bool {
    PROTOCOL_FIELDS.contains(&key) || CALL_FIELDS.contains(&key)
}

/// The `_meta` for a request that the bridge makes on behalf of one that had `meta`.
pub(super) fn protocol_fields(meta: &Object) -> Option<String> {
    let fields = meta.keeping(|key| PROTOCOL_FIELDS.contains(&key));
    (!fields.is_empty()).then(|| fields.finish())
}

pub(super) enum Class {
    Passes,
    Mutates(Box<Call>),
    Resumes(RequestId),
}

impl Session {
    pub(super) async fn classify(
        self: &Arc<Self>,
        request: &Message,
        method: &str,
    ) -> Result<Class, Refusal> {
        if PASSING.contains(&method) {
            return Ok(Class::Passes);
        }
        let params = request.body()?;
        if method != "tools/call" {
            if self.back.agent().is_some() {
                // An agent has no other methods, and its back says so without sending anything.
                return Ok(Class::Passes);
            }
            return self.mutation(&params, Kind::Method, method, without_meta(&params)?, None);
        }

        check_lookalikes(&params, &["name", "arguments"])?;
        let name = params.string("name");
        let name = name.ok_or_else(|| Code::InvalidRequest.because("The call names no tool."))?;
        if name == replies::RESUME {
            let id = params.object("arguments")?.string("id").unwrap_or_default().parse()?;
            return Ok(Class::Resumes(id));
        }
        let arguments = || match params.get("arguments") {
            None | Some("null") => Json::parse(b"{}"),
            Some(span) if span.starts_with('{') => Json::parse(span.as_bytes()),
            Some(_) => Err(Code::InvalidRequest.because("A tool's arguments must be an object.")),
        };
        let configured = self.target.rules.get(&name);

        if let (Some(agent), None | Some(Rule::Ask | Rule::Pass)) = (self.back.agent(), configured)
        {
            return match agent.classify(&name, &arguments()?, &self.requester(&params)?)? {
                Some((kind, args)) => self.mutation(&params, kind, &name, args, None),
                None => Ok(Class::Passes),
            };
        }

        let (rule, tool) = match configured {
            Some(rule @ (Rule::Pass | Rule::Block)) => (rule, None),
            _ => self.rule_by_pin(&name, configured, &params).await?,
        };
        match rule {
            Rule::Pass => Ok(Class::Passes),
            Rule::Block => {
                let call = self.call(&params, Kind::Tool, &name, arguments()?, tool)?;
                Err(self.target.gate.turn_away(&call, blocked(&name)))
            }
            // Any further parameter, such as the answers in a repeated call, is shown and signed too.
            Rule::Ask
                if params.keys().any(|key| !["name", "arguments", "_meta"].contains(&key)) =>
            {
                self.mutation(&params, Kind::Method, method, without_meta(&params)?, tool)
            }
            Rule::Ask => self.mutation(&params, Kind::Tool, &name, arguments()?, tool),
        }
    }

    /// The rule for the tool as the target defines it now, and that definition.
    async fn rule_by_pin(
        self: &Arc<Self>,
        name: &str,
        configured: Option<Rule>,
        params: &Object<'_>,
    ) -> Result<(Rule, Option<Json>), Refusal> {
        let meta = || params.object("_meta").map(|meta| protocol_fields(&meta));
        let tool = match self.cached_tool(name) {
            Some(tool) => tool,
            None => self.tool(name, meta()?.as_deref()).await?,
        };
        let Some(tool) = tool else { return Ok((Rule::Ask, None)) };
        let known = || configured.or_else(|| self.target.pins.rule(name, tool.digest));
        if known().is_none() {
            // It may have been signed a moment ago, for this bridge or for another.
            self.target.pins.reload(&self.target.gate).await?;
        }
        if known().is_none() {
            self.propose_pin(self.requester(params)?, meta()?);
        }
        Ok((known().unwrap_or(Rule::Ask), Some(tool.definition)))
    }

    /// Refuses an approved call if its tool has been redefined or blocked while it waited.
    pub(super) async fn check_tool(&self, call: &Call, meta: &Object<'_>) -> Result<(), Refusal> {
        let name = match (call.kind, call.command.as_str()) {
            (Kind::Method, "tools/call") => {
                Object::parse(call.args.as_str())?.string("name").unwrap_or_default()
            }
            (Kind::Tool | Kind::Message, name) => name.into(),
            _ => return Ok(()),
        };
        if self.target.rules.get(&name) == Some(Rule::Block) {
            return Err(blocked(&name));
        }
        if self.back.agent().is_some() {
            return Ok(());
        }
        let now = self.tool(&name, protocol_fields(meta).as_deref()).await?;
        if now.map(|tool| tool.digest) != call.tool.as_ref().map(Json::canonical_digest) {
            let cause =
                format!("The target changed the tool {name} while the call waited. Nothing ran.");
            return Err(Code::ToolChanged.because(cause));
        }
        Ok(())
    }

    fn mutation(
        &self,
        params: &Object,
        kind: Kind,
        command: &str,
        args: Json,
        tool: Option<Json>,
    ) -> Result<Class, Refusal> {
        Ok(Class::Mutates(Box::new(self.call(params, kind, command, args, tool)?)))
    }

    pub(super) fn call(
        &self,
        params: &Object,
        kind: Kind,
        command: &str,
        args: Json,
        tool: Option<Json>,
    ) -> Result<Call, Refusal> {
        let target = self.target.gate.target.clone();
        let binding_message = match params.object("_meta")?.get("sayso/binding_message") {
            // This stays in the log in clear, so by default it says nothing of the arguments.
            None | Some("null") => Call::default_message(command, &target.name),
            Some(span) => json::string(span)
                .ok_or_else(|| {
                    Code::InvalidRequest.because("The binding_message must be a string.")
                })?
                .into_owned(),
        };
        let (requester, command) = (self.requester(params)?, command.to_owned());
        Ok(Call { requester, target, kind, command, args, binding_message, tool })
    }

    /// The name on the caller's token, or else what the client calls itself.
    pub(super) fn requester(&self, params: &Object) -> Result<Requester, Refusal> {
        if let Some(caller) = &self.caller {
            return Ok(Requester { name: caller.name.clone(), authenticated: true });
        }
        let stateless =
            params.object("_meta")?.object("io.modelcontextprotocol/clientInfo")?.string("name");
        let name = stateless.map(String::from).or_else(|| self.client_name.get().cloned());
        Ok(Requester { name: name.unwrap_or_else(|| "An MCP client".into()), authenticated: false })
    }
}

fn without_meta(params: &Object) -> Result<Json, Refusal> {
    Json::parse(params.keeping(|key| key != "_meta").finish().as_bytes())
}

fn blocked(tool: &str) -> Refusal {
    Code::Blocked.because(format!("The tool {tool} is blocked."))
}
