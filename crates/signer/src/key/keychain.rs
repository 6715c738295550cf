//! The OS keychain. On Linux and Windows any program of the same user can read it, so only a sealed
//! key is ever put there.

use keyring::Entry;
use sayso_protocol::{Code, Digest, Refusal, json};

use super::seal::{Sealed, damaged};

const SERVICE: &str = "Sayso";

/// The answer is kept for the life of the process. This blocks.
pub fn check_keychain() -> Result<(), Refusal> {
    Entry::store_status().as_ref().copied().map_err(unavailable)
}

pub(super) fn store(key: Digest, sealed: &Sealed) -> Result<(), Refusal> {
    entry(key)?.set_secret(json::text_of(sealed).as_bytes()).map_err(|error| unavailable(&error))
}

pub(super) fn fetch(key: Digest) -> Result<Sealed, Refusal> {
    let secret = entry(key)?.get_secret().map_err(|error| match error {
        keyring::Error::NoEntry => Code::KeyUnavailable
            .because("The keychain no longer has Sayso's key.")
            .then("Restore the keychain from a backup, or unlock the one that had it."),
        error => unavailable(&error),
    })?;
    serde_json::from_slice(&secret).map_err(damaged)
}

fn entry(key: Digest) -> Result<Entry, Refusal> {
    check_keychain()?;
    Entry::new(SERVICE, &key.to_string()).map_err(|error| unavailable(&error))
}

fn unavailable(error: &keyring::Error) -> Refusal {
    let remedy = if cfg!(target_os = "linux") {
        "Install and unlock a Secret Service keychain, such as GNOME Keyring or KeePassXC"
    } else {
        "Unlock the keychain and let Sayso use it"
    };
    let next = format!(
        "{remedy}, then open Sayso again. With no keychain, approve in a terminal with \
         sayso-signer."
    );
    Code::KeyUnavailable
        .because(format!("The system keychain cannot be used ({error})."))
        .then(next)
}
