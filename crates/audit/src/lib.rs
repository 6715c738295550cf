//! Verifying an exported log from public keys alone. It holds only a batch of lines, the keys and
//! the requests that are still open in memory.

mod chain;
mod decisions;
mod entry;
mod lines;
mod repeats;

use std::io::BufRead;

use sayso_protocol::trust::NamedKey;
use sayso_protocol::{Checkpoint, Digest, Timestamp, VaultKey};
use serde::Serialize;

use chain::Chain;
use decisions::Decisions;
use entry::Line;
use lines::Lines;
use repeats::Repeats;

pub struct Trusted {
    pub vault: VaultKey,
    /// The only keys that may have signed. With none given, the first approver is the vault's word.
    pub approvers: Option<Vec<NamedKey>>,
    /// From signers. The log must lead through each.
    pub checkpoints: Vec<Checkpoint>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Line {line}: {fault}")]
    Fault { line: u64, fault: Fault },
    #[error(transparent)]
    Given(#[from] sayso_protocol::Refusal),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[derive(Debug, Serialize, thiserror::Error)]
#[error("{cause} ({kind})")]
pub struct Fault {
    pub kind: FaultKind,
    /// The number of the entry at fault, where one is.
    pub entry: Option<i64>,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Unreadable,
    Altered,
    Removed,
    Reordered,
    CutOff,
    /// The chain is whole, and is not the one that a checkpoint was signed for.
    Rewritten,
    BadCheckpoint,
    /// The vault recorded something that no valid signature allows.
    Unsigned,
    UnknownKey,
}

sayso_protocol::displayed_as_serialised!(FaultKind);

impl FaultKind {
    fn at(self, entry: impl Into<Option<i64>>, cause: impl Into<String>) -> Fault {
        Fault { kind: self, entry: entry.into(), cause: cause.into() }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub entries: i64,
    /// The vault's word on when the export ends.
    pub until: Timestamp,
    pub signatures: u64,
    pub redeemed: u64,
    /// Redeemed, and either never reported or reported as unknown.
    pub unknown: u64,
    /// Calls whose arguments were there, and matched their digests.
    pub arguments: u64,
    /// Calls under a standing approval whose bounds could not be checked in full, for want of arguments.
    pub unchecked: u64,
    pub signers: Vec<Signer>,
}

#[derive(Debug, Serialize)]
pub struct Signer {
    pub name: String,
    pub key: Digest,
    pub signatures: u64,
}

pub fn verify(input: impl BufRead, trusted: Trusted) -> Result<Summary, Error> {
    let mut lines = Lines::new(input);
    let mut chain = Chain::new(trusted.vault, &trusted.checkpoints)?;
    let mut decisions = Decisions::new(trusted.vault.id(), trusted.approvers);
    // It is named only if the chain holds: else the cause is that someone changed the file.
    let (mut suspect, mut repeats) = (None, Repeats::new());
    while let Some(line) = lines.next(|line| decisions.look_ahead(line))? {
        let number = lines.number;
        let at = |fault| Error::Fault { line: number, fault };
        let judged = match line.map_err(at)? {
            Line::Entry(entry, digest) => {
                if let Err(fault) = chain.link(&entry, digest) {
                    return Err(at(lines.explain(fault)?));
                }
                if let Some(error) = suspect {
                    return Err(error);
                }
                if let Some(id) = decisions.first_approved_by(&entry.event) {
                    repeats.note(id, entry.seq, number)?;
                }
                decisions.follow(*entry)
            }
            Line::Call(request, call) if suspect.is_none() => {
                decisions.attach(request, *call, chain.seq())
            }
            Line::Call(..) => Ok(()),
            Line::Checkpoint(checkpoint) => {
                if let Err(fault) = chain.close(&checkpoint) {
                    return Err(at(lines.explain(fault)?));
                }
                Ok(())
            }
        };
        suspect = suspect.or(judged.err().map(at));
    }
    let until =
        chain.finish().map_err(|fault| Error::Fault { line: lines.number.max(1), fault })?;
    if let Some((seq, line)) = repeats.first()? {
        let cause = format!(
            "Entry {seq} fails. It uses an approval again, for a request that had already been approved."
        );
        return Err(Error::Fault { line, fault: FaultKind::Unsigned.at(seq, cause) });
    }
    suspect.map_or_else(|| Ok(Summary { entries: chain.seq(), until, ..decisions.summary() }), Err)
}
