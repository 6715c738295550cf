//! Finding MCP clients' configuration, and putting Sayso in front of their servers.
//!
//! Every change is a splice of the file's own text, which the opposite change takes out again. So
//! comments and layout stay, edits made in between survive, and nothing needs remembering.

mod document;
mod entry;
mod file;
mod hook;
mod known;
mod wrapping;

pub use entry::{Server, Standing};
pub use file::{Action, ConfigFile, Report};
pub use hook::{HOOK_SECONDS, Hook};
pub use known::Client;
pub use wrapping::Launcher;

/// Why a file was left as it was.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it cannot be parsed, so it was left alone: {0}")]
    Unparsed(String),
    #[error("it is not UTF-8, so it was left alone; save it as UTF-8")]
    NotUtf8,
    #[error("another program changed it meanwhile, so it was left alone; try again")]
    Raced,
    #[error("the change could not be undone, so it was left alone; is this program named `sayso`?")]
    Irreversible,
    #[error("it is read-only, so it was left alone")]
    ReadOnly,
    #[error("it already has a server named {0:?}")]
    NameTaken(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
