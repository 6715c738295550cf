//! The agent's answers to a target's questions. One that can steer a mutating call is itself a
//! request, which shows both the question and the answer.

use std::sync::Arc;

use sayso_protocol::json::{Object, ObjectWriter};
use sayso_protocol::{Code, Json, Kind, Refusal};

use super::questions::{Asked, Steering};
use super::revision::{INTERNAL_ERROR, METHOD_NOT_FOUND};
use super::{Errand, Session, replies};
use crate::gate::{Dispatch, Ended, Gate, Waiter};
use crate::metrics::Class;
use crate::notes::GRANT;
use crate::wire::{Id, Message, Shape};

impl Session {
    /// Its approval may take minutes, which nobody waits for.
    pub(super) fn pass_answer(self: &Arc<Self>, response: Message, errand: Errand) {
        let session = self.clone();
        self.target.relay.errands.spawn(async move { session.answer(response, &errand).await });
    }

    /// An answer to no open question is dropped, so none can be slipped in ahead of its question.
    async fn answer(&self, response: Message, errand: &Errand) {
        let Shape::Response { id: Some(id), is_error } = response.shape.clone() else { return };
        let answer = match self.upstream.questions.take(&id) {
            None => return,
            Some(Asked::Ping) => replies::result(&id, "{}"),
            // Roots decide what a server's tools can reach. Behind a guard that is its owner's choice.
            Some(Asked::Roots) if self.target.gate.asking().is_none() => {
                replies::error(Some(&id), METHOD_NOT_FOUND, "The client has no roots.")
            }
            Some(Asked::Roots | Asked::Freely) => response,
            // The client's own words would be unsigned input, so only the fact of the error goes on.
            Some(Asked::Steering(_)) if is_error => {
                replies::error(Some(&id), INTERNAL_ERROR, "The client gave no answer.")
            }
            Some(Asked::Steering(question)) => {
                match self.approve_answer(&id, question, &response, errand).await {
                    Ok(()) => return,
                    Err(refusal) => {
                        self.target.meter.refused(Class::Mutation, &refusal);
                        replies::refusal(Some(&id), None, &refusal, None)
                    }
                }
            }
        };
        // Nobody waits on an answer, so there is nobody to tell of a failure.
        let _ = self.back.tell(answer.into_text(), Dispatch::passing()).await;
    }

    /// An error means that nothing was sent.
    async fn approve_answer(
        &self,
        id: &Id,
        question: Steering,
        response: &Message,
        errand: &Errand,
    ) -> Result<(), Refusal> {
        let (caller, result) = (errand.caller.as_ref(), response.body()?);
        let answer = Json::parse(result.keeping(|key| key != "_meta").finish().as_bytes())?;
        if [r#"{"action":"decline"}"#, r#"{"action":"cancel"}"#].contains(&answer.as_str()) {
            let refusal = replies::result(id, answer.as_str()).into_text();
            let _ = self.back.tell(refusal, Dispatch::passing()).await;
            return Ok(());
        }

        let args = ObjectWriter::default()
            .raw("question", &question.params)
            .raw("answer", answer.as_str());
        let none = Object::default();
        let call = self.drafter(caller, &none).call(
            Kind::Answer,
            &question.method,
            Json::parse(args.finish().as_bytes())?,
            None,
        )?;
        let redeemed = match &self.target.gate {
            Gate::Checks(gate) => {
                gate.admit(call, result.object("_meta")?.string(GRANT).as_deref(), caller).await?
            }
            Gate::Asks(_) if question.cancelled.is_cancelled() => {
                return Err(Code::Withdrawn.because("The call was cancelled."));
            }
            Gate::Asks(gate) => {
                let waiter =
                    Waiter { cancelled: question.cancelled, departed: self.closing.clone() };
                let held = gate.submit(call, gate.bridge.expiry).await?;
                errand.waits_for(&held);
                let approved = held.approval(&waiter).await;
                errand.goes_on();
                approved?.redeem(caller, &waiter).await?
            }
        };

        let meta =
            redeemed.grant().map(|grant| ObjectWriter::default().value(GRANT, grant).finish());
        let answer = answer.members()?.keeping(|_| true).optional("_meta", meta.as_deref());
        let answer = replies::result(id, &answer.finish()).into_text();
        let told = self.back.tell(answer, redeemed.dispatch()).await;
        match redeemed.finish(&self.target.meter, told.err()) {
            Ended::NotSent(refusal) => Err(refusal),
            Ended::Sent { .. } => Ok(()),
        }
    }
}
