//! The gate that every mutating call goes through, whatever its front and back.
//!
//! Each step returns the value that the next one needs, and only that step can make it:
//! [`Gate::submit`] gives a [`Held`], waiting gives an `Approved`, redeeming gives a [`Redeemed`],
//! and only that yields the [`Dispatch`] that a back asks for before it writes a mutation.

mod dispatch;
mod holding;
mod pins;
mod redeeming;

use std::time::Duration;

use sayso_attest::{Attestor, Fresh};
use sayso_protocol::{Call, Level, Refusal, RequestId, Requester, Terms};
use sayso_vault_client::api::{Holder, Refused, Resumption, Submission};

pub(crate) use dispatch::Dispatch;
pub(crate) use holding::{Held, Waiter};
pub(crate) use pins::Pins;
pub(crate) use redeeming::{Receipt, Redeemed};

use crate::Bridge;

pub(crate) struct Gate {
    pub bridge: Bridge,
    pub target: sayso_protocol::Target,
    pub level: Level,
    pub attestor: Option<Attestor>,
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Gate {
    /// Files a request, or takes over the parked one for the identical call. Nobody is asked to
    /// approve what could not be sent now.
    pub async fn submit(&self, call: Call, hold: Duration) -> Result<Held<'_>, Refusal> {
        call.check_limits()?;
        let attested = match self.fresh().await {
            Ok(fresh) => fresh.map(|fresh| fresh.attested()),
            Err(refusal) => return Err(self.turn_away(&call, refusal)),
        };
        let vault = self.bridge.vault.client().await?;
        let holder = Holder(RequestId::random());
        let (hold_ms, expiry_ms) = (millis(hold), millis(self.bridge.expiry));
        let submission =
            Submission { call, level: self.level, attested, holder, hold_ms, expiry_ms };
        let ticket = vault.submit(&submission).await?;
        Ok(Held::new(
            self,
            vault,
            ticket.id,
            holder,
            ticket.resumed.unwrap_or(submission.call),
            hold,
        ))
    }

    /// Takes over a parked request by its id.
    pub async fn resume(&self, id: RequestId, requester: Requester) -> Result<Held<'_>, Refusal> {
        let vault = self.bridge.vault.client().await?;
        let (holder, hold) = (Holder(RequestId::random()), self.bridge.hold);
        let target = (&self.target).into();
        let resumption =
            Resumption { requester, target, level: self.level, holder, hold_ms: millis(hold) };
        let call = vault.resume(id, &resumption).await?.resumed.ok_or_else(|| {
            sayso_protocol::Code::VaultUnavailable.because("The vault did not return the call.")
        })?;
        Ok(Held::new(self, vault, id, holder, call, hold))
    }

    /// Records a refusal that came before any request. It stands whether or not the vault hears.
    pub fn turn_away(&self, call: &Call, refusal: Refusal) -> Refusal {
        let refused = Refused { call: Terms::of(call), refusal: refusal.clone() };
        let vault = self.bridge.vault.clone();
        self.bridge
            .errands
            .spawn(async move { vault.client().await?.record_refusal(&refused).await });
        refusal
    }

    /// `None` means that the target is the same principal, and needs no attestation.
    async fn fresh(&self) -> Result<Option<Fresh>, Refusal> {
        match &self.attestor {
            Some(attestor) => attestor.fresh().await.map(Some),
            None => Ok(None),
        }
    }
}
