//! The agent's streams, and which of them a message from the target goes down.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::revision::{LOG_LEVEL, is_stateless, meta};
use crate::wire::{Id, Message};

/// Messages kept for an agent that has no stream open.
const BACKLOG: usize = 256;

/// How long a client that shares a session may keep the others waiting by not reading.
pub(super) const STALLED: Duration = Duration::from_secs(1);

/// A stream of messages to the agent.
pub(crate) type Outlet = mpsc::Sender<String>;

#[derive(Default)]
pub(crate) struct Streams(Mutex<Routes>);

#[derive(Default)]
struct Routes {
    /// Standard output, or an HTTP `GET`.
    standing: Option<Outlet>,
    /// The standing stream is a translator's, which has no use for what concerns a call.
    is_diverted: bool,
    /// Several clients have calls here, and none may hold up or overhear another.
    is_shared: bool,
    calls: HashMap<Id, Stream>,
    backlog: VecDeque<String>,
}

/// The stream of one open request.
#[derive(Clone)]
struct Stream {
    outlet: Outlet,
    progress: Option<Id>,
    /// On stdio a target does not say which call a question or a log line belongs to.
    takes_strays: bool,
    is_sent: bool,
}

/// Which request a message belongs to, as far as is known.
#[derive(Default)]
pub(super) struct Address {
    pub call: Option<Id>,
    pub progress: Option<Id>,
    pub concerns_a_call: bool,
}

impl Streams {
    /// Sets the stream for messages that belong to no call, and returns those that waited for one.
    pub fn listen(&self, outlet: Outlet) -> VecDeque<String> {
        let mut routes = self.0.lock();
        routes.standing = Some(outlet);
        std::mem::take(&mut routes.backlog)
    }

    /// Gives a translator what belongs to no call.
    pub fn divert(&self, outlet: Outlet) {
        self.listen(outlet);
        self.0.lock().is_diverted = true;
    }

    pub fn share(&self) {
        self.0.lock().is_shared = true;
    }

    pub fn is_listened_to(&self) -> bool {
        let routes = self.0.lock();
        !routes.is_diverted && routes.standing.as_ref().is_some_and(|outlet| !outlet.is_closed())
    }

    pub fn hang_up(&self) {
        *self.0.lock() = Routes::default();
    }

    pub fn open_call(&self, id: Id, request: &Message, outlet: Outlet) {
        let token = || meta(request).get("progressToken").and_then(Id::parse);
        let progress = request.mentions("progressToken").then(token).flatten();
        // A stateless request is sent log lines only if it asks for them.
        let takes_strays = !is_stateless(request)
            || meta(request).get(LOG_LEVEL).is_some()
                && request.method() != Some("subscriptions/listen");
        let stream = Stream { outlet, progress, takes_strays, is_sent: false };
        self.0.lock().calls.insert(id, stream);
    }

    pub fn call_sent(&self, id: &Id) {
        self.0.lock().calls.get_mut(id).into_iter().for_each(|it| it.is_sent = true);
    }

    pub fn close_call(&self, id: &Id) {
        self.0.lock().calls.remove(id);
    }

    /// Sends what belongs to the request `other` down the stream of `id`.
    pub fn share_call(&self, id: &Id, other: Id) {
        let calls = &mut self.0.lock().calls;
        calls.get(id).cloned().map(|stream| calls.insert(other, stream));
    }

    /// Sends a notice that belongs to no request.
    pub async fn announce(&self, notice: String) {
        self.send(notice, Address::default()).await;
    }

    pub(super) async fn send(&self, text: String, address: Address) {
        let (outlet, is_shared) = {
            let mut routes = self.0.lock();
            match routes.choose(&address).cloned() {
                Some(outlet) => (outlet, routes.is_shared),
                None => return routes.keep(text),
            }
        };
        if !is_shared {
            // A stream that closes now loses the message, as it would with no bridge.
            let _ = outlet.send(text).await;
        } else if outlet.send_timeout(text, STALLED).await.is_err() {
            // Its call still gets the reply, and nothing else.
            self.0.lock().calls.retain(|_, it| !it.outlet.same_channel(&outlet));
        }
    }
}

impl Routes {
    fn choose(&self, address: &Address) -> Option<&Outlet> {
        let those = |test: fn(&Stream, &Address) -> bool| {
            self.calls.values().filter(move |it| test(it, address)).map(|it| &it.outlet)
        };
        let own = address.call.as_ref().and_then(|id| self.calls.get(id)).map(|it| &it.outlet);
        let standing = self.standing.iter();
        let mut addressed = own
            .into_iter()
            .chain(those(|it, to| to.progress.is_some() && it.progress == to.progress));
        if self.is_shared && (address.call.is_some() || address.progress.is_some()) {
            return addressed.next();
        }
        addressed
            .chain(standing.clone().filter(|_| !(self.is_diverted && address.concerns_a_call)))
            .chain(those(|it, _| it.takes_strays && it.is_sent))
            .chain(standing)
            .chain(those(|it, _| it.takes_strays))
            .find(|outlet| !outlet.is_closed())
    }

    fn keep(&mut self, text: String) {
        let bytes = self.backlog.iter().map(String::len).sum::<usize>() + text.len();
        if !self.is_shared
            && self.backlog.len() < BACKLOG
            && bytes <= sayso_protocol::limits::MESSAGE_BYTES
        {
            self.backlog.push_back(text);
        }
    }
}
