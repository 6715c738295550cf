//! MCP's streamable HTTP: telling the eras apart, and the sessions of the handshake revisions.

use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use sayso_protocol::Code;
use tokio::sync::mpsc;

use super::http::{Serving, read};
use super::responses::{Rejection, events, json, reply_or_stream};
use crate::Target;
use crate::gate::Caller;
use crate::mcp::Session;
use crate::mcp::revision::{PROTOCOL_HEADER, REVISIONS, SESSION_HEADER, is_stateless};
use crate::wire::{Message, Shape};

fn names_other_revision(headers: &HeaderMap) -> bool {
    headers.get(PROTOCOL_HEADER).is_some_and(|it| !REVISIONS.iter().any(|known| it == known))
}

impl Serving {
    pub(super) async fn mcp(
        &self,
        target: &Arc<Target>,
        caller: Caller,
        parts: Parts,
        body: Vec<u8>,
    ) -> Result<Response, Rejection> {
        // A stateless request's session header, if it has one, means nothing.
        let session =
            parts.headers.get(SESSION_HEADER).filter(|_| !names_other_revision(&parts.headers));
        let Some(id) = session else {
            return Box::pin(self.sessionless(target, caller, parts, body)).await;
        };
        let id = id.to_str().ok().and_then(|id| id.parse().ok());
        let found = id.and_then(|id| Some((id, self.sessions.find(id, target.name(), &caller)?)));
        let ended =
            || Code::NotFound.because("This session has ended.").then("Initialize a new one.");
        let (id, session) = found.ok_or_else(ended)?;
        match parts.method {
            Method::POST => Ok(match read(target, body) {
                Ok(message) => post(&session, caller, message).await,
                Err(refusal) => *refusal,
            }),
            Method::GET => {
                let (outlet, mut queue) = mpsc::channel(64);
                let backlog = stream::iter(session.upstream.streams.listen(outlet));
                let messages =
                    backlog.chain(stream::poll_fn(move |context| queue.poll_recv(context)));
                Ok(events(messages.take_until(tokio::time::sleep(life(&caller, target)))))
            }
            Method::DELETE => {
                self.sessions.end(id);
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(Rejection::of_method()),
        }
    }

    async fn sessionless(
        &self,
        target: &Arc<Target>,
        caller: Caller,
        parts: Parts,
        body: Vec<u8>,
    ) -> Result<Response, Rejection> {
        if parts.method != Method::POST {
            return Err(Rejection::of_method());
        }
        let message = match read(target, body) {
            Ok(message) => message,
            Err(refusal) => return Ok(*refusal),
        };
        let is_handshake =
            matches!(&message.shape, Shape::Request { method, .. } if method == "initialize");
        if is_stateless(&message) || names_other_revision(&parts.headers) {
            return self.stateless(target, caller, &parts.headers, message).await;
        }
        if !is_handshake {
            let refusal = Code::InvalidRequest.because("The request has no Mcp-Session-Id.");
            return Err(refusal.then("Send `initialize` first.").into());
        }
        let (id, session) = self.sessions.start(target, &caller, None)?;
        let mut response = post(&session, caller, message).await;
        response
            .headers_mut()
            .extend(HeaderValue::try_from(id.to_string()).map(|id| (SESSION_HEADER, id)));
        Ok(response)
    }
}

/// How long a stream with no end of its own may stay open: as long as the caller's token lasts.
pub(super) fn life(caller: &Caller, target: &Target) -> Duration {
    caller.expiry().map_or(Duration::MAX, |expiry| expiry.left(target.relay.clock.read()))
}

async fn post(session: &Arc<Session>, caller: Caller, message: Message) -> Response {
    let (outlet, related) = mpsc::channel(16);
    let is_request = matches!(message.shape, Shape::Request { .. });
    match session.accept(message, Some(caller), outlet) {
        Err(refusal) => json(StatusCode::BAD_REQUEST, refusal.into_text()),
        Ok(work) if is_request => {
            reply_or_stream(work.run(), related, |text| text, |_| StatusCode::OK).await
        }
        Ok(work) => {
            work.run().await;
            StatusCode::ACCEPTED.into_response()
        }
    }
}
