//! The ways in which an agent reaches a bridge, and a bridge reaches a guard.

mod a2a;
mod http;
mod mcp;
mod sessions;
pub mod stdio;
mod vault_tokens;

pub use http::{Front, Tokens};
pub use vault_tokens::VaultTokens;
