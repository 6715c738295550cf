//! A stateless client's subscriptions, served from what a handshake target sends outside any call.

use std::sync::{Arc, Weak};

use sayso_protocol::Refusal;
use sayso_protocol::json::{self, Object, ObjectWriter};
use tokio::sync::mpsc;

use super::to_handshake::ToHandshake;
use crate::mcp::open::Open;
use crate::mcp::revision::{LISTS, SUBSCRIPTION};
use crate::mcp::{Errand, Outlet, Session, replies, streams};
use crate::wire::{Id, Message, Shape, notification};

#[derive(Clone)]
pub(super) struct Subscriber {
    id: Id,
    outlet: Outlet,
    notices: Vec<&'static str>,
    resources: Vec<String>,
}

impl ToHandshake {
    pub(super) async fn listen(
        &self,
        session: &Arc<Session>,
        open: &Open,
        params: &Object<'_>,
    ) -> Result<Message, Refusal> {
        let (wanted, offered) = (params.object("notifications")?, self.offered());
        let can =
            |list: &str, what| offered.object(list).is_ok_and(|it| it.get(what) == Some("true"));
        let errand = || Errand::of(open.errand.caller.as_ref());
        let about = |uri: &str| ObjectWriter::default().value("uri", uri).finish();

        let lists = LISTS
            .iter()
            .filter(|(list, word, _)| wanted.get(word) == Some("true") && can(list, "listChanged"));
        let mut agreed =
            lists.clone().fold(ObjectWriter::default(), |all, (_, word, _)| all.value(word, &true));
        let mut resources = Vec::new();
        let named = wanted.get("resourceSubscriptions").filter(|_| can("resources", "subscribe"));
        for uri in
            named.and_then(json::items).unwrap_or_default().into_iter().filter_map(json::string)
        {
            if !session.call("resources/subscribe", &about(&uri), errand()).await.is_error() {
                resources.push(uri.into_owned());
            }
        }
        if !resources.is_empty() {
            agreed = agreed.value("resourceSubscriptions", &resources);
        }

        let outlet = open.errand.outlet.clone().expect("a client's request has a stream");
        let notices = lists.map(|(.., notice)| *notice).collect();
        let subscriber = Subscriber { id: open.id.clone(), outlet, notices, resources };
        let agreed = ObjectWriter::default().raw("notifications", &agreed.finish()).finish();
        subscriber.tell("notifications/subscriptions/acknowledged", &Object::parse(&agreed)?).await;
        self.subscribers.lock().push(subscriber.clone());
        session.closing.run_until_cancelled(open.errand.cancelled.cancelled()).await;

        self.subscribers.lock().retain(|it| it.id != open.id);
        for uri in &subscriber.resources {
            if !session.closing.is_cancelled()
                && !self.subscribers.lock().iter().any(|it| it.resources.contains(uri))
            {
                session.call("resources/unsubscribe", &about(uri), errand()).await;
            }
        }
        Ok(replies::subscription_ended(&open.id))
    }

    /// Deals with what the target sends outside any call.
    pub(super) async fn spread(
        self: Arc<Self>,
        session: Weak<Session>,
        mut strays: mpsc::Receiver<String>,
    ) {
        while let (Some(text), Some(session)) = (strays.recv().await, session.upgrade()) {
            let message = Message::own(text);
            let (method, params) =
                (message.method().unwrap_or_default(), message.body().unwrap_or_default());
            if let Shape::Request { id, .. } = &message.shape {
                // The gate answers a ping whatever this says, and there is no client to ask the rest.
                session.pass_answer(replies::no_such_method(id), Errand::default());
                continue;
            }
            let uri = params.string("uri").filter(|_| method == "notifications/resources/updated");
            let subscribers = self.subscribers.lock().clone();
            for subscriber in subscribers {
                let is_of = |uri: &str| {
                    let mut rests = subscriber
                        .resources
                        .iter()
                        .filter_map(|it| Some((it, uri.strip_prefix(it)?)));
                    // A notice may be of a part of the resource.
                    rests.any(|(it, rest)| {
                        rest.is_empty() || it.ends_with('/') || rest.starts_with(['/', '#', '?'])
                    })
                };
                let is_wanted =
                    subscriber.notices.contains(&method) || uri.as_deref().is_some_and(is_of);
                if is_wanted && !subscriber.tell(method, &params).await {
                    self.subscribers.lock().retain(|it| it.id != subscriber.id);
                }
            }
        }
    }
}

impl Subscriber {
    /// False if the client has left, or has stopped reading.
    async fn tell(&self, method: &str, params: &Object<'_>) -> bool {
        let meta = params.object("_meta").unwrap_or_default().with(SUBSCRIPTION, self.id.as_json());
        let notice = notification(method, &params.with("_meta", &meta));
        self.outlet.send_timeout(notice, streams::STALLED).await.is_ok()
    }
}
