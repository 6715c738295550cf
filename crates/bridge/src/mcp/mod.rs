//! One MCP conversation between an agent and a target, with the gate in the middle.

mod answers;
mod catalog;
mod classify;
mod mutation;
mod open;
pub(crate) mod replies;
mod session;
mod upstream;

use axum::http::HeaderName;

pub(crate) use open::Work;
pub(crate) use session::Session;
pub(crate) use upstream::{Outlet, Upstream};

/// The handshake revisions, newest first.
pub(crate) const REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub(crate) const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const PROTOCOL_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
