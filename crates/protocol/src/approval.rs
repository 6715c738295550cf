//! The approval: a statement with its signature, and the checks that accept it.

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

/// An approval whose statement has been read, and is so far only a claim.
pub struct Unchecked<'a> {
    approval: &'a Approval,
    statement: Statement,
}

/// A statement that the key which it names has signed.
#[must_use]
pub struct Authentic(Statement);

impl Approval {
    pub fn read(&self) -> Result<Unchecked<'_>, Refusal> {
        Ok(Unchecked { statement: Statement::parse(&self.statement)?, approval: self })
    }

    /// For a verifier that has no enrolled key with the id that a statement names.
    pub fn unknown_key() -> Refusal {
        Code::UnknownKey.because("The approval is signed with a key that is not enrolled.")
    }
}

impl Unchecked<'_> {
    pub fn statement(&self) -> &Statement {
        &self.statement
    }

    pub fn signed_with(self, key: &Verifier) -> Result<Authentic, Refusal> {
        if key.id() != self.statement.approver {
            return Err(Approval::unknown_key());
        }
        key.verify(self.approval.statement.as_bytes(), &self.approval.proof)?;
        Ok(Authentic(self.statement))
    }
}

impl Authentic {
    pub fn statement(&self) -> &Statement {
        &self.0
    }

    /// Single use is not checked here: it rests on the verifier spending the request id.
    pub fn cover(self, expected: &Expected) -> Result<Verified, Refusal> {
        let Self(statement) = self;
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
