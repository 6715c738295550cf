//! A paired vault's requests: reading one raw, working out its review and digests here, and deciding.

use std::time::SystemTime;

use futures_util::Stream;
use sayso_protocol::{
    Approval, Code, Digest, Kind, Level, Refusal, Request, RequestId, Statement, Terms,
};
use sayso_review::Review;
use sayso_vault_client::api::{Denial, Entry, Event};
use sayso_vault_client::{Access, Client};

use crate::{Identity, Passphrase, Unlocked};

#[derive(Clone)]
pub struct Vault(Client);

/// A request as this signer parsed it. Its review and its statement come from the same value.
pub struct Opened {
    vault: Vault,
    request: Request,
    terms: Terms,
}

impl Vault {
    pub(crate) fn new(access: Access) -> Self {
        Self(Client::new(access))
    }

    /// The digest of the key that was pinned at pairing, whatever the vault says of itself.
    pub fn id(&self) -> Digest {
        self.0.access().key.id()
    }

    pub fn url(&self) -> &url::Url {
        &self.0.access().url
    }

    pub async fn inbox(&self) -> Result<Vec<Entry>, Refusal> {
        self.0.inbox().await
    }

    pub async fn history(&self) -> Result<Vec<Entry>, Refusal> {
        self.0.history().await
    }

    pub async fn events(&self) -> Result<impl Stream<Item = Event> + Send + use<>, Refusal> {
        self.0.events().await
    }

    pub async fn open(&self, id: RequestId) -> Result<Opened, Refusal> {
        let request = self.0.undecided(id).await?;
        if request.id != id {
            return Err(Code::InvalidRequest
                .because("The vault sent another request than the one asked for."));
        }
        Ok(Opened { vault: self.clone(), terms: Terms::of(&request.call), request })
    }

    /// Denying needs no key: it can only stop things.
    pub async fn deny(&self, id: RequestId, reason: Option<String>) -> Result<(), Refusal> {
        self.0.deny(id, &Denial { reason }).await
    }
}

impl Opened {
    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn vault(&self) -> &Vault {
        &self.vault
    }

    pub fn review(&self) -> Result<Review, Refusal> {
        Review::of(&self.request.call)
    }

    /// A warning if the vault says that this very call has been sent lately.
    pub async fn repeat_warning(&self) -> Result<Option<String>, Refusal> {
        let twin = self.vault.0.twin(self.request.id).await?;
        Ok(twin.map(|twin| sayso_review::repeat_warning(twin.succeeded, twin.seconds_ago)))
    }

    /// Names everything that an approval of this request would cover.
    pub fn digest(&self) -> Digest {
        Digest::of_value(&(self.vault.id(), self.request.id, &self.terms, self.request.expires_at))
    }

    pub fn level(&self) -> Level {
        if self.request.call.kind == Kind::Trust { Level::Verified } else { self.request.level }
    }

    /// Approves at the level `click`.
    pub async fn approve(&self, key: &Unlocked) -> Result<(), Refusal> {
        if self.level() > Level::Click {
            return Err(Code::KeyLocked.because("This request needs the passphrase."));
        }
        self.sign(key, Level::Click).await
    }

    /// Approves at the level `verified`, which only a passphrase given for this request can reach.
    pub async fn approve_verified(
        &self,
        identity: &Identity,
        passphrase: Passphrase,
    ) -> Result<Unlocked, Refusal> {
        let key = identity.unlock(passphrase).await?;
        self.sign(&key, Level::Verified).await.map(|()| key)
    }

    async fn sign(&self, key: &Unlocked, level: Level) -> Result<(), Refusal> {
        let (vault, now) = (self.vault.id(), SystemTime::now().into());
        let statement =
            Statement::new(vault, &self.request, self.terms.clone(), key.id(), level, now)
                .canonical();
        let proof = key.prove(statement.as_bytes()).await?;
        self.vault.0.approve(self.request.id, &Approval { statement, proof }).await
    }
}
