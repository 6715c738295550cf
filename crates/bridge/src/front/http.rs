//! What the HTTP fronts share: who may call, which target a path names, and reading a message.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use sayso_attest::Bearers;
use sayso_attest::web::Endpoint;
use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};
use sayso_protocol::{Code, Digest, Refusal};

use super::sessions::Sessions;
use crate::gate::{Caller, Credential};
use crate::mcp::replies;
use crate::wire::Message;
use crate::{Relay, Target};

/// The tokens that a vault or a guard has issued to callers.
#[async_trait]
pub trait Tokens: Send + Sync {
    async fn name(&self, token: Digest) -> Result<Option<String>, Refusal>;
    /// Resolves once the token is no longer valid.
    async fn revoked(&self, token: Digest);
}

pub struct Front {
    /// Where callers reach it.
    pub url: Endpoint,
    /// A target that could not be set up keeps its name, and answers with the reason.
    pub targets: HashMap<String, Result<Arc<Target>, Refusal>>,
    pub tokens: Arc<dyn Tokens>,
    pub bearers: Option<Bearers>,
    pub relay: Relay,
}

pub(super) struct Serving {
    pub front: Front,
    pub sessions: Arc<Sessions>,
}

impl Front {
    /// Serves `/mcp/TARGET` and `/a2a/TARGET`, beside `routes`, until `stop` resolves.
    pub async fn serve<L>(self, listener: L, routes: Router, stop: impl Future<Output = ()>)
    where
        L: Listener<Addr = std::net::SocketAddr>,
    {
        let serving = Arc::new(Serving { front: self, sessions: Arc::default() });
        let shared = serving.clone();
        let routes = routes.fallback(async move |request| shared.handle(request).await);
        tokio::select! {
            _ = axum::serve(listener, routes) => {}
            () = stop => {}
        }
        serving.sessions.stop.cancel();
        let errands = &serving.front.relay.errands;
        errands.close();
        let _ = tokio::time::timeout(Duration::from_secs(8), errands.wait()).await;
        // Connections write the last replies in tasks of their own.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub(super) struct Rejection(pub StatusCode, pub Refusal);

impl Rejection {
    pub fn of_method() -> Self {
        Self(
            StatusCode::METHOD_NOT_ALLOWED,
            Code::InvalidRequest.because("This path takes no such HTTP method."),
        )
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(status, refusal) = self;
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
    }
}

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

impl Serving {
    async fn handle(&self, request: Request) -> Result<Response, Rejection> {
        let (parts, body) = request.into_parts();
        self.check_origin(&parts.headers)?;
        let caller = self.caller(&parts.headers).await?;

        let mut segments = parts.uri.path().splitn(4, '/').skip(1);
        let (protocol, name, rest) =
            (segments.next(), segments.next(), segments.next().unwrap_or_default());
        let absent = || {
            Code::NotFound
                .because("No target is served at this path.")
                .then("Use /mcp/TARGET, with a target that was configured at start.")
        };
        let target = name.and_then(|name| {
            self.front.targets.get(&*percent_decode_str(name).decode_utf8().ok()?)
        });
        let target = target.ok_or_else(absent)?.as_ref().map_err(Refusal::clone)?;
        match (protocol, rest) {
            (Some("mcp"), "") => self.mcp(target, caller, parts, body).await,
            (Some("a2a"), "") => Box::pin(super::a2a::call(target, caller, parts, body)).await,
            (Some("a2a"), ".well-known/agent-card.json") => {
                Box::pin(super::a2a::card(target, &self.front.url)).await
            }
            _ => Err(absent().into()),
        }
    }

    async fn caller(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let value =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = token
            .ok_or_else(|| {
                Code::Unauthorized
                    .because("The request has no bearer token.")
                    .then("Send `Authorization: Bearer TOKEN`.")
            })?
            .1
            .trim();
        // A JWT has dots in it, and Sayso's own tokens have none.
        if let Some(bearers) = self.front.bearers.as_ref().filter(|_| token.contains('.')) {
            let bearer = Box::pin(bearers.check(token)).await?;
            return Ok(Caller { name: bearer.name, credential: Credential::Jwt(bearer.expires) });
        }
        let digest = Digest::of(token);
        let name = self.front.tokens.name(digest).await?;
        let name =
            name.ok_or_else(|| Code::Unauthorized.because("The bearer token is not valid."))?;
        Ok(Caller { name, credential: Credential::Issued(digest) })
    }

    /// Keeps web pages out, including one that has rebound its own name to this address.
    fn check_origin(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let is_this_host = |authority: &str| {
            let host = authority
                .rsplit_once(':')
                .filter(|(_, port)| !port.ends_with(']'))
                .map_or(authority, |it| it.0);
            let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
            ["localhost", self.front.url.url().host_str().unwrap_or_default()]
                .iter()
                .any(|ours| host.eq_ignore_ascii_case(ours))
                || address.is_ok_and(|address| address.is_loopback())
        };
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let origin =
            text(ORIGIN).map(|origin| origin.split_once("://").map_or("", |(_, rest)| rest));
        if text(HOST).is_some_and(is_this_host) && origin.is_none_or(is_this_host) {
            return Ok(());
        }
        let refusal = Code::Unauthorized.because("The request's Host or Origin is not this host.");
        Err(Rejection(
            StatusCode::FORBIDDEN,
            refusal.then(format!("Connect to {}.", self.front.url)),
        ))
    }
}

/// The message, or else the response that refuses it.
pub(super) async fn read(
    target: &Target,
    body: Body,
) -> Result<Result<Message, Response>, Rejection> {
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
            target.unreadable(&unreadable),
        )
    }))
}

pub(super) fn json(status: StatusCode, text: String) -> Response {
    (status, [(CONTENT_TYPE, HeaderValue::from_static("application/json"))], text).into_response()
}
