//! JSON-RPC on the wire: framing, the envelope, and what can be learnt of a message that is refused.

mod lines;
mod message;
mod outline;

pub(crate) use lines::{Lines, as_line};
pub(crate) use message::{Id, Message, Shape, check_lookalikes, envelope};
pub(crate) use outline::{Outline, Unreadable};
