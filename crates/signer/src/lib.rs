//! Approver keys, pairing and the inbox. This is the only code that touches an approver's private
//! key, and the `sayso` daemon does not link it.

mod desk;
mod inbox;
mod key;
mod pairing;
mod session;

pub use desk::{ARMING, Desk};
pub use inbox::{Opened, Vault};
pub use key::{Identity, Passkey, Passphrase, RecoveryKey, Unlocked, check_keychain};
pub use pairing::{Claim, Pairings};
pub use session::Session;

use sayso_protocol::{Code, Refusal};

fn storage_failed(error: std::io::Error) -> Refusal {
    Code::KeyUnavailable.because(format!("The signer's files cannot be used: {error}."))
}
