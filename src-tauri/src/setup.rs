//! From launch to a working inbox: the key, the bundled daemon, and pairing with its vault.

use std::sync::Arc;

use sayso_protocol::{Code, KeyKind, Refusal};
use sayso_signer::{Identity, Passphrase, check_keychain};
use sayso_vault_client::home::LocalVault;

use crate::app::App;
use crate::bundled;
use crate::state::Phase;

const LOCAL_NAME: &str = "This computer";

impl App {
    /// Goes as far as it can with no passphrase, and shows what is needed next.
    pub async fn start(self: Arc<Self>) {
        let phase = self.next_phase(self.start_daemon()).await;
        self.enter(phase.unwrap_or_else(Self::cannot_start));
    }

    /// The same for an app that has started itself again, whose daemon is running. Starting that
    /// would fail on a half-edited sayso.toml. Returns whether the app is ready.
    pub async fn resume(self: Arc<Self>) -> bool {
        let phase = self.next_phase(async { self.local_vault() }).await;
        let is_ready = matches!(phase, Ok(Phase::Ready { .. }));
        self.enter(phase.unwrap_or_else(Self::cannot_start));
        is_ready
    }

    fn cannot_start(refusal: Refusal) -> Phase {
        Phase::Problem { title: "Sayso cannot start yet", problem: refusal.into() }
    }

    async fn next_phase(
        self: &Arc<Self>,
        daemon: impl Future<Output = Result<LocalVault, Refusal>>,
    ) -> Result<Phase, Refusal> {
        self.load_settings()?;
        let Some(identity) = Identity::load(&self.folder)? else {
            tokio::task::block_in_place(check_keychain)?;
            return Ok(Phase::Welcome { suggested_name: Identity::suggested_name() });
        };
        let vaults = self.pairings.vaults()?;
        let local = match daemon.await {
            Ok(local) => local,
            // Other vaults' requests must still come through. This one shows as unreachable.
            Err(refusal) => self.local_vault().ok().filter(|_| vaults.len() > 1).ok_or(refusal)?,
        };
        match vaults.iter().find(|vault| vault.id() == local.key.id()) {
            None => {
                return Ok(Phase::Pair {
                    vault_changed: vaults.iter().any(|it| it.name == LOCAL_NAME),
                });
            }
            Some(vault) if *vault.url() != local.url => {
                self.pairings.moved(vault.id(), &local.url)?
            }
            Some(_) => {}
        }
        self.follow(Some(local.key.id()))?;
        Ok(self.offer().unwrap_or(Phase::Ready { approver: identity.name }))
    }

    async fn start_daemon(&self) -> Result<LocalVault, Refusal> {
        bundled::sayso(&["serve", "--detach"]).await?;
        self.local_vault()
    }

    fn local_vault(&self) -> Result<LocalVault, Refusal> {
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
        wants_recovery: bool,
    ) -> Result<(), Refusal> {
        let (identity, key) = match Identity::load(&self.folder)? {
            Some(identity) => {
                let key = identity.unlock(passphrase.clone()).await?;
                (identity, key)
            }
            None => {
                passphrase.check_length()?;
                Identity::create(&self.folder, KeyKind::Keychain, name, passphrase.clone()).await?
            }
        };
        let pair = async {
            let local = self.start_daemon().await?.key.id();
            // Only once the person has been told that this computer's vault is another one.
            if matches!(self.state.borrow().phase, Phase::Pair { vault_changed: true }) {
                let vaults = self.pairings.vaults()?;
                vaults
                    .iter()
                    .filter(|it| it.name == LOCAL_NAME)
                    .try_for_each(|it| self.pairings.forget(it.id()))?;
            }
            // The link comes down a pipe from the app's own child, so there is no code to compare.
            let link = bundled::sayso(&["pair", "--no-confirm"]).await?.parse()?;
            let claim = Arc::new(self.pairings.claim(link, LOCAL_NAME, &identity, &key).await?);
            if !self.complete(claim.clone()).await? {
                return Ok(());
            }
            self.keep_key(key);
            if !wants_recovery || claim.needs_admin {
                self.clone().start().await;
                return Ok(());
            }
            self.follow(Some(local))?;
            self.add_recovery_key(local, passphrase).await
        };
        if let Err(refusal) = pair.await {
            self.enter(Self::cannot_start(refusal.then("Your key is saved. Try again.")));
        }
        Ok(())
    }
}
