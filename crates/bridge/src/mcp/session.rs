//! A session: takes each message from the agent, and keeps track of it until its reply.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sayso_protocol::{Code, Refusal};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::catalog::Catalog;
use super::open::{Errand, Open, Work};
use super::translation::Translation;
use super::{Outlet, Upstream, replies};
use crate::Target;
use crate::back::Back;
use crate::gate::Caller;
use crate::wire::{Id, Message, Shape};

const OPEN_CALLS: usize = 1024;

pub(crate) struct Session {
    pub target: Arc<Target>,
    pub(super) back: Back,
    pub upstream: Arc<Upstream>,
    pub(super) catalog: Catalog,
    /// The digest of the tools that are being proposed for a pin.
    pub(super) proposed: Mutex<Option<sayso_protocol::Digest>>,
    pub(super) client_name: OnceLock<String>,
    /// Set once the handshake has offered tasks, to whether the target lists its own.
    pub(super) offers_tasks: OnceLock<bool>,
    /// Settled by the first request. It holds `None` if the client and the target are of one era.
    pub(super) translation: tokio::sync::OnceCell<Option<Translation>>,
    /// The target's reply to `initialize`, where the bridge itself is the client.
    pub(super) greeting: tokio::sync::OnceCell<Message>,
    /// The bridge's own questions to the client.
    pub(super) asked: Mutex<HashMap<Id, oneshot::Sender<Message>>>,
    /// The open requests, each with the token that cancels it.
    calls: Mutex<HashMap<Id, CancellationToken>>,
    /// Counts the jobs, which have no open request between rounds.
    pub(super) jobs: TaskTracker,
    call_ended: tokio::sync::Notify,
    numbered: AtomicU64,
    /// The agent is leaving: calls that still wait for approval are withdrawn.
    pub(super) closing: CancellationToken,
}

impl Session {
    pub fn start(target: Arc<Target>) -> Result<Arc<Self>, Refusal> {
        let upstream = Arc::new(Upstream::new(!target.about.principal.is_own()));
        let back = target.connector.connect(target.name(), upstream.clone())?;
        let (catalog, client_name, offers_tasks, translation, greeting, asked) = Default::default();
        let (calls, jobs, call_ended, numbered, closing) = Default::default();
        Ok(Arc::new(Self {
            proposed: Mutex::default(),
            target,
            back,
            upstream,
            catalog,
            client_name,
            offers_tasks,
            translation,
            greeting,
            asked,
            calls,
            jobs,
            call_ended,
            numbered,
            closing,
        }))
    }

    /// An id that this has not given before, for a front whose clients share the session.
    pub fn next_id(&self) -> Id {
        Id::numbered(self.numbered.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Takes a message in the order of arrival, so that a cancellation always finds its request.
    /// What belongs to a request goes to `outlet`. An error is the reply to send.
    pub fn accept(
        self: &Arc<Self>,
        message: Message,
        caller: Option<Caller>,
        outlet: Outlet,
    ) -> Result<Work, Message> {
        match &message.shape {
            Shape::Request { .. } => {
                let errand = Errand { caller, outlet: Some(outlet), ..Errand::default() };
                Ok(Work::Request(Box::new(self.open(&message, errand)?), message))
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
                let refusal =
                    Code::InvalidRequest.because("A call must have an id. It was not sent.");
                Err(replies::refusal(None, None, &refusal, None))
            }
            _ => match message.id().and_then(|id| self.asked.lock().remove(id)) {
                Some(asker) => {
                    // The call that asked may have ended.
                    let _ = asker.send(message);
                    Ok(Work::Done)
                }
                None => Ok(Work::Notice(self.clone(), message, caller)),
            },
        }
    }

    /// Makes a request of the bridge's own, in the target's era. It meets the gate like any other.
    pub fn call(
        self: &Arc<Self>,
        method: &str,
        params: &str,
        errand: Errand,
    ) -> BoxFuture<'static, Message> {
        let params = match self.translation.get() {
            Some(Some(translation)) => &translation.params(params),
            _ => params,
        };
        let request = Message::request(&Id::random(), method, params);
        // A job's cancellation is this request's, and not the other way round.
        let errand = Errand { cancelled: errand.cancelled.child_token(), ..errand };
        match self.open(&request, errand) {
            Ok(open) => open.run_untranslated(request).boxed(),
            Err(refusal) => std::future::ready(refusal).boxed(),
        }
    }

    fn open(self: &Arc<Self>, request: &Message, errand: Errand) -> Result<Open, Message> {
        let Shape::Request { id, method } = &request.shape else {
            unreachable!("only requests open")
        };
        let mut calls = self.calls.lock();
        if calls.len() >= OPEN_CALLS {
            let cause = format!("This session is at the limit of {OPEN_CALLS} open calls.");
            let refusal = Code::LimitExceeded.because(cause);
            return Err(replies::refusal(Some(id), Some(method), &refusal, None));
        }
        let Entry::Vacant(entry) = calls.entry(id.clone()) else {
            // With the id, this would look like the reply to the first request.
            let cause = format!("The id {} is in use by an open request.", id.as_json());
            return Err(replies::refusal(None, None, &Code::InvalidRequest.because(cause), None));
        };
        entry.insert(errand.cancelled.clone());
        if let Some(outlet) = &errand.outlet {
            self.upstream.streams.open_call(id.clone(), request, outlet.clone());
        }
        Ok(Open::new(self.clone(), id.clone(), method.clone(), errand))
    }

    pub(super) fn end_call(&self, id: &Id) {
        self.upstream.streams.close_call(id);
        self.calls.lock().remove(id);
        self.call_ended.notify_waiters();
    }

    /// Resolves when the target is gone for good, with the reason.
    pub async fn ended(&self) -> Refusal {
        self.back.ended().await
    }

    pub fn is_idle(&self) -> bool {
        let standing =
            self.translation.get().and_then(Option::as_ref).map_or(0, Translation::calls);
        self.calls.lock().len() <= standing
            && self.jobs.is_empty()
            && !self.upstream.streams.is_listened_to()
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
        self.upstream.streams.hang_up();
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
}
