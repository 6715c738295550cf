//! From a raw request to the view that a person reads. The app and the terminal signer both draw
//! this view, and neither adds to it. There is no I/O here.
//!
//! A parsed view of a value only ever stands beside the original, and never replaces it.

mod amounts;
mod asides;
mod claims;
mod confusables;
mod fields;
mod hazard;
mod keys;
mod links;
mod paths;
mod review;
mod role;
mod schema;
mod shell;
mod terminal;
mod text;
mod trust;

pub use asides::{Aside, DiffLine, ShellLine};
pub use fields::{Field, Label, Value};
pub use hazard::{Hazard, HazardKind, repeat_warning};
pub use review::{Review, ToolClaims};
pub use role::{is_command, is_content, is_path};
pub use text::{Span, Text};
pub use trust::{Bound, BoundedTool, Bounds, PinLine, Trust};
