//! Which requester started each task. Only one's own task is read or cancelled with no approval.

use std::collections::{HashMap, VecDeque};

use sayso_protocol::Requester;

/// Past this many the oldest are forgotten, and a call about one of those asks.
const REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(crate) struct Owners {
    by_task: HashMap<String, Requester>,
    oldest_first: VecDeque<String>,
}

impl Owners {
    pub fn owns(&self, requester: &Requester, task: &str) -> bool {
        self.by_task.get(task) == Some(requester)
    }

    /// A task stays with whoever had it first.
    pub fn note(&mut self, requester: &Requester, task: String) {
        if self.by_task.contains_key(&task) {
            return;
        }
        self.by_task.insert(task.clone(), requester.clone());
        self.oldest_first.push_back(task);
        if self.oldest_first.len() > REMEMBERED {
            self.oldest_first.pop_front().map(|oldest| self.by_task.remove(&oldest));
        }
    }
}
