//! From an approval to a call that may be sent: freshness again, then spending it at the vault.

use sayso_attest::{Deadline, Fresh};
use sayso_protocol::{
    Call, Code, Digest, Grant, Principal, Refusal, RequestId, Statement, Terms, Timestamp,
};
use sayso_vault_client::api::{Outcome, Redemption, Report};
use serde::Serialize;

use super::holding::{Approved, Held};
use super::{Dispatch, Waiter};

/// A spent approval. Its call may be sent once, and the vault is told what came of it.
#[must_use]
pub(crate) struct Redeemed<'g> {
    held: Held<'g>,
    grant: String,
    fresh: Option<Fresh>,
    dispatch: Dispatch,
}

/// What a result carries as `sayso/receipt`.
#[derive(Serialize)]
pub(crate) struct Receipt {
    id: RequestId,
    principal: Principal,
    /// Absent when the target is the same principal.
    #[serde(skip_serializing_if = "Option::is_none")]
    attestation_expires_at: Option<Timestamp>,
}

impl<'g> Approved<'g> {
    /// `caller` is the digest of an HTTP caller's token. Until the vault has spent the approval, a
    /// refusal leaves it usable.
    pub async fn redeem(
        self,
        caller: Option<Digest>,
        waiter: &Waiter,
    ) -> Result<Redeemed<'g>, Refusal> {
        let Self(held) = self;
        let fresh = match held.gate.fresh().await {
            _ if waiter.cancelled.is_cancelled() => return Err(held.withdraw(None).await),
            Ok(fresh) => fresh,
            Err(refusal) => return Err(held.park(Some(refusal)).await),
        };

        let clock = &held.gate.bridge.clock;
        let asked = clock.read();
        let redemption = Redemption { holder: held.holder, call: Terms::of(&held.call), caller };
        let grant = match held.vault.redeem(held.id, &redemption).await {
            Ok(granted) => granted.grant,
            Err(refusal) => {
                // The vault may have spent it and its answer been lost. At most one of these holds.
                held.report(Outcome::NotSent);
                return Err(held.park(Some(refusal)).await);
            }
        };

        let cleared = async {
            // The vault's clock may differ from this one, so only the grant's length of life counts.
            let deadline: Deadline = asked.deadline_in(held.check_grant(&grant, &redemption.call)?);
            match fresh {
                Some(fresh) if !fresh.holds(clock.read()) => {
                    Ok((deadline, held.gate.fresh().await?))
                }
                fresh => Ok::<_, Refusal>((deadline, fresh)),
            }
        };
        match cleared.await {
            Ok((deadline, fresh)) => {
                let dispatch = Dispatch::signed(clock.clone(), deadline, fresh);
                Ok(Redeemed { held, grant, fresh, dispatch })
            }
            Err(refusal) => {
                held.report(Outcome::NotSent);
                Err(refusal.about(held.id))
            }
        }
    }
}

impl Held<'_> {
    /// Checks that what was signed is what is about to be sent, and returns the grant's life.
    fn check_grant(&self, token: &str, call: &Terms) -> Result<std::time::Duration, Refusal> {
        let grant = Grant::open(token, &self.vault.access().key, &self.gate.target.principal)?;
        if grant.jti != self.id
            || grant.approvals.is_empty()
            || self.call.target != self.gate.target
        {
            return Err(Code::InvalidGrant.because("The grant is not for this request."));
        }
        for approval in &grant.approvals {
            Statement::parse(&approval.statement)?.call.cover(call)?;
        }
        Ok(grant.expires_at().since(grant.issued_at()))
    }

    /// The caller does not wait for this. If it is lost, the vault has the outcome as unknown.
    fn report(&self, outcome: Outcome) {
        let (vault, id, report) =
            (self.vault.clone(), self.id, Report { holder: self.holder, outcome });
        self.gate.bridge.errands.spawn(async move { vault.report(id, &report).await });
    }
}

impl Redeemed<'_> {
    pub fn call(&self) -> &Call {
        &self.held.call
    }

    pub fn dispatch(&self) -> Dispatch {
        self.dispatch.clone()
    }

    /// The grant is for a guard, so it goes only to a target that is attested.
    pub fn grant(&self) -> Option<&str> {
        self.fresh.map(|_| self.grant.as_str())
    }

    /// Ends the request, given the failure that the back saw, if any.
    pub fn finish(self, outcome: Outcome, failure: Option<&Refusal>) -> Receipt {
        let gate = self.held.gate;
        if let (Some(attestor), Some(Refusal { code: Code::TargetRefused, .. })) =
            (&gate.attestor, failure)
        {
            attestor.forget();
        }
        self.held.report(outcome);
        Receipt {
            id: self.held.id,
            principal: gate.target.principal.clone(),
            attestation_expires_at: self.fresh.map(|fresh| fresh.attested().expires_at),
        }
    }
}

impl Receipt {
    pub fn id(&self) -> RequestId {
        self.id
    }
}
