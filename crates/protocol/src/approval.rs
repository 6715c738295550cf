//! The approval: a statement with its signature, and the one check that accepts it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Code, Digest, Level, Proof, Refusal, RequestId, Statement, Terms, Timestamp, Verifier,
};

/// How far a signer's clock may run ahead of the verifier's.
const CLOCK_SKEW: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The statement's canonical bytes.
    pub statement: String,
    pub proof: Proof,
}

/// What the verifier knows for itself, and the statement must match.
pub struct Expected<'a> {
    pub vault: Digest,
    pub request: RequestId,
    pub call: &'a Terms,
    pub level: Level,
    pub now: Timestamp,
}

/// A statement that an enrolled key signed, and that covers the expected call now.
#[must_use]
#[derive(Debug)]
pub struct Verified(Statement);

impl Verified {
    pub fn statement(&self) -> &Statement {
        &self.0
    }
}

impl Approval {
    /// The id of the key that the statement claims to be signed with.
    pub fn claimed_approver(&self) -> Result<Digest, Refusal> {
        Ok(Statement::parse(&self.statement)?.approver)
    }

    /// `key` is the enrolled key with the claimed id, if there is one. Single use is not checked
    /// here: it rests on the verifier spending the request id.
    pub fn verify(&self, key: Option<&Verifier>, expected: &Expected) -> Result<Verified, Refusal> {
        let statement = Statement::parse(&self.statement)?;
        let key = key.filter(|key| key.id() == statement.approver).ok_or_else(|| {
            Code::UnknownKey.because("The approval is signed with a key that is not enrolled.")
        })?;
        key.verify(self.statement.as_bytes(), &self.proof)?;

        if statement.vault != expected.vault {
            return Err(Code::WrongVault.because("The approval was signed for another vault."));
        }
        if statement.request != expected.request {
            let cause = "The approval was signed for another request.";
            return Err(Code::ApprovalReplayed.because(cause));
        }
        statement.call.cover(expected.call)?;
        if statement.expires_at <= expected.now {
            return Err(Code::ApprovalExpired.because("The approval has expired."));
        }
        if statement.issued_at > expected.now + CLOCK_SKEW {
            return Err(Code::ApprovalExpired.because("The approval is dated in the future."));
        }
        if statement.level < expected.level {
            return Err(Code::LevelTooLow.because("This request needs a verified approval."));
        }
        Ok(Verified(statement))
    }
}
