//! Whether a target's attestation is provably fresh, and where attestations come from.
//!
//! Nothing here knows of a target's capabilities: no handshake or card counts as trust.

mod attestor;
mod bearers;
mod clock;
mod freshness;
mod keys;
mod source;
pub mod web;

pub use attestor::{Attestor, Fresh, Issuer};
pub use bearers::{Bearer, Bearers};
pub use clock::{Clock, Deadline, Reading, SystemClock};
pub use freshness::Policy;
pub use keys::Algorithm;
pub use source::{Introspection, Remote, Source};
