//! MCP's streamable HTTP at `/mcp/TARGET`, in the revisions that have a handshake. Every request
//! needs a bearer token.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures_util::{Stream, StreamExt, stream};
use percent_encoding::percent_decode_str;
use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};
use sayso_protocol::{Code, Digest, Refusal};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::callers::Callers;
use super::sessions::Sessions;
use crate::mcp::{Caller, PROTOCOL_HEADER, REVISIONS, SESSION_HEADER, Session, Work, replies};
use crate::wire::{Message, Shape};
use crate::{Bridge, Target};

/// A target that could not be set up keeps its name, and answers with the reason.
pub type Targets = HashMap<String, Result<Arc<Target>, Refusal>>;

struct Front {
    targets: Targets,
    callers: Arc<Callers>,
    sessions: Arc<Sessions>,
}

/// Serves until `stop` resolves. `listener` must be on loopback, as this front has no TLS.
pub async fn serve(
    listener: TcpListener,
    bridge: Bridge,
    targets: Targets,
    stop: impl Future<Output = ()>,
) {
    let callers = Arc::new(Callers::new(bridge.vault));
    let front = Arc::new(Front { targets, callers, sessions: Arc::default() });
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::select! {
        _ = axum::serve(listener, handle.with_state(front.clone())) => {}
        _ = front.callers.follow() => {}
        () = stop => {}
    }
    front.sessions.stop.cancel();
    bridge.errands.close();
    let _ = tokio::time::timeout(Duration::from_secs(8), bridge.errands.wait()).await;
}

async fn handle(State(front): State<Arc<Front>>, request: Request) -> Response {
    front.handle(request).await.unwrap_or_else(|Rejection(status, refusal)| {
        let mut response = json(status, replies::refusal(None, None, &refusal, None));
        let extra = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer realm=\"sayso\"")),
            StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, "GET, POST, DELETE")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    })
}

struct Rejection(StatusCode, Refusal);

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code {
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidRequest => StatusCode::BAD_REQUEST,
            Code::LimitExceeded => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, refusal)
    }
}

impl Front {
    async fn handle(&self, request: Request) -> Result<Response, Rejection> {
        let (parts, body) = request.into_parts();
        check_origin(&parts.headers)?;
        let caller = self.callers.check(bearer(&parts.headers)?).await?;
        let target = parts.uri.path().strip_prefix("/mcp/").map(|name| name.trim_end_matches('/'));
        let target = target
            .and_then(|name| self.targets.get(&*percent_decode_str(name).decode_utf8().ok()?));
        let target =
            target.ok_or_else(|| Code::NotFound.because("No target is served at this path."))?;
        let target = target.as_ref().map_err(Refusal::clone)?;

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
            Method::POST => Ok(match read(body).await? {
                Ok(message) => post(&session, message).await,
                Err(refusal) => refusal,
            }),
            Method::GET => {
                let (outlet, mut queue) = mpsc::channel(64);
                let backlog = stream::iter(session.upstream.listen(outlet));
                Ok(events(backlog.chain(stream::poll_fn(move |context| queue.poll_recv(context)))))
            }
            Method::DELETE => {
                self.sessions.end(id);
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(Rejection(
                StatusCode::METHOD_NOT_ALLOWED,
                Code::InvalidRequest.because("MCP has no such HTTP method."),
            )),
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
        let message = match read(body).await? {
            Ok(message) if matches!(&message.shape, Shape::Request { method, .. } if method == "initialize") => {
                message
            }
            Ok(_) => return Err(no_session().into()),
            Err(refusal) => return Ok(refusal),
        };
        let (id, session) = self.sessions.start(target.clone(), caller, self.callers.clone())?;
        let mut response = post(&session, message).await;
        response
            .headers_mut()
            .extend(HeaderValue::try_from(id.to_string()).map(|id| (SESSION_HEADER, id)));
        Ok(response)
    }
}

/// Keeps web pages out, including one that has rebound its own name to this address.
fn check_origin(headers: &HeaderMap) -> Result<(), Rejection> {
    let is_this_host = |authority: &str| {
        let host = authority
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
            .map_or(authority, |it| it.0);
        let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
    };
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let origin = text(ORIGIN).map(|origin| origin.split_once("://").map_or("", |(_, rest)| rest));
    if text(HOST).is_some_and(is_this_host) && origin.is_none_or(is_this_host) {
        return Ok(());
    }
    let refusal = Code::Unauthorized.because("The request's Host or Origin is not this host.");
    Err(Rejection(StatusCode::FORBIDDEN, refusal.then("Connect to localhost.")))
}

fn bearer(headers: &HeaderMap) -> Result<Digest, Refusal> {
    let value = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    match value.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Digest::of(token.trim()))
        }
        _ => Err(Code::Unauthorized.because("The request has no bearer token.")),
    }
}

/// The message, or else the response that refuses it.
async fn read(body: Body) -> Result<Result<Message, Response>, Rejection> {
    let too_large = || Rejection(StatusCode::PAYLOAD_TOO_LARGE, message_too_large());
    let expected = http_body::Body::size_hint(&body).lower();
    if expected > MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut chunks) =
        (Vec::with_capacity(expected as usize + 1), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(
            &chunk.map_err(|_| Code::InvalidRequest.because("The body was cut short."))?,
        );
        if bytes.len() > MESSAGE_BYTES {
            return Err(too_large());
        }
    }
    Ok(Message::strict(bytes).map_err(|unreadable| {
        let is_request = unreadable.id.is_some() && unreadable.method.is_some();
        json(
            if is_request { StatusCode::OK } else { StatusCode::BAD_REQUEST },
            replies::unreadable(&unreadable),
        )
    }))
}

/// Answers with plain JSON if the reply is the first thing to say, and else with an event stream.
async fn post(session: &Arc<Session>, message: Message) -> Response {
    let (outlet, mut related) = mpsc::channel(16);
    let is_request = matches!(message.shape, Shape::Request { .. });
    let work = match session.accept(message, Some(outlet)) {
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

fn json(status: StatusCode, text: String) -> Response {
    (status, [(CONTENT_TYPE, HeaderValue::from_static("application/json"))], text).into_response()
}

fn events(messages: impl Stream<Item = String> + Send + 'static) -> Response {
    let events = messages.map(|text| Ok::<_, Infallible>(Event::default().data(text)));
    Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_secs(25))).into_response()
}
