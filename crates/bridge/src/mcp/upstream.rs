//! What a target sends of its own accord, and which of the agent's streams each message goes to.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::wire::{Id, Message, Shape};

/// Messages kept for an agent that has no stream open, and questions that it has not answered.
const BACKLOG: usize = 256;
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

/// A stream of messages to the agent.
pub(crate) type Outlet = mpsc::Sender<String>;

/// A question that the target asked while a mutation may have been running.
#[derive(Clone)]
pub(crate) struct Steering {
    pub method: String,
    pub params: String,
    /// The question, or the call that it came from, is no longer wanted.
    pub cancelled: CancellationToken,
}

/// What kind of answer a question may be given.
#[derive(Clone)]
pub(crate) enum Asked {
    Ping,
    Roots,
    Freely,
    Steering(Steering),
}

struct Question {
    id: Id,
    asked: Asked,
    is_answered: bool,
}

#[derive(Default)]
pub(crate) struct Upstream {
    /// The target is another principal, so any answer to it is signed, during a mutation or not.
    is_foreign: bool,
    streams: Mutex<Streams>,
    /// The target's latest questions, oldest first.
    questions: Mutex<VecDeque<Question>>,
    /// How many mutations have been sent and are not known to have ended.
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
    pub fn new(is_foreign: bool) -> Self {
        Self { is_foreign, ..Self::default() }
    }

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

    /// Sends what belongs to the request `other` down the stream of `id`.
    pub fn share_call(&self, id: &Id, other: Id) {
        let calls = &mut self.streams.lock().calls;
        calls.get(id).cloned().map(|stream| calls.insert(other, stream));
    }

    pub fn mutation_sent(&self) {
        self.mutations.fetch_add(1, Ordering::SeqCst);
    }

    /// Never called for one whose outcome is unknown, such as a task: that may go on asking.
    pub fn mutation_ended(&self) {
        self.mutations.fetch_sub(1, Ordering::SeqCst);
    }

    /// `None` if the target has no such open question.
    pub fn take_question(&self, id: &Id) -> Option<Asked> {
        let mut questions = self.questions.lock();
        let question =
            questions.iter_mut().rev().find(|it| it.id == *id).filter(|it| !it.is_answered)?;
        question.is_answered = true;
        Some(question.asked.clone())
    }

    /// Stops the answer to one question, or to all, from being sent.
    pub fn cancel_questions(&self, only: Option<&Id>) {
        let questions = self.questions.lock();
        let chosen = questions.iter().filter(|it| only.is_none_or(|id| it.id == *id));
        for question in chosen {
            if let Asked::Steering(steering) = &question.asked {
                steering.cancelled.cancel();
            }
        }
    }

    /// Passes on a request or a notification. `call` is the one whose response stream it came in.
    pub async fn forward(&self, message: Message, call: Option<&Id>) {
        let mut progress = None;
        match &message.shape {
            Shape::Request { id, method } => {
                let is_of_task = || {
                    message
                        .body()
                        .and_then(|params| params.object("_meta"))
                        .map_or(true, |meta| meta.get(RELATED_TASK).is_some())
                };
                let (kind, steers) = match method.as_str() {
                    "ping" => (Asked::Ping, false),
                    "roots/list" => (Asked::Roots, false),
                    _ => (
                        Asked::Freely,
                        self.is_foreign
                            || self.mutations.load(Ordering::SeqCst) > 0
                            || is_of_task(),
                    ),
                };
                let steering = || Steering {
                    method: method.clone(),
                    params: message.body_text().unwrap_or("{}").to_owned(),
                    cancelled: CancellationToken::new(),
                };
                let asked = if steers { Asked::Steering(steering()) } else { kind };
                let mut questions = self.questions.lock();
                questions.retain(|it| !it.is_answered || matches!(it.asked, Asked::Steering(_)));
                if questions.len() == BACKLOG {
                    questions.pop_front();
                }
                questions.push_back(Question { id: id.clone(), asked, is_answered: false });
            }
            Shape::Notification { method } => {
                let member = |name| message.body().ok()?.get(name).and_then(Id::parse);
                match method.as_str() {
                    "notifications/tools/list_changed" => {
                        self.tool_changes.send_modify(|n| *n += 1)
                    }
                    "notifications/progress" => progress = member("progressToken"),
                    "notifications/cancelled" => {
                        member("requestId").iter().for_each(|id| self.cancel_questions(Some(id)))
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
