//! Turning an HTTP request into who is asking and what they sent, and an error into a response.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use sayso_protocol::limits::{MESSAGE_BYTES, SMALL_BYTES};
use sayso_protocol::{Code, Digest, Refusal, read_body};
use sayso_serving::{Share, Unread};
use sayso_vault_client::api::Approver;
use serde::de::DeserializeOwned;

use crate::Vault;
use crate::error::{Error, Result, refuse};
use crate::tokens::Party;

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        self.log();
        let refusal = Refusal::from(self);
        let status = match refusal.code {
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Code::VaultUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidRequest | Code::LimitExceeded => StatusCode::BAD_REQUEST,
            _ => StatusCode::CONFLICT,
        };
        (status, axum::Json(refusal)).into_response()
    }
}

/// The digest of whatever bearer token came with the request.
pub(super) struct Bearer(pub Digest);

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let value = parts.headers.get(header::AUTHORIZATION).map(|value| value.as_bytes());
        match value.and_then(|value| value.strip_prefix(b"Bearer ")) {
            Some(token) => Ok(Self(Digest::of(token))),
            None => refuse(Code::Unauthorized, "The request has no bearer token."),
        }
    }
}

/// Declares an extractor that admits one kind of party.
macro_rules! only {
    ($name:ident$(($field:ty))?, $who:literal, $pattern:pat => $value:expr) => {
        pub(super) struct $name$((pub $field))?;

        impl FromRequestParts<Arc<Vault>> for $name {
            type Rejection = Error;

            async fn from_request_parts(parts: &mut Parts, vault: &Arc<Vault>) -> Result<Self> {
                let Bearer(token) = Bearer::from_request_parts(parts, vault).await?;
                match vault.party(token).await? {
                    Some($pattern) => Ok($value),
                    _ => refuse(Code::Unauthorized, concat!("The vault does not know this ", $who, ".")),
                }
            }
        }
    };
}

only!(Operator, "operator's token", Party::Operator => Operator);
only!(Bridge(String), "bridge's token", Party::Bridge(name) => Bridge(name));
only!(Signer(Approver), "signer's token", Party::Signer(key) => Signer(*key));

/// The id in the path.
pub(super) struct Id<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Id<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(id)) => Ok(Self(id)),
            Err(rejection) => refuse(Code::InvalidRequest, rejection.body_text()),
        }
    }
}

/// A small JSON body. It is read only after the sender has been admitted.
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Vault>> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, vault: &Arc<Vault>) -> Result<Self> {
        parsed(read(request, vault, SMALL_BYTES).await?.0).map(Self)
    }
}

/// It takes the bytes, so that they are freed before the work begins.
pub(super) fn parsed<T: DeserializeOwned>(bytes: Vec<u8>) -> Result<T> {
    Ok(read_body(&bytes)?)
}

/// Has room for a call whose arguments and tool definition each fill a message. Its bytes count
/// against the vault's room until the work on them has ended.
pub(super) struct Large(Vec<u8>, Share);

impl Large {
    pub async fn spend<R, F: Future<Output = R>>(self, work: impl FnOnce(Vec<u8>) -> F) -> R {
        let Self(bytes, _share) = self;
        work(bytes).await
    }
}

impl FromRequest<Arc<Vault>> for Large {
    type Rejection = Error;

    async fn from_request(request: Request, vault: &Arc<Vault>) -> Result<Self> {
        read(request, vault, 2 * MESSAGE_BYTES + (1 << 20)).await
    }
}

async fn read(request: Request, vault: &Vault, limit: usize) -> Result<Large> {
    let (mut parts, body) = request.into_parts();
    let mut share = vault.room.admit(Bearer::from_request_parts(&mut parts, &()).await?.0)?;
    let bytes = share.read(body, limit).await.map_err(|unread| match unread {
        Unread::TooLarge => {
            Code::LimitExceeded.because(format!("The body is past the limit of {limit} bytes."))
        }
        Unread::Refused(refusal) => refusal,
    })?;
    Ok(Large(bytes, share))
}
