//! Reading an export a line at a time, with no line held past the size limit.

use std::io::{BufRead, Read};

use sayso_protocol::limits::MESSAGE_BYTES;

use crate::entry::Line;
use crate::{Fault, FaultKind};

/// A call's arguments and its tool's definition may each fill a message.
const LINE_BYTES: usize = 3 * MESSAGE_BYTES;

pub(crate) struct Lines<R> {
    input: R,
    text: Vec<u8>,
    /// Of the line that was read last.
    pub number: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, text: Vec::new(), number: 0 }
    }

    /// The next line that is not blank.
    pub fn next(&mut self) -> std::io::Result<Option<Result<Line, Fault>>> {
        loop {
            self.text.clear();
            if (&mut self.input).take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut self.text)? == 0
            {
                return Ok(None);
            }
            self.number += 1;
            if self.text.len() > LINE_BYTES {
                let cause = format!("It is longer than the limit of {} MiB.", LINE_BYTES >> 20);
                return Ok(Some(Err(FaultKind::Unreadable.at(None, cause))));
            }
            let text =
                self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text).trim_ascii();
            if !text.is_empty() {
                let is_whole = self.text.ends_with(b"\n");
                return Ok(Some(Line::parse(text).map_err(|why| {
                    match is_whole {
                        true => FaultKind::Unreadable.at(
                            None,
                            format!("It is not a line of a log that this version knows. {why}"),
                        ),
                        false => FaultKind::CutOff
                            .at(None, "The export is cut off in the middle of this line."),
                    }
                })));
            }
        }
    }

    /// An entry that is not in its place may be further on.
    pub fn explain(&mut self, fault: Fault) -> std::io::Result<Fault> {
        let (FaultKind::Removed, Some(seq)) = (fault.kind, fault.entry) else { return Ok(fault) };
        while let Some(line) = self.next()? {
            if matches!(line, Ok(Line::Entry(entry, _)) if entry.seq == seq) {
                return Ok(FaultKind::Reordered.at(
                    seq,
                    format!(
                        "Entry {seq} is out of order: it belongs here, and is on line {}.",
                        self.number
                    ),
                ));
            }
        }
        Ok(fault)
    }
}
