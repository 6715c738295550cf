//! The vaults that a signer is paired with, and pairing with another.

use std::path::{Path, PathBuf};

use sayso_protocol::{Code, Digest, Refusal, random};
use sayso_vault_client::api::{self, Answer, Pairing};
use sayso_vault_client::{Access, Client, Link, home};

use crate::{Identity, Unlocked, Vault, storage_failed};

/// The file of paired vaults, each with its pinned key.
#[derive(Clone)]
pub struct Pairings {
    folder: PathBuf,
}

/// A link that this signer has used up. Nothing is paired until both ends agree on the code.
#[must_use]
pub struct Claim {
    pub code: String,
    /// The vault already has an approver, so an admin must approve this one.
    pub needs_admin: bool,
    pairings: Pairings,
    link: Digest,
    client: Client,
}

impl Pairings {
    pub fn of(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    pub fn vaults(&self) -> Result<Vec<Vault>, Refusal> {
        Ok(self.read()?.into_iter().map(Vault::new).collect())
    }

    /// Stops showing a vault's requests here. The key stays enrolled there.
    pub fn forget(&self, vault: Digest) -> Result<(), Refusal> {
        self.change(|all| all.retain(|access| access.key.id() != vault))
    }

    /// Notes a paired vault's new address. Its pinned key stays as it is.
    pub fn moved(&self, vault: Digest, url: &url::Url) -> Result<(), Refusal> {
        self.change(|all| {
            all.iter_mut().filter(|it| it.key.id() == vault).for_each(|it| it.url = url.clone())
        })
    }

    /// A link never replaces a pin.
    pub fn check(&self, Link(link): &Link) -> Result<(), Refusal> {
        if self.read()?.iter().any(|paired| paired.url == link.url && paired.key != link.key) {
            let url = &link.url;
            return Err(Code::VaultKeyChanged
                .because(format!(
                    "This signer is paired with {url} under another key than the link's."
                ))
                .then("If that vault was replaced on purpose, unpair from it first."));
        }
        Ok(())
    }

    pub async fn claim(
        &self,
        link: Link,
        identity: &Identity,
        key: &Unlocked,
    ) -> Result<Claim, Refusal> {
        self.check(&link)?;
        let Link(access) = link;
        let (link, nonce) = (access.token.digest(), Digest(random()));
        let proof =
            key.prove(Link::possession_bytes(&access.key, key.id(), link).as_bytes()).await?;
        let claim =
            api::Claim { name: identity.name.clone(), key: key.public().clone(), nonce, proof };
        let api::Claimed { token, needs_admin } =
            Client::new(access.clone()).claim_link(&claim).await?;
        Ok(Claim {
            code: Link::short_code(&access.key, key.id(), link, nonce),
            needs_admin,
            pairings: self.clone(),
            link,
            client: Client::new(Access { token, ..access }),
        })
    }

    fn read(&self) -> Result<Vec<Access>, Refusal> {
        Ok(home::read_json(&self.file()).map_err(storage_failed)?.unwrap_or_default())
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Access>)) -> Result<(), Refusal> {
        let _lock = home::lock(&self.folder).map_err(storage_failed)?;
        let mut all = self.read()?;
        change(&mut all);
        home::write_json(&self.file(), &all).map_err(storage_failed)
    }

    fn file(&self) -> PathBuf {
        self.folder.join("vaults.json")
    }
}

impl Claim {
    /// Gives this end's answer, then waits for the other end's, and for an admin if one is needed.
    /// If this is cut short after the key was enrolled, a new link pairs it with no admin.
    pub async fn finish(self, codes_match: bool) -> Result<Vault, Refusal> {
        self.client.answer_pairing(self.link, &Answer { matches: codes_match }).await?;
        let mut stage = Pairing::Unclaimed;
        while !matches!(stage, Pairing::Enrolled) {
            stage = self.client.pairing(self.link, &stage).await?;
        }
        let access = self.client.access();
        self.pairings.change(|all| {
            all.retain(|paired| paired.key != access.key);
            all.push(access.clone());
        })?;
        Ok(Vault::new(access.clone()))
    }
}
