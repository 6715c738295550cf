//! `sayso login` and `sayso logout`: OAuth's authorisation code flow, with a redirect to loopback.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use rmcp::transport::auth::{AuthorizationCallback, OAuthClientConfig};
use sayso_vault_client::Home;
use tokio::sync::{mpsc, oneshot};

use crate::config::Config;
use crate::credentials::Account;
use crate::listening;

const OFFLINE: &str = "offline_access";
const PATIENCE: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Args {
    /// A target that has an `oauth` table in sayso.toml.
    target: String,
    /// Ask for this scope, beside those that are configured or were granted before.
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Only print the address to open.
    #[arg(long)]
    no_browser: bool,
}

fn account(home: &Home, name: &str) -> Result<Account> {
    let config = Config::load(home)?;
    let file = home.config_file();
    let target = config.targets.get(name).or(config.guard.targets.get(name));
    let target = target.with_context(|| format!("{} has no [targets.{name}].", file.display()))?;
    let account = target.account(name, home);
    account
        .with_context(|| format!("Add `oauth = {{}}` to [targets.{name}] in {}.", file.display()))
}

pub async fn logout(home: &Home, target: &str) -> Result<()> {
    let had_tokens = account(home, target)?.sign_out().await?;
    eprintln!("{}", if had_tokens { "Signed out." } else { "Nobody was signed in." });
    Ok(())
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let account = account(home, &args.target)?;
    let (mut manager, server) = account.discover().await?;
    let listener =
        listening::bind(Some((Ipv4Addr::LOCALHOST, account.config.port).into()), 0, None).await?;
    let redirect = format!("http://{}/callback", listener.local_addr()?);

    let mut scopes = account.config.scopes.clone();
    if scopes.is_empty() {
        scopes = manager.select_scopes(None, &[]);
    }
    scopes.extend(account.scopes()?.into_iter().chain(args.scopes));
    let stays_signed_in = server.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE);
    scopes.extend(stays_signed_in.then(|| OFFLINE.to_owned()));
    let mut seen = std::collections::HashSet::new();
    let scopes: Vec<_> =
        scopes.iter().map(String::as_str).filter(|scope| seen.insert(*scope)).collect();
    let client = match &account.config.client_id {
        Some(id) => {
            let mut client = OAuthClientConfig::new(id, &redirect);
            client.client_secret = account.client_secret()?;
            client
        }
        None => manager.register_client("Sayso", &redirect, &scopes).await.map_err(|error| {
            let said = error.to_string();
            anyhow!(
                "{}. Register a client with the service yourself, and set the target's \
                 `oauth.client_id`.",
                said.trim_end_matches([' ', ':', '.'])
            )
        })?,
    };
    account.adopt(&mut manager, client)?;

    let mut address = manager.get_authorization_url(&scopes).await?;
    if stays_signed_in {
        // Without it there is no refresh token (OpenID Connect Core, section 11).
        address += "&prompt=consent";
    }
    let state = parameter(reqwest::Url::parse(&address)?.query().unwrap_or_default(), "state");
    eprintln!("Sign in to {} at:", args.target);
    println!("{address}");
    if !args.no_browser {
        // The address is on the screen for a system with no browser.
        let _ = open::that_detached(&address);
    }

    let (arrived, mut arrivals) = mpsc::channel(1);
    let callback = async move |RawQuery(query): RawQuery| {
        let (query, (tell, told)) = (query.unwrap_or_default(), oneshot::channel());
        // Any page can make the browser come here, and must not be able to end the sign-in.
        if parameter(&query, "state") == state {
            let _ = arrived.send((query, tell)).await;
        } else {
            drop(tell);
        }
        told.await.unwrap_or("This is not the sign-in that Sayso is waiting for.")
    };
    let (done, finished) = oneshot::channel::<()>();
    let serving = axum::serve(listener, Router::new().route("/callback", get(callback)));
    let serving =
        tokio::spawn(serving.with_graceful_shutdown(async { drop(finished.await) }).into_future());

    let arrival = tokio::time::timeout(PATIENCE, arrivals.recv()).await.ok().flatten();
    let (query, tell) = arrival.context("Nobody signed in within 10 minutes.")?;
    let exchange = async {
        if let Some(error) = parameter(&query, "error") {
            // RFC 9207: an error from another issuer is not to be shown.
            let named = parameter(&query, "iss");
            let always_names =
                server.additional_fields.get("authorization_response_iss_parameter_supported");
            let is_theirs = if named.is_some() {
                named == server.issuer
            } else {
                always_names != Some(&true.into())
            };
            ensure!(is_theirs, "The answer came from another issuer than the target's.");
            bail!(
                "The service answered {error:.100}. {:.500}",
                parameter(&query, "error_description").unwrap_or_default()
            );
        }
        let AuthorizationCallback { code, csrf_token, issuer, .. } =
            AuthorizationCallback::from_redirect_url(&format!("{redirect}?{query}"))?;
        let _lock = account.lock().await?;
        Ok(manager
            .exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref())
            .await?)
    };
    let result = exchange.await;
    let _ = tell.send(if result.is_ok() {
        "Sayso is signed in. You can close this page."
    } else {
        "The sign-in failed. See the terminal."
    });
    drop(done);
    let _ = tokio::time::timeout(Duration::from_secs(1), serving).await;
    result?;
    eprintln!("Signed in.");
    Ok(())
}

fn parameter(query: &str, name: &str) -> Option<String> {
    url::form_urlencoded::parse(query.as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}
