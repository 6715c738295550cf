//! The guard: the bridge's relay with another gate, run by a target's owner. It trusts neither the
//! bridge nor the vault, only the keys that its owner gave it.

mod attesting;
mod post;
mod records;

pub use attesting::Attester;
pub use post::{Post, Trusted};
pub use records::Records;
