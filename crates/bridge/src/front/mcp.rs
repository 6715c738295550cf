//! MCP's streamable HTTP, in the revisions that have a handshake.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use sayso_protocol::Code;
use tokio::sync::mpsc;

use super::http::{Rejection, Serving, json, read};
use crate::Target;
use crate::gate::Caller;
use crate::mcp::{PROTOCOL_HEADER, REVISIONS, SESSION_HEADER, Session, Work};
use crate::wire::{Message, Shape};

impl Serving {
    pub(super) async fn mcp(
        &self,
        target: &Arc<Target>,
        caller: Caller,
        parts: Parts,
        body: Body,
    ) -> Result<Response, Rejection> {
        let Some(id) = parts.headers.get(SESSION_HEADER) else {
            return Box::pin(self.initialize(target, caller, &parts.method, body)).await;
        };
        if parts
            .headers
            .get(PROTOCOL_HEADER)
            .is_some_and(|it| !REVISIONS.iter().any(|known| it == known))
        {
            let cause = format!("MCP-Protocol-Version must be one of {}.", REVISIONS.join(", "));
            return Err(Code::InvalidRequest.because(cause).into());
        }
        let id = id.to_str().ok().and_then(|id| id.parse().ok());
        let found = id.and_then(|id| Some((id, self.sessions.find(id, target.name(), &caller)?)));
        let ended =
            || Code::NotFound.because("This session has ended.").then("Initialize a new one.");
        let (id, session) = found.ok_or_else(ended)?;
        match parts.method {
            Method::POST => Ok(match read(target, body).await? {
                Ok(message) => post(&session, caller, message).await,
                Err(refusal) => refusal,
            }),
            Method::GET => {
                let (outlet, mut queue) = mpsc::channel(64);
                let backlog = stream::iter(session.upstream.listen(outlet));
                let messages =
                    backlog.chain(stream::poll_fn(move |context| queue.poll_recv(context)));
                let life = caller
                    .expiry()
                    .map_or(Duration::MAX, |expiry| expiry.left(target.relay.clock.read()));
                Ok(events(messages.take_until(tokio::time::sleep(life))))
            }
            Method::DELETE => {
                self.sessions.end(id);
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(Rejection::of_method()),
        }
    }

    async fn initialize(
        &self,
        target: &Arc<Target>,
        caller: Caller,
        method: &Method,
        body: Body,
    ) -> Result<Response, Rejection> {
        // A stateless client takes this plain 400 as the sign to fall back to the handshake.
        let no_session = || {
            Code::InvalidRequest
                .because("The request has no Mcp-Session-Id.")
                .then("Send `initialize` first.")
        };
        if method != Method::POST {
            return Err(no_session().into());
        }
        let message = match read(target, body).await? {
            Ok(message) if matches!(&message.shape, Shape::Request { method, .. } if method == "initialize") => {
                message
            }
            Ok(_) => return Err(no_session().into()),
            Err(refusal) => return Ok(refusal),
        };
        let (id, session) =
            self.sessions.start(target.clone(), &caller, self.front.tokens.clone())?;
        let mut response = post(&session, caller, message).await;
        response
            .headers_mut()
            .extend(HeaderValue::try_from(id.to_string()).map(|id| (SESSION_HEADER, id)));
        Ok(response)
    }
}

/// Answers with plain JSON if the reply is the first thing to say, and else with an event stream.
async fn post(session: &Arc<Session>, caller: Caller, message: Message) -> Response {
    let (outlet, mut related) = mpsc::channel(16);
    let is_request = matches!(message.shape, Shape::Request { .. });
    let work = match session.accept(message, Some(caller), Some(outlet)) {
        Ok(work) => work,
        Err(refusal) => return json(StatusCode::BAD_REQUEST, refusal),
    };
    if !is_request {
        work.run().await;
        return StatusCode::ACCEPTED.into_response();
    }
    let mut reply = Box::pin(Work::run(work));
    let first = tokio::select! {
        biased;
        reply = &mut reply => match reply {
            Some(reply) if related.is_empty() => return json(StatusCode::OK, reply),
            reply => {
                let earlier = std::iter::from_fn(move || related.try_recv().ok());
                return events(stream::iter(earlier.chain(reply)));
            }
        },
        Some(first) = related.recv() => first,
    };

    // The stream owns the call, and ends after its reply.
    let rest = stream::unfold(Some((reply, related)), async |open| {
        let (mut reply, mut related) = open?;
        tokio::select! {
            biased;
            Some(next) = related.recv() => Some((vec![next], Some((reply, related)))),
            reply = &mut reply => {
                Some((std::iter::from_fn(|| related.try_recv().ok()).chain(reply).collect(), None))
            }
        }
    });
    events(stream::once(ready(first)).chain(rest.flat_map(stream::iter)))
}

fn events(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    let events = messages.map(|text| Ok::<_, Infallible>(Event::default().data(text)));
    Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_secs(25))).into_response()
}
