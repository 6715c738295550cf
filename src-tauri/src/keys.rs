//! The person's keys: locking, the passphrase, and adding a passkey or a recovery key.

use std::sync::Arc;
use std::time::Duration;

use sayso_protocol::trust::Enrolment;
use sayso_protocol::{Code, Digest, Refusal};
use sayso_signer::{Passkey, Passphrase, RecoveryKey, Unlocked};

use crate::app::App;
use crate::state::Phase;

/// Timers stand still during sleep, so an unlocked key's idle time is looked at this often.
const LOOK_AGAIN: Duration = Duration::from_secs(20);

impl App {
    pub fn keep_key(self: &Arc<Self>, key: Unlocked) {
        let key = Arc::new(key);
        let (app, kept) = (self.clone(), Arc::downgrade(&key));
        self.session.lock().unlock(key);
        self.change(|state| state.unlocked = true);
        // It watches this unlocking only. A later one has a watcher of its own.
        tokio::spawn(async move {
            while kept.strong_count() > 0 {
                let left = app.session.lock().time_left(app.idle_limit());
                match left {
                    Some(left) => tokio::time::sleep(left.min(LOOK_AGAIN)).await,
                    None => return app.lock(),
                }
            }
        });
    }

    pub fn key(&self) -> Result<Arc<Unlocked>, Refusal> {
        let key = self.session.lock().key(self.idle_limit());
        key.ok_or_else(|| {
            self.lock();
            Code::KeyLocked.because("Your key is locked.")
        })
    }

    pub fn lock(&self) {
        self.session.lock().lock();
        self.change(|state| state.unlocked = false);
    }

    pub async fn change_passphrase(&self, old: Passphrase, new: Passphrase) -> Result<(), Refusal> {
        new.check_length()?;
        let identity = self.identity()?;
        identity.change_passphrase(&self.folder, identity.unlock(old).await?, new).await
    }

    /// Returns the code for an admin to compare, unless the person is one and it is enrolled.
    pub async fn add_passkey(
        &self,
        vault: Digest,
        passphrase: Passphrase,
    ) -> Result<Option<String>, Refusal> {
        let (identity, vault) = (self.identity()?, self.vault(vault)?);
        // A wrong passphrase is found before the browser opens.
        identity.unlock(passphrase.clone()).await?;
        let enrol = async |passkey: Passkey| {
            let is_enrolled =
                vault.add_key(passkey.public(), &identity, passphrase.clone()).await?;
            Ok::<_, Refusal>((!is_enrolled).then(|| Enrolment::code_of(&passkey.public())))
        };
        if let Some(passkey) = Passkey::load(&self.folder)? {
            match enrol(passkey).await {
                // It has been revoked, so a new one takes its place.
                Err(refusal) if refusal.code == Code::UnknownKey => {}
                done => return done,
            }
        }
        enrol(Passkey::create(&self.folder, &identity.name).await?).await
    }

    pub async fn add_recovery_key(
        &self,
        vault: Digest,
        passphrase: Passphrase,
    ) -> Result<(), Refusal> {
        let recovery = RecoveryKey::random();
        self.vault(vault)?.add_key(recovery.public(), &self.identity()?, passphrase).await?;
        self.enter(Phase::Recovery { key: recovery.expose() });
        Ok(())
    }

    /// For a forgotten passphrase: back to the first screen, to make a new key.
    pub fn start_over(&self) -> Result<(), Refusal> {
        let identity = self.identity()?;
        identity.retire(&self.folder)?;
        self.lock();
        self.enter(Phase::Welcome { suggested_name: identity.name });
        Ok(())
    }
}
