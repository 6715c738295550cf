//! Reading an export in order. Lines are parsed a batch at a time, on every core, and none is held
//! past the size limit.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use rayon::prelude::*;
use sayso_protocol::limits::MESSAGE_BYTES;

use crate::entry::Line;
use crate::{Fault, FaultKind};

/// A call's arguments and its tool's definition may each fill a message.
const LINE_BYTES: usize = 3 * MESSAGE_BYTES;
/// A batch ends with the line that reaches either.
const BATCH_LINES: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Lines<R> {
    input: R,
    /// With their numbers.
    ahead: VecDeque<(u64, Result<Line, Fault>)>,
    read: u64,
    /// Of the line that was given last, or at the end, of the file's last.
    pub number: u64,
}

fn content(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii()
}

fn parse(text: &[u8]) -> Result<Line, Fault> {
    if text.len() > LINE_BYTES {
        let cause = format!("It is longer than the limit of {} MiB.", LINE_BYTES >> 20);
        return Err(FaultKind::Unreadable.at(None, cause));
    }
    Line::parse(content(text)).map_err(|why| match text.ends_with(b"\n") {
        true => FaultKind::Unreadable
            .at(None, format!("It is not a line of a log that this version knows. {why}")),
        false => FaultKind::CutOff.at(None, "The export is cut off in the middle of this line."),
    })
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, ahead: VecDeque::new(), read: 0, number: 0 }
    }

    /// The next line that is not blank. `prepare` may be given later ones, in any order.
    pub fn next(
        &mut self,
        prepare: impl Fn(&mut Line) + Sync,
    ) -> io::Result<Option<Result<Line, Fault>>> {
        if self.ahead.is_empty() {
            let prepared = |(number, text): (u64, Vec<u8>)| {
                let mut line = parse(&text);
                line.iter_mut().for_each(&prepare);
                (number, line)
            };
            self.ahead = self.batch()?.into_par_iter().map(prepared).collect::<Vec<_>>().into();
        }
        let (number, line) = self.ahead.pop_front().unzip();
        self.number = number.unwrap_or(self.read);
        Ok(line)
    }

    fn batch(&mut self) -> io::Result<Vec<(u64, Vec<u8>)>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_LINES && bytes < BATCH_BYTES {
            let mut text = Vec::new();
            if (&mut self.input).take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut text)? == 0 {
                break;
            }
            self.read += 1;
            if text.len() > LINE_BYTES || !content(&text).is_empty() {
                bytes += text.len();
                batch.push((self.read, text));
            }
        }
        Ok(batch)
    }

    /// An entry that is not in its place may be further on.
    pub fn explain(&mut self, fault: Fault) -> io::Result<Fault> {
        let (FaultKind::Removed, Some(seq)) = (fault.kind, fault.entry) else { return Ok(fault) };
        while let Some(line) = self.next(|_| {})? {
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
