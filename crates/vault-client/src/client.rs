//! Sending one request to a vault, and turning every failure into a refusal.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Body, Method, RequestBuilder, Response};
use sayso_protocol::limits::SMALL_BYTES;
use sayso_protocol::{Carrier, Code, Refusal, json, root_cause};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::api::LAST_ENTRY;
use crate::{Access, Line, pinning};

/// For a call that the vault answers at once.
const PROMPT: Duration = Duration::from_secs(10);
/// The slowest link allowed for when a body is large.
const BYTES_A_SECOND: u64 = 100_000;
/// The vault says something on a wait or a stream at least every 25 s.
const SILENCE: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    access: Arc<Access>,
    /// What the API's paths are relative to.
    base: Arc<Url>,
    line: Option<Line>,
}

impl Client {
    pub fn new(access: Access) -> Self {
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(pinning::config(&access.key))
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(5))
            // Before the vault would close it, which a call could race.
            .pool_idle_timeout(Duration::from_secs(20))
            .build()
            .expect("the TLS configuration is rustls's");
        let mut base = access.url.clone();
        base.set_path(&format!("{}/v1/", access.url.path().trim_end_matches('/')));
        Self { http, access: Arc::new(access), base: Arc::new(base), line: None }
    }

    /// For a vault in this process. A line carries no stream, so it suits a bridge and not a signer.
    pub fn over(self, line: Line) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Refusal> {
        self.exchange(self.request(Method::GET, path), PROMPT).await
    }

    /// A `GET` that the vault holds until something changes.
    pub(crate) async fn wait<T: DeserializeOwned>(&self, path: &str) -> Result<T, Refusal> {
        self.exchange(self.request(Method::GET, path), SILENCE).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Refusal> {
        let body = json::text_of(body);
        let patience = PROMPT + transfer_time(body.len() as u64);
        self.exchange(self.request(Method::POST, path).body(body), patience).await
    }

    /// Large arguments are sent from where they are.
    pub(crate) async fn post_call<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &mut impl Carrier,
    ) -> Result<T, Refusal> {
        if body.call_mut().args.as_str().len() <= SMALL_BYTES {
            return self.post(path, body).await;
        }
        let (before, args, after) = body.in_three();
        let pieces = [before.into(), Bytes::from_owner(args), after.into()];
        let length = pieces.iter().map(Bytes::len).sum::<usize>() as u64;
        let pieces = futures_util::stream::iter(pieces.map(Ok::<_, std::convert::Infallible>));
        let request = self.request(Method::POST, path).header(CONTENT_LENGTH, length);
        self.exchange(request.body(Body::wrap_stream(pieces)), PROMPT + transfer_time(length)).await
    }

    pub(crate) async fn stream(&self, path: &str) -> Result<Response, Refusal> {
        self.send(self.request(Method::GET, path), PROMPT).await
    }

    /// A body that is not JSON, and the number in its [`LAST_ENTRY`] header.
    pub(crate) async fn page(&self, path: &str) -> Result<(Bytes, i64), Refusal> {
        let response = self.stream(path).await?;
        let last = response.headers().get(LAST_ENTRY).and_then(|it| it.to_str().ok()?.parse().ok());
        Ok((
            self.bytes(response).await?,
            last.ok_or_else(|| self.unavailable("its answer is not a page"))?,
        ))
    }

    /// Gives up on a stream that has gone quiet, as it does when a laptop sleeps.
    pub(crate) async fn unless_silent<T>(future: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout(SILENCE, future).await.ok()
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = self.base.join(path).expect("the API's paths are valid");
        self.http.request(method, url).bearer_auth(self.access.token.expose())
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        patience: Duration,
    ) -> Result<T, Refusal> {
        self.read(self.send(request, patience).await?).await
    }

    async fn send(&self, request: RequestBuilder, patience: Duration) -> Result<Response, Refusal> {
        let response = match &self.line {
            None => self.within(patience, request.send()).await?,
            Some(line) => {
                let answer = async { Ok(line.ask(request.build()?).await) };
                let answer = self.within(patience, answer).await?;
                answer.ok_or_else(|| self.unavailable("it has stopped"))?
            }
        };
        if response.status().is_success() { Ok(response) } else { Err(self.read(response).await?) }
    }

    async fn bytes(&self, response: Response) -> Result<Bytes, Refusal> {
        // A request's arguments and its tool's definition may each fill a message.
        let limit = 3 * sayso_protocol::limits::MESSAGE_BYTES as u64;
        let length = response.content_length().filter(|&length| length <= limit);
        let length = length.ok_or_else(|| self.unavailable("its answer is too long"))?;
        self.within(PROMPT + transfer_time(length), response.bytes()).await
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T, Refusal> {
        let status = response.status();
        serde_json::from_slice(&self.bytes(response).await?).map_err(|error| {
            self.unavailable(&format!("its answer ({status}) is unreadable: {error}"))
        })
    }

    async fn within<T>(
        &self,
        patience: Duration,
        future: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Refusal> {
        let result = tokio::time::timeout(patience, future).await;
        result.map_err(|_| self.unavailable("it did not answer in time"))?.map_err(|error| {
            let cause = root_cause(&error);
            if cause != pinning::WRONG_KEY.to_string() {
                return self.unavailable(&cause);
            }
            let url = &self.access.url;
            Code::VaultKeyChanged
                .because(format!("{url} answered with a key that is not the vault's."))
        })
    }

    fn unavailable(&self, why: &str) -> Refusal {
        let url = &self.access.url;
        Code::VaultUnavailable.because(format!("The vault at {url} is unavailable: {why}."))
    }
}

fn transfer_time(bytes: u64) -> Duration {
    Duration::from_secs(bytes / BYTES_A_SECOND)
}
