//! The vault's HTTP API. Each route names who may call it, and then only translates.

mod events;
mod extract;
mod limiting;
mod line;

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use sayso_protocol::{Carrier, Code, Digest};
use sayso_storage::query;
use sayso_vault_client::api::{Answer, LAST_ENTRY, Status};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use extract::{Bearer, Body, Bridge, Id, Large, Operator, Signer, parsed};
pub(crate) use line::answer_line;

use crate::Vault;
use crate::error::{Result, refuse};
use crate::pairing::End;

type Routes = Router<Arc<Vault>>;
type Shared = State<Arc<Vault>>;

pub(crate) fn router(vault: Arc<Vault>, stop: CancellationToken) -> Router {
    let unknown = async || refuse::<()>(Code::NotFound, "This vault's API has no such call.");
    let routes = bridges().merge(signers()).merge(pairings()).merge(operators(stop));
    let asked = vault.clone();
    let health = sayso_serving::health(move || {
        let vault = asked.clone();
        async move { Ok(vault.check_ready().await?) }
    });
    limiting::of_authentication(routes).fallback(unknown).with_state(vault).merge(health)
}

/// Runs a write to its end even if the client goes away, so that whatever is stored is announced.
async fn whole<T: Send + 'static>(
    write: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<Json<T>> {
    let ended = tokio::spawn(write).await;
    ended.map_err(|error| Code::Internal.because(format!("The vault failed: {error}.")))?.map(Json)
}

impl Vault {
    async fn check_ready(&self) -> Result<()> {
        Ok(query("SELECT seq FROM head").fetch_one(&mut self.storage.reader()).await.map(drop)?)
    }
}

fn raw_json(body: String) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], body)
}

fn bridges() -> Routes {
    #[derive(Deserialize)]
    struct Known {
        known: Option<Digest>,
    }

    /// A write to the request in the path, by the method of that name.
    macro_rules! step {
        ($method:ident) => {
            post(|State(vault): Shared, Bridge(name), Id(id), Body(body): Body<_>| {
                whole(async move { vault.$method(&name, id, body).await })
            })
        };
    }

    let submit = |State(vault): Shared, Bridge(name), body: Large| {
        whole(body.spend(|body| async move { vault.submit(&name, Carrier::read(body)?).await }))
    };
    let propose = |State(vault): Shared, Bridge(name), body: Large| {
        whole(body.spend(|body| async move { vault.propose_pin(&name, parsed(body)?).await }))
    };
    let refusal = |State(vault): Shared, Bridge(name), Body(body): Body<_>| {
        whole(async move { vault.record_refusal(&name, body).await })
    };
    let decision = async |State(vault): Shared, Bridge(name), Id(id)| {
        vault.decision(&name, id).await.map(Json)
    };
    let pinned = async |State(vault): Shared, _: Bridge, Id(key), query: Query<Known>| {
        vault.pinned(key, query.known).await.map(Json)
    };
    let callers = async |State(vault): Shared, _: Bridge, query: Query<Known>| {
        vault.callers(query.known).await.map(Json)
    };
    Router::new()
        .route("/v1/requests", post(submit))
        .route("/v1/requests/{id}/decision", get(decision))
        .route("/v1/requests/{id}/park", step!(park))
        .route("/v1/requests/{id}/resume", step!(resume))
        .route("/v1/requests/{id}/withdraw", step!(withdraw))
        .route("/v1/requests/{id}/redeem", step!(redeem))
        .route("/v1/requests/{id}/outcome", step!(report))
        .route("/v1/refusals", post(refusal))
        .route("/v1/pins", post(propose))
        .route("/v1/pins/{key}", get(pinned))
        .route("/v1/callers", get(callers))
        .route(
            "/v1/ready",
            get(async |State(vault): Shared, _: Bridge| vault.check_ready().await.map(Json)),
        )
}

fn signers() -> Routes {
    #[derive(Deserialize)]
    struct After {
        after: Option<i64>,
    }

    let continuation = async |State(vault): Shared, _: Signer, query: Query<After>| {
        vault.continuation(query.after).await.map(Json)
    };
    let inbox = async |State(vault): Shared, Signer(me)| vault.inbox(&me).await.map(Json);
    let history = async |State(vault): Shared, Signer(me), Body(search): Body<_>| {
        vault.history(&me, search).await.map(Json)
    };
    let recall =
        async |State(vault): Shared, Signer(me), Id(id)| vault.recall(id, &me).await.map(raw_json);
    let overview = async |State(vault): Shared, Signer(me)| vault.overview(&me).await.map(Json);
    let servers = async |State(vault): Shared, Signer(me)| vault.servers(&me).await.map(Json);
    let siblings =
        async |State(vault): Shared, Signer(me), Id(id)| vault.siblings(id, &me).await.map(Json);
    let propose = |State(vault): Shared, Signer(me), body: Large| {
        whole(body.spend(|body| async move { vault.propose(&me, parsed(body)?).await }))
    };
    let end = |State(vault): Shared, Signer(me), Id(id)| {
        whole(async move { vault.end_standing(&me, id).await })
    };
    let freeze = |State(vault): Shared, Signer(me)| whole(async move { vault.freeze(&me).await });
    let request = async |State(vault): Shared, Signer(me), Id(id)| {
        vault.undecided(id, &me).await.map(raw_json)
    };
    let twin = async |State(vault): Shared, Signer(me), Id(id)| vault.twin(id, &me).await.map(Json);
    let approve = |State(vault): Shared, _: Signer, Id(id), Body(body): Body<_>| {
        whole(async move { vault.approve(id, body).await })
    };
    let deny = |State(vault): Shared, Signer(key), Id(id), Body(body): Body<_>| {
        whole(async move { vault.deny(&key, id, body).await })
    };
    let own_keys = async |State(vault): Shared, Signer(me)| {
        vault
            .approvers()
            .await
            .map(|all| Json(all.into_iter().filter(|key| key.name == me.name).collect::<Vec<_>>()))
    };
    let add_key = |State(vault): Shared, Signer(me), Body(key): Body<_>| {
        whole(async move { vault.add_key(me, key).await })
    };
    Router::new()
        .route("/v1/keys", get(own_keys).post(add_key))
        .route("/v1/inbox", get(inbox))
        .route("/v1/history", post(history))
        .route("/v1/history/{id}", get(recall))
        .route("/v1/checkpoint", get(continuation))
        .route("/v1/overview", get(overview))
        .route("/v1/pins", get(servers))
        .route("/v1/proposals", post(propose))
        .route("/v1/standing/{id}/end", post(end))
        .route("/v1/freeze", post(freeze))
        .route("/v1/requests/{id}/siblings", get(siblings))
        .route("/v1/events", get(events::follow))
        .route("/v1/requests/{id}", get(request))
        .route("/v1/requests/{id}/twin", get(twin))
        .route("/v1/requests/{id}/approve", post(approve))
        .route("/v1/requests/{id}/deny", post(deny))
}

fn pairings() -> Routes {
    #[derive(Deserialize)]
    struct Past {
        past: String,
    }

    fn end(vault: &Vault, Bearer(token): Bearer) -> End {
        if token == vault.local.operator { End::Operator } else { End::Signer(token) }
    }

    let new = |State(vault): Shared, _: Operator, Body(body): Body<_>| {
        whole(async move { vault.new_link(body).await })
    };
    let claim = |State(vault): Shared, Bearer(link), Body(body): Body<_>| {
        whole(async move { vault.claim_link(link, body).await })
    };
    let answer = |State(vault): Shared, token, Id(link), Body(answer): Body<Answer>| {
        whole(async move { vault.answer_pairing(link, end(&vault, token), answer.matches).await })
    };
    let stage = async |State(vault): Shared, token, Id(link), query: Query<Past>| {
        vault.pairing(link, end(&vault, token), &query.past).await.map(Json)
    };
    let request = async |State(vault): Shared, token, Id(link)| {
        vault.pairing_request(link, end(&vault, token)).await.map(raw_json)
    };
    let approve = |State(vault): Shared, token, Id(link), Body(approval): Body<_>| {
        whole(async move { vault.approve_pairing(link, end(&vault, token), approval).await })
    };
    Router::new()
        .route("/v1/pairings/{link}/request", get(request))
        .route("/v1/pairings/{link}/approve", post(approve))
        .route("/v1/pairings", post(new))
        .route("/v1/pairings/claim", limiting::of_pairing(post(claim)))
        .route("/v1/pairings/{link}", get(stage))
        .route("/v1/pairings/{link}/answer", post(answer))
}

fn operators(stop: CancellationToken) -> Routes {
    async fn status(State(vault): Shared, _: Operator) -> Result<Json<Status>> {
        Ok(Json(Status {
            id: vault.key.id(),
            approvers: vault.approvers().await?,
            revoked: vault.revoked_keys().await?,
            tokens: vault.token_names().await?,
            pending: vault.pending_count().await?,
            is_frozen: vault.frozen_at().await?.is_some(),
        }))
    }

    let issue = |State(vault): Shared, _: Operator, Body(body): Body<_>| {
        whole(async move { vault.issue_token(body).await })
    };
    let revoke = |State(vault): Shared, _: Operator, Body(body): Body<_>| {
        whole(async move { vault.revoke_tokens(body).await })
    };
    let stop = async move |_: Operator| {
        stop.cancel();
        Json(())
    };
    let checkpoint = async |State(vault): Shared, _: Operator| vault.checkpoint().await.map(Json);
    let export = async |State(vault): Shared, _: Operator, Query(excerpt)| {
        vault.export(excerpt).await.map(|(page, last)| ([(LAST_ENTRY, last.to_string())], page))
    };
    let erase = |State(vault): Shared, _: Operator, Body(which): Body<_>| {
        whole(async move { vault.erase(which).await })
    };
    let revoke_key = |State(vault): Shared, _: Operator, Id(id)| {
        whole(async move { vault.revoke_key(id).await })
    };
    Router::new()
        .route("/v1/keys/{id}/revoke", post(revoke_key))
        .route("/v1/log", get(export))
        .route("/v1/log/checkpoint", get(checkpoint))
        .route("/v1/erasures", post(erase))
        .route("/v1/status", get(status))
        .route("/v1/tokens", post(issue))
        .route("/v1/tokens/revoke", post(revoke))
        .route("/v1/stop", post(stop))
}
