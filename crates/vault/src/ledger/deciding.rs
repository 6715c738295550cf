//! An approver's decision: verifying and recording an approval, or a denial.

use sayso_protocol::limits::{MESSAGE_CHARS, check_length};
use sayso_protocol::trust::Change;
use sayso_protocol::{Approval, Code, Digest, Expected, Kind, RequestId};
use sayso_vault_client::api::{Denial, State};

use super::{Record, holding};
use crate::audit::Event;
use crate::error::{Result, refuse};
use crate::{Vault, approvers, pins};

impl Vault {
    pub(crate) async fn approve(&self, id: RequestId, approval: Approval) -> Result<()> {
        self.logging_refusal(id, self.accept(id, approval).await).await
    }

    async fn accept(&self, id: RequestId, approval: Approval) -> Result<()> {
        let claimed = approval.claimed_approver()?;
        let mut write = self.write().await?;
        let mut record = Record::read(write.db(), id).await?;
        record.expect(&[State::Pending], write.now)?;
        let approver = self.enrolled(write.db(), claimed).await?;
        let expected = Expected {
            vault: self.key.id(),
            request: id,
            call: &record.terms,
            level: record.level,
            now: write.now,
        };
        let verified = approval.verify(approver.as_ref().map(|it| &*it.verifier), &expected)?;

        record.expires_at = record.expires_at.min(verified.statement().expires_at);
        record.approval = Some(approval.clone());
        self.expiry.set(record.expires_at);
        let event = Event::Approved { request: id, approval: &approval };
        if record.terms.kind != Kind::Trust {
            record.advance(&mut write, State::Approved, event).await?;
            return write.commit().await;
        }

        // The vault is the target of a change of trust, so approving one carries it out.
        record.advance(&mut write, State::Succeeded, event).await?;
        match Change::from_call(&super::request(write.db(), id).await?.call)? {
            Some(Change::Pin(pin)) => pins::apply(&mut write, &pin, id).await?,
            Some(Change::Enrol(new)) if approver.is_some_and(|approver| approver.admin) => {
                approvers::enrol(&mut write, &new, Some(id)).await?;
            }
            _ => return refuse(Code::NotAdmin, "Only an admin can enrol an approver."),
        }
        write.commit().await
    }

    pub(crate) async fn deny(&self, approver: Digest, id: RequestId, denial: Denial) -> Result<()> {
        let reason = denial.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        check_length("reason", reason.unwrap_or_default(), MESSAGE_CHARS)?;
        let mut write = self.write().await?;
        let mut record = Record::read(write.db(), id).await?;
        // An approval that has not been used can still be taken back.
        record.expect(&[State::Pending, State::Approved], write.now)?;
        record.note = reason.map(str::to_owned);
        if record.held_until > write.now {
            // The waiting call hears of it, so there is nothing to keep for a later one.
            record.held_until = holding::NEVER;
        }
        let event = Event::Denied { request: id, approver, reason };
        record.advance(&mut write, State::Denied, event).await?;
        write.commit().await
    }
}
