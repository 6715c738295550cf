//! The lines of an export, with as much of each as verifying needs.

use sayso_protocol::{
    Approval, ApproverKey, Authentic, Call, Checkpoint, Digest, Json, Level, Policy, RequestId,
    Terms, Timestamp, json::Object,
};
use serde::Deserialize;

pub(crate) enum Line {
    /// With the digest of its canonical bytes.
    Entry(Box<Entry>, Digest),
    /// The call whose digests the entry before has.
    Call(RequestId, Box<Call>),
    Checkpoint(Checkpoint),
}

#[derive(Deserialize)]
pub(crate) struct Entry {
    pub seq: i64,
    pub at: Timestamp,
    pub previous: Digest,
    pub event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    Requested {
        request: RequestId,
        call: Terms,
        level: Level,
        policy: Policy,
    },
    Approved {
        request: RequestId,
        approval: Approval,
        /// If its signature has been checked ahead of its turn.
        #[serde(skip)]
        authentic: Option<Box<Authentic>>,
    },
    Covered {
        request: RequestId,
        standing: RequestId,
    },
    StandingEnded {
        standing: RequestId,
    },
    #[serde(alias = "denied", alias = "expired")]
    Withdrawn {
        request: RequestId,
    },
    Redeemed {
        request: RequestId,
    },
    Reported {
        request: RequestId,
        outcome: String,
    },
    Enrolled {
        approver: Digest,
        name: String,
        key: ApproverKey,
        admin: bool,
        request: Option<RequestId>,
    },
    KeyRevoked {
        approver: Digest,
    },
    /// These allow nothing.
    #[serde(
        alias = "frozen",
        alias = "token_issued",
        alias = "tokens_revoked",
        alias = "erased",
        alias = "restored"
    )]
    Refused {},
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Attached {
    id: RequestId,
    call: Call,
}

impl Line {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = std::str::from_utf8(bytes).map_err(|_| "It is not UTF-8.")?;
        let members = Object::parse(text).map_err(|refusal| refusal.cause)?;
        if members.get("call").is_some() {
            let Attached { id, call } =
                serde_json::from_str(text).map_err(|error| format!("{error}."))?;
            return Ok(Self::Call(id, call.into()));
        }
        let line = Json::parse(bytes).and_then(|json| match members.get("checkpoint") {
            Some(_) => json.decode().map(Self::Checkpoint),
            None => Ok(Self::Entry(json.decode()?, json.canonical_digest())),
        });
        line.map_err(|refusal| refusal.cause)
    }
}
