//! The stream of server-sent events that tells a signer of each change.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use sayso_protocol::json;
use sayso_vault_client::api::Event;

use super::Shared;
use super::extract::Signer;
use crate::signals::HEARTBEAT;

/// In one write to the socket.
const AT_ONCE: usize = 256;

/// A signer that falls behind loses the stream, and reads the inbox again when it reconnects.
pub(super) async fn follow(State(vault): Shared, Signer(me): Signer) -> impl IntoResponse {
    let all = stream::unfold(vault.signals.events(), async |mut events| {
        Some((events.recv().await.ok()??, events))
    });
    let own = all.filter_map(move |(event, audience)| {
        std::future::ready(audience.includes(&me).then_some(event))
    });
    let bursts = own.take_until(vault.signals.closing.clone().cancelled_owned());
    let texts = stream::unfold(Box::pin(bursts.ready_chunks(AT_ONCE)), async |mut bursts| {
        let text = match tokio::time::timeout(HEARTBEAT, bursts.next()).await {
            Ok(burst) => burst?.iter().map(written).collect(),
            Err(_) => ":\n\n".to_owned(),
        };
        Some((Ok::<_, Infallible>(text), bursts))
    });
    ([(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")], Body::from_stream(texts))
}

fn written(event: &Event) -> String {
    format!("data: {}\n\n", json::text_of(event))
}
