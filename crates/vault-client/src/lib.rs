//! The vault's API types, and a client that trusts one pinned key and nothing else.

mod access;
pub mod api;
mod calls;
mod client;
pub mod home;
mod line;
mod pinning;

pub use access::{Access, Link, Token};
pub use client::Client;
pub use home::Home;
pub use line::{Exchange, Line};
