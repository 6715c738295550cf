//! The valid tokens of HTTP callers, mirrored from the vault so that checking one needs no I/O.

use std::collections::HashMap;
use std::time::Duration;

use sayso_protocol::{Code, Digest, Refusal};
use tokio::sync::watch;

use crate::VaultSource;
use crate::mcp::Caller;

const RECONNECT: Duration = Duration::from_secs(1);

pub(super) struct Callers {
    vault: VaultSource,
    names: watch::Sender<HashMap<Digest, String>>,
    /// Held while the list is read, so that a flood of bad tokens is one question at a time.
    asking: tokio::sync::Mutex<()>,
}

impl Callers {
    pub fn new(vault: VaultSource) -> Self {
        Self { vault, names: Default::default(), asking: Default::default() }
    }

    pub async fn check(&self, token: Digest) -> Result<Caller, Refusal> {
        let known =
            || self.names.borrow().get(&token).map(|name| Caller { name: name.clone(), token });
        if let Some(caller) = known() {
            return Ok(caller);
        }
        // It may have been issued a moment ago.
        Box::pin(self.read()).await?;
        known().ok_or_else(|| Code::Unauthorized.because("The bearer token is not valid."))
    }

    pub async fn revoked(&self, token: Digest) {
        let _ = self.names.subscribe().wait_for(|names| !names.contains_key(&token)).await;
    }

    /// Follows the vault's list for ever. While the vault is down the last list stands, and only
    /// reads can use it.
    pub async fn follow(&self) -> ! {
        loop {
            let changed = async {
                let version = self.read().await?;
                let vault = self.vault.client().await?;
                while vault.callers(Some(version)).await?.version == version {}
                Ok::<_, Refusal>(())
            };
            if changed.await.is_err() {
                tokio::time::sleep(RECONNECT).await;
            }
        }
    }

    /// Reads are made in turn, so that an older list never replaces a newer one.
    async fn read(&self) -> Result<Digest, Refusal> {
        let _asking = self.asking.lock().await;
        let callers = self.vault.client().await?.callers(None).await?;
        self.names.send_replace(callers.tokens.into_iter().collect());
        Ok(callers.version)
    }
}
