//! A mutating request, from the gate's first step to the reply.

use std::time::Duration;

use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Kind, Refusal};
use sayso_vault_client::api::Outcome;
use serde_json::json;

use super::classify::{Class, is_transport_field};
use super::session::Open;
use super::{Session, replies};
use crate::back::Reply;
use crate::gate::{Redeemed, Waiter};
use crate::wire::{Id, Message, envelope};

const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

impl Session {
    pub(super) async fn mutate(
        &self,
        open: &Open,
        request: Message,
        class: Class,
        waiter: &Waiter,
    ) -> Result<String, Refusal> {
        // Only `_meta` is needed from here on, and the request may be large.
        let meta = request.body()?.object("_meta")?.keeping(is_transport_field).finish();
        let params = format!("{{\"_meta\":{meta}}}");
        let (meta, params) = (Object::parse(&meta)?, Object::parse(&params)?);
        drop(request);

        let gate = &self.target.gate;
        let held = match class {
            Class::Mutates(call) => gate.submit(*call, gate.bridge.hold).await?,
            Class::Resumes(id) => gate.resume(id, self.requester(&params)?).await?,
            Class::Passes => unreachable!("a passing request is relayed"),
        };
        let approved = tokio::select! {
            approved = held.approval(waiter) => approved?,
            never = self.show_progress(&open.id, meta.get("progressToken")) => never,
        };
        if let Err(refusal) = self.check_tool(approved.call(), &meta).await {
            return Err(approved.abandon(refusal).await);
        }
        let redeemed = approved.redeem(self.caller.as_ref().map(|it| it.token), waiter).await?;

        let text = outbound(&open.id, &redeemed, &meta)?;
        let running = self.upstream.mutating();
        let sent = self.send(open, text, redeemed.dispatch()).await;
        drop(running);
        if let (Some(agent), Ok(reply), Kind::Message) =
            (self.back.agent(), &sent, redeemed.call().kind)
        {
            agent.note_owner(reply, &redeemed.call().requester);
        }
        Ok(conclude(open, redeemed, sent))
    }

    /// Keeps a client's timeout from running out. Progress must only rise, so these values stay
    /// below any that the target is likely to send later.
    async fn show_progress(&self, id: &Id, token: Option<&str>) -> ! {
        let Some(token) = token else { std::future::pending().await };
        tokio::time::sleep(FIRST_PROGRESS).await;
        let mut progress = 0u32;
        loop {
            progress += 1;
            let params = json!({ "progress": f64::from(progress) / 1e6, "message": "Waiting for approval in Sayso" });
            let params =
                Object::parse(&params.to_string()).unwrap_or_default().with("progressToken", token);
            let note =
                envelope(None).value("method", "notifications/progress").raw("params", &params);
            self.upstream.send(note.finish(), Some(id), None).await;
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
    }
}

/// The message for the target, built from the approved `command` and `args` alone, plus the
/// transport fields and the grant.
fn outbound(id: &Id, redeemed: &Redeemed, transport: &Object) -> Result<String, Refusal> {
    let call = redeemed.call();
    let (method, params) = match call.kind {
        Kind::Method => {
            (call.command.as_str(), Object::parse(call.args.as_str())?.keeping(|_| true))
        }
        _ => {
            let params = ObjectWriter::default().value("name", &call.command);
            ("tools/call", params.raw("arguments", call.args.as_str()))
        }
    };
    let grant = redeemed.grant().map(json::text_of);
    let meta = transport.keeping(|_| true).optional("sayso/grant", grant.as_deref());
    let params = if meta.is_empty() { params } else { params.raw("_meta", &meta.finish()) };
    Ok(envelope(Some(id)).value("method", method).raw("params", &params.finish()).finish())
}

/// Reports the outcome, and makes the reply. `sent` is the failure, if the target gave no answer.
fn conclude(open: &Open, redeemed: Redeemed, sent: Result<Reply, Refusal>) -> String {
    let was_written = redeemed.dispatch().close();
    let answer = sent.and_then(|reply| Ok((outcome_of(&reply)?, reply)));
    let (receipt, refusal) = match (answer, was_written) {
        (Ok((outcome, Reply { message, failure })), _) => {
            let receipt = redeemed.finish(outcome, failure.as_ref());
            let failure = failure.map(|failure| failure.about(receipt.id()));
            match replies::stamp(message, failure.as_ref(), Some(&receipt)) {
                Ok(reply) => return reply.into_text(),
                Err(refusal) => (receipt, unknown(&refusal)),
            }
        }
        (Err(_), Err(refusal)) | (Err(refusal), Ok(false)) => {
            let id = redeemed.finish(Outcome::NotSent, None).id();
            return replies::refusal(Some(&open.id), Some(&open.method), &refusal.about(id), None);
        }
        (
            Err(refusal @ Refusal { code: Code::TargetRefused | Code::TargetFailed, .. }),
            Ok(true),
        ) => (redeemed.finish(Outcome::Failed, Some(&refusal)), refusal),
        (Err(refusal), Ok(true)) => (redeemed.finish(Outcome::Unknown, None), unknown(&refusal)),
    };
    replies::refusal(
        Some(&open.id),
        Some(&open.method),
        &refusal.about(receipt.id()),
        Some(&receipt),
    )
}

fn unknown(why: &Refusal) -> Refusal {
    Code::OutcomeUnknown
        .because(format!("The call was sent, and its outcome is unknown. {}", why.cause))
}

fn outcome_of(Reply { message, failure }: &Reply) -> Result<Outcome, Refusal> {
    if message.is_error() {
        return Ok(Outcome::Failed);
    }
    let result = message.body()?;
    result.object("_meta")?;
    // A task, or a request for input, is not the end of the work.
    let is_unfinished = result.get("task").is_some()
        || result.string("resultType").is_some_and(|kind| kind != "complete");
    Ok(match failure.as_ref().map(|failure| failure.code) {
        Some(Code::TaskPending | Code::InputRequired) => Outcome::Unknown,
        Some(_) => Outcome::Failed,
        None if result.get("isError") == Some("true") => Outcome::Failed,
        None if is_unfinished => Outcome::Unknown,
        None => Outcome::Succeeded,
    })
}
