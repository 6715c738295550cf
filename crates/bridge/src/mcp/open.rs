//! One accepted message, from its acceptance to its reply.

use std::sync::Arc;

use sayso_protocol::{Code, Refusal};
use tokio_util::sync::CancellationToken;

use super::classify::Ask;
use super::{Session, replies};
use crate::gate::{Caller, Receipt, Waiter};
use crate::metrics::Class;
use crate::wire::{Id, Message};

/// An accepted message, which does nothing until it is run.
#[must_use]
pub(crate) enum Work {
    Request(Open, Message),
    Notice(Arc<Session>, Message, Option<Caller>),
    Done,
}

/// A request that has no reply yet. Its id is taken until this is dropped.
pub(crate) struct Open {
    pub(super) session: Arc<Session>,
    pub(super) id: Id,
    pub(super) method: String,
    /// With the token that came with this very request.
    pub(super) caller: Option<Caller>,
    pub(super) cancelled: CancellationToken,
    /// The client expects a task back, and cannot read a tool's result.
    pub(super) wants_task: bool,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.session.end_call(&self.id);
    }
}

impl Work {
    /// The reply, if there is one to give: a cancelled request gets none.
    pub async fn run(self) -> Option<String> {
        match self {
            Self::Request(open, request) => return open.run(request).await,
            Self::Notice(session, message, caller) if message.method().is_some() => {
                session.notify(message, caller.as_ref()).await;
            }
            Self::Notice(session, response, caller) => {
                let errands = session.target.relay.errands.clone();
                errands.spawn(async move { session.answer(response, caller).await });
            }
            Self::Done => {}
        }
        None
    }
}

impl Open {
    async fn run(mut self, request: Message) -> Option<String> {
        let session = self.session.clone();
        let ask = self.cancelled.run_until_cancelled(session.classify(&self, &request)).await;
        let ask = ask.unwrap_or_else(|| Err(Code::Withdrawn.because("The call was cancelled.")));
        if let Ok(None) = ask {
            return self.finish(Class::Read, session.relay(&self, request).await);
        }
        self.wants_task = request.body().is_ok_and(|params| params.get("task").is_some());
        match ask.transpose()? {
            Ok(ask) => Box::pin(self.run_apart(request, ask)).await,
            Err(refusal) => self.finish(Class::Mutation, Err(refusal)),
        }
    }

    /// A mutation runs in a task of its own, so that it is parked or reported even if the front
    /// drops this future along with a connection.
    async fn run_apart(self, request: Message, ask: Ask) -> Option<String> {
        let waiter = Waiter { cancelled: self.cancelled.child_token(), ..Waiter::default() };
        let _on_drop = waiter.departed.clone().drop_guard();
        let errands = self.session.target.relay.errands.clone();
        let mutation = errands.spawn(async move {
            let withdraw_on_close = async {
                self.session.closing.cancelled().await;
                waiter.cancelled.cancel();
                std::future::pending().await
            };
            let reply = tokio::select! {
                biased;
                reply = withdraw_on_close => reply,
                reply = self.session.mutate_or_pass(&self, request, ask, &waiter) => reply,
            };
            self.finish(Class::Mutation, reply)
        });
        mutation.await.ok().flatten()
    }

    fn finish(&self, class: Class, reply: Result<String, Refusal>) -> Option<String> {
        let reply = reply.unwrap_or_else(|refusal| {
            self.session.target.meter.refused(class, &refusal);
            self.refusal(&refusal, None)
        });
        // When it is the bridge that cut the call short, the agent must hear what became of it.
        (!self.cancelled.is_cancelled() || self.session.closing.is_cancelled()).then_some(reply)
    }

    pub(super) fn refusal(&self, refusal: &Refusal, receipt: Option<&Receipt>) -> String {
        let method = Some(self.method.as_str()).filter(|_| !self.wants_task);
        replies::refusal(Some(&self.id), method, refusal, receipt)
    }
}
