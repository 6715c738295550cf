//! `key`, `passphrase` and `recovery-key`.

use anyhow::{Result, ensure};
use sayso_signer::RecoveryKey;

use crate::Signer;
use crate::prompt::PassphraseSource;

pub fn print_id(signer: &Signer) -> Result<()> {
    println!("{}", signer.identity()?.public.id());
    Ok(())
}

pub async fn change_passphrase(
    signer: &Signer,
    old: &PassphraseSource,
    new: &PassphraseSource,
) -> Result<()> {
    let identity = signer.identity()?;
    let key = old.with(async |given| identity.unlock(given).await).await?;
    identity.change_passphrase(&signer.folder, key, new.chosen()?).await?;
    eprintln!("The passphrase is changed.");
    Ok(())
}

/// The key is printed before any vault is told of it, so that none can hold one which nobody has seen.
pub async fn make_recovery_key(signer: &Signer, source: &PassphraseSource) -> Result<()> {
    let (identity, recovery, mut vaults) = (signer.identity()?, RecoveryKey::random(), vec![]);
    for vault in signer.vaults()? {
        if vault.own_keys().await?.iter().any(|key| key.admin) {
            vaults.push(vault);
        }
    }
    ensure!(
        !vaults.is_empty(),
        "Only an admin has a recovery key. An admin lets anyone else back in."
    );
    let passphrase =
        source.with(async |given| identity.unlock(given.clone()).await.map(|_| given)).await?;
    eprintln!("Keep this away from this computer. It lets in a new key of yours:");
    println!("{}", recovery.expose());
    for vault in vaults {
        vault.add_key(recovery.public(), &identity, passphrase.clone()).await?;
        eprintln!("Enrolled at {}", vault.url());
    }
    Ok(())
}
