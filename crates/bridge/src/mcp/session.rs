//! A session: takes each message from the agent, and sees it to its reply.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use sayso_protocol::{Code, Refusal};
use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use super::classify::protocol_fields;
use super::open::{Open, Work};
use super::{Outlet, Upstream, replies};
use crate::Target;
use crate::back::{Back, Reply};
use crate::gate::{Caller, Dispatch};
use crate::wire::{Id, Message, Shape, check_lookalikes, envelope};

const OPEN_CALLS: usize = 1024;

pub(crate) struct Session {
    pub target: Arc<Target>,
    pub(super) back: Back,
    pub upstream: Arc<Upstream>,
    pub(super) catalog: Catalog,
    pub(super) client_name: OnceLock<String>,
    /// The open requests, each with the token that cancels it.
    calls: Mutex<HashMap<Id, CancellationToken>>,
    call_ended: tokio::sync::Notify,
    /// The agent is leaving: calls that still wait for approval are withdrawn.
    pub(super) closing: CancellationToken,
}

impl Session {
    pub fn start(target: Arc<Target>) -> Result<Arc<Self>, Refusal> {
        let upstream = Arc::new(Upstream::new(!target.about.principal.is_own()));
        let back = target.connector.connect(target.name(), upstream.clone())?;
        let (catalog, client_name, calls, call_ended, closing) = Default::default();
        Ok(Arc::new(Self {
            target,
            back,
            upstream,
            catalog,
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
        caller: Option<Caller>,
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
                    caller,
                    cancelled,
                    wants_task: false,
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
            _ => Ok(Work::Notice(self.clone(), message, caller)),
        }
    }

    pub(super) fn end_call(&self, id: &Id) {
        self.upstream.close_call(id);
        self.calls.lock().remove(id);
        self.call_ended.notify_waiters();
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
        id: &Id,
        text: String,
        dispatch: Dispatch,
    ) -> Result<Reply, Refusal> {
        tokio::select! {
            biased;
            () = open.cancelled.cancelled() => {}
            reply = self.back.call(id, text, dispatch.clone()) => return reply,
        }
        if dispatch.close() == Ok(true) {
            let params = format!("{{\"requestId\":{}}}", id.as_json());
            let notice =
                envelope(None).value("method", "notifications/cancelled").raw("params", &params);
            // A target that has stopped reading must not keep the call open.
            let tell = self.back.tell(notice.finish(), Dispatch::passing());
            let _ = tokio::time::timeout(Duration::from_secs(1), tell).await;
        }
        Err(Code::Withdrawn.because(match self.closing.is_cancelled() {
            true => "The session ended before the target answered.",
            false => "The call was cancelled.",
        }))
    }

    pub(super) async fn relay(
        self: &Arc<Self>,
        open: &Open,
        request: Message,
    ) -> Result<String, Refusal> {
        let request =
            if self.target.gate.asking().is_some() { request } else { fit_to_pass_guard(request)? };
        let (mut listing, mut starts_task) = (None, None);
        match open.method.as_str() {
            "initialize" => {
                let name = request.body()?.object("clientInfo")?.string("name");
                name.map(|name| self.client_name.set(name.into_owned()));
            }
            "tools/list" => {
                let params = request.body()?;
                let requester = self.drafter(open.caller.as_ref(), &params).requester()?;
                let meta = protocol_fields(&params.object("_meta")?);
                listing =
                    Some((params.string("cursor").is_none(), self.list_edition(), requester, meta));
            }
            "tools/call" if self.shares_tasks() && mentions(&request, "\"task\"") => {
                starts_task =
                    Some(self.drafter(open.caller.as_ref(), &request.body()?).requester()?);
            }
            // The task may be another session's mutation, whose questions will now come here.
            "tasks/get" | "tasks/result" if self.shares_tasks() => self.upstream.mutation_sent(),
            _ => {}
        }
        let Reply { message, failure } =
            self.send(open, &open.id, request.into_text(), Dispatch::passing()).await?;
        if let Some(requester) = starts_task {
            self.note_task(&message, &requester).await;
        }
        let reply = match listing.filter(|_| !message.is_error()) {
            Some((is_first_page, edition, requester, meta)) => {
                let list = self.pass_list(message, is_first_page, edition)?;
                self.propose_pin(requester, meta);
                list
            }
            None => replies::stamp(message, failure.as_ref(), None)?,
        };
        self.target.meter.relayed();
        Ok(reply.into_text())
    }

    pub(super) async fn notify(self: &Arc<Self>, message: Message, caller: Option<&Caller>) {
        let is_initialized = message.method() == Some("notifications/initialized");
        // Nobody waits on a notification, so there is nobody to tell of a failure.
        let _ = self.back.tell(message.into_text(), Dispatch::passing()).await;
        if is_initialized
            && let Ok(requester) = self.drafter(caller, &Default::default()).requester()
        {
            self.propose_pin(requester, None);
        }
    }
}

/// Even a read may carry no answers past a guard, and a grant stops there.
fn fit_to_pass_guard(request: Message) -> Result<Message, Refusal> {
    let params = request.body()?;
    check_lookalikes(&params, &["inputResponses"])?;
    if params.get("inputResponses").is_some() {
        return Err(
            Code::UnsignedContent.because("The call has answers in it, which no approval covers.")
        );
    }
    Ok(match replies::restamped(request.body_text().unwrap_or_default(), "_meta", None, None)? {
        Some(params) => request.with_body(&params),
        None => request,
    })
}

/// A quick look that spares most requests a parse.
fn mentions(request: &Message, text: &str) -> bool {
    request.body_text().is_some_and(|params| params.contains(text))
}

fn progress_token(request: &Message) -> Option<Id> {
    mentions(request, "progressToken").then_some(())?;
    Id::parse(request.body().ok()?.object("_meta").ok()?.get("progressToken")?)
}
