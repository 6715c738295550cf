//! The ways in which an agent reaches the bridge.

mod callers;
pub mod http;
mod sessions;
pub mod stdio;
