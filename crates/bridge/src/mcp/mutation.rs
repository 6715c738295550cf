//! A mutating request, from the gate's first step to the reply.

use std::sync::Arc;
use std::time::Duration;

use sayso_protocol::json::{Object, ObjectWriter};
use sayso_protocol::{Call, Code, Digest, Json, Kind, Refusal};
use sayso_vault_client::api::Outcome;

use super::catalog::FOR_READS;
use super::classify::{Ask, is_transport_field};
use super::open::Open;
use super::rounds::QUESTIONS;
use super::{Session, replies};
use crate::back::Reply;
use crate::gate::{Asking, Ended, Gate, Pins, Redeemed, Waiter};
use crate::notes::GRANT;
use crate::wire::{Id, Message, notification};

const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

impl Session {
    /// On first contact an agent's reads arrive along with the pin. Signing that pin lets them
    /// through, so that the person is not asked about each.
    pub(super) async fn mutate_or_pass(
        self: &Arc<Self>,
        open: &Open,
        request: Message,
        ask: Ask,
        waiter: &Waiter,
    ) -> Result<Message, Refusal> {
        let Some((pins, name, definition)) = self.awaiting_pin(&ask) else {
            return self.mutate(open, request, ask, waiter).await;
        };
        let (mut is_pinned, original) = (false, request.clone());
        let withdraw_once_pinned = async {
            pins.passes(&name, definition).await;
            is_pinned = !waiter.cancelled.is_cancelled();
            waiter.cancelled.cancel();
            std::future::pending().await
        };
        let result = tokio::select! {
            result = self.mutate(open, request, ask, waiter) => result,
            never = withdraw_once_pinned => never,
        };
        match result {
            Err(Refusal { code: Code::Withdrawn, .. }) if is_pinned => {
                self.relay(open, original).await
            }
            result => result,
        }
    }

    /// The tool, if it asks only because no pin covers it yet.
    fn awaiting_pin(&self, ask: &Ask) -> Option<(&Pins, String, Digest)> {
        let (Ask::New(call), Some(gate)) = (ask, self.target.gate.asking()) else { return None };
        let name = Some(&call.command)
            .filter(|name| call.kind == Kind::Tool && self.target.rules.get(name).is_none())?;
        let tool = self.cached_tool(name, FOR_READS)??;
        let is_unpinned = !tool.needs_grant && gate.pins.rule(name, tool.digest).is_none();
        is_unpinned.then(|| (&gate.pins, name.clone(), tool.digest))
    }

    /// An error means that nothing was sent.
    async fn mutate(
        &self,
        open: &Open,
        request: Message,
        ask: Ask,
        waiter: &Waiter,
    ) -> Result<Message, Refusal> {
        // Only `_meta` is needed from here on, and the request may be large.
        let meta = request.body()?.object("_meta")?.keeping(|_| true).finish();
        let meta = Object::parse(&meta)?;
        drop(request);

        let mut redeemed = match (&self.target.gate, ask) {
            (Gate::Asks(gate), ask) => self.ask(gate, open, ask, &meta, waiter).await?,
            (Gate::Checks(gate), Ask::New(call)) => {
                if let Some((key, _)) =
                    meta.iter().find(|field| !is_transport_field(field) && field.0 != GRANT)
                {
                    let cause =
                        format!("The call has {key:.80?} in its _meta, which no approval covers.");
                    return Err(Code::UnsignedContent.because(cause));
                }
                self.check_target(&call, &meta).await?;
                gate.admit(*call, meta.string(GRANT).as_deref(), open.errand.caller.as_ref())
                    .await?
            }
            (Gate::Checks(_), Ask::Resume(..)) => {
                return Err(Code::NotFound.because("A guard holds no requests."));
            }
        };

        // Under the agent's own id, a late reply to a cancelled read could pass for this call's.
        let id = Id::random();
        self.upstream.streams.share_call(&open.id, id.clone());
        self.upstream.questions.mutation_sent();
        let sent = self.send(open, outbound(&id, &mut redeemed, &meta), redeemed.dispatch()).await;
        self.upstream.streams.close_call(&id);
        if open.errand.cancelled.is_cancelled() {
            self.upstream.questions.cancel(None);
        }
        self.conclude(open, redeemed, sent).await
    }

    async fn ask<'g>(
        &self,
        gate: &'g Asking,
        open: &Open,
        ask: Ask,
        meta: &Object<'_>,
        waiter: &Waiter,
    ) -> Result<Redeemed<'g>, Refusal> {
        let is_resumed = matches!(ask, Ask::Resume(..));
        let hold = if open.errand.task.is_some() { gate.bridge.expiry } else { gate.bridge.hold };
        let held = match ask {
            Ask::New(call) => gate.submit(*call, hold).await?,
            Ask::Resume(id, requester) => gate.resume(id, requester, hold).await?,
        };
        open.errand.waits_for(&held);
        let approved = tokio::select! {
            approved = held.approval(waiter) => approved?,
            never = show_progress(open, meta.get("progressToken")) => never,
        };
        if is_resumed && !yields_tool_result(approved.call()) {
            let refusal =
                Code::InvalidRequest.because("That request's result is not a tool's result.");
            return Err(approved.refuse(refusal.then("Repeat the identical call instead.")).await);
        }
        if is_resumed && let Some(call) = name_and_arguments(approved.call()) {
            open.resumed.get_or_init(|| call);
        }
        match self.check_target(approved.call(), meta).await {
            Ok(()) => approved.redeem(open.errand.caller.as_ref(), waiter).await,
            Err(refusal) => Err(approved.refuse(refusal).await),
        }
    }

    /// Reports the outcome, and makes the reply. `sent` is an error if the target gave no answer.
    async fn conclude(
        &self,
        open: &Open,
        redeemed: Redeemed<'_>,
        sent: Result<Reply, Refusal>,
    ) -> Result<Message, Refusal> {
        let wants_object = redeemed.call().kind != Kind::Method;
        let read = sent.and_then(|reply| Ok((shortfall(&reply, wants_object)?, reply)));
        let (failure, reply) = match read {
            Ok((Some(Shortfall::Own(failure)), reply)) => {
                (Some(failure), Some((reply.message, true)))
            }
            Ok((Some(Shortfall::Plain(failure)), reply)) => {
                (Some(failure), Some((reply.message, false)))
            }
            Ok((None, reply)) => (None, Some((reply.message, false))),
            Err(failure) => (Some(failure), None),
        };
        if let Some((reply, _)) = &reply {
            self.note_task(reply, &redeemed.call().requester).await;
        }
        let ended = redeemed.finish(&self.target.meter, failure);
        if !matches!(ended, Ended::Sent { outcome: Outcome::Unknown, .. }) {
            self.upstream.questions.mutation_ended();
        }
        match (ended, reply) {
            (Ended::NotSent(refusal), _) => Err(refusal),
            (Ended::Sent { receipt, failure, .. }, Some((reply, is_noted))) => {
                let note = failure.as_ref().filter(|_| is_noted);
                Ok(replies::stamp(reply, note, Some(&receipt))?.with_id(&open.id))
            }
            (Ended::Sent { receipt, failure, .. }, None) => {
                let failure = failure.expect("a call with no reply has a failure");
                Ok(open.refusal(&failure, Some(&receipt)))
            }
        }
    }
}

/// Keeps a client's timeout from running out. Progress must only rise, so these values creep up to
/// the zero that the target may start from.
async fn show_progress(open: &Open, token: Option<&str>) -> ! {
    let (Some(token), Some(outlet)) = (token, &open.errand.outlet) else {
        std::future::pending().await
    };
    tokio::time::sleep(FIRST_PROGRESS).await;
    let mut count = 0u32;
    loop {
        count += 1;
        let params = ObjectWriter::default()
            .raw("progressToken", token)
            .value("progress", &(-1e-6 / f64::from(count)))
            .value("message", "Waiting for approval in Sayso");
        // The stream of a caller who has left is closed.
        let _ = outlet.send(notification("notifications/progress", &params.finish())).await;
        tokio::time::sleep(PROGRESS_EVERY).await;
    }
}

/// The parameters of a tool's call, without any answers.
fn name_and_arguments(call: &Call) -> Option<Json> {
    let params = match call.kind {
        Kind::Method => {
            call.args.members().ok()?.keeping(|key| ["name", "arguments"].contains(&key))
        }
        _ => ObjectWriter::default()
            .value("name", &call.command)
            .raw("arguments", call.args.as_str()),
    };
    Json::parse(params.finish().as_bytes()).ok()
}

fn yields_tool_result(call: &Call) -> bool {
    let is_task = || call.args.members().is_ok_and(|params| params.get("task").is_some());
    call.kind != Kind::Method || call.command == "tools/call" && !is_task()
}

/// The message for the target, built from the approved `command` and `args` alone, plus the
/// transport fields and the grant.
fn outbound(id: &Id, redeemed: &mut Redeemed, meta: &Object) -> Message {
    let (args, Call { kind, command, .. }) = (redeemed.take_args(), redeemed.call());
    let (method, params) = match kind {
        Kind::Method => {
            let params = args.members().unwrap_or_default();
            (command.as_str(), params.keeping(|key| key != QUESTIONS))
        }
        _ => (
            "tools/call",
            ObjectWriter::default().value("name", command).raw("arguments", args.as_str()),
        ),
    };
    drop(args);
    let meta = meta
        .iter()
        .filter(is_transport_field)
        .fold(ObjectWriter::default(), |kept, (key, value)| kept.raw(key, value))
        .optional_value(GRANT, redeemed.grant());
    let params = if meta.is_empty() { params } else { params.raw("_meta", &meta.finish()) };
    Message::request(id, method, &params.finish())
}

/// Why a reply is not a success.
enum Shortfall {
    /// The reply says so in MCP's own way, and is passed on as it is.
    Plain(Refusal),
    /// The reply gets this as its `sayso/error`.
    Own(Refusal),
}

/// An error means that the reply cannot be used at all.
fn shortfall(
    Reply { message, failure }: &Reply,
    wants_object: bool,
) -> Result<Option<Shortfall>, Refusal> {
    let plain = |code: Code, cause: &str| Ok(Some(Shortfall::Plain(code.because(cause))));
    if !message.body_text().is_some_and(|body| body.starts_with('{')) {
        return match wants_object || message.is_error() {
            true => Err(Code::TargetUnavailable.because("The target's answer is not an object.")),
            false => Ok(None),
        };
    }
    let body = message.body()?;
    // Found any later, this fault would read as a refusal of a call that has run.
    replies::check_notes(message, &body)?;
    if let Some(failure) = failure {
        Ok(Some(Shortfall::Own(failure.clone())))
    } else if message.is_error() || body.get("isError") == Some("true") {
        let own = replies::guard_failure(&replies::notes_of(message)).map(Shortfall::Own);
        own.map_or_else(
            || plain(Code::TargetFailed, "The target reported an error."),
            |own| Ok(Some(own)),
        )
    } else if body.get("task").is_some()
        || body.string("resultType").is_some_and(|kind| kind != "complete")
    {
        plain(Code::TaskPending, "The target has not finished.")
    } else if wants_object
        && ["content", "structuredContent", "toolResult"].iter().all(|key| body.get(key).is_none())
    {
        Err(Code::TargetUnavailable.because("The target's answer is not a tool's result."))
    } else {
        Ok(None)
    }
}
