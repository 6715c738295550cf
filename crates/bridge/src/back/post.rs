//! One HTTP `POST` to a target, whose body is held back until its deadlines have been checked.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, Request, Response, StatusCode};
use sayso_attest::web::{self, BodyError, Endpoint};
use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};
use sayso_protocol::{Code, Refusal, root_cause};

use crate::Headers;
use crate::gate::Dispatch;
use crate::wire::Message;

const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub(crate) struct Poster {
    pub endpoint: Endpoint,
    headers: Headers,
    client: reqwest::Client,
}

impl Poster {
    pub fn new(endpoint: &Endpoint, headers: &Headers) -> Result<Self, String> {
        Ok(Self {
            endpoint: endpoint.clone(),
            headers: headers.clone(),
            client: endpoint.client()?,
        })
    }

    pub async fn post(
        &self,
        mut headers: HeaderMap,
        body: String,
        dispatch: Dispatch,
    ) -> Result<Response, Refusal> {
        headers.insert(CONTENT_TYPE, JSON);
        self.send(Method::POST, headers, Some((body.into(), dispatch))).await
    }

    pub async fn ask(&self, method: Method, headers: HeaderMap) -> Result<Response, Refusal> {
        self.send(method, headers, None).await
    }

    /// Any response but a refusal of the bridge's credentials. If those had run out, they are
    /// renewed, and a read is sent again.
    async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Option<(Bytes, Dispatch)>,
    ) -> Result<Response, Refusal> {
        let response = if self.headers.changing.is_empty() {
            self.send_once(method, headers, body).await?
        } else {
            Box::pin(self.send_with_credentials(method, headers, body)).await?
        };
        let status = response.status();
        if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
            return Ok(response);
        }
        let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
        let challenge = challenge.unwrap_or_default();
        let refusal = Code::TargetRefused.because(format!("{} answered {status}.", self.endpoint));
        let wants_oauth = challenge.contains("resource_metadata=")
            && self.headers.changing.is_empty()
            && !self.headers.fixed.contains_key(AUTHORIZATION);
        Err(match self.headers.changing.iter().find_map(|it| it.remedy(challenge)) {
            Some(remedy) => refusal.then(remedy),
            None if wants_oauth => refusal.then(
                "Give the target `oauth = {}` in sayso.toml, then run `sayso login` with its name.",
            ),
            None => refusal,
        })
    }

    async fn send_with_credentials(
        &self,
        method: Method,
        mut headers: HeaderMap,
        mut body: Option<(Bytes, Dispatch)>,
    ) -> Result<Response, Refusal> {
        let mut is_first = true;
        loop {
            for credential in &self.headers.changing {
                let (name, value) = credential.header().await?;
                headers.insert(name, value);
            }
            let response = self.send_once(method.clone(), headers.clone(), body.clone()).await?;
            if response.status() != StatusCode::UNAUTHORIZED || !std::mem::take(&mut is_first) {
                return Ok(response);
            }
            let mut is_renewed = false;
            for credential in &self.headers.changing {
                is_renewed |= credential.renew(&headers).await.map_err(
                    |Refusal { cause, next, .. }| {
                        Code::TargetRefused
                            .because(format!("{} answered 401. {cause}", self.endpoint))
                            .then(next)
                    },
                )?;
            }
            match body.map(|(bytes, dispatch)| Some((bytes, dispatch.again()?))) {
                Some(None) => return Ok(response),
                _ if !is_renewed => return Ok(response),
                again => body = again.flatten(),
            }
        }
    }

    async fn send_once(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Option<(Bytes, Dispatch)>,
    ) -> Result<Response, Refusal> {
        let mut request = Request::new(method, self.endpoint.url().clone());
        *request.headers_mut() = headers;
        for (name, value) in &self.headers.fixed {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        *request.body_mut() = body
            .map(|(bytes, dispatch)| reqwest::Body::wrap(Checked { bytes: Some(bytes), dispatch }));
        self.client.execute(request).await.map_err(|error| self.unavailable(&root_cause(&error)))
    }

    /// A body that is one JSON-RPC message. Under a failing status only an error counts as one.
    pub async fn message(&self, response: Response) -> Result<Message, Refusal> {
        let status = response.status();
        let message = match web::text(response, MESSAGE_BYTES).await {
            Ok(text) => Message::lenient_text(text).map_err(|it| unusable(it.refusal)),
            Err(BodyError::TooLarge(_)) => Err(unusable(message_too_large())),
            Err(BodyError::Broken(why)) => Err(self.unavailable(&why)),
        };
        match message {
            message if status.is_success() => message,
            Ok(message) if message.is_error() && !status.is_server_error() => Ok(message),
            _ => Err(self.failed(status)),
        }
    }

    /// A 4xx says that the request was not acted on. A 5xx or a redirect does not.
    pub fn failed(&self, status: StatusCode) -> Refusal {
        match status.is_client_error() {
            true => Code::TargetFailed.because(format!("{} answered {status}.", self.endpoint)),
            false => self.unavailable(&format!("it answered {status}")),
        }
    }

    pub fn unavailable(&self, why: &str) -> Refusal {
        Code::TargetUnavailable
            .because(format!("The exchange with {} failed: {why}.", self.endpoint))
    }
}

/// Lays a fault in a reply at the target's door, and not the agent's.
pub(super) fn unusable(fault: Refusal) -> Refusal {
    let code = if fault.code == Code::LimitExceeded { fault.code } else { Code::TargetUnavailable };
    code.because(format!("The target's answer cannot be used. {}", fault.cause))
}

/// Connecting can take seconds, so the check is made when the connection asks for the body.
/// Without its body a request runs nothing.
struct Checked {
    bytes: Option<Bytes>,
    dispatch: Dispatch,
}

impl http_body::Body for Checked {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready(self.bytes.take().map(|bytes| match self.dispatch.begin() {
            true => Ok(Frame::data(bytes)),
            false => Err(io::Error::other("the call may no longer be sent")),
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes.as_ref().map_or(0, |bytes| bytes.len() as u64))
    }
}
