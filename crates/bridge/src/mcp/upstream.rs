//! What a target sends of its own accord, and which of the agent's streams each message goes to.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use crate::wire::{Id, Message, Shape};

/// Messages kept for an agent that has no stream open, and questions that it has not answered.
const BACKLOG: usize = 256;

/// A stream of messages to the agent.
pub(crate) type Outlet = mpsc::Sender<String>;

#[derive(Default)]
pub(crate) struct Upstream {
    streams: Mutex<Streams>,
    /// The target's open questions. One asked during a mutating call is kept whole.
    questions: Mutex<HashMap<Id, Option<(String, String)>>>,
    mutations: AtomicUsize,
    /// Counts the target's announcements that its tools changed.
    pub tool_changes: watch::Sender<u64>,
}

#[derive(Default)]
struct Streams {
    /// Standard output, or an HTTP `GET`.
    standing: Option<Outlet>,
    /// The open HTTP `POST`s, each with its progress token.
    calls: HashMap<Id, (Option<Id>, Outlet)>,
    backlog: VecDeque<String>,
}

impl Upstream {
    /// Sets the stream for messages that belong to no call, and returns those that waited for one.
    pub fn listen(&self, outlet: Outlet) -> VecDeque<String> {
        let mut streams = self.streams.lock();
        streams.standing = Some(outlet);
        std::mem::take(&mut streams.backlog)
    }

    pub fn is_listened_to(&self) -> bool {
        self.streams.lock().standing.as_ref().is_some_and(|outlet| !outlet.is_closed())
    }

    pub fn hang_up(&self) {
        *self.streams.lock() = Streams::default();
    }

    pub fn open_call(&self, id: Id, progress: Option<Id>, outlet: Outlet) {
        self.streams.lock().calls.insert(id, (progress, outlet));
    }

    pub fn close_call(&self, id: &Id) {
        self.streams.lock().calls.remove(id);
    }

    /// Marks a mutating call as running until the result is dropped.
    pub fn mutating(&self) -> impl Drop {
        struct Running<'u>(&'u AtomicUsize);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::SeqCst);
            }
        }
        self.mutations.fetch_add(1, Ordering::SeqCst);
        Running(&self.mutations)
    }

    /// `None` if the target asked no such question. Otherwise its method and parameters, if the
    /// answer needs an approval.
    pub fn take_question(&self, id: &Id) -> Option<Option<(String, String)>> {
        self.questions.lock().remove(id)
    }

    /// Passes on a request or a notification. `call` is the one whose response stream it came in.
    pub async fn forward(&self, message: Message, call: Option<&Id>) {
        let mut progress = None;
        match &message.shape {
            Shape::Request { id, method } => {
                let steers = self.mutations.load(Ordering::SeqCst) > 0
                    && !matches!(method.as_str(), "ping" | "roots/list");
                let whole = || (method.clone(), message.body_text().unwrap_or("{}").to_owned());
                let mut questions = self.questions.lock();
                if questions.len() < BACKLOG {
                    questions.insert(id.clone(), steers.then(whole));
                }
            }
            Shape::Notification { method } => {
                let member = |name| message.body().ok()?.get(name).and_then(Id::parse);
                match method.as_str() {
                    "notifications/tools/list_changed" => {
                        self.tool_changes.send_modify(|n| *n += 1)
                    }
                    "notifications/progress" => progress = member("progressToken"),
                    "notifications/cancelled" => {
                        drop(member("requestId").map(|id| self.take_question(&id)))
                    }
                    _ => {}
                }
            }
            Shape::Response { .. } => return,
        }
        self.send(message.into_text(), call, progress.as_ref()).await;
    }

    pub async fn send(&self, text: String, call: Option<&Id>, progress: Option<&Id>) {
        let outlet = {
            let mut streams = self.streams.lock();
            let calls = || streams.calls.values();
            let own = call.and_then(|id| streams.calls.get(id)).into_iter();
            let by_token =
                calls().filter(|(token, _)| progress.is_some() && token.as_ref() == progress);
            let choices = own.chain(by_token).map(|(_, outlet)| outlet).chain(&streams.standing);
            let open =
                choices.chain(calls().map(|(_, outlet)| outlet)).find(|outlet| !outlet.is_closed());
            match open.cloned() {
                Some(outlet) => outlet,
                None if streams.backlog.len() < BACKLOG => return streams.backlog.push_back(text),
                None => return,
            }
        };
        // A stream that closes now loses the message, as it would with no bridge.
        let _ = outlet.send(text).await;
    }
}
