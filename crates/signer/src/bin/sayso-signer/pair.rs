//! `pair` and `unpair`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use sayso_protocol::KeyKind;
use sayso_signer::{Identity, RecoveryKey};
use sayso_vault_client::Link;

use crate::Signer;
use crate::prompt::{PassphraseSource, confirm};

#[derive(clap::Args)]
pub struct Args {
    /// The sayso://pair link that `sayso pair` printed. Put it in quotes.
    link: String,
    /// Do not ask whether the short codes match.
    #[arg(long)]
    yes: bool,
    /// Your name, as the vault and its log will show it. The default is your login name.
    #[arg(long)]
    name: Option<String>,
    /// Let yourself in with the recovery key in this file, in place of an admin.
    #[arg(long, value_name = "FILE")]
    recovery_file: Option<PathBuf>,
    #[command(flatten)]
    passphrase: PassphraseSource,
}

pub async fn pair(signer: &Signer, args: Args) -> Result<()> {
    let link: Link = args.link.parse()?;
    signer.pairings.check(&link)?;
    let read = |file: PathBuf| {
        std::fs::read_to_string(&file).with_context(|| format!("Cannot read {}", file.display()))
    };
    let recovery = args
        .recovery_file
        .map(read)
        .transpose()?
        .map(|text| text.parse::<RecoveryKey>())
        .transpose()?;
    let (identity, key) = match Identity::load(&signer.folder)? {
        Some(identity) => {
            let key = args.passphrase.with(async |given| identity.unlock(given).await).await?;
            (identity, key)
        }
        None => {
            let name = args.name.unwrap_or_else(Identity::suggested_name);
            Identity::create(
                &signer.folder,
                KeyKind::SoftwarePasskey,
                &name,
                args.passphrase.chosen()?,
            )
            .await?
        }
    };

    let claim = signer.pairings.claim(link, "", &identity, &key).await?;
    drop(key);
    eprintln!("The short code is {}", claim.code);
    let codes_match = args.yes || confirm("Does the other end show the same code?")?;
    claim.answer(codes_match).await?;
    if let Some(recovery) = recovery.filter(|_| codes_match && claim.needs_admin) {
        claim.vouch(&recovery).await?;
    } else if codes_match && claim.needs_admin {
        eprintln!("This vault already has an approver. Waiting for its admin to approve you…");
    } else if codes_match && !args.yes {
        eprintln!("Waiting for the other end to confirm too…");
    }
    println!("Paired with {}", claim.finish().await?.url());
    Ok(())
}

pub fn unpair(signer: &Signer, url: &url::Url) -> Result<()> {
    let vault = signer.vaults()?.into_iter().find(|vault| vault.url() == url);
    signer
        .pairings
        .forget(vault.with_context(|| format!("This signer is not paired with {url}"))?.id())?;
    println!("Unpaired from {url}");
    Ok(())
}
