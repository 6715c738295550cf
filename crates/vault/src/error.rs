//! Why an operation failed: the caller was refused, or the vault's own storage let it down.

use sayso_protocol::{Code, Refusal};

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("The vault's storage failed: {0}.")]
    Storage(#[from] sqlx::Error),
    #[error("A record in the vault is damaged: {0}.")]
    Damaged(#[from] serde_json::Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal,
            own => Code::Internal.because(own.to_string()),
        }
    }
}

pub(crate) fn refuse<T>(code: Code, cause: impl Into<String>) -> Result<T> {
    Err(code.because(cause).into())
}
