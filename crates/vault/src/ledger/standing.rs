//! Standing approvals: putting one in force, approving the calls that it covers, and ending it.
//!
//! A use is counted in the write that approves the call, so racing calls cannot pass the limit.

use sayso_protocol::standing::Standing;
use sayso_protocol::{
    Call, Code, Digest, Policy, RequestId, Requester, StandingGrant, Target, Timestamp, json,
};
use sayso_review::Review;
use sayso_storage::{Db, query};
use sayso_vault_client::api::{Approver, Overview, State, Stood};

use super::{Record, Signature, filing, holding};
use crate::audit::{Event, Write};
use crate::error::{Result, refuse};
use crate::storage::Columns;
use crate::{Vault, approvers};

/// A standing approval that covers one call.
pub(super) struct Cover {
    id: RequestId,
    signatures: Vec<Signature>,
    until: Timestamp,
}

/// A name that a requester only claims counts for one bridge alone.
fn scope(bridge: &str, requester: &Requester, target: &Target) -> String {
    Digest::of_value(&(bridge, requester, target)).to_string()
}

pub(super) async fn find(
    write: &mut Write<'_>,
    bridge: &str,
    (call, links): (&Call, &[String]),
    policy: &Policy,
) -> Result<Option<Cover>> {
    if !call.kind.may_stand() {
        return Ok(None);
    }
    let live = query(
        "SELECT id, bounds FROM standing WHERE scope = $1 AND ends_at > $2 AND used < uses ORDER BY ends_at",
    );
    let live = live.bind(scope(bridge, &call.requester, &call.target)).bind(write.now.0);
    for row in live.fetch_all(write.db()).await? {
        let (id, bounds): (_, Standing) = (row.word("id")?, row.json("bounds")?);
        if bounds.cover(call, links, write.now).is_err() {
            continue;
        }
        // The target's rules may have tightened since it was signed.
        let Record { signatures, expires_at, .. } = Record::read(write.db(), id).await?;
        let mut admitted = Vec::new();
        for signature in signatures {
            let key = approvers::enrolled(write.db(), signature.key).await?;
            admitted.extend(
                key.filter(|key| policy.admit(&key.name, key.kind).is_ok()).map(|_| signature),
            );
        }
        if policy.is_met_by(admitted.iter().map(|it| it.person.as_str())) {
            let cover = Cover { id, signatures: admitted, until: expires_at.min(bounds.until) };
            return Ok(Review::of(call)?.hazards.is_empty().then_some(cover));
        }
    }
    Ok(None)
}

pub(super) async fn approve(write: &mut Write<'_>, mut record: Record, cover: Cover) -> Result<()> {
    let count = query("UPDATE standing SET used = used + 1 WHERE id = $1");
    count.bind(cover.id.to_string()).execute(write.db()).await?;
    (record.signatures, record.standing) = (cover.signatures, Some(cover.id));
    record.expires_at = record.expires_at.min(cover.until);
    let event = Event::Covered { request: record.id, standing: cover.id };
    record.advance(write, State::Approved, event).await
}

/// Puts it in force, for the calls that already wait too, oldest first.
pub(super) async fn apply(
    write: &mut Write<'_>,
    id: RequestId,
    bridge: &str,
    bounds: &Standing,
) -> Result<()> {
    query("INSERT INTO standing VALUES ($1, $2, $3, $4, 0, $5)")
        .bind(id.to_string())
        .bind(scope(bridge, &bounds.requester, &bounds.target))
        .bind(json::text_of(bounds))
        .bind(i64::from(bounds.uses))
        .bind(bounds.until.0)
        .execute(write.db())
        .await?;
    let owner = filing::owner(bridge, &bounds.requester, &bounds.target.name);
    for record in Record::waiting(write, owner).await? {
        if record.terms.requester != bounds.requester {
            continue;
        }
        let request = super::request(write.db(), record.id).await?;
        if let Some(cover) =
            find(write, bridge, (&request.call, &request.links), &record.policy).await?
        {
            approve(write, record, cover).await?;
        }
    }
    Ok(())
}

pub(super) async fn for_grant(db: &mut Db, id: Option<RequestId>) -> Result<Option<StandingGrant>> {
    let Some(id) = id else { return Ok(None) };
    let find = query("SELECT bounds FROM standing WHERE id = $1").bind(id.to_string());
    Ok(Some(StandingGrant { id, bounds: find.fetch_one(db).await?.get("bounds")? }))
}

/// What it has approved, and has not been sent, is withdrawn.
async fn end(write: &mut Write<'_>, id: RequestId, approver: Option<Digest>) -> Result<()> {
    let end = query("UPDATE standing SET ends_at = 0 WHERE id = $1 AND ends_at > 0");
    if end.bind(id.to_string()).execute(write.db()).await? == 0 {
        return refuse(Code::NotFound, format!("There is no standing approval {id}."));
    }
    write.log(Event::StandingEnded { standing: id, approver }).await?;
    write.stir();
    holding::withdraw_where(write, |record| record.standing == Some(id)).await
}

/// With no key, ends them all.
pub(super) async fn end_signed_by(write: &mut Write<'_>, key: Option<Digest>) -> Result<()> {
    let live = query("SELECT requests.* FROM standing JOIN requests USING (id) WHERE ends_at > $1");
    for row in live.bind(write.now.0).fetch_all(write.db()).await? {
        let record = Record::from_row(&row)?;
        if key.is_none_or(|key| record.signatures.iter().any(|it| it.key == key)) {
            end(write, record.id, key).await?;
        }
    }
    Ok(())
}

impl Vault {
    pub(crate) async fn end_standing(&self, by: &Approver, id: RequestId) -> Result<()> {
        let mut write = self.write().await?;
        Record::read_as(write.db(), id, by).await?;
        end(&mut write, id, Some(by.id)).await?;
        write.commit().await
    }

    pub(crate) async fn overview(&self, viewer: &Approver) -> Result<Overview> {
        let live = query(
            "SELECT requests.*, bounds, used FROM standing JOIN requests USING (id)
                WHERE ends_at > $1 AND used < uses ORDER BY +seq",
        );
        let mut standing = Vec::new();
        for row in live.bind(self.now().0).fetch_all(&mut self.storage.reader()).await? {
            if Record::from_row(&row)?.is_seen_by(viewer) {
                let used = row.get::<i64>("used")?.try_into().unwrap_or(u32::MAX);
                standing.push(Stood { id: row.word("id")?, bounds: row.json("bounds")?, used });
            }
        }
        Ok(Overview { frozen_at: self.frozen_at().await?, standing })
    }
}
