//! Asking the person for a passphrase, or for a yes.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sayso_protocol::{Code, Refusal};
use sayso_signer::Passphrase;
use zeroize::Zeroizing;

#[derive(clap::Args, Default)]
pub struct PassphraseSource {
    /// Read the passphrase from the first line of a file, and not from the terminal.
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

impl From<Option<PathBuf>> for PassphraseSource {
    fn from(passphrase_file: Option<PathBuf>) -> Self {
        Self { passphrase_file }
    }
}

impl PassphraseSource {
    pub fn is_typed(&self) -> bool {
        self.passphrase_file.is_none()
    }

    /// Someone who is typing gets three tries.
    pub async fn with<T>(&self, step: impl AsyncFn(Passphrase) -> Result<T, Refusal>) -> Result<T> {
        for _ in 0..if self.is_typed() { 2 } else { 0 } {
            match step(self.existing()?).await {
                Err(Refusal { code: Code::WrongPassphrase, cause, .. }) => eprintln!("{cause}"),
                result => return Ok(result?),
            }
        }
        Ok(step(self.existing()?).await?)
    }

    fn existing(&self) -> Result<Passphrase> {
        let Some(file) = &self.passphrase_file else { return typed("Passphrase: ") };
        let text = std::fs::read_to_string(file)
            .with_context(|| format!("Cannot read {}", file.display()))?;
        let text = Zeroizing::new(text);
        let line = text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        ensure!(!line.is_empty(), "The first line of {} is empty.", file.display());
        Ok(line.to_owned().into())
    }

    pub fn chosen(&self) -> Result<Passphrase> {
        if !self.is_typed() {
            return self.existing();
        }
        eprintln!("Choose a passphrase for this signer's key. It cannot be recovered.");
        let passphrase = typed("New passphrase: ")?;
        passphrase.check_length()?;
        ensure!(
            typed("Once more: ")? == passphrase,
            "The passphrases differ. Nothing was changed."
        );
        Ok(passphrase)
    }
}

fn typed(prompt: &str) -> Result<Passphrase> {
    let typed = rpassword::prompt_password(prompt);
    Ok(typed
        .context("There is no terminal to type the passphrase in; use --passphrase-file")?
        .into())
}

/// One typed line, or `None` at the end of the input.
pub fn answer(prompt: &str) -> Result<Option<String>> {
    eprint!("{prompt}");
    std::io::stderr().flush()?;
    Ok(std::io::stdin().lines().next().transpose()?.map(|line| line.trim().to_owned()))
}

/// Anything but a yes, the end of the input included, is a no.
pub fn confirm(question: &str) -> Result<bool> {
    let answer = answer(&format!("{question} [y/N] "))?.unwrap_or_default();
    Ok(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}
