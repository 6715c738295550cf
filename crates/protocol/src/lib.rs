//! Strict JSON, canonical bytes, the signed objects and their verification.
//!
//! Nothing here does I/O or reads a clock: callers pass the time in.

mod approval;
mod carrying;
mod checkpoint;
mod encoding;
mod grant;
pub mod json;
mod key;
pub mod limits;
mod policy;
mod refusal;
mod request;
pub mod standing;
mod statement;
mod time;
pub mod trust;
mod webauthn;

pub use approval::{Approval, Authentic, Expected, Unchecked, Verified};
pub use carrying::{Carrier, read_body};
pub use checkpoint::{Checkpoint, Tally};
pub use encoding::{Base64, Digest, RequestId, random};
pub use grant::{Grant, Minter, StandingGrant, VaultKey};
pub use json::Json;
pub use key::{ApproverKey, KeyKind, Proof, Verifier};
pub use policy::Policy;
pub use refusal::{Code, Refusal, root_cause};
pub use request::{Attested, Call, Kind, Level, Principal, Request, Requester, Target};
pub use statement::{Statement, TargetTerms, Terms};
pub use time::Timestamp;
pub use webauthn::{Assertion, RELYING_PARTY, Registration};
