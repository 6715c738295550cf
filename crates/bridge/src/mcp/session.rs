//! A session: takes each message from the agent, and sees it to its reply.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use sayso_protocol::{Code, Digest, Refusal};
use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use super::classify::{Class, protocol_fields};
use super::{Outlet, Upstream, replies};
use crate::Target;
use crate::back::{Back, Reply};
use crate::gate::{Dispatch, Waiter};
use crate::wire::{Id, Message, Shape, envelope};

const OPEN_CALLS: usize = 1024;

/// Someone who has shown a valid token.
#[derive(Clone)]
pub(crate) struct Caller {
    pub name: String,
    pub token: Digest,
}

pub(crate) struct Session {
    pub(super) target: Arc<Target>,
    pub(super) back: Back,
    pub upstream: Arc<Upstream>,
    pub(super) catalog: Catalog,
    pub(super) caller: Option<Caller>,
    pub(super) client_name: OnceLock<String>,
    /// The open requests, each with the token that cancels it.
    calls: Mutex<HashMap<Id, CancellationToken>>,
    call_ended: tokio::sync::Notify,
    /// The agent is leaving: calls that still wait for approval are withdrawn.
    pub(super) closing: CancellationToken,
}

/// An accepted message, which does nothing until it is run.
#[must_use]
pub(crate) enum Work {
    Request(Open, Message),
    Notice(Arc<Session>, Message),
    Done,
}

/// A request that has no reply yet. Its id is taken until this is dropped.
pub(crate) struct Open {
    session: Arc<Session>,
    pub(super) id: Id,
    pub(super) method: String,
    cancelled: CancellationToken,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.session.upstream.close_call(&self.id);
        self.session.calls.lock().remove(&self.id);
        self.session.call_ended.notify_waiters();
    }
}

impl Session {
    pub fn start(target: Arc<Target>, caller: Option<Caller>) -> Result<Arc<Self>, Refusal> {
        let upstream = Arc::new(Upstream::default());
        let back = target.connector.connect(target.name(), upstream.clone())?;
        let (catalog, client_name, calls, call_ended, closing) = Default::default();
        Ok(Arc::new(Self {
            target,
            back,
            upstream,
            catalog,
            caller,
            client_name,
            calls,
            call_ended,
            closing,
        }))
    }

    /// Takes a message in the order of arrival, so that a cancellation always finds its request.
    /// `outlet` is the request's own stream, if it has one. An error is the reply to send.
    pub fn accept(
        self: &Arc<Self>,
        message: Message,
        outlet: Option<Outlet>,
    ) -> Result<Work, String> {
        let refuse = |id, cause: String| {
            Err(replies::refusal(id, message.method(), &Code::InvalidRequest.because(cause), None))
        };
        match &message.shape {
            Shape::Request { id, method } => {
                let mut calls = self.calls.lock();
                if calls.len() >= OPEN_CALLS {
                    let cause = format!("This session is at the limit of {OPEN_CALLS} open calls.");
                    return Err(replies::refusal(
                        Some(id),
                        Some(method),
                        &Code::LimitExceeded.because(cause),
                        None,
                    ));
                }
                let Entry::Vacant(entry) = calls.entry(id.clone()) else {
                    // With the id, this would look like the reply to the first request.
                    return refuse(
                        None,
                        format!("The id {} is in use by an open request.", id.as_json()),
                    );
                };
                let cancelled = entry.insert(CancellationToken::new()).clone();
                if let Some(outlet) = outlet {
                    self.upstream.open_call(id.clone(), progress_token(&message), outlet);
                }
                let open = Open {
                    session: self.clone(),
                    id: id.clone(),
                    method: method.clone(),
                    cancelled,
                };
                Ok(Work::Request(open, message))
            }
            Shape::Notification { method } if method == "notifications/cancelled" => {
                let id = message.body().ok().and_then(|params| Id::parse(params.get("requestId")?));
                if let Some(cancelled) = id.and_then(|id| self.calls.lock().get(&id).cloned()) {
                    cancelled.cancel();
                }
                Ok(Work::Done)
            }
            // A target may well run a call that merely lacks an id.
            Shape::Notification { method } if !method.starts_with("notifications/") => {
                refuse(None, "A call must have an id. It was not sent.".into())
            }
            _ => Ok(Work::Notice(self.clone(), message)),
        }
    }

    /// Resolves when the target is gone for good, with the reason.
    pub async fn ended(&self) -> Refusal {
        self.back.ended().await
    }

    pub fn is_idle(&self) -> bool {
        self.calls.lock().is_empty() && !self.upstream.is_listened_to()
    }

    /// Withdraws what waits for approval, and gives what was sent `grace` to finish.
    pub async fn drain(&self, grace: Duration) {
        self.closing.cancel();
        if tokio::time::timeout(grace, self.no_calls()).await.is_err() {
            self.calls.lock().values().for_each(CancellationToken::cancel);
        }
    }

    pub async fn close(&self) {
        self.drain(Duration::ZERO).await;
        // A withdrawal takes one exchange with the vault, and is not worth a long wait.
        let _ = tokio::time::timeout(Duration::from_secs(2), self.no_calls()).await;
        self.back.close().await;
        self.upstream.hang_up();
    }

    async fn no_calls(&self) {
        loop {
            let ended = self.call_ended.notified();
            if self.calls.lock().is_empty() {
                return;
            }
            ended.await;
        }
    }

    /// Sends a request and waits for the reply, or for the agent to cancel it.
    pub(super) async fn send(
        &self,
        open: &Open,
        text: String,
        dispatch: Dispatch,
    ) -> Result<Reply, Refusal> {
        tokio::select! {
            biased;
            () = open.cancelled.cancelled() => {}
            reply = self.back.call(&open.id, text, dispatch.clone()) => return reply,
        }
        if dispatch.close() == Ok(true) {
            let params = format!("{{\"requestId\":{}}}", open.id.as_json());
            let notice =
                envelope(None).value("method", "notifications/cancelled").raw("params", &params);
            // A target that has stopped reading must not keep the call open.
            let tell = self.back.tell(notice.finish(), Dispatch::passing());
            let _ = tokio::time::timeout(Duration::from_secs(1), tell).await;
        }
        Err(Code::Withdrawn.because("The call was cancelled."))
    }

    async fn relay(self: &Arc<Self>, open: &Open, request: Message) -> Result<String, Refusal> {
        let mut listing = None;
        match open.method.as_str() {
            "initialize" => {
                let name = request.body()?.object("clientInfo")?.string("name");
                name.map(|name| self.client_name.set(name.into_owned()));
            }
            "tools/list" => {
                let params = request.body()?;
                let meta = protocol_fields(&params.object("_meta")?);
                let asked_at = *self.upstream.tool_changes.borrow();
                listing = Some((
                    params.string("cursor").is_none(),
                    asked_at,
                    self.requester(&params)?,
                    meta,
                ));
            }
            _ => {}
        }
        let Reply { mut message, failure } =
            self.send(open, request.into_text(), Dispatch::passing()).await?;
        if let Some((is_first_page, asked_at, requester, meta)) =
            listing.filter(|_| !message.is_error())
        {
            self.observe_list(&message, is_first_page, asked_at)?;
            self.propose_pin(requester, meta);
            message = replies::with_resume_tool(message)?;
        }
        Ok(replies::stamp(message, failure.as_ref(), None)?.into_text())
    }

    async fn notify(self: &Arc<Self>, message: Message) {
        let is_initialized = message.method() == Some("notifications/initialized");
        self.back.tell(message.into_text(), Dispatch::passing()).await;
        if is_initialized && let Ok(requester) = self.requester(&Default::default()) {
            self.propose_pin(requester, None);
        }
    }
}

impl Work {
    /// The reply, if there is one to give: a cancelled request gets none.
    pub async fn run(self) -> Option<String> {
        match self {
            Self::Request(open, request) => open.run(request).await,
            Self::Notice(session, message) if message.method().is_some() => {
                session.notify(message).await;
                None
            }
            Self::Notice(session, response) => {
                let errands = session.target.gate.bridge.errands.clone();
                errands.spawn(async move { session.answer(response).await });
                None
            }
            Self::Done => None,
        }
    }
}

impl Open {
    async fn run(self, request: Message) -> Option<String> {
        let session = self.session.clone();
        let class =
            self.cancelled.run_until_cancelled(session.classify(&request, &self.method)).await?;
        let reply = match class {
            Ok(Class::Passes) => session.relay(&self, request).await,
            Ok(class) => return Box::pin(self.run_apart(request, class)).await,
            Err(refusal) => Err(refusal),
        };
        self.finish(reply)
    }

    /// A mutation runs in a task of its own, so that it is parked or reported even if the front
    /// drops this future along with a connection.
    async fn run_apart(self, request: Message, class: Class) -> Option<String> {
        let waiter = Waiter { cancelled: self.cancelled.child_token(), ..Waiter::default() };
        let _on_drop = waiter.departed.clone().drop_guard();
        let errands = self.session.target.gate.bridge.errands.clone();
        let mutation = errands.spawn(async move {
            let withdraw_on_close = async {
                self.session.closing.cancelled().await;
                waiter.cancelled.cancel();
                std::future::pending().await
            };
            let reply = tokio::select! {
                biased;
                reply = withdraw_on_close => reply,
                reply = self.session.mutate(&self, request, class, &waiter) => reply,
            };
            self.finish(reply)
        });
        mutation.await.ok().flatten()
    }

    fn finish(&self, reply: Result<String, Refusal>) -> Option<String> {
        let refused =
            |refusal| replies::refusal(Some(&self.id), Some(&self.method), &refusal, None);
        (!self.cancelled.is_cancelled()).then(|| reply.unwrap_or_else(refused))
    }
}

fn progress_token(request: &Message) -> Option<Id> {
    // Most requests have none, and this spares them a parse.
    memchr::memmem::find(request.body_text()?.as_bytes(), b"progressToken")?;
    Id::parse(request.body().ok()?.object("_meta").ok()?.get("progressToken")?)
}
