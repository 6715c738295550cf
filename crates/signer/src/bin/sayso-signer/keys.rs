//! `key`, `passphrase` and `recovery-key`.

use anyhow::Result;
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
    let (identity, vaults, recovery) =
        (signer.identity()?, signer.vaults()?, RecoveryKey::random());
    let passphrase =
        source.with(async |given| identity.unlock(given.clone()).await.map(|_| given)).await?;
    eprintln!("Keep this away from this computer. With it, an admin can enrol a new key:");
    println!("{}", recovery.expose());
    for vault in vaults {
        let is_enrolled = vault.add_key(recovery.public(), &identity, passphrase.clone()).await?;
        eprintln!(
            "{}: {}",
            vault.url(),
            if is_enrolled { "enrolled" } else { "waiting for an admin" }
        );
    }
    Ok(())
}
