//! An approver's decision: verifying and recording an approval, or a denial.

use sayso_protocol::limits::{MESSAGE_CHARS, check_length};
use sayso_protocol::trust::Change;
use sayso_protocol::{Approval, Code, Expected, KeyKind, Kind, RequestId};
use sayso_vault_client::api::{Approver, Denial, State};

use super::{Record, Signature, freezing, holding, standing};
use crate::audit::Event;
use crate::error::{Result, refuse};
use crate::signals::Signal;
use crate::{Vault, approvers, pins};

impl Vault {
    pub(crate) async fn approve(&self, id: RequestId, approval: Approval) -> Result<()> {
        self.logging_refusal(id, self.accept(id, approval).await).await
    }

    async fn accept(&self, id: RequestId, approval: Approval) -> Result<()> {
        let unchecked = approval.read()?;
        let claimed = unchecked.statement().approver;
        // The signature is checked while others write, and whether its key still counts after.
        let key = self.verifier(claimed).await?.ok_or_else(Approval::unknown_key);
        let authentic = key.and_then(|key| unchecked.signed_with(&key));

        let mut write = self.write().await?;
        let mut record = Record::read(write.db(), id).await?;
        record.expect(&[State::Pending], write.now)?;
        let approver = approvers::enrolled(write.db(), claimed).await?;
        let approver = approver.ok_or_else(Approval::unknown_key)?;
        let expected = Expected {
            vault: self.key.id(),
            request: id,
            call: &record.terms,
            level: record.level,
            now: write.now,
        };
        let verified = authentic?.cover(&expected)?;
        record.admit(&approver)?;

        record.expires_at = record.expires_at.min(verified.statement().expires_at);
        record.signatures.push(Signature {
            person: approver.name.clone(),
            key: approver.id,
            approval: approval.clone(),
        });
        write.signal(Signal::Due(record.expires_at));
        let is_complete =
            record.policy.is_met_by(record.signatures.iter().map(|it| it.person.as_str()));
        let event = Event::Approved { request: id, approval: &approval };
        match (is_complete, record.terms.kind) {
            (false, _) => {
                record.save(&mut write).await?;
                write.log(event).await?;
            }
            // The vault is the target of a change of trust, so approving one carries it out.
            (true, Kind::Trust) => {
                let (bridge, owner) = (record.bridge.clone(), record.owner);
                record.advance(&mut write, State::Succeeded, event).await?;
                match Change::from_call(&super::request(write.db(), id).await?.call)? {
                    Some(Change::Pin(pin)) => {
                        pins::apply(&mut write, &pin, id).await?;
                        // It may have been signed in place of the bridge's own proposal.
                        holding::withdraw_where(&mut write, |it| it.owner == owner).await?;
                    }
                    Some(Change::Stand(bounds)) => {
                        standing::apply(&mut write, id, &bridge, &bounds).await?
                    }
                    Some(Change::Thaw(thaw)) => freezing::lift(&mut write, &thaw).await?,
                    Some(Change::Enrol(new))
                        if approver.kind == KeyKind::Recovery && new.name != approver.name =>
                    {
                        let cause = format!("This recovery key lets in only {}.", approver.name);
                        return Err(Code::NotAllowed
                            .because(cause)
                            .then("Make your key under that name.")
                            .into());
                    }
                    Some(Change::Enrol(new)) => {
                        approvers::enrol(&mut write, &new, Some(id)).await?
                    }
                    None => return refuse(Code::Internal, "A change of trust has lost its body."),
                }
            }
            (true, _) => record.advance(&mut write, State::Approved, event).await?,
        }
        write.commit().await
    }

    /// One denial ends a request, whatever its quorum.
    pub(crate) async fn deny(&self, by: &Approver, id: RequestId, denial: Denial) -> Result<()> {
        let reason = denial.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        check_length("reason", reason.unwrap_or_default(), MESSAGE_CHARS)?;
        let mut write = self.write().await?;
        let mut record = Record::read_as(write.db(), id, by).await?;
        // An approval that has not been used can still be taken back.
        record.expect(&[State::Pending, State::Approved], write.now)?;
        record.note = reason.map(str::to_owned);
        if record.held_until > write.now {
            // The waiting call hears of it, so there is nothing to keep for a later one.
            record.held_until = holding::NEVER;
        }
        let event = Event::Denied { request: id, approver: by.id, reason };
        record.advance(&mut write, State::Denied, event).await?;
        write.commit().await
    }
}

impl Record {
    fn admit(&self, approver: &Approver) -> Result<()> {
        match (self.terms.is_enrolment(), approver.admin) {
            (true, true) => Ok(()),
            (true, false) => refuse(Code::NotAdmin, "Only an admin can enrol a key."),
            _ if self.is_signed_by(&approver.name) => Err(Code::QuorumNotMet
                .because(format!("{} has already approved this request.", approver.name))
                .into()),
            _ => Ok(self.policy.admit(&approver.name, approver.kind)?),
        }
    }
}
