//! The checks at one target: the grant, then each person's signature against the live call, then
//! spending the request.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sayso_bridge::{GUARD_EXTENSION, Guard, Spent, links_of};
use sayso_protocol::standing::Standing;
use sayso_protocol::trust::Change;
use sayso_protocol::{
    Approval, Call, Code, Expected, Grant, Level, Policy, Principal, Refusal, RequestId, Statement,
    Target, Terms, Timestamp, Verified,
};
use sayso_review::Review;
use serde_json::json;

use crate::keys::Trusted;
use crate::{Attester, KeyFile};

/// How far the vault's clock, or a signer's, may run ahead of the guard's.
const SKEW: Duration = Duration::from_secs(30);

pub struct Post {
    pub name: String,
    pub principal: Principal,
    pub level: Level,
    pub policy: Policy,
    pub keys: Arc<KeyFile>,
    pub attester: Arc<Attester>,
}

/// What the approvals in a grant must be of.
enum Signed {
    Call(Terms),
    /// With the request in which they were signed.
    Bounds(RequestId, Change),
}

impl Post {
    /// Refuses a call that the bounds do not cover. The vault has checked this too, and is not trusted.
    fn check_bounds(&self, bounds: &Standing, live: &Call, now: Timestamp) -> Result<(), Refusal> {
        let target = Target { principal: self.principal.clone(), ..bounds.target.clone() };
        let call = Call {
            requester: bounds.requester.clone(),
            target,
            binding_message: String::new(),
            ..live.clone()
        };
        bounds.cover(&call, &links_of(live), now)?;
        match Review::of(&call)?.hazards.first() {
            Some(hazard) => Err(Code::OutOfBounds.because(format!(
                "No standing approval covers a call with a hazard: {}.",
                hazard.kind
            ))),
            None => Ok(()),
        }
    }

    /// The statement and the person who signed it, if it covers the live call.
    fn verify<'t>(
        &self,
        trusted: &'t Trusted,
        approval: &Approval,
        grant: &Grant,
        live: &Signed,
        now: Timestamp,
    ) -> Result<(Verified, &'t str), Refusal> {
        let approval = approval.read()?;
        let signed = approval.statement();
        let (request, call, level) = match live {
            Signed::Bounds(id, change) => (*id, change.terms(signed)?, Level::Verified),
            // Who asked, what they said, and what their bridge calls this target cannot be known
            // here. They are signed, and change nothing about what runs.
            Signed::Call(live) => {
                let Terms { requester, binding_message, mut target, .. } = signed.call.clone();
                target.principal = self.principal.clone();
                (
                    grant.jti,
                    Terms { requester, binding_message, target, ..live.clone() },
                    self.level,
                )
            }
        };
        let expected = Expected { vault: trusted.vault.id(), request, call: &call, level, now };
        let (named, key) =
            trusted.approvers.get(&signed.approver).ok_or_else(Approval::unknown_key)?;
        let verified = approval.signed_with(key)?.cover(&expected)?;
        self.policy.admit(&named.name, named.key.kind())?;
        if verified.statement().issued_at <= self.attester.records.began {
            let cause =
                "The approval is older than this guard's records, so it may have been used.";
            return Err(Code::ApprovalExpired.because(cause));
        }
        Ok((verified, &named.name))
    }
}

#[async_trait]
impl Guard for Post {
    async fn spend(&self, grant: &str, live: &Call) -> Result<Spent, Refusal> {
        let (records, now) = (&self.attester.records, self.attester.now());
        let trusted = self.keys.current()?;
        let grant = Grant::open(grant, &trusted.vault, &self.principal)?;
        if grant.expires_at() <= now || grant.issued_at() > now + SKEW {
            return Err(
                Code::InvalidGrant.because("The grant has expired, or is dated in the future.")
            );
        }
        if grant.approvals.is_empty() {
            return Err(Code::InvalidGrant.because("The grant carries no approval."));
        }
        let (mut until, mut people) = (grant.expires_at(), Vec::new());
        let live = match &grant.standing {
            Some(standing) => {
                let bounds = standing.bounds()?;
                self.check_bounds(&bounds, live, now)?;
                until = until.min(bounds.until);
                Signed::Bounds(standing.id, Change::Stand(bounds))
            }
            None => Signed::Call(Terms::of(live)),
        };
        for approval in &grant.approvals {
            let (verified, person) = self.verify(&trusted, approval, &grant, &live, now)?;
            let Statement { issued_at, expires_at, .. } = *verified.statement();
            people.push(person);
            if issued_at > now + SKEW {
                return Err(Code::ApprovalExpired.because("The approval is dated in the future."));
            }
            // Nothing is spent before its own date, so records that begin later are known not to cover it.
            tokio::time::sleep(issued_at.since(self.attester.now())).await;
            until = until.min(expires_at);
        }

        if !self.policy.is_met_by(people) {
            let needed = self.policy.people_needed();
            return Err(Code::QuorumNotMet
                .because(format!("This target needs the approval of {needed} people.")));
        }

        // It is the request that is spent, so two grants from one approval still run once.
        if records.spend(grant.jti, &self.principal, now).await? {
            if let Signed::Bounds(id, Change::Stand(bounds)) = &live
                && !records.count_use(*id, bounds.uses).await?
            {
                return Err(Code::OutOfBounds.because("The standing approval has been used up."));
            }
            tracing::debug!(request = %grant.jti, "spent");
            return Ok(Spent { id: grant.jti, life: until.since(now) });
        }
        Err(match records.generation(&self.principal).await? {
            Some(_) => Code::ApprovalReplayed.because("This guard has already spent that request."),
            None => Code::StaleAttestation.because(format!("{} is revoked.", self.principal)),
        })
    }

    async fn owns_task(&self, caller: &str, task: &str) -> Result<bool, Refusal> {
        self.attester.records.owns_task(&self.principal, caller, task).await
    }

    async fn note_task(&self, caller: &str, task: &str) {
        // The call has run, so its reply goes out whatever becomes of this.
        let _ = self.attester.records.note_task(&self.principal, caller, task).await;
    }

    fn extension(&self) -> serde_json::Value {
        let mut params = self.attester.describe(&self.name);
        params["principal"] = json!(self.principal);
        params["vault"] = json!(self.keys.current().ok().map(|trusted| trusted.vault.id()));
        params["level"] = json!(self.level);
        json!({
            "uri": GUARD_EXTENSION,
            "description": "Each message needs a Sayso grant, as `sayso/grant` in the request's metadata.",
            "required": true,
            "params": params,
        })
    }
}
