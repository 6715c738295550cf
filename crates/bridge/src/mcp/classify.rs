//! Whether a request passes straight through. Only what is known to be a read does.

use std::sync::Arc;

use sayso_protocol::json::Object;
use sayso_protocol::trust::Rule;
use sayso_protocol::{Call, Code, Json, Kind, Refusal, RequestId, Requester};

use super::catalog::{BEFORE_SENDING, FOR_READS};
use super::drafting::Drafter;
use super::open::Open;
use super::revision::{LOG_LEVEL, PROTOCOL_FIELDS, protocol_fields};
use super::{Session, replies};
use crate::a2a::SEND;
use crate::back::a2a::{Agent, Intent};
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

/// With the protocol's fields, the only `_meta` keys that go with a mutation unsigned.
const CALL_FIELDS: &[&str] = &["progressToken", LOG_LEVEL, "traceparent", "tracestate"];

pub(super) fn is_transport_field(&(key, value): &(&str, &str)) -> bool {
    // W3C's limit for `tracestate`, which is the longest of these.
    let is_small_scalar = value.len() <= 514 && !value.starts_with(['{', '[']);
    PROTOCOL_FIELDS.contains(&key) || CALL_FIELDS.contains(&key) && is_small_scalar
}

/// What the gate is asked for, when a request does not pass.
pub(super) enum Ask {
    New(Box<Call>),
    Resume(RequestId, Requester),
}

impl Session {
    /// `None` means that the request passes.
    pub(super) async fn classify(
        self: &Arc<Self>,
        open: &Open,
        request: &Message,
    ) -> Result<Option<Ask>, Refusal> {
        let method = open.method.as_str();
        // Any answer to another principal is signed, even one that goes with a read.
        let is_foreign = !self.target.about.principal.is_own();
        // An agent has no other methods, and its back says so without sending anything.
        if PASSING.contains(&method) && !is_foreign
            || self.back.agent().is_some() && method != "tools/call"
        {
            return Ok(None);
        }
        let params = request.body()?;
        let draft = self.drafter(open.errand.caller.as_ref(), &params);
        if is_foreign {
            check_lookalikes(&params, &["inputResponses"])?;
        }
        let is_answer = is_foreign && params.get("inputResponses").is_some();
        let passes = match method {
            "tools/call" => return self.classify_tool(open, &draft, is_answer).await,
            "tasks/list" => !self.shares_tasks() || open.errand.caller.is_none(),
            "tasks/get" | "tasks/result" | "tasks/cancel" => {
                check_lookalikes(&params, &["taskId"])?;
                let task = params.string("taskId").unwrap_or_default();
                !self.shares_tasks()
                    || self.target.gate.owns_task(&draft.requester()?, &task).await?
            }
            _ => PASSING.contains(&method),
        };
        if passes && !is_answer { Ok(None) } else { draft.ask_whole(method, &params, None) }
    }

    async fn classify_tool(
        self: &Arc<Self>,
        open: &Open,
        draft: &Drafter<'_>,
        is_answer: bool,
    ) -> Result<Option<Ask>, Refusal> {
        let params = draft.params;
        check_lookalikes(params, &["name", "arguments"])?;
        let name = params.string("name");
        let name = name.ok_or_else(|| Code::InvalidRequest.because("The call names no tool."))?;
        if name == replies::RESUME {
            if let Some(call) = draft.round().and_then(|round| round.resumed) {
                return Box::pin(
                    self.classify_next_round(draft, open.resumed.get_or_init(|| call)),
                )
                .await;
            }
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
            (Some(Rule::Pass), None) if !is_answer => (Rule::Pass, None),
            (configured, None) => self.rule_by_pin(&name, configured, draft).await?,
        };
        let rule = if is_answer && rule == Rule::Pass { Rule::Ask } else { rule };
        match rule {
            Rule::Pass => Ok(None),
            Rule::Block => {
                Err(self
                    .refuse_blocked(&name, || draft.call(Kind::Tool, &name, arguments()?, tool)))
            }
            // Any further parameter, such as the answers in a repeated call, is shown and signed too.
            Rule::Ask
                if params.keys().any(|key| !["name", "arguments", "_meta"].contains(&key)) =>
            {
                draft.ask_whole("tools/call", params, tool)
            }
            Rule::Ask => draft.ask(Kind::Tool, &name, arguments()?, tool),
        }
    }

    /// A client answers a question by repeating its request, which here was `sayso_resume`.
    async fn classify_next_round(
        self: &Arc<Self>,
        draft: &Drafter<'_>,
        call: &Json,
    ) -> Result<Option<Ask>, Refusal> {
        let call = call.members()?;
        let params = ["inputResponses", "requestState"]
            .into_iter()
            .fold(call.keeping(|_| true), |all, key| all.optional(key, draft.params.get(key)))
            .finish();
        let name = call.string("name").unwrap_or_default();
        let (_, tool) = self.rule_by_pin(&name, Some(Rule::Ask), draft).await?;
        draft.ask_whole("tools/call", &Object::parse(&params)?, tool)
    }

    /// Every message must be signed: A2A cannot hold one to a single skill.
    async fn classify_for_agent(
        &self,
        agent: &Agent,
        draft: &Drafter<'_>,
        name: &str,
        args: Json,
    ) -> Result<Option<Ask>, Refusal> {
        let (kind, command, args) = match agent.intent(name, args.as_str()).await? {
            Intent::Task(_, task)
                if self.target.gate.owns_task(&draft.requester()?, &task).await? =>
            {
                return Ok(None);
            }
            Intent::Task(..) => (Kind::Tool, name, args),
            Intent::Send(message) if self.target.rules.get(SEND) == Some(Rule::Block) => {
                return Err(
                    self.refuse_blocked(SEND, || draft.call(Kind::Message, SEND, message, None))
                );
            }
            Intent::Send(message) => (Kind::Message, SEND, message),
        };
        draft.ask(kind, command, args, None)
    }

    /// A bridge has its vault record the call too.
    fn refuse_blocked(&self, name: &str, call: impl FnOnce() -> Result<Call, Refusal>) -> Refusal {
        match self.target.gate.asking() {
            Some(gate) => call().map_or_else(|it| it, |call| gate.turn_away(&call, blocked(name))),
            None => blocked(name),
        }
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
            return Ok((self.block_or_ask(name), tool.map(|tool| tool.definition)));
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
        Ok((rule.unwrap_or_else(|| self.block_or_ask(name)), Some(tool.definition.clone())))
    }

    /// The configuration outranks the pin.
    fn block_or_ask(&self, name: &str) -> Rule {
        let by_pin = || self.target.gate.asking().is_some_and(|gate| gate.pins.blocks(name));
        let is_blocked =
            self.target.rules.get(name).map_or_else(by_pin, |rule| rule == Rule::Block);
        if is_blocked { Rule::Block } else { Rule::Ask }
    }

    /// Refuses an approved call if the target cannot take it now, or its tool has been redefined or
    /// blocked while it waited.
    pub(super) async fn check_target(&self, call: &Call, meta: &Object<'_>) -> Result<(), Refusal> {
        let name = match (call.kind, call.command.as_str()) {
            (Kind::Method, "tools/call") => call.args.members()?.string("name").unwrap_or_default(),
            (Kind::Tool | Kind::Message, name) => name.into(),
            _ => return Ok(()),
        };
        if self.block_or_ask(&name) == Rule::Block {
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
}

pub(crate) fn blocked(tool: &str) -> Refusal {
    Code::Blocked.because(format!("The tool {tool} is blocked."))
}
