//! MCP's two eras. Up to 2025-11-25 a handshake opens a session. From 2026-07-28 each request says
//! for itself who is speaking, and how.

use axum::http::HeaderName;
use sayso_protocol::json::Object;

use crate::wire::Message;

/// The handshake revisions, newest first.
pub(crate) const REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub(crate) const STATELESS: &str = "2026-07-28";

pub(crate) const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const PROTOCOL_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");

pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const SERVER: &str = "io.modelcontextprotocol/serverInfo";
pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
pub(crate) const TASKS: &str = "io.modelcontextprotocol/tasks";

/// The `_meta` keys that a stateless target needs on any request.
pub(crate) const PROTOCOL_FIELDS: [&str; 3] = [VERSION, CAPABILITIES, CLIENT];

/// The methods that 2026-07-28 removed.
pub(crate) const REMOVED: [&str; 7] = [
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "tasks/list",
    "tasks/result",
];

/// Each list that can change: its capability, its word in `subscriptions/listen`, and its notice.
pub(crate) const LISTS: [(&str, &str, &str); 3] = [
    ("tools", "toolsListChanged", "notifications/tools/list_changed"),
    ("prompts", "promptsListChanged", "notifications/prompts/list_changed"),
    ("resources", "resourcesListChanged", "notifications/resources/list_changed"),
];

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
pub(crate) const HEADER_MISMATCH: i32 = -32020;
pub(crate) const MISSING_CAPABILITY: i32 = -32021;
pub(crate) const UNSUPPORTED_VERSION: i32 = -32022;

/// The `_meta` of a message's parameters or result. One that is not an object counts as empty.
pub(crate) fn meta(message: &Message) -> Object<'_> {
    message.body().and_then(|body| body.object("_meta")).unwrap_or_default()
}

pub(crate) fn is_stateless(request: &Message) -> bool {
    request.mentions("protocolVersion") && meta(request).get(VERSION).is_some()
}

/// The `_meta` for a request that the bridge makes on behalf of one that had `meta`.
pub(crate) fn protocol_fields(meta: &Object) -> Option<String> {
    let fields = meta.keeping(|key| PROTOCOL_FIELDS.contains(&key));
    (!fields.is_empty()).then(|| fields.finish())
}

/// The revision that answers an `initialize` with these parameters.
pub(crate) fn agreed(params: &Object) -> &'static str {
    let asked = params.string("protocolVersion").unwrap_or_default();
    REVISIONS.into_iter().find(|known| *known == asked).unwrap_or(REVISIONS[0])
}
