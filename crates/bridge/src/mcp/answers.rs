//! The agent's answers to a target's questions. One that can steer a mutating call is itself a
//! request, which shows both the question and the answer.

use sayso_protocol::json::{Object, ObjectWriter};
use sayso_protocol::{Code, Json, Kind, Refusal};
use sayso_vault_client::api::Outcome;

use super::{Session, replies};
use crate::gate::{Dispatch, Waiter};
use crate::wire::{Id, Message, Shape};

impl Session {
    /// An answer to no open question is dropped, so none can be slipped in ahead of its question.
    pub(super) async fn answer(&self, response: Message) {
        let Shape::Response { id: Some(id), is_error } = response.shape.clone() else { return };
        let text = match self.upstream.take_question(&id) {
            None => return,
            Some(None) => response.into_text(),
            // The client's own words would be unsigned input, so only the fact of the error goes on.
            Some(Some(_)) if is_error => {
                replies::error(Some(&id), -32603, "The client gave no answer.")
            }
            Some(Some((method, question))) => {
                let answer = response.body_text().unwrap_or("{}");
                match self.approve_answer(&id, &method, &question, answer).await {
                    Ok(()) => return,
                    Err(refusal) => replies::refusal(Some(&id), None, &refusal, None),
                }
            }
        };
        self.back.tell(text, Dispatch::passing()).await;
    }

    async fn approve_answer(
        &self,
        id: &Id,
        method: &str,
        question: &str,
        answer: &str,
    ) -> Result<(), Refusal> {
        let answer = Json::parse(answer.as_bytes())?;
        let reply = replies::result(id, answer.as_str());
        if [r#"{"action":"decline"}"#, r#"{"action":"cancel"}"#].contains(&answer.as_str()) {
            self.back.tell(reply, Dispatch::passing()).await;
            return Ok(());
        }

        let args = ObjectWriter::default().raw("question", question).raw("answer", answer.as_str());
        let args = Json::parse(args.finish().as_bytes())?;
        let call = self.call(&Object::default(), Kind::Answer, method, args, None)?;
        let gate = &self.target.gate;
        let waiter = Waiter { cancelled: self.closing.clone(), ..Waiter::default() };
        let approved = gate.submit(call, gate.bridge.expiry).await?.approval(&waiter).await?;
        let redeemed = approved.redeem(self.caller.as_ref().map(|it| it.token), &waiter).await?;
        self.back.tell(reply, redeemed.dispatch()).await;

        let sent = redeemed.dispatch().close();
        redeemed.finish(if sent == Ok(true) { Outcome::Succeeded } else { Outcome::NotSent }, None);
        sent?
            .then_some(())
            .ok_or_else(|| Code::TargetUnavailable.because("The answer was not sent."))
    }
}
