//! `sayso://` links, and pairing with a vault. A link only ever makes an offer: it takes the
//! passphrase and a comparison of codes to pair.

use std::sync::Arc;

use sayso_protocol::{Code, Digest, Refusal};
use sayso_signer::{Claim, Passphrase};
use sayso_vault_client::Link;
use tokio::sync::oneshot;

use crate::app::App;
use crate::state::Phase;

#[derive(Default)]
pub struct Progress {
    /// A link that has arrived. It waits here while the app starts, or is set up.
    offered: Option<Link>,
    claim: Option<Arc<Claim>>,
    /// Dropping it stops the wait for the other end.
    waiting: Option<oneshot::Sender<()>>,
}

fn none_under_way() -> Refusal {
    Code::PairingFailed.because("No pairing is under way.")
}

impl App {
    /// Takes a link that the system delivered, or that was pasted.
    pub fn receive_link(&self, text: &str) -> Result<(), Refusal> {
        if let Some(id) = text.trim().strip_prefix("sayso://request/") {
            self.want(id.trim_end_matches('/').parse()?);
            return Ok(());
        }
        let link = text.parse()?;
        self.pairings.check(&link)?;
        self.pairing.lock().offered = Some(link);
        if matches!(self.state.borrow().phase, Phase::Ready { .. } | Phase::Offer { .. }) {
            self.offer().into_iter().for_each(|phase| self.enter(phase));
        }
        Ok(())
    }

    pub fn offer(&self) -> Option<Phase> {
        let Link(access) = self.pairing.lock().offered.clone()?;
        Some(Phase::Offer { address: access.url.authority().to_owned(), vault: access.key.id() })
    }

    /// `vault` is the one that the screen showed, in case another link has come since.
    pub async fn accept_offer(
        &self,
        vault: Digest,
        name: &str,
        passphrase: Passphrase,
    ) -> Result<(), Refusal> {
        let link =
            self.pairing.lock().offered.clone().filter(|Link(access)| access.key.id() == vault);
        let (link, identity) = (link.ok_or_else(none_under_way)?, self.identity()?);
        let claim =
            self.pairings.claim(link, name, &identity, &identity.unlock(passphrase).await?).await?;
        self.enter(Phase::Compare { code: claim.code.clone() });
        *self.pairing.lock() = Progress { claim: Some(Arc::new(claim)), ..Progress::default() };
        Ok(())
    }

    pub async fn confirm_code(self: Arc<Self>) -> Result<(), Refusal> {
        let claim = self.pairing.lock().claim.clone().ok_or_else(none_under_way)?;
        match self.complete(claim).await {
            Ok(_) => self.start().await,
            Err(refusal) => {
                self.enter(Phase::Problem { title: "Nothing was paired", problem: refusal.into() })
            }
        }
        Ok(())
    }

    /// Agrees to the code and waits for the rest. False if the person gave up first.
    pub async fn complete(&self, claim: Arc<Claim>) -> Result<bool, Refusal> {
        let (waiting, given_up) = oneshot::channel();
        {
            let mut progress = self.pairing.lock();
            (progress.claim, progress.waiting) = (Some(claim.clone()), Some(waiting));
        }
        claim.answer(true).await?;
        self.enter(Phase::Waiting { code: claim.code.clone(), needs_admin: claim.needs_admin });
        let result = tokio::select! {
            paired = claim.finish() => paired.map(|_| true),
            _ = given_up => Ok(false),
        };
        self.pairing.lock().claim = None;
        result
    }

    pub async fn use_recovery_key(&self, typed: &str) -> Result<(), Refusal> {
        let claim = self.pairing.lock().claim.clone().ok_or_else(none_under_way)?;
        claim.vouch(&typed.parse()?).await.map_err(|refusal| match refusal.code {
            Code::UnknownKey => Code::UnknownKey
                .because("This vault does not know that recovery key.")
                .then("Check it for slips."),
            _ => refusal,
        })
    }

    pub async fn cancel_pairing(self: Arc<Self>) {
        let Progress { claim, .. } = std::mem::take(&mut *self.pairing.lock());
        if let Some(claim) = claim {
            // If the vault does not hear this, the link runs out by itself.
            tokio::spawn(async move { claim.answer(false).await });
        }
        self.start().await;
    }

    pub async fn unpair(self: Arc<Self>, vault: Digest) -> Result<(), Refusal> {
        self.pairings.forget(vault)?;
        self.start().await;
        Ok(())
    }
}
