//! An MCP server on streamable HTTP, in the revisions that have a handshake.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Response, StatusCode};
use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};
use sayso_protocol::{Code, Refusal};
use tokio::sync::RwLock;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::post::{Poster, unusable};
use crate::gate::Dispatch;
use crate::mcp::{PROTOCOL_HEADER, SESSION_HEADER, Upstream, replies};
use crate::wire::{Id, Message, Shape, envelope};

/// Between attempts to open a stream again, unless the server says otherwise.
const RECONNECT: Duration = Duration::from_secs(3);

pub(crate) struct Server {
    poster: Arc<Poster>,
    upstream: Arc<Upstream>,
    /// Written to only while a handshake is under way, which calls therefore wait for.
    handshake: RwLock<Option<Handshake>>,
    stop: CancellationToken,
}

struct Handshake {
    /// The client's `initialize` parameters, for starting a session again when the server ends one.
    params: String,
    session: Session,
    /// Ends the server's own stream. It is set once the client has said `initialized`.
    listening: Option<DropGuard>,
}

/// The headers that the handshake settled on.
#[derive(Clone, Default, PartialEq)]
struct Session {
    revision: Option<HeaderValue>,
    id: Option<HeaderValue>,
}

/// Where a stream had got to, so that it can be taken up again.
#[derive(Default)]
struct Position {
    last_event: Option<HeaderValue>,
    retry: Option<Duration>,
}

impl Server {
    pub fn new(poster: Arc<Poster>, upstream: Arc<Upstream>) -> Arc<Self> {
        Arc::new(Self {
            poster,
            upstream,
            handshake: RwLock::default(),
            stop: CancellationToken::new(),
        })
    }

    async fn session(&self) -> Option<Session> {
        self.handshake.read().await.as_ref().map(|handshake| handshake.session.clone())
    }

    pub async fn call(
        self: &Arc<Self>,
        id: &Id,
        text: String,
        dispatch: Dispatch,
    ) -> Result<Message, Refusal> {
        let Some(session) = self.session().await else {
            return Box::pin(self.first_call(id, text)).await;
        };
        let response = self.send(&session, self.poster.post(text, dispatch)).await?;
        if response.status() == StatusCode::NOT_FOUND && session.id.is_some() {
            Box::pin(self.start_again(&session)).await;
            let cause = "The target had ended the session, so it did not take this call.";
            return Err(Code::TargetFailed.because(cause).then("Make the call again."));
        }
        self.reply(&session, id, response).await
    }

    async fn first_call(&self, id: &Id, text: String) -> Result<Message, Refusal> {
        let request = Message::lenient(text.into_bytes()).map_err(|it| it.refusal)?;
        if request.method() != Some("initialize") {
            // A client that probes with `server/discover` falls back to the handshake on this.
            return Ok(replies::handshake_first(id));
        }
        self.initialize(&mut *self.handshake.write().await, id, request.body_text().unwrap_or("{}"))
            .await
    }

    async fn initialize(
        &self,
        handshake: &mut Option<Handshake>,
        id: &Id,
        params: &str,
    ) -> Result<Message, Refusal> {
        let request = envelope(Some(id)).value("method", "initialize").raw("params", params);
        let request = self.poster.post(request.finish(), Dispatch::passing());
        let response = self.send(&Session::default(), request).await?;
        let mut session =
            Session { revision: None, id: response.headers().get(SESSION_HEADER).cloned() };
        let reply = self.reply(&session, id, response).await?;
        session.revision = reply.body()?.string("protocolVersion").and_then(|it| it.parse().ok());
        if session.revision.is_some() {
            *handshake = Some(Handshake { params: params.to_owned(), session, listening: None });
        }
        Ok(reply)
    }

    /// A client on stdio cannot start a new session, so the bridge does it. If that fails, the next
    /// call meets the same 404 and tries again.
    async fn start_again(self: &Arc<Self>, ended: &Session) {
        let again = async {
            let mut handshake = self.handshake.write().await;
            let params = handshake.as_ref().filter(|it| it.session == *ended)?.params.clone();
            self.initialize(&mut handshake, &Id::random(), &params).await.ok()?;
            self.upstream.tool_changes.send_modify(|count| *count += 1);
            let initialized = envelope(None).value("method", "notifications/initialized").finish();
            self.finish_handshake(handshake.as_mut()?, initialized, Dispatch::passing()).await.ok()
        };
        let _ = tokio::time::timeout(Duration::from_secs(10), again).await;
    }

    pub async fn tell(self: &Arc<Self>, text: String, dispatch: Dispatch) -> Result<(), Refusal> {
        let is_first = |handshake: &Option<Handshake>| {
            handshake.as_ref().is_some_and(|it| it.listening.is_none())
        };
        if is_first(&*self.handshake.read().await)
            && let Some(handshake) = &mut *self.handshake.write().await
        {
            return self.finish_handshake(handshake, text, dispatch).await;
        }
        self.post_notice(&self.session().await.unwrap_or_default(), text, dispatch).await
    }

    async fn finish_handshake(
        self: &Arc<Self>,
        handshake: &mut Handshake,
        text: String,
        dispatch: Dispatch,
    ) -> Result<(), Refusal> {
        let told = self.post_notice(&handshake.session, text, dispatch).await;
        let stop = self.stop.child_token();
        handshake.listening = Some(stop.clone().drop_guard());
        tokio::spawn(
            stop.run_until_cancelled_owned(self.clone().listen(handshake.session.clone())),
        );
        told
    }

    async fn post_notice(
        &self,
        session: &Session,
        text: String,
        dispatch: Dispatch,
    ) -> Result<(), Refusal> {
        let status = self.send(session, self.poster.post(text, dispatch)).await?.status();
        if status.is_success() { Ok(()) } else { Err(self.poster.failed(status)) }
    }

    pub async fn close(&self) {
        self.stop.cancel();
        let delete = async {
            let session = self.session().await.filter(|session| session.id.is_some())?;
            self.send(&session, self.poster.request(Method::DELETE)).await.ok()
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), delete).await;
    }

    async fn send(&self, session: &Session, mut request: Request) -> Result<Response, Refusal> {
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.extend(session.revision.clone().map(|revision| (PROTOCOL_HEADER, revision)));
        headers.extend(session.id.clone().map(|id| (SESSION_HEADER, id)));
        self.poster.send(request).await
    }

    async fn get(&self, session: &Session, position: &Position) -> Result<Response, Refusal> {
        let mut request = self.poster.request(Method::GET);
        if let Some(last) = &position.last_event {
            request.headers_mut().insert("last-event-id", last.clone());
        }
        self.send(session, request).await
    }

    async fn reply(
        &self,
        session: &Session,
        id: &Id,
        response: Response,
    ) -> Result<Message, Refusal> {
        let message = match is_event_stream(&response) {
            true => Box::pin(self.follow(session, id, response)).await?,
            false => self.poster.message(response).await?,
        };
        match &message.shape {
            Shape::Response { id: Some(theirs), .. } if theirs == id => Ok(message),
            Shape::Response { id: None, .. } => Ok(replies::as_message(message.readdressed(id))),
            _ => Err(self.poster.unavailable("it answered another request")),
        }
    }

    /// A server may close a stream that it has given event ids, and expect it to be taken up with a
    /// `GET`. That does not send the call again.
    async fn follow(
        &self,
        session: &Session,
        id: &Id,
        mut response: Response,
    ) -> Result<Message, Refusal> {
        let mut position = Position::default();
        loop {
            if let Some(reply) = self.pump(response, Some(id), &mut position).await? {
                return Ok(reply);
            }
            let lost = || self.poster.unavailable("its stream ended with no reply");
            position.last_event.as_ref().ok_or_else(lost)?;
            tokio::time::sleep(position.retry.unwrap_or(RECONNECT)).await;
            response =
                self.get(session, &position).await.ok().filter(is_event_stream).ok_or_else(lost)?;
        }
    }

    /// Passes on what comes in an event stream, until a response does or the stream ends.
    async fn pump(
        &self,
        response: Response,
        call: Option<&Id>,
        position: &mut Position,
    ) -> Result<Option<Message>, Refusal> {
        // The parser has no limit of its own, so the bytes since the last event are counted here.
        let unread = AtomicUsize::new(0);
        let is_past_limit = || unread.load(Ordering::Relaxed) > MESSAGE_BYTES + (1 << 20);
        let chunks = response.bytes_stream().inspect_ok(|chunk| {
            unread.fetch_add(chunk.len(), Ordering::Relaxed);
        });
        let chunks = chunks.take_while(|_| std::future::ready(!is_past_limit()));
        let mut events = pin!(sse_stream::SseByteStream::new(chunks));
        while let Some(Ok(event)) = events.next().await {
            unread.store(0, Ordering::Relaxed);
            position.last_event =
                event.id.and_then(|id| id.parse().ok()).or(position.last_event.take());
            position.retry = event.retry.map(Duration::from_millis).or(position.retry);
            let is_message = event.event.is_none_or(|kind| kind == "message");
            let Some(data) = event.data.filter(|data| is_message && !data.is_empty()) else {
                continue;
            };
            if data.len() > MESSAGE_BYTES {
                return Err(unusable(message_too_large()));
            }
            let message = Message::lenient(data.into_bytes()).map_err(|it| unusable(it.refusal))?;
            match message.shape {
                Shape::Response { .. } => {
                    // Reading to the end of the stream lets its connection be used again.
                    let _ = futures_util::poll!(events.next());
                    return Ok(Some(message));
                }
                _ => self.upstream.forward(message, call).await,
            }
        }
        if is_past_limit() { Err(unusable(message_too_large())) } else { Ok(None) }
    }

    /// The server's own stream, for as long as it offers one.
    async fn listen(self: Arc<Self>, session: Session) {
        let mut position = Position::default();
        loop {
            match self.get(&session, &position).await {
                Ok(response) if is_event_stream(&response) => {
                    drop(self.pump(response, None, &mut position).await)
                }
                Ok(response) if response.status().is_server_error() => {}
                Err(Refusal { code: Code::TargetUnavailable, .. }) => {}
                _ => return,
            }
            tokio::time::sleep(position.retry.unwrap_or(RECONNECT)).await;
            // An announcement may have been missed while the stream was down.
            self.upstream.tool_changes.send_modify(|count| *count += 1);
        }
    }
}

fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    response.status().is_success()
        && content_type.is_some_and(|it| it.starts_with(b"text/event-stream"))
}
