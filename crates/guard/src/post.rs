//! The checks at one target: the grant, then each person's signature against the live call, then
//! spending the request.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sayso_bridge::{GUARD_EXTENSION, Guard, Spent};
use sayso_protocol::{
    Approval, Call, Code, Expected, Grant, Level, Policy, Principal, Refusal, Statement, Terms,
    Timestamp, Verified,
};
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

impl Post {
    /// The statement and the person who signed it, if it covers the live call.
    fn verify<'t>(
        &self,
        trusted: &'t Trusted,
        approval: &Approval,
        grant: &Grant,
        live: &Terms,
        now: Timestamp,
    ) -> Result<(Verified, &'t str), Refusal> {
        // Who asked, what they said, and what their bridge calls this target cannot be known here.
        // They are signed, and change nothing about what runs.
        let signed = Statement::parse(&approval.statement)?;
        let mut call = Terms {
            requester: signed.call.requester,
            binding_message: signed.call.binding_message,
            target: signed.call.target,
            ..live.clone()
        };
        call.target.principal = self.principal.clone();

        let expected = Expected {
            vault: trusted.vault.id(),
            request: grant.jti,
            call: &call,
            level: self.level,
            now,
        };
        let approver = trusted.approvers.get(&signed.approver);
        let verified = approval.verify(approver.map(|(_, key)| key), &expected)?;
        let (named, _) = approver.expect("an approval verifies only under a trusted key");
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
        let (live, mut until, mut people) = (Terms::of(live), grant.expires_at(), Vec::new());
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
        if let Err(refusal) = self.attester.records.note_task(&self.principal, caller, task).await {
            eprintln!("sayso: {}", refusal.cause);
        }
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
