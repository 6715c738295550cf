//! The checks at one target: the grant, then each person's signature against the live call, then
//! spending the request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sayso_bridge::{GUARD_EXTENSION, Guard, Spent};
use sayso_protocol::trust::PublicKeys;
use sayso_protocol::{
    Approval, Call, Code, Digest, Expected, Grant, Level, Principal, Refusal, Statement, Terms,
    Timestamp, VaultKey, Verifier,
};
use serde_json::json;

use crate::Attester;

/// How far the vault's clock, or a signer's, may run ahead of the guard's.
const SKEW: Duration = Duration::from_secs(30);

/// The keys that the guard's owner chose to trust.
pub struct Trusted {
    vault: VaultKey,
    approvers: HashMap<Digest, Verifier>,
}

impl Trusted {
    pub fn new(keys: &PublicKeys) -> Result<Self, Refusal> {
        let verifiers =
            keys.approvers.iter().map(|approver| Ok((approver.key.id(), approver.key.verifier()?)));
        Ok(Self { vault: keys.vault, approvers: verifiers.collect::<Result<_, Refusal>>()? })
    }
}

pub struct Post {
    pub name: String,
    pub principal: Principal,
    pub level: Level,
    pub trusted: Arc<Trusted>,
    pub attester: Arc<Attester>,
}

impl Post {
    /// When the approval was issued and when it expires, if it covers the live call.
    fn verify(
        &self,
        approval: &Approval,
        grant: &Grant,
        live: &Terms,
        now: Timestamp,
    ) -> Result<(Timestamp, Timestamp), Refusal> {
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
            vault: self.trusted.vault.id(),
            request: grant.jti,
            call: &call,
            level: self.level,
            now,
        };
        let verified = approval.verify(self.trusted.approvers.get(&signed.approver), &expected)?;
        if verified.statement().issued_at <= self.attester.records.began {
            let cause =
                "The approval is older than this guard's records, so it may have been used.";
            return Err(Code::ApprovalExpired.because(cause));
        }
        Ok((verified.statement().issued_at, verified.statement().expires_at))
    }
}

#[async_trait]
impl Guard for Post {
    async fn spend(&self, grant: &str, live: &Call) -> Result<Spent, Refusal> {
        let (records, now) = (&self.attester.records, self.attester.now());
        let grant = Grant::open(grant, &self.trusted.vault, &self.principal)?;
        if grant.expires_at() <= now || grant.issued_at() > now + SKEW {
            return Err(
                Code::InvalidGrant.because("The grant has expired, or is dated in the future.")
            );
        }
        if grant.approvals.is_empty() {
            return Err(Code::InvalidGrant.because("The grant carries no approval."));
        }
        let (live, mut until) = (Terms::of(live), grant.expires_at());
        for approval in &grant.approvals {
            let (issued_at, expires_at) = self.verify(approval, &grant, &live, now)?;
            if issued_at > now + SKEW {
                return Err(Code::ApprovalExpired.because("The approval is dated in the future."));
            }
            // Nothing is spent before its own date, so records that begin later are known not to cover it.
            tokio::time::sleep(issued_at.since(self.attester.now())).await;
            until = until.min(expires_at);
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
        params["vault"] = json!(self.trusted.vault.id());
        params["level"] = json!(self.level);
        json!({
            "uri": GUARD_EXTENSION,
            "description": "Each message needs a Sayso grant, as `sayso/grant` in the request's metadata.",
            "required": true,
            "params": params,
        })
    }
}
