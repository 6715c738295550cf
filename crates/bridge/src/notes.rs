//! The keys that Sayso puts in MCP's `_meta` and A2A's `metadata`.

/// Every key starts with this, and another party's that does is dropped.
pub(crate) const OWN_PREFIX: &str = "sayso/";

pub(crate) const BINDING_MESSAGE: &str = "sayso/binding_message";
pub(crate) const ERROR: &str = "sayso/error";
pub(crate) const GRANT: &str = "sayso/grant";
/// In a guard's list, the tools that need a grant whatever a pin says.
pub(crate) const NEEDS_GRANT: &str = "sayso/needs_grant";
pub(crate) const RECEIPT: &str = "sayso/receipt";
