//! What a target sends of its own accord: noting what it means here, and passing it on.

use tokio::sync::watch;

use super::questions::Questions;
use super::revision::{SUBSCRIPTION, meta};
use super::streams::{Address, Streams};
use crate::wire::{Id, Message, Shape};

#[derive(Default)]
pub(crate) struct Upstream {
    pub streams: Streams,
    pub(super) questions: Questions,
    /// Counts the target's announcements that its tools changed.
    pub tool_changes: watch::Sender<u64>,
}

impl Upstream {
    /// `is_foreign` says that the target is another principal.
    pub fn new(is_foreign: bool) -> Self {
        Self { questions: Questions::new(is_foreign), ..Self::default() }
    }

    /// Passes on a request or a notification. `call` is the one whose response stream it came in.
    pub async fn forward(&self, message: Message, call: Option<&Id>) {
        let mut address = Address { call: call.cloned(), ..Address::default() };
        match &message.shape {
            Shape::Request { id, method } => {
                address.concerns_a_call = true;
                self.questions.note(id, method, &message);
            }
            Shape::Notification { method } => {
                let member = |name| message.body().ok()?.get(name).and_then(Id::parse);
                match method.as_str() {
                    "notifications/tools/list_changed" => {
                        self.tool_changes.send_modify(|n| *n += 1)
                    }
                    "notifications/progress" => address.progress = member("progressToken"),
                    "notifications/message" => address.concerns_a_call = true,
                    "notifications/cancelled" => {
                        address.concerns_a_call = true;
                        member("requestId").iter().for_each(|id| self.questions.cancel(Some(id)))
                    }
                    _ => {}
                }
                let subscription = || meta(&message).get(SUBSCRIPTION).and_then(Id::parse);
                address.call = address.call.or_else(subscription);
            }
            Shape::Response { .. } => return,
        }
        self.streams.send(message.into_text(), address).await;
    }
}
