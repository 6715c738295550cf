//! The ledger: each request's life, from filing to outcome.
//!
//! ```text
//! pending ─▶ approved ─▶ spent ─▶ succeeded | failed | not_sent | unknown | released
//!    └──────────┴─▶ denied | withdrawn | expired, or unknown after a restore
//! ```
//!
//! A change of trust goes from pending straight to succeeded.
//! Each step reads and changes its request inside one [`Write`], so racing steps have one winner.

mod bodies;
mod deciding;
mod erasing;
mod expiry;
mod filing;
mod freezing;
mod history;
mod holding;
mod listing;
mod proposing;
mod redeeming;
mod restoring;
mod room;
mod standing;

use sayso_protocol::{
    Approval, Code, Digest, Kind, Level, Policy, Refusal, RequestId, Terms, Timestamp, json,
};
use sayso_storage::{Db, Row, query};
use sayso_vault_client::api::{Approver, Holder, State};
use serde::{Deserialize, Serialize};

pub(crate) use bodies::{body, request, stored_body};
pub(crate) use expiry::Alarm;
pub(crate) use filing::Filing;
pub(crate) use holding::{withdraw_all_of, withdraw_resting_on};

use crate::audit::{Event, Write};
use crate::error::{Error, Result, refuse};
use crate::signals::Audience;
use crate::storage::Columns;
use crate::{Vault, pairing};

/// A request, less its body.
pub(crate) struct Record {
    pub id: RequestId,
    /// The log entry that filed it.
    seq: i64,
    bridge: String,
    /// Whose allowance it counts against.
    owner: Digest,
    terms: Terms,
    level: Level,
    state: State,
    holder: Option<Holder>,
    /// From this time on the request is parked: no call is waiting on it.
    held_until: Timestamp,
    policy: Policy,
    signatures: Vec<Signature>,
    /// The standing approval that the signatures are of, if they are not of this call.
    standing: Option<RequestId>,
    note: Option<String>,
    created_at: Timestamp,
    expires_at: Timestamp,
    spent_at: Option<Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Signature {
    person: String,
    key: Digest,
    approval: Approval,
}

fn not_found(id: RequestId) -> Refusal {
    Code::NotFound.because(format!("There is no request {id}."))
}

/// Time alone ends a request, whether or not that has been recorded yet.
fn state_at(recorded: State, expires_at: Timestamp, now: Timestamp) -> State {
    match recorded {
        State::Pending | State::Approved if expires_at <= now => State::Expired,
        state => state,
    }
}

/// An agent that lost a reply must not be steered into making the call again.
fn sent(outcome: &str, next: &str) -> Error {
    let cause = format!("This request's approval has already been used, and {outcome}.");
    Code::ApprovalReplayed.because(cause).then(next).into()
}

impl Record {
    pub fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.word("id")?,
            seq: row.get("seq")?,
            standing: row.word("standing")?,
            bridge: row.get("bridge")?,
            owner: row.word("owner")?,
            terms: row.json("terms")?,
            level: row.word("level")?,
            state: row.word("state")?,
            holder: row.word("holder")?,
            held_until: Timestamp(row.get("held_until")?),
            policy: row.json("policy")?,
            signatures: row.json("signatures")?,
            note: row.get("note")?,
            created_at: Timestamp(row.get("created_at")?),
            expires_at: Timestamp(row.get("expires_at")?),
            spent_at: row.get::<Option<i64>>("spent_at")?.map(Timestamp),
        })
    }

    async fn read(db: &mut Db, id: RequestId) -> Result<Self> {
        let find = query("SELECT * FROM requests WHERE id = $1").bind(id.to_string());
        Self::from_row(&find.fetch_optional(db).await?.ok_or_else(|| not_found(id))?)
    }

    /// Another bridge's request is as good as absent.
    async fn read_for(db: &mut Db, id: RequestId, bridge: &str) -> Result<Self> {
        let record = Self::read(db, id).await?;
        if record.bridge == bridge { Ok(record) } else { Err(not_found(id).into()) }
    }

    /// So is a request that the viewer may not approve.
    pub async fn read_as(db: &mut Db, id: RequestId, viewer: &Approver) -> Result<Self> {
        let record = Self::read(db, id).await?;
        if record.audience().includes(viewer) { Ok(record) } else { Err(not_found(id).into()) }
    }

    /// The owner's requests that wait for a decision, oldest first.
    pub async fn waiting(write: &mut Write<'_>, owner: Digest) -> Result<Vec<Self>> {
        let find = query(
            "SELECT * FROM requests WHERE owner = $1 AND state = 'pending' AND expires_at > $2 ORDER BY +seq",
        );
        let rows = find.bind(owner.to_string()).bind(write.now.0).fetch_all(write.db()).await?;
        rows.iter().map(Self::from_row).collect()
    }

    fn audience(&self) -> Audience {
        if self.terms.is_enrolment() {
            Audience::Admins
        } else {
            Audience::Approvers(self.policy.clone())
        }
    }

    pub fn is_seen_by(&self, viewer: &Approver) -> bool {
        self.audience().includes(viewer)
    }

    fn is_signed_by(&self, person: &str) -> bool {
        self.signatures.iter().any(|signature| signature.person == person)
    }

    fn state_at(&self, now: Timestamp) -> State {
        state_at(self.state, self.expires_at, now)
    }

    /// Refuses, with what became of the request, unless it is in one of the `wanted` states.
    fn expect(&self, wanted: &[State], now: Timestamp) -> Result<()> {
        match self.state_at(now) {
            state if wanted.contains(&state) => Ok(()),
            State::Pending | State::Signed => {
                refuse(Code::NotApproved, "This request lacks an approval.")
            }
            State::Approved => refuse(Code::ApprovalReplayed, "This request is already approved."),
            State::Denied | State::Refused => {
                refuse(Code::AlreadyDecided, format!("This request was {}.", self.state))
            }
            State::Withdrawn => refuse(Code::Withdrawn, "The requester withdrew this request."),
            State::Expired if self.signatures.len() >= self.policy.people_needed() => {
                refuse(Code::ApprovalExpired, "The approval expired before it was used.")
            }
            State::Expired => refuse(Code::RequestExpired, "This request has expired."),
            State::NotSent => refuse(
                Code::ApprovalReplayed,
                "This request's approval was used up, and its call was never sent.",
            ),
            State::Succeeded => Err(sent("it succeeded", "Do not repeat it.")),
            State::Failed => Err(sent("it failed", "Find out why before you repeat it.")),
            State::Spent | State::Unknown | State::Released => {
                Err(sent("its outcome is unknown", "Check the target's state: it may have run."))
            }
        }
    }

    fn expect_holder(&self, holder: Holder) -> Result<()> {
        if self.holder == Some(holder) {
            return Ok(());
        }
        refuse(Code::RequestBusy, "This call no longer holds the request.")
    }

    /// Moves to `state`, and logs why.
    pub async fn advance(
        mut self,
        write: &mut Write<'_>,
        state: State,
        event: Event<'_>,
    ) -> Result<()> {
        self.state = state;
        self.save(write).await?;
        write.log(event).await?;
        if self.terms.kind == Kind::Trust {
            pairing::settle(write, self.id, state).await?;
        }
        Ok(())
    }

    /// PostgreSQL's text cannot hold a NUL.
    fn stored_note(&self) -> Option<String> {
        self.note.as_ref().map(|note| note.replace('\0', "\u{2400}"))
    }

    async fn save(&self, write: &mut Write<'_>) -> Result<()> {
        query(
            "UPDATE requests SET state = $2, holder = $3, held_until = $4, signatures = $5, note = $6,
                expires_at = $7, spent_at = $8, standing = $9 WHERE id = $1",
        )
        .bind(self.id.to_string())
        .bind(self.state.to_string())
        .bind(self.holder.map(|holder| holder.0.to_string()))
        .bind(self.held_until.0)
        .bind(json::text_of(&self.signatures))
        .bind(self.stored_note())
        .bind(self.expires_at.0)
        .bind(self.spent_at.map(|at| at.0))
        .bind(self.standing.map(|id| id.to_string()))
        .execute(write.db())
        .await?;
        write.announce(self.id, self.state, self.audience());
        Ok(())
    }
}

impl Vault {
    /// Passes on the result of a step, first logging it if it is a refusal.
    async fn logging_refusal<T>(&self, request: RequestId, result: Result<T>) -> Result<T> {
        if let Err(Error::Refused(refusal)) = &result
            && refusal.code != Code::NotFound
        {
            let mut write = self.write().await?;
            write.log(Event::Refused { request, call: None, refusal }).await?;
            write.commit().await?;
        }
        result
    }
}
