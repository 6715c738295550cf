//! A real passkey: Touch ID, Windows Hello, a security key or a phone. The app's webview has no
//! WebAuthn, so each ceremony runs in the system browser, on a page that is served once.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, REFERRER_POLICY,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use parking_lot::Mutex;
use sayso_protocol::{
    ApproverKey, Base64, Code, Digest, Proof, RELYING_PARTY, Refusal, Registration, random,
};
use sayso_vault_client::home;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::storage_failed;

const PATIENCE: Duration = Duration::from_secs(120);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'";

/// Only the public half: the private one never leaves the authenticator.
#[derive(Serialize, Deserialize)]
pub struct Passkey {
    /// Part of the origin that the credential is bound to, so it can never change.
    port: u16,
    registration: Registration,
}

fn file(folder: &Path) -> PathBuf {
    folder.join("passkey.json")
}

impl Passkey {
    pub fn load(folder: &Path) -> Result<Option<Self>, Refusal> {
        home::read_json(&file(folder)).map_err(storage_failed)
    }

    /// Makes the signer's passkey in the browser. An earlier one is set aside.
    pub async fn create(folder: &Path, name: &str) -> Result<Self, Refusal> {
        // Below the ranges that systems hand out to outgoing connections.
        let port = 20_000 + u16::from_le_bytes(random()) % 12_000;
        let (challenge, user) = (Base64(random::<32>().to_vec()), Base64(random::<16>().to_vec()));
        let registration =
            ceremony(port, json!({ "challenge": challenge, "user": user, "name": name })).await?;
        let passkey = Self { port, registration };
        passkey.public().verifier()?;
        if let Some(old) = Self::load(folder)? {
            let aside = format!("retired-passkey-{:.12}.json", old.public().id().to_string());
            home::write_json(&folder.join(aside), &old).map_err(storage_failed)?;
        }
        home::write_json(&file(folder), &passkey).map_err(storage_failed)?;
        Ok(passkey)
    }

    pub fn public(&self) -> ApproverKey {
        ApproverKey::Passkey(self.registration.clone())
    }

    pub(crate) async fn prove(&self, bytes: &[u8]) -> Result<Proof, Refusal> {
        let challenge = Base64(Digest::of(bytes).0.to_vec());
        let options =
            json!({ "challenge": challenge, "credential": self.registration.credential_id });
        ceremony(self.port, options).await.map(Proof::Webauthn)
    }
}

/// The options and the way back can each be taken once.
struct Page {
    host: String,
    options: Mutex<Option<Value>>,
    answer: Mutex<Option<oneshot::Sender<String>>>,
}

async fn ceremony<T: DeserializeOwned>(port: u16, options: Value) -> Result<T, Refusal> {
    let failed = |why: String| {
        Code::KeyUnavailable.because(format!("The passkey was not used: {why}.")).then("Try again.")
    };
    let taken =
        |error| failed(format!("port {port}, which it is bound to, cannot be opened: {error}"));
    let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(taken)?];
    // A browser may try IPv6 first, and must not find another program there.
    match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
        Ok(listener) => listeners.push(listener),
        Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(taken(error)),
        Err(_no_ipv6) => {}
    }

    let (secret, (answer, answered)) = (Base64(random::<32>().to_vec()), oneshot::channel());
    let host = format!("{RELYING_PARTY}:{port}");
    let url = format!("http://{host}/{secret}/");
    let page = Arc::new(Page { host, options: Some(options).into(), answer: Some(answer).into() });
    let routes = Router::new()
        .route(
            &format!("/{secret}/"),
            get(async || asset("text/html; charset=utf-8", include_str!("page.html"))),
        )
        .route("/page.js", get(async || asset("text/javascript", include_str!("page.js"))))
        .route("/page.css", get(async || asset("text/css", include_str!("page.css"))))
        .route(&format!("/{secret}/options"), post(give_options))
        .route(&format!("/{secret}/answer"), post(take_answer))
        .with_state(page);
    // Dropping `_stop` closes the port and the browser's idle connections, however this ends.
    let (_stop, stopped) = tokio::sync::watch::channel(());
    for listener in listeners {
        let mut stopped = stopped.clone();
        let serve = axum::serve(listener, routes.clone())
            .with_graceful_shutdown(async move { drop(stopped.changed().await) });
        tokio::spawn(serve.into_future());
    }

    open::that_detached(&url)
        .map_err(|error| failed(format!("no browser could be opened: {error}")))?;
    let answer = tokio::time::timeout(PATIENCE, answered).await.ok().and_then(Result::ok);
    let answer =
        answer.ok_or_else(|| failed("the browser gave no answer in two minutes".into()))?;
    serde_json::from_str(&answer).map_err(|_| failed(format!("the browser said: {answer:.200}")))
}

fn asset(media_type: &'static str, text: &'static str) -> impl IntoResponse {
    (
        [
            (CONTENT_TYPE, media_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (CACHE_CONTROL, "no-store"),
            (REFERRER_POLICY, "no-referrer"),
        ],
        text,
    )
}

impl Page {
    fn take<T>(&self, slot: &Mutex<Option<T>>, headers: &HeaderMap) -> Result<T, StatusCode> {
        slot.lock()
            .take_if(|_| headers.get(HOST).is_some_and(|host| *host == self.host))
            .ok_or(StatusCode::GONE)
    }
}

async fn give_options(State(page): State<Arc<Page>>, headers: HeaderMap) -> Response {
    page.take(&page.options, &headers).map(axum::Json).into_response()
}

async fn take_answer(State(page): State<Arc<Page>>, headers: HeaderMap, body: String) -> Response {
    page.take(&page.answer, &headers).map(|answer| drop(answer.send(body))).into_response()
}
