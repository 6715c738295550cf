//! The target's open questions, and which of them could steer a mutation.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::revision::RELATED_TASK;
use crate::wire::{Id, Message};

/// Past this many the oldest is forgotten, and an answer to it is dropped.
const REMEMBERED: usize = 256;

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
pub(crate) struct Questions {
    /// The target is another principal, so any answer to it is signed, during a mutation or not.
    is_foreign: bool,
    /// Oldest first.
    latest: Mutex<VecDeque<Question>>,
    /// How many mutations have been sent and are not known to have ended.
    mutations: AtomicUsize,
}

impl Questions {
    pub fn new(is_foreign: bool) -> Self {
        Self { is_foreign, ..Self::default() }
    }

    /// Notes a request of the target's, and what kind of answer it may be given.
    pub fn note(&self, id: &Id, method: &str, request: &Message) {
        let asked = match method {
            "ping" => Asked::Ping,
            "roots/list" => Asked::Roots,
            _ if self.may_steer(request) => Asked::Steering(Steering {
                method: method.to_owned(),
                params: request.body_text().unwrap_or("{}").to_owned(),
                cancelled: CancellationToken::new(),
            }),
            _ => Asked::Freely,
        };
        let mut questions = self.latest.lock();
        questions.retain(|it| !it.is_answered || matches!(it.asked, Asked::Steering(_)));
        if questions.len() == REMEMBERED {
            questions.pop_front();
        }
        questions.push_back(Question { id: id.clone(), asked, is_answered: false });
    }

    fn may_steer(&self, request: &Message) -> bool {
        let is_of_task = || {
            let meta = request.body().and_then(|params| params.object("_meta"));
            meta.map_or(true, |meta| meta.get(RELATED_TASK).is_some())
        };
        self.is_foreign || self.mutations.load(Ordering::SeqCst) > 0 || is_of_task()
    }

    pub fn mutation_sent(&self) {
        self.mutations.fetch_add(1, Ordering::SeqCst);
    }

    /// Never called for one whose outcome is unknown, such as a task: that may go on asking.
    pub fn mutation_ended(&self) {
        self.mutations.fetch_sub(1, Ordering::SeqCst);
    }

    /// `None` if the target has no such open question.
    pub fn take(&self, id: &Id) -> Option<Asked> {
        let mut questions = self.latest.lock();
        let question =
            questions.iter_mut().rev().find(|it| it.id == *id).filter(|it| !it.is_answered)?;
        question.is_answered = true;
        Some(question.asked.clone())
    }

    /// Stops the answer to one question, or to all, from being sent.
    pub fn cancel(&self, only: Option<&Id>) {
        let questions = self.latest.lock();
        let chosen = questions.iter().filter(|it| only.is_none_or(|id| it.id == *id));
        for question in chosen {
            if let Asked::Steering(steering) = &question.asked {
                steering.cancelled.cancel();
            }
        }
    }
}
