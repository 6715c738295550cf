//! One MCP conversation between an agent and a target, with the gate in the middle.

mod answers;
mod as_client;
mod catalog;
mod classify;
mod conversing;
mod drafting;
mod job;
pub(crate) mod mirror;
mod mutation;
mod open;
mod ownership;
mod pinning;
mod questions;
mod relaying;
pub(crate) mod replies;
pub(crate) mod revision;
mod rounds;
mod session;
mod streams;
mod tasks;
mod translation;
mod upstream;

pub(crate) use catalog::Pages;
pub(crate) use classify::blocked;
pub(crate) use drafting::binding_message;
pub(crate) use job::{Job, Stage};
pub(crate) use open::{Errand, Work};
pub(crate) use rounds::Rounds;
pub(crate) use session::Session;
pub(crate) use streams::Outlet;
pub(crate) use upstream::Upstream;
