//! The HTTP front's sessions. Each has its own link to the target, and belongs to one caller.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sayso_protocol::{Code, Digest, Refusal, RequestId};
use tokio_util::sync::CancellationToken;

use super::Tokens;
use crate::Target;
use crate::gate::{Caller, Credential};
use crate::mcp::Session;

/// Each may be a child process.
const SESSIONS_A_CALLER: usize = 32;
/// A guard's caller is a bridge, with callers of its own.
const SESSIONS_A_BRIDGE: usize = 512;
/// Many clients never end their sessions.
const IDLE: Duration = Duration::from_mins(30);

/// How long calls that were already sent may take, once the front is stopping.
pub(super) const LAST_REPLIES: Duration = Duration::from_secs(10);

struct Entry {
    session: Arc<Session>,
    owner: Digest,
    used: Instant,
    end: CancellationToken,
}

pub(super) struct Sessions {
    open: Mutex<HashMap<RequestId, Entry>>,
    /// Ids in `open` that no client knows, by whose they are and what for.
    shared: Mutex<HashMap<Use, RequestId>>,
    tokens: Arc<dyn Tokens>,
    pub stop: CancellationToken,
}

/// A caller, a target and a purpose.
type Use = (Digest, String, String);

impl Sessions {
    pub fn new(tokens: Arc<dyn Tokens>) -> Self {
        let (open, shared, stop) = Default::default();
        Self { open, shared, tokens, stop }
    }

    /// The one session that a caller's requests share, in the protocols that have none of their own.
    pub fn shared(
        self: &Arc<Self>,
        target: &Arc<Target>,
        caller: &Caller,
        purpose: &str,
    ) -> Result<(RequestId, Arc<Session>), Refusal> {
        let key = (caller.identity(), target.name().to_owned(), purpose.to_owned());
        let known = self.shared.lock().get(&key).copied();
        match known.and_then(|id| Some((id, self.find(id, target.name(), caller)?))) {
            Some(found) => Ok(found),
            None => self.start(target, caller, Some(key)),
        }
    }

    pub fn start(
        self: &Arc<Self>,
        target: &Arc<Target>,
        caller: &Caller,
        shared_for: Option<Use>,
    ) -> Result<(RequestId, Arc<Session>), Refusal> {
        let (id, owner, end) = (RequestId::random(), caller.identity(), self.stop.child_token());
        self.make_room(
            owner,
            if target.gate.asking().is_some() { SESSIONS_A_CALLER } else { SESSIONS_A_BRIDGE },
        )?;
        let errands = target.relay.errands.clone();
        let session = Session::start(target.clone())?;
        let entry =
            Entry { session: session.clone(), owner, used: Instant::now(), end: end.clone() };
        let revoked = self.revoked(caller);
        self.open.lock().insert(id, entry);
        if let Some(key) = shared_for {
            session.upstream.streams.share();
            self.shared.lock().insert(key, id);
        }

        let (sessions, watched) = (self.clone(), session.clone());
        errands.spawn(async move {
            tokio::select! {
                () = end.cancelled() => {}
                () = revoked => {}
                () = sessions.left_idle(id) => {}
                _ = watched.ended() => {}
            }
            sessions.end(id);
            let is_stopping = sessions.stop.is_cancelled();
            watched.drain(if is_stopping { LAST_REPLIES } else { Duration::from_secs(2) }).await;
            watched.close().await;
        });
        Ok((id, session))
    }

    /// Resolves once the caller's token is revoked. A JWT only expires.
    pub fn revoked(&self, caller: &Caller) -> impl Future<Output = ()> + Send + use<> {
        let (tokens, credential) = (self.tokens.clone(), caller.credential);
        async move {
            match credential {
                Credential::Issued(token) => tokens.revoked(token).await,
                Credential::Jwt(_) => std::future::pending().await,
            }
        }
    }

    /// Another caller's session, or another target's, is as good as absent.
    pub fn find(&self, id: RequestId, target: &str, caller: &Caller) -> Option<Arc<Session>> {
        let mut open = self.open.lock();
        let entry = open
            .get_mut(&id)
            .filter(|it| it.owner == caller.identity() && it.session.target.name() == target)?;
        entry.used = Instant::now();
        Some(entry.session.clone())
    }

    pub fn end(&self, id: RequestId) {
        if let Some(entry) = self.open.lock().remove(&id) {
            entry.end.cancel();
        }
        self.shared.lock().retain(|_, shared| *shared != id);
    }

    /// At the limit, ends the caller's session that has been idle longest.
    fn make_room(&self, owner: Digest, limit: usize) -> Result<(), Refusal> {
        let oldest = {
            let open = self.open.lock();
            let own = || open.iter().filter(|(_, entry)| entry.owner == owner);
            if own().count() < limit {
                return Ok(());
            }
            own()
                .filter(|(_, it)| it.session.is_idle())
                .min_by_key(|(_, it)| it.used)
                .map(|(id, _)| *id)
        };
        oldest.map(|id| self.end(id)).ok_or_else(|| {
            Code::LimitExceeded
                .because(format!("This caller is at the limit of {limit} sessions."))
                .then("End one of them.")
        })
    }

    async fn left_idle(&self, id: RequestId) {
        let is_in_use = |entry: &Entry| entry.used.elapsed() < IDLE || !entry.session.is_idle();
        while self.open.lock().get(&id).is_some_and(is_in_use) {
            tokio::time::sleep(IDLE / 2).await;
        }
    }
}
