//! One HTTP `POST` to a target, whose body is held back until its deadlines have been checked.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Request, RequestBuilder, Response, StatusCode};
use sayso_attest::web::{self, BodyError, Endpoint};
use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};
use sayso_protocol::{Code, Refusal, root_cause};

use crate::gate::Dispatch;
use crate::wire::Message;

pub(crate) struct Poster {
    pub endpoint: Endpoint,
    /// The target's credentials. A caller's own token is never passed on.
    headers: HeaderMap,
    client: reqwest::Client,
}

impl Poster {
    pub fn new(endpoint: &Endpoint, headers: &HeaderMap) -> Result<Self, String> {
        Ok(Self {
            endpoint: endpoint.clone(),
            headers: headers.clone(),
            client: endpoint.client()?,
        })
    }

    pub fn request(&self, method: Method) -> Request {
        let mut request = Request::new(method, self.endpoint.url().clone());
        *request.headers_mut() = self.headers.clone();
        request
    }

    pub fn builder(&self, method: Method) -> RequestBuilder {
        RequestBuilder::from_parts(self.client.clone(), self.request(method))
    }

    pub fn post(&self, body: String, dispatch: Dispatch) -> Request {
        let mut request = self.request(Method::POST);
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        *request.body_mut() =
            Some(reqwest::Body::wrap(Checked { bytes: Some(body.into()), dispatch }));
        request
    }

    /// Any response but a refusal of the bridge's credentials.
    pub async fn send(&self, request: Request) -> Result<Response, Refusal> {
        let response = self.client.execute(request).await;
        let response = response.map_err(|error| self.unavailable(&root_cause(&error)))?;
        match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(Code::TargetRefused.because(format!("{} answered {status}.", self.endpoint)))
            }
            _ => Ok(response),
        }
    }

    /// A body that is one JSON-RPC message. Under a failing status only an error counts as one.
    pub async fn message(&self, response: Response) -> Result<Message, Refusal> {
        let status = response.status();
        let message = match web::text(response, MESSAGE_BYTES).await {
            Ok(text) => Message::lenient(text.into_bytes()).map_err(|it| unusable(it.refusal)),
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
