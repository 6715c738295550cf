//! Reading JSON-RPC messages from a target's stream of server-sent events.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use sayso_protocol::Refusal;
use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};

use super::post::unusable;
use crate::wire::Message;

/// Where a stream had got to, so that it can be taken up again.
#[derive(Default)]
pub(super) struct Position {
    pub last_event: Option<HeaderValue>,
    pub retry: Option<Duration>,
}

pub(super) struct Events {
    events: BoxStream<'static, Result<sse_stream::Sse, sse_stream::Error>>,
    /// The parser has no limit of its own, so the bytes since the last event are counted here.
    unread: Arc<AtomicUsize>,
    pub position: Position,
}

fn is_past_limit(unread: &AtomicUsize) -> bool {
    unread.load(Ordering::Relaxed) > MESSAGE_BYTES + (1 << 20)
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    response.status().is_success()
        && content_type.is_some_and(|it| it.starts_with(b"text/event-stream"))
}

impl Events {
    pub fn new(response: Response, position: Position) -> Self {
        let unread = Arc::new(AtomicUsize::new(0));
        let (counted, checked) = (unread.clone(), unread.clone());
        let chunks = response
            .bytes_stream()
            .inspect_ok(move |chunk| {
                counted.fetch_add(chunk.len(), Ordering::Relaxed);
            })
            .take_while(move |_| std::future::ready(!is_past_limit(&checked)));
        Self { events: sse_stream::SseByteStream::new(chunks).boxed(), unread, position }
    }

    /// `None` once the stream has ended or broken.
    pub async fn next(&mut self) -> Result<Option<Message>, Refusal> {
        while let Some(Ok(event)) = self.events.next().await {
            self.unread.store(0, Ordering::Relaxed);
            let Position { last_event, retry } = &mut self.position;
            *last_event = event.id.and_then(|id| id.parse().ok()).or(last_event.take());
            *retry = event.retry.map(Duration::from_millis).or(*retry);
            // A2A's SDKs name the event that carries an error.
            let is_message = event.event.is_none_or(|kind| kind == "message" || kind == "error");
            match event.data.filter(|data| is_message && !data.is_empty()) {
                Some(data) if data.len() > MESSAGE_BYTES => {
                    return Err(unusable(message_too_large()));
                }
                Some(data) => {
                    return Message::lenient_text(data)
                        .map(Some)
                        .map_err(|it| unusable(it.refusal));
                }
                None => {}
            }
        }
        if is_past_limit(&self.unread) { Err(unusable(message_too_large())) } else { Ok(None) }
    }

    /// Reading to the end of the stream lets its connection be used again.
    pub async fn finish(mut self) {
        let _ = futures_util::poll!(self.events.next());
    }
}
