//! An MCP server on streamable HTTP, in the revisions that have a handshake.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Response, StatusCode};
use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};
use sayso_protocol::{Code, Refusal, root_cause};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::post::{Poster, unusable};
use crate::gate::Dispatch;
use crate::mcp::{PROTOCOL_HEADER, SESSION_HEADER, Upstream, replies};
use crate::wire::{Id, Message, Shape};

/// Between attempts to open the server's own stream again.
const RELISTEN: Duration = Duration::from_secs(3);

pub(crate) struct Server {
    poster: Arc<Poster>,
    upstream: Arc<Upstream>,
    /// The revision agreed in the handshake, and the session id if the server gave one.
    handshake: OnceLock<(HeaderValue, Option<HeaderValue>)>,
    listening: OnceLock<()>,
    ended: SetOnce<Refusal>,
    stop: CancellationToken,
}

impl Server {
    pub fn new(poster: Arc<Poster>, upstream: Arc<Upstream>) -> Arc<Self> {
        let (handshake, listening, ended, stop) = Default::default();
        Arc::new(Self { poster, upstream, handshake, listening, ended, stop })
    }

    pub async fn call(
        &self,
        id: &Id,
        text: String,
        dispatch: Dispatch,
    ) -> Result<Message, Refusal> {
        if self.handshake.get().is_none() {
            return Box::pin(self.initialize(id, text, dispatch)).await;
        }
        self.reply(id, self.send(self.poster.post(text, dispatch)).await?).await
    }

    async fn initialize(
        &self,
        id: &Id,
        text: String,
        dispatch: Dispatch,
    ) -> Result<Message, Refusal> {
        let request = Message::lenient(text.into_bytes()).map_err(|it| it.refusal)?;
        if request.method() != Some("initialize") {
            // A client that probes with `server/discover` falls back to the handshake on this.
            return Ok(replies::handshake_first(id));
        }
        let response = self.send(self.poster.post(request.into_text(), dispatch)).await?;
        let session = response.headers().get(SESSION_HEADER).cloned();
        let reply = self.reply(id, response).await?;
        let revision = reply.body()?.string("protocolVersion").and_then(|it| it.parse().ok());
        if let Some(revision) = revision {
            self.handshake.get_or_init(|| (revision, session));
        }
        Ok(reply)
    }

    pub async fn tell(self: &Arc<Self>, text: String, dispatch: Dispatch) {
        // Nobody waits for an answer to this, so there is nobody to report a failure to.
        let _ = self.send(self.poster.post(text, dispatch)).await;
        if self.handshake.get().is_some() && self.listening.set(()).is_ok() {
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(self.clone().listen()));
        }
    }

    pub async fn ended(&self) -> Refusal {
        self.ended.wait().await.clone()
    }

    pub async fn close(&self) {
        self.stop.cancel();
        if let Some((_, Some(_))) = self.handshake.get() {
            let delete = self.send(self.poster.request(Method::DELETE));
            let _ = tokio::time::timeout(Duration::from_secs(1), delete).await;
        }
    }

    async fn send(&self, mut request: Request) -> Result<Response, Refusal> {
        let is_post = request.method() == Method::POST;
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let Some((revision, session)) = self.handshake.get() else {
            return self.poster.send(request).await;
        };
        headers.insert(PROTOCOL_HEADER, revision.clone());
        headers.extend(session.clone().map(|session| (SESSION_HEADER, session)));
        let response = self.poster.send(request).await?;
        if is_post && session.is_some() && response.status() == StatusCode::NOT_FOUND {
            let ended = Code::TargetFailed
                .because("The target has ended this session.")
                .then("Connect again.");
            let _ = self.ended.set(ended.clone());
            return Err(ended);
        }
        Ok(response)
    }

    async fn reply(&self, id: &Id, response: Response) -> Result<Message, Refusal> {
        let message = match is_event_stream(&response) {
            true => Box::pin(self.pump(response, Some(id))).await?,
            false => self.poster.message(response).await?,
        };
        match &message.shape {
            Shape::Response { id: Some(theirs), .. } if theirs == id => Ok(message),
            Shape::Response { id: None, .. } => Ok(replies::error_for(id, &message)),
            _ => Err(self.poster.unavailable("it answered another request")),
        }
    }

    /// Passes on what comes in an event stream, until a response does.
    async fn pump(&self, response: Response, call: Option<&Id>) -> Result<Message, Refusal> {
        // The parser has no limit of its own, so the bytes since the last event are counted here.
        let unread = AtomicUsize::new(0);
        let is_past_limit = || unread.load(Ordering::Relaxed) > MESSAGE_BYTES + (1 << 20);
        let chunks = response.bytes_stream().inspect_ok(|chunk| {
            unread.fetch_add(chunk.len(), Ordering::Relaxed);
        });
        let chunks = chunks.take_while(|_| std::future::ready(!is_past_limit()));
        let mut events = pin!(sse_stream::SseByteStream::new(chunks));
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| self.poster.unavailable(&root_cause(&error)))?;
            unread.store(0, Ordering::Relaxed);
            let Some(data) = event.data.filter(|data| !data.is_empty()) else { continue };
            if data.len() > MESSAGE_BYTES {
                return Err(unusable(message_too_large()));
            }
            let message = Message::lenient(data.into_bytes()).map_err(|it| unusable(it.refusal))?;
            match message.shape {
                Shape::Response { .. } => {
                    // Reading to the end of the stream lets its connection be used again.
                    let _ = futures_util::poll!(events.next());
                    return Ok(message);
                }
                _ => self.upstream.forward(message, call).await,
            }
        }
        Err(match is_past_limit() {
            true => unusable(message_too_large()),
            false => self.poster.unavailable("its stream ended with no reply"),
        })
    }

    /// The server's own stream, for as long as it offers one.
    async fn listen(self: Arc<Self>) {
        loop {
            match self.send(self.poster.request(Method::GET)).await {
                Ok(response) if is_event_stream(&response) => drop(self.pump(response, None).await),
                Err(Refusal { code: Code::TargetUnavailable, .. }) => {}
                _ => return,
            }
            tokio::time::sleep(RELISTEN).await;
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
