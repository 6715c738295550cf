//! The hash-chained log. Every write to the vault is a [`Write`], so that a change and its entry
//! are stored together or not at all.

use sayso_protocol::{
    Approval, ApproverKey, Digest, Level, Policy, Refusal, RequestId, Terms, Timestamp, json,
};
use sayso_storage::{Db, Value, query};
use sayso_vault_client::api::{self, Outcome, Role, State};
use serde::Serialize;

use crate::Vault;
use crate::error::Result;
use crate::signals::{Audience, Signal, Topic};
use crate::storage::Columns;

/// What the log records. It holds digests of arguments, never the arguments.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event<'a> {
    Requested {
        request: RequestId,
        bridge: &'a str,
        call: &'a Terms,
        level: Level,
        policy: &'a Policy,
        expires_at: Timestamp,
    },
    Approved {
        request: RequestId,
        approval: &'a Approval,
    },
    /// It was approved by the standing approval that was signed in the request `standing`.
    Covered {
        request: RequestId,
        standing: RequestId,
    },
    /// With no approver if a restore ended it.
    StandingEnded {
        standing: RequestId,
        approver: Option<Digest>,
    },
    Frozen {
        approver: Digest,
    },
    Denied {
        request: RequestId,
        approver: Digest,
        reason: Option<&'a str>,
    },
    Withdrawn {
        request: RequestId,
    },
    Expired {
        request: RequestId,
    },
    Redeemed {
        request: RequestId,
    },
    Reported {
        request: RequestId,
        outcome: Outcome,
    },
    /// `call` is there only if no `requested` entry came before.
    Refused {
        request: RequestId,
        call: Option<&'a Terms>,
        refusal: &'a Refusal,
    },
    /// `request` is the admin's approval, which only the first approver lacks.
    Enrolled {
        approver: Digest,
        name: &'a str,
        key: &'a ApproverKey,
        admin: bool,
        request: Option<RequestId>,
    },
    KeyRevoked {
        approver: Digest,
    },
    TokenIssued {
        name: &'a str,
        role: Role,
        #[serde(skip_serializing_if = "Option::is_none")]
        targets: Option<&'a [String]>,
    },
    TokensRevoked {
        name: &'a str,
        role: Role,
    },
    /// These requests' arguments are no longer stored.
    Erased {
        requests: &'a [RequestId],
    },
    /// The vault started from a backup.
    Restored,
}

#[derive(Serialize)]
struct Entry<'a> {
    seq: i64,
    at: Timestamp,
    /// The digest of the entry before this one.
    previous: Digest,
    event: Event<'a>,
}

/// A transaction that has the vault to itself. Dropping it undoes it.
pub(crate) struct Write<'v> {
    vault: &'v Vault,
    tx: Db,
    seq: i64,
    head: Digest,
    has_logged: bool,
    /// Read after the lock was taken.
    pub now: Timestamp,
    signals: Vec<Signal>,
    filed: Vec<(RequestId, Terms)>,
    /// The entries that it has appended, if the daemon's own log wants them.
    traced: Vec<String>,
}

impl Vault {
    pub(crate) async fn write(&self) -> Result<Write<'_>> {
        let mut tx = self.storage.begin().await?;
        let (seq, head) = match tx.left_for_last() {
            Some([Value::Integer(Some(seq)), Value::Text(Some(head))]) => (*seq, head.parse()?),
            Some(_) => unreachable!("only the head is left for last"),
            None => {
                let row = query("SELECT seq, hash FROM head").fetch_one(&mut tx).await?;
                (row.get("seq")?, row.word("hash")?)
            }
        };
        Ok(Write {
            vault: self,
            tx,
            seq,
            head,
            has_logged: false,
            now: self.now(),
            signals: vec![],
            filed: vec![],
            traced: vec![],
        })
    }
}

impl Write<'_> {
    pub fn db(&mut self) -> &mut Db {
        &mut self.tx
    }

    /// Appends an entry, and returns its number.
    pub async fn log(&mut self, event: Event<'_>) -> Result<i64> {
        (self.seq, self.has_logged) = (self.seq + 1, true);
        let entry = Entry { seq: self.seq, at: self.now, previous: self.head, event };
        let entry = json::canonical_of(&entry);
        self.head = Digest::of(&entry);
        if tracing::enabled!(tracing::Level::DEBUG) {
            self.traced.push(entry.clone());
        }
        let insert = query("INSERT INTO log VALUES ($1, $2)").bind(self.seq).bind(entry);
        insert.execute(self.db()).await?;
        Ok(self.seq)
    }

    /// Tells signers and waiters about a request, once this is durable.
    pub fn announce(&mut self, id: RequestId, state: State, audience: Audience) {
        self.signal(Signal::Changed(api::Event { id, state }, audience));
    }

    /// Has every signer read what holds again, though no request has changed.
    pub fn stir(&mut self) {
        self.announce(
            RequestId::random(),
            State::Withdrawn,
            Audience::Approvers(Policy::default()),
        );
    }

    /// Tells the operator's notifier that a request waits, once this is durable.
    pub fn notify(&mut self, id: RequestId, terms: Terms) {
        self.filed.push((id, terms));
    }

    pub fn wake(&mut self, topic: Topic) {
        self.signal(Signal::Wake(topic));
    }

    pub fn signal(&mut self, signal: Signal) {
        self.signals.push(signal);
    }

    /// Also for a write that has changed nothing, since what it read may not be durable yet.
    pub async fn commit(mut self) -> Result<()> {
        let vault = self.vault;
        if !self.signals.is_empty() {
            self.tx.publish(|| json::text_of(&(vault.signals.replica, &self.signals)));
        }
        let update = query("UPDATE head SET seq = $1, hash = $2");
        let update = self.has_logged.then(|| update.bind(self.seq).bind(self.head.to_string()));
        self.tx.commit(update).await?;
        self.signals.into_iter().for_each(|signal| vault.deliver(signal));
        if let Some(notify) = &vault.settings.notify {
            self.filed.iter().for_each(|(id, terms)| notify(*id, terms));
        }
        self.traced.iter().for_each(|entry| trace(entry));
        Ok(())
    }
}

/// Only ids and fixed words: an entry's messages and reasons are other people's text.
fn trace(entry: &str) {
    let entry: serde_json::Value = serde_json::from_str(entry).unwrap_or_default();
    let word = |pointer| entry.pointer(pointer).and_then(serde_json::Value::as_str);
    tracing::debug!(
        seq = entry["seq"].as_i64(),
        event = word("/event/type"),
        request = word("/event/request"),
        outcome = word("/event/outcome"),
        code = word("/event/refusal/code"),
        "recorded"
    );
}
