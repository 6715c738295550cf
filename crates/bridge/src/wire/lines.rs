//! MCP's stdio framing: one message a line, with no line held past the size limit.

use std::io;

use sayso_protocol::limits::{MESSAGE_BYTES, message_too_large};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::{Outline, Unreadable};

pub(crate) struct Lines<R>(BufReader<R>);

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(input: R) -> Self {
        Self(BufReader::with_capacity(64 << 10, input))
    }

    /// The next line that is not blank, or `None` at the end of the input.
    pub async fn next(&mut self) -> io::Result<Option<Result<Vec<u8>, Unreadable>>> {
        loop {
            let mut line = Vec::new();
            if self.read(&mut line, MESSAGE_BYTES + b"\r\n".len()).await? == 0 {
                return Ok(None);
            }
            let is_whole = line.ends_with(b"\n");
            let length = line.trim_ascii_end().len();
            if length > MESSAGE_BYTES || (!is_whole && line.len() > MESSAGE_BYTES + 1) {
                return Ok(Some(Err(self.skip_rest(line).await?)));
            }
            line.truncate(length);
            if !line.is_empty() {
                return Ok(Some(Ok(line)));
            }
        }
    }

    async fn read(&mut self, line: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
        (&mut self.0).take(limit as u64).read_until(b'\n', line).await
    }

    async fn skip_rest(&mut self, mut part: Vec<u8>) -> io::Result<Unreadable> {
        let mut outline = Outline::default();
        while !part.is_empty() {
            outline.feed(&part);
            let is_last = part.ends_with(b"\n");
            part.clear();
            if !is_last {
                self.read(&mut part, 1 << 20).await?;
            }
        }
        Ok(outline.finish(message_too_large()))
    }
}

/// Makes valid JSON one line. A carriage return must go too: Python's text streams end a line at
/// one, which would let a message that passes carry a second one inside it.
pub(crate) fn as_line(text: String) -> Vec<u8> {
    let mut line = text.into_bytes();
    let mut from = 0;
    while let Some(found) = memchr::memchr2(b'\n', b'\r', &line[from..]) {
        from += found;
        line[from] = b' ';
    }
    line.push(b'\n');
    line
}
