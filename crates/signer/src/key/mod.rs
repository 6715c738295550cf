//! An approver's key. The only way to an [`Unlocked`] one is through its passphrase.

mod browser;
mod keychain;
mod recovery;
mod seal;
mod software_passkey;

use std::path::{Path, PathBuf};

use ed25519_dalek::{Signer, SigningKey};
use sayso_protocol::limits::{NAME_CHARS, check_length};
use sayso_protocol::{ApproverKey, Base64, Code, Digest, KeyKind, Proof, Refusal, random};
use sayso_vault_client::home;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

pub use browser::Passkey;
pub use keychain::check_keychain;
pub use recovery::RecoveryKey;
pub use seal::Passphrase;
use seal::{Sealed, damaged};

use crate::storage_failed;

/// Who the approver is, and where their sealed key lies. Nothing here can sign.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub public: ApproverKey,
    /// Absent when the sealed key is in the keychain.
    sealed: Option<Sealed>,
}

/// A private key in memory, which is wiped when this is dropped.
pub struct Unlocked {
    public: ApproverKey,
    id: Digest,
    secret: Zeroizing<Vec<u8>>,
    /// Deriving it from the secret takes as long as a signature does.
    ed25519: Option<Box<SigningKey>>,
}

fn file(folder: &Path) -> PathBuf {
    folder.join("key.json")
}

impl Identity {
    pub fn load(folder: &Path) -> Result<Option<Self>, Refusal> {
        home::read_json(&file(folder)).map_err(storage_failed)
    }

    /// The person's login name.
    pub fn suggested_name() -> String {
        let set = |name| std::env::var(name).ok().filter(|name| !name.is_empty());
        set("USER").or_else(|| set("USERNAME")).unwrap_or_else(|| "Me".into())
    }

    /// Makes a key and stores it sealed. An existing key is never replaced.
    pub async fn create(
        folder: &Path,
        kind: KeyKind,
        name: &str,
        passphrase: Passphrase,
    ) -> Result<(Self, Unlocked), Refusal> {
        let name = name.trim().to_owned();
        check_length("name", &name, NAME_CHARS / 4)?;
        if name.is_empty() {
            return Err(Code::InvalidRequest.because("The approver needs a name."));
        }
        let (public, secret) = match kind {
            KeyKind::Keychain => {
                let seed = Zeroizing::new(random());
                (ApproverKey::Keychain(ed25519_public(&seed)), Zeroizing::new(seed.to_vec()))
            }
            KeyKind::Passkey | KeyKind::Recovery => {
                return Err(Code::WrongKeyKind
                    .because("A signer's own key is one that a passphrase seals."));
            }
            KeyKind::SoftwarePasskey => {
                let (registration, secret) = software_passkey::create(&name).await?;
                (ApproverKey::SoftwarePasskey(registration), secret)
            }
        };
        let folder = folder.to_owned();
        blocking(move || {
            let _lock = home::lock(&folder).map_err(storage_failed)?;
            if Self::load(&folder)?.is_some() {
                return Err(Code::InvalidRequest
                    .because("This signer already has a key.")
                    .then("Start it again."));
            }
            let key = Unlocked::new(public, secret);
            Ok((Self::store(&folder, name, &key, &passphrase)?, key))
        })
        .await
    }

    /// Seals the same key under another passphrase, in one step, so every pairing stays as it is.
    pub async fn change_passphrase(
        &self,
        folder: &Path,
        key: Unlocked,
        new: Passphrase,
    ) -> Result<(), Refusal> {
        let (folder, name) = (folder.to_owned(), self.name.clone());
        blocking(move || Self::store(&folder, name, &key, &new).map(drop)).await
    }

    fn store(
        folder: &Path,
        name: String,
        key: &Unlocked,
        passphrase: &Passphrase,
    ) -> Result<Self, Refusal> {
        let mut sealed = Some(Sealed::new(&key.secret, key.id, passphrase)?);
        if let Some(sealed) = sealed.take_if(|_| key.public.kind() == KeyKind::Keychain) {
            keychain::store(key.id, &sealed)?;
        }
        let identity = Self { name, public: key.public.clone(), sealed };
        home::write_json(&file(folder), &identity).map_err(storage_failed)?;
        Ok(identity)
    }

    /// Sets this key and its pairings aside, so that a new key can be made. Nothing is deleted.
    pub fn retire(&self, folder: &Path) -> Result<(), Refusal> {
        let aside = folder.join(format!("retired-{:.12}", self.public.id().to_string()));
        let set_aside = |name: &&str| std::fs::rename(folder.join(name), aside.join(name));
        home::private_folder(&aside).map_err(storage_failed)?;
        ["vaults.json", "passkey.json", "key.json"]
            .iter()
            .filter(|name| folder.join(name).exists())
            .try_for_each(set_aside)
            .map_err(storage_failed)
    }

    pub async fn unlock(&self, passphrase: Passphrase) -> Result<Unlocked, Refusal> {
        let Self { public, sealed, .. } = self.clone();
        blocking(move || {
            let id = public.id();
            let secret = sealed.map_or_else(|| keychain::fetch(id), Ok)?.open(id, &passphrase)?;
            Ok(Unlocked::new(public, secret))
        })
        .await
    }
}

impl Unlocked {
    fn new(public: ApproverKey, secret: Zeroizing<Vec<u8>>) -> Self {
        let is_ed25519 = matches!(public.kind(), KeyKind::Keychain | KeyKind::Recovery);
        let seed = secret.as_array().filter(|_| is_ed25519);
        let ed25519 = seed.map(|seed| Box::new(SigningKey::from_bytes(seed)));
        Self { id: public.id(), public, secret, ed25519 }
    }

    pub fn id(&self) -> Digest {
        self.id
    }

    pub(crate) fn public(&self) -> &ApproverKey {
        &self.public
    }

    pub(crate) async fn prove(&self, bytes: &[u8]) -> Result<Proof, Refusal> {
        Ok(match &self.public {
            ApproverKey::Keychain(_) | ApproverKey::Recovery(_) => {
                let key = self.ed25519.as_ref().ok_or_else(|| damaged("it is not 32 bytes"))?;
                Proof::Ed25519(Base64(key.sign(bytes).to_vec()))
            }
            ApproverKey::SoftwarePasskey(registration) | ApproverKey::Passkey(registration) => {
                Proof::Webauthn(
                    software_passkey::assert(registration, &self.secret, Digest::of(bytes)).await?,
                )
            }
        })
    }
}

fn ed25519_public(seed: &[u8; 32]) -> Base64 {
    Base64(SigningKey::from_bytes(seed).verifying_key().to_bytes().to_vec())
}

/// Argon2 is slow on purpose, and a keychain may wait for the person.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.map_err(|error| Code::Internal.because(format!("The signer failed: {error}.")))?
}
