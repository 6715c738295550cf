//! Which call is waiting on a request: waiting, parking, resuming and withdrawing.

use std::time::Duration;

use sayso_protocol::{Code, Digest, Kind, Level, Policy, RequestId, Timestamp};
use sayso_storage::query;
use sayso_vault_client::api::{Decision, Holder, Release, Resumption, Role, State, Ticket};

use super::{Record, freezing, not_found, state_at};
use crate::Vault;
use crate::audit::{Event, Write};
use crate::error::{Result, refuse};
use crate::signals::Topic;
use crate::storage::Columns;

/// For a request that no call may take over.
pub(super) const NEVER: Timestamp = Timestamp(i64::MAX);

/// A bridge that dies cannot park its request, so a hold lapses a little after it should have ended.
pub(super) fn lease(now: Timestamp, hold: Duration) -> Timestamp {
    now + hold + Duration::from_secs(10)
}

impl Vault {
    pub(crate) async fn decision(&self, bridge: &str, id: RequestId) -> Result<Decision> {
        let read = || async {
            let mut db = self.storage.reader();
            let find =
                query("SELECT state, expires_at, note FROM requests WHERE id = $1 AND bridge = $2");
            let row = find.bind(id.to_string()).bind(bridge).fetch_optional(&mut db).await?;
            let row = row.ok_or_else(|| not_found(id))?;
            let state = state_at(row.word("state")?, Timestamp(row.get("expires_at")?), self.now());
            let decision = Decision { state, note: row.get("note")? };
            if decision.state == State::Withdrawn {
                freezing::check(&mut db).await?;
            }
            Ok(decision)
        };
        self.signals
            .wait(Topic::Request(id), read, |decision| decision.state != State::Pending)
            .await
    }

    /// Leaves the request for a later call to resume. If it has ended meanwhile, says how.
    pub(crate) async fn park(
        &self,
        bridge: &str,
        id: RequestId,
        release: Release,
    ) -> Result<Decision> {
        let mut write = self.write().await?;
        let now = write.now;
        let mut record = Record::read_for(write.db(), id, bridge).await?;
        record.expect_holder(release.holder)?;
        if record.expect(&[State::Pending, State::Approved], now).is_ok() {
            (record.holder, record.held_until) = (None, Timestamp(0));
            if let Some(refusal) = &release.refusal {
                record.note = Some(refusal.cause.clone());
                write.log(Event::Refused { request: id, call: None, refusal }).await?;
            }
            record.save(&mut write).await?;
        }
        write.commit().await?;
        Ok(Decision { state: record.state_at(now), note: record.note })
    }

    /// A request that was filed under looser rules than today's must not run.
    pub(super) fn check_demands(&self, record: &Record, asked: (Level, Policy)) -> Result<()> {
        let target = &record.terms.target;
        let (level, policy) = self.settings.tighten(&target.name, &target.principal, asked);
        if record.level < level {
            return refuse(Code::LevelTooLow, "The target now needs a higher level of approval.");
        }
        if record.policy.clone().and(&policy) != record.policy {
            let cause = "The target's approvers, keys or quorum have changed since this was asked.";
            return Err(Code::QuorumNotMet.because(cause).then("Make the call again.").into());
        }
        Ok(())
    }

    pub(crate) async fn resume(
        &self,
        bridge: &str,
        id: RequestId,
        by: Resumption,
    ) -> Result<Ticket> {
        let mut write = self.write().await?;
        freezing::check(write.db()).await?;
        let record = Record::read_for(write.db(), id, bridge).await?;
        let terms = &record.terms;
        if terms.requester != by.requester
            || terms.target != by.target
            || matches!(terms.kind, Kind::Trust | Kind::Answer)
        {
            return Err(not_found(id).into());
        }
        record.expect(&[State::Pending, State::Approved, State::Denied], write.now)?;
        self.check_demands(&record, (by.level, by.policy))?;
        if record.state != State::Denied && record.held_until > write.now {
            return refuse(Code::RequestBusy, "Another call is waiting on this request.");
        }
        let ticket =
            take_over(&mut write, record, by.holder, Duration::from_millis(by.hold_ms)).await?;
        write.commit().await?;
        Ok(ticket)
    }

    pub(crate) async fn withdraw(
        &self,
        bridge: &str,
        id: RequestId,
        release: Release,
    ) -> Result<()> {
        let mut write = self.write().await?;
        let mut record = Record::read_for(write.db(), id, bridge).await?;
        record.expect(&[State::Pending, State::Approved], write.now)?;
        record.expect_holder(release.holder)?;
        if let Some(refusal) = &release.refusal {
            write.log(Event::Refused { request: id, call: None, refusal }).await?;
        }
        record.note = release.refusal.map(|refusal| refusal.cause);
        record.advance(&mut write, State::Withdrawn, Event::Withdrawn { request: id }).await?;
        write.commit().await
    }
}

/// Hands a parked request to a new call. A denial is delivered this way once; after that the same
/// call is a new request.
pub(super) async fn take_over(
    write: &mut Write<'_>,
    mut record: Record,
    holder: Holder,
    hold: Duration,
) -> Result<Ticket> {
    record.holder = Some(holder);
    record.held_until = if record.state == State::Denied { NEVER } else { lease(write.now, hold) };
    record.save(write).await?;
    let resumed = Some(super::request(write.db(), record.id).await?.call);
    Ok(Ticket { id: record.id, resumed, is_approved: record.state == State::Approved })
}

/// Withdraws the open requests that came from a caller or through a bridge, whose token is revoked.
pub(crate) async fn withdraw_all_of(write: &mut Write<'_>, name: &str, role: Role) -> Result<()> {
    withdraw_where(write, |record| match role {
        Role::Caller => record.terms.requester.authenticated && record.terms.requester.name == name,
        Role::Bridge => record.bridge == name,
    })
    .await
}

/// Withdraws what a revoked key has signed, and the enrolments that its signer asked for.
pub(crate) async fn withdraw_resting_on(write: &mut Write<'_>, key: Digest) -> Result<()> {
    super::standing::end_signed_by(write, Some(key)).await?;
    withdraw_where(write, |record| {
        record.owner == key || record.signatures.iter().any(|signature| signature.key == key)
    })
    .await
}

pub(super) async fn withdraw_where(
    write: &mut Write<'_>,
    is_chosen: impl Fn(&Record) -> bool,
) -> Result<()> {
    for record in open(write).await? {
        if is_chosen(&record) {
            let event = Event::Withdrawn { request: record.id };
            record.advance(write, State::Withdrawn, event).await?;
        }
    }
    Ok(())
}

pub(super) async fn open(write: &mut Write<'_>) -> Result<Vec<Record>> {
    let open = query("SELECT * FROM requests WHERE state IN ('pending', 'approved')");
    open.fetch_all(write.db()).await?.iter().map(Record::from_row).collect()
}
