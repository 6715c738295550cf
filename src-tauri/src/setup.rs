//! From launch to a working inbox: the key, the bundled daemon, and pairing with its vault.

use std::sync::Arc;

use sayso_protocol::{Code, KeyKind, Refusal};
use sayso_signer::{Identity, Passphrase, check_keychain};
use sayso_vault_client::home::LocalVault;

use crate::app::App;
use crate::bundled;
use crate::state::Phase;

impl App {
    /// Goes as far as it can with no passphrase, and shows what is needed next.
    pub async fn start(self: Arc<Self>) {
        let phase = self.next_phase().await;
        let phase = phase.unwrap_or_else(|refusal| Phase::Problem { problem: refusal.into() });
        self.change(|state| state.phase = phase);
    }

    async fn next_phase(self: &Arc<Self>) -> Result<Phase, Refusal> {
        let Some(identity) = self.identity()? else {
            tokio::task::block_in_place(check_keychain)?;
            return Ok(Phase::Welcome { suggested_name: Identity::suggested_name() });
        };
        let local = self.start_daemon().await?;
        let vaults = self.pairings.vaults()?;
        match vaults.iter().find(|vault| vault.id() == local.key.id()) {
            None => {
                return Ok(Phase::Pair {
                    vault_changed: vaults.iter().any(|it| *it.url() == local.url),
                });
            }
            Some(vault) if *vault.url() != local.url => {
                self.pairings.moved(vault.id(), &local.url)?
            }
            Some(_) => {}
        }
        self.follow(self.pairings.vaults()?);
        Ok(Phase::Ready { key: identity.public.id(), approver: identity.name })
    }

    async fn start_daemon(&self) -> Result<LocalVault, Refusal> {
        bundled::sayso(&["serve", "--detach"]).await?;
        let local = self.home.local_vault().ok().flatten();
        local.ok_or_else(|| {
            Code::VaultUnavailable.because("The daemon started, and left no address.")
        })
    }

    /// Makes the key or unlocks it, and pairs it with this home's vault.
    pub async fn set_up(
        self: Arc<Self>,
        name: &str,
        passphrase: Passphrase,
    ) -> Result<(), Refusal> {
        let (identity, key) = match self.identity()? {
            Some(identity) => {
                let key = identity.unlock(passphrase).await?;
                (identity, key)
            }
            None => {
                passphrase.check_length()?;
                Identity::create(&self.home.folder("app"), KeyKind::Keychain, name, passphrase)
                    .await?
            }
        };
        let pair = async {
            let local = self.start_daemon().await?;
            // Only once the person has been told that the vault at this address is another one.
            if matches!(self.state.borrow().phase, Phase::Pair { vault_changed: true }) {
                let vaults = self.pairings.vaults()?;
                let mut replaced = vaults.iter().filter(|vault| *vault.url() == local.url);
                replaced.try_for_each(|vault| self.pairings.forget(vault.id()))?;
            }
            // The link comes down a pipe from the app's own child, so there is no code to compare.
            let link = bundled::sayso(&["pair", "--no-confirm"]).await?.parse()?;
            let claim = self.pairings.claim(link, &identity, &key).await?;
            if claim.needs_admin {
                self.change(|state| {
                    state.phase = Phase::AwaitingAdmin { code: claim.code.clone() }
                });
            }
            claim.finish(true).await
        };
        match pair.await {
            Ok(_) => {
                self.keep_key(Some(key));
                self.start().await;
            }
            Err(refusal) => {
                let problem = refusal.then("Your key is saved. Try again to pair it.").into();
                self.change(|state| state.phase = Phase::Problem { problem });
            }
        }
        Ok(())
    }
}
