//! A guard's gate, which checks a presented grant where a bridge's asks for one.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sayso_attest::Clock;
use sayso_protocol::{Call, Code, Refusal, RequestId};

use super::dispatch::Deadlines;
use super::{Caller, Redeemed};

/// The A2A extension that stands for the grant and attestation formats in `docs/formats.md`.
pub const GUARD_EXTENSION: &str = "urn:sayso:guard:1";

/// The target owner's own checks and records, for one target.
#[async_trait]
pub trait Guard: Send + Sync {
    /// Verifies the grant and its approvals against the live call, and durably spends the request.
    async fn spend(&self, grant: &str, live: &Call) -> Result<Spent, Refusal>;
    async fn owns_task(&self, caller: &str, task: &str) -> Result<bool, Refusal>;
    async fn note_task(&self, caller: &str, task: &str);
    /// The A2A extension that the target's card declares.
    fn extension(&self) -> serde_json::Value;
}

pub struct Spent {
    pub id: RequestId,
    /// How much longer the grant and the approvals last, from when `spend` was called.
    pub life: Duration,
}

pub(crate) struct Checking {
    pub guard: Arc<dyn Guard>,
    pub clock: Arc<dyn Clock>,
}

impl Checking {
    pub async fn admit(
        &self,
        call: Call,
        grant: Option<&str>,
        caller: Option<&Caller>,
    ) -> Result<Redeemed<'static>, Refusal> {
        let grant = grant.ok_or_else(|| {
            Code::InvalidGrant
                .because(format!("The guard does not let {} pass without a grant.", call.command))
        })?;
        let asked = self.clock.read();
        let Spent { id, life } = self.guard.spend(grant, &call).await?;
        let deadlines = Deadlines {
            clock: self.clock.clone(),
            grant: asked.deadline_in(life),
            caller: caller.and_then(Caller::expiry),
            attestation: None,
        };
        Ok(Redeemed::new(id, call, deadlines, None))
    }
}
