//! How a request enters the ledger.

use std::time::Duration;

use sayso_protocol::{
    Attested, Call, Code, Digest, Kind, Level, Policy, Request, RequestId, Requester, Target,
    Terms, Timestamp, json,
};
use sayso_storage::query;
use sayso_vault_client::api::{Holder, Refused, State, Submission, Ticket};

use super::{Record, bodies, erasing, freezing, holding, room, standing};
use crate::audit::{Event, Write};
use crate::error::{Error, Result, refuse};
use crate::signals::Signal;
use crate::{Vault, approvers};

const LONGEST_EXPIRY: Duration = Duration::from_hours(7 * 24);

/// A request about to be filed, with its digests worked out before the vault is locked.
pub(crate) struct Filing {
    call: Call,
    terms: Terms,
    level: Level,
    policy: Policy,
    attested: Option<Attested>,
    links: Vec<String>,
    bridge: String,
    owner: Digest,
    pub likeness: Digest,
    holder: Option<(Holder, Duration)>,
    expiry: Duration,
}

impl Filing {
    pub fn change_of_trust(
        call: Call,
        policy: Policy,
        bridge: &str,
        owner: Digest,
        expiry: Duration,
    ) -> Self {
        Self::new(call, (Level::Verified, policy), bridge, owner, expiry)
    }

    fn new(
        call: Call,
        (level, policy): (Level, Policy),
        bridge: &str,
        owner: Digest,
        expiry: Duration,
    ) -> Self {
        let terms = Terms::of(&call);
        let Terms { requester, target, kind, command, args_canonical, tool, .. } = &terms;
        let likeness = Digest::of_value(&(
            owner,
            requester,
            target,
            kind,
            command,
            args_canonical,
            tool,
            level,
            &policy,
        ));
        let (bridge, expiry) = (bridge.to_owned(), expiry.min(LONGEST_EXPIRY));
        Self {
            call,
            terms,
            level,
            policy,
            attested: None,
            links: vec![],
            bridge,
            owner,
            likeness,
            holder: None,
            expiry,
        }
    }

    fn bytes(&self) -> i64 {
        let tool = self.call.tool.as_ref().map_or(0, |tool| tool.as_str().len());
        (self.call.args.as_str().len() + tool) as i64
    }
}

/// Whose allowance a call counts against. A claimed name is free to change, so those share their
/// target's.
pub(super) fn owner(bridge: &str, requester: &Requester, target: &str) -> Digest {
    let Requester { name, authenticated } = requester;
    Digest::of_value(&(bridge, authenticated, if *authenticated { name } else { target }))
}

impl Vault {
    pub(crate) async fn submit(&self, bridge: &str, submission: Submission) -> Result<Ticket> {
        let Submission { call, level, policy, attested, links, holder, hold_ms, expiry_ms } =
            submission;
        if call.kind == Kind::Trust || call.target.name == Target::VAULT {
            return refuse(Code::InvalidRequest, "A bridge cannot address a call to the vault.");
        }
        let owner = owner(bridge, &call.requester, &call.target.name);
        let hold = Duration::from_millis(hold_ms);
        let demands =
            self.settings.tighten(&call.target.name, &call.target.principal, (level, policy));
        let filing = Filing::new(call, demands, bridge, owner, Duration::from_millis(expiry_ms));
        let filing = Filing { attested, links, holder: Some((holder, hold)), ..filing };

        let mut write = self.write().await?;
        if let Err(frozen) = freezing::check(write.db()).await {
            drop(write);
            if let Error::Refused(refusal) = &frozen {
                self.record_refusal(
                    bridge,
                    Refused { call: filing.terms, policy: filing.policy, refusal: refusal.clone() },
                )
                .await?;
            }
            return Err(frozen);
        }
        let parked = query(
            "SELECT * FROM requests WHERE likeness = $1 AND held_until <= $2 AND expires_at > $2
                AND state IN ('pending', 'approved', 'denied') ORDER BY seq LIMIT 1",
        );
        let parked = parked.bind(filing.likeness.to_string()).bind(write.now.0);
        let ticket = match parked.fetch_optional(write.db()).await? {
            Some(row) => {
                holding::take_over(&mut write, Record::from_row(&row)?, holder, hold).await?
            }
            None => {
                check_approvers(&mut write, &filing.policy).await?;
                let (id, is_approved) = self.file_or_approve(&mut write, filing).await?;
                Ticket { id, resumed: None, is_approved }
            }
        };
        write.commit().await?;
        Ok(ticket)
    }

    pub(crate) async fn file(&self, write: &mut Write<'_>, filing: Filing) -> Result<RequestId> {
        Ok(self.file_or_approve(write, filing).await?.0)
    }

    /// With whether a standing approval has approved it.
    async fn file_or_approve(
        &self,
        write: &mut Write<'_>,
        filing: Filing,
    ) -> Result<(RequestId, bool)> {
        filing.call.check_limits()?;
        let cover =
            standing::find(write, &filing.bridge, (&filing.call, &filing.links), &filing.policy)
                .await?;
        if cover.is_none() {
            room::check(write, filing.owner, filing.bytes()).await?;
        }
        let bytes = filing.bytes();
        let Filing {
            call,
            terms,
            level,
            policy,
            attested,
            links,
            bridge,
            owner,
            likeness,
            holder,
            expiry,
        } = filing;
        let (id, created_at, expires_at) = (RequestId::random(), write.now, write.now + expiry);

        let event = Event::Requested {
            request: id,
            bridge: &bridge,
            call: &terms,
            level,
            policy: &policy,
            expires_at,
        };
        let seq = write.log(event).await?;
        let record = Record {
            id,
            bridge,
            owner,
            terms,
            level,
            state: State::Pending,
            holder: holder.map(|(holder, _)| holder),
            held_until: holder.map_or(holding::NEVER, |(_, hold)| holding::lease(created_at, hold)),
            policy,
            seq,
            standing: None,
            signatures: vec![],
            note: None,
            spent_at: None,
            created_at,
            expires_at,
        };
        insert(write, &record, likeness, bytes).await?;
        let (policy, is_approved) = (record.policy.clone(), cover.is_some());
        match cover {
            Some(cover) => standing::approve(write, record, cover).await?,
            None => write.notify(id, record.terms),
        }
        let request = Request { id, call, level, policy, attested, links, created_at, expires_at };
        bodies::store(write.db(), request).await?;
        write.signal(Signal::Due(expires_at));
        Ok((id, is_approved))
    }

    /// Keeps a call that a bridge turned away, for the log and the history.
    pub(crate) async fn record_refusal(&self, bridge: &str, refused: Refused) -> Result<()> {
        let Refused { call, policy, refusal } = refused;
        let (_, policy) = self.settings.tighten(
            &call.target.name,
            &call.target.principal,
            (Level::Click, policy),
        );
        let mut write = self.write().await?;
        let id = RequestId::random();
        let seq =
            write.log(Event::Refused { request: id, call: Some(&call), refusal: &refusal }).await?;
        let nobody = Digest([0; 32]);
        let record = Record {
            id,
            bridge: bridge.to_owned(),
            owner: nobody,
            terms: call,
            level: Level::Verified,
            state: State::Refused,
            holder: None,
            held_until: Timestamp(0),
            policy,
            seq,
            standing: None,
            signatures: vec![],
            note: Some(refusal.cause),
            spent_at: None,
            created_at: write.now,
            expires_at: write.now,
        };
        insert(&mut write, &record, nobody, 0).await?;
        write.commit().await
    }
}

/// A request that nobody could approve would only wait in vain.
async fn check_approvers(write: &mut Write<'_>, policy: &Policy) -> Result<()> {
    let keys = approvers::all(write.db()).await?;
    let able = keys.iter().filter(|key| policy.admit(&key.name, key.kind).is_ok());
    match (policy.is_met_by(able.map(|key| key.name.as_str())), keys.is_empty()) {
        (true, _) => Ok(()),
        (false, true) => refuse(Code::NoApprover, "Nobody is enrolled to approve calls."),
        (false, false) => Err(Code::NoApprover
            .because("Too few enrolled people meet this target's `approvers`, `keys` and `quorum`.")
            .then("Compare those settings with `sayso status`.")
            .into()),
    }
}

async fn insert(
    write: &mut Write<'_>,
    record: &Record,
    likeness: Digest,
    bytes: i64,
) -> Result<()> {
    query("INSERT INTO requests VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, '[]', $12, $13, $14, NULL, $15, NULL, $16)")
        .bind(record.id.to_string())
        .bind(record.seq)
        .bind(&record.bridge)
        .bind(record.owner.to_string())
        .bind(likeness.to_string())
        .bind(json::text_of(&record.terms))
        .bind(record.level.to_string())
        .bind(bytes)
        .bind(record.state.to_string())
        .bind(record.holder.map(|holder| holder.0.to_string()))
        .bind(record.held_until.0)
        .bind(record.stored_note())
        .bind(record.created_at.0)
        .bind(record.expires_at.0)
        .bind(json::text_of(&record.policy))
        .bind(erasing::fate(record))
        .execute(write.db())
        .await?;
    write.announce(record.id, record.state, record.audience());
    Ok(())
}
