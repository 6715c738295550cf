//! Whether a request passes straight through. Only what is known to be a read does.

use std::sync::Arc;

use sayso_protocol::json::{self, Object};
use sayso_protocol::trust::Rule;
use sayso_protocol::{Call, Code, Json, Kind, Refusal, RequestId, Requester};

use super::catalog::{BEFORE_SENDING, FOR_READS};
use super::open::Open;
use super::{Session, replies};
use crate::back::Back;
use crate::back::a2a::{Agent, Intent};
use crate::gate::Caller;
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

pub(super) fn is_transport_field(&(key, value): &(&str, &str)) -> bool {
    // W3C's limit for `tracestate`, which is the longest of these.
    let is_small_scalar = value.len() <= 514 && !value.starts_with(['{', '[']);
    PROTOCOL_FIELDS.contains(&key) || CALL_FIELDS.contains(&key) && is_small_scalar
}

/// The `_meta` for a request that the bridge makes on behalf of one that had `meta`.
pub(super) fn protocol_fields(meta: &Object) -> Option<String> {
    let fields = meta.keeping(|key| PROTOCOL_FIELDS.contains(&key));
    (!fields.is_empty()).then(|| fields.finish())
}

/// What the gate is asked for, when a request does not pass.
pub(super) enum Ask {
    New(Box<Call>),
    Resume(RequestId, Requester),
}

/// Makes the call that stands for one request.
pub(super) struct Drafter<'a> {
    session: &'a Session,
    caller: Option<&'a Caller>,
    params: &'a Object<'a>,
}

impl Session {
    pub(super) fn drafter<'a>(
        &'a self,
        caller: Option<&'a Caller>,
        params: &'a Object<'a>,
    ) -> Drafter<'a> {
        Drafter { session: self, caller, params }
    }

    /// `None` means that the request passes.
    pub(super) async fn classify(
        self: &Arc<Self>,
        open: &Open,
        request: &Message,
    ) -> Result<Option<Ask>, Refusal> {
        let method = open.method.as_str();
        // An agent has no other methods, and its back says so without sending anything.
        if PASSING.contains(&method) || (self.back.agent().is_some() && method != "tools/call") {
            return Ok(None);
        }
        let params = request.body()?;
        let draft = self.drafter(open.caller.as_ref(), &params);
        let passes = match method {
            "tools/call" => return self.classify_tool(&draft).await,
            "tasks/list" => !self.shares_tasks() || open.caller.is_none(),
            "tasks/get" | "tasks/result" | "tasks/cancel" => {
                check_lookalikes(&params, &["taskId"])?;
                let task = params.string("taskId").unwrap_or_default();
                !self.shares_tasks()
                    || self.target.gate.owns_task(&draft.requester()?, &task).await?
            }
            _ => false,
        };
        if passes {
            Ok(None)
        } else {
            draft.ask(Kind::Method, method, without_meta(&params)?, None)
        }
    }

    async fn classify_tool(self: &Arc<Self>, draft: &Drafter<'_>) -> Result<Option<Ask>, Refusal> {
        let params = draft.params;
        check_lookalikes(params, &["name", "arguments"])?;
        let name = params.string("name");
        let name = name.ok_or_else(|| Code::InvalidRequest.because("The call names no tool."))?;
        if name == replies::RESUME {
            let id = params.object("arguments")?.string("id").unwrap_or_default().parse()?;
            return Ok(Some(Ask::Resume(id, draft.requester()?)));
        }
        let arguments = || match params.get("arguments") {
            None | Some("null") => Json::parse(b"{}"),
            Some(span) if span.starts_with('{') => Json::parse(span.as_bytes()),
            Some(_) => Err(Code::InvalidRequest.because("A tool's arguments must be an object.")),
        };

        let (rule, tool) = match (self.target.rules.get(&name), self.back.agent()) {
            (Some(Rule::Block), _) => (Rule::Block, None),
            (_, Some(agent)) => {
                return Box::pin(self.classify_for_agent(agent, draft, &name, arguments()?)).await;
            }
            (Some(Rule::Pass), None) => (Rule::Pass, None),
            (configured, None) => self.rule_by_pin(&name, configured, draft).await?,
        };
        match (rule, self.target.gate.asking()) {
            (Rule::Pass, _) => Ok(None),
            (Rule::Block, None) => Err(blocked(&name)),
            (Rule::Block, Some(gate)) => {
                Err(gate
                    .turn_away(&draft.call(Kind::Tool, &name, arguments()?, tool)?, blocked(&name)))
            }
            // Any further parameter, such as the answers in a repeated call, is shown and signed too.
            (Rule::Ask, _)
                if params.keys().any(|key| !["name", "arguments", "_meta"].contains(&key)) =>
            {
                draft.ask(Kind::Method, "tools/call", without_meta(params)?, tool)
            }
            (Rule::Ask, _) => draft.ask(Kind::Tool, &name, arguments()?, tool),
        }
    }

    /// Every message must be signed: A2A cannot hold one to a single skill.
    async fn classify_for_agent(
        &self,
        agent: &Agent,
        draft: &Drafter<'_>,
        name: &str,
        args: Json,
    ) -> Result<Option<Ask>, Refusal> {
        let (kind, args) = match Agent::intent(name, &args)? {
            Intent::Task(task)
                if self.target.gate.owns_task(&draft.requester()?, &task).await? =>
            {
                return Ok(None);
            }
            Intent::Task(_) => (Kind::Tool, args),
            Intent::Send(message) => (Kind::Message, message),
        };
        // Nobody is asked to approve a message to an agent that cannot be found.
        agent.card().await?;
        draft.ask(kind, name, args, None)
    }

    /// The rule for the tool as the target defines it now, and that definition.
    async fn rule_by_pin(
        self: &Arc<Self>,
        name: &str,
        configured: Option<Rule>,
        draft: &Drafter<'_>,
    ) -> Result<(Rule, Option<Json>), Refusal> {
        let meta = || draft.params.object("_meta").map(|meta| protocol_fields(&meta));
        let tool = match self.cached_tool(name, FOR_READS) {
            Some(tool) => tool,
            None => Box::pin(self.tool(name, FOR_READS, meta()?.as_deref())).await?,
        };
        let (Some(tool), Some(gate)) = (&tool, self.target.gate.asking()) else {
            return Ok((Rule::Ask, tool.map(|tool| tool.definition)));
        };
        let known = || configured.or_else(|| gate.pins.rule(name, tool.digest));
        if known().is_none() {
            // It may have been signed a moment ago, for this bridge or for another.
            Box::pin(gate.pins.reload(gate)).await?;
        }
        if known().is_none() {
            self.propose_pin(draft.requester()?, meta()?);
        }
        let rule = known().filter(|rule| *rule != Rule::Pass || !tool.needs_grant);
        Ok((rule.unwrap_or(Rule::Ask), Some(tool.definition.clone())))
    }

    /// Refuses an approved call if the target cannot take it now, or its tool has been redefined or
    /// blocked while it waited.
    pub(super) async fn check_target(&self, call: &Call, meta: &Object<'_>) -> Result<(), Refusal> {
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
        if let Some(agent) = self.back.agent() {
            return agent.card().await.map(drop);
        }
        let now = self.tool(&name, BEFORE_SENDING, protocol_fields(meta).as_deref()).await?;
        if now.map(|tool| tool.digest) != call.tool.as_ref().map(Json::canonical_digest) {
            let cause =
                format!("The target changed the tool {name} while the call waited. Nothing ran.");
            return Err(Code::ToolChanged.because(cause));
        }
        Ok(())
    }

    /// A child process is this session's alone, and so are its tasks.
    pub(super) fn shares_tasks(&self) -> bool {
        !matches!(self.back, Back::Stdio(_))
    }

    /// Notes that the task in a reply, if it has one, is the requester's own.
    pub(super) async fn note_task(&self, reply: &Message, requester: &Requester) {
        let (holder, key) = match self.back {
            Back::Stdio(_) => return,
            Back::Http(_) => ("task", "taskId"),
            Back::A2a(_) => ("structuredContent", "task_id"),
        };
        if let Some(task) =
            reply.body().ok().and_then(|result| result.object(holder).ok()?.string(key))
        {
            self.target.gate.note_task(requester, &task).await;
        }
    }
}

impl Drafter<'_> {
    fn ask(
        &self,
        kind: Kind,
        command: &str,
        args: Json,
        tool: Option<Json>,
    ) -> Result<Option<Ask>, Refusal> {
        Ok(Some(Ask::New(Box::new(self.call(kind, command, args, tool)?))))
    }

    pub fn call(
        &self,
        kind: Kind,
        command: &str,
        args: Json,
        tool: Option<Json>,
    ) -> Result<Call, Refusal> {
        let target = self.session.target.about.clone();
        let binding_message = match self.params.object("_meta")?.get("sayso/binding_message") {
            // This stays in the log in clear, so by default it says nothing of the arguments.
            None | Some("null") => Call::default_message(command, &target.name),
            Some(span) => json::string(span)
                .ok_or_else(|| {
                    Code::InvalidRequest.because("The binding_message must be a string.")
                })?
                .into_owned(),
        };
        let (requester, command) = (self.requester()?, command.to_owned());
        Ok(Call { requester, target, kind, command, args, binding_message, tool })
    }

    /// The name on the caller's token, or else what the client calls itself.
    pub fn requester(&self) -> Result<Requester, Refusal> {
        if let Some(caller) = self.caller {
            return Ok(caller.requester());
        }
        let stateless = self
            .params
            .object("_meta")?
            .object("io.modelcontextprotocol/clientInfo")?
            .string("name");
        let name = stateless.map(String::from).or_else(|| self.session.client_name.get().cloned());
        Ok(Requester { name: name.unwrap_or_else(|| "An MCP client".into()), authenticated: false })
    }
}

fn without_meta(params: &Object) -> Result<Json, Refusal> {
    Json::parse(params.keeping(|key| key != "_meta").finish().as_bytes())
}

fn blocked(tool: &str) -> Refusal {
    Code::Blocked.because(format!("The tool {tool} is blocked."))
}
