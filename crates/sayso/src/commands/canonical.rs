//! `sayso canonical`.

use std::io::{Read, Write};

use anyhow::Result;
use sayso_protocol::Json;
use sayso_protocol::limits::MESSAGE_BYTES;

pub fn run() -> Result<()> {
    let mut input = Vec::new();
    std::io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut input)?;
    // RFC 8259, section 8.1, lets a parser ignore the byte-order mark that some editors add.
    let is_within_limit = input.len() <= MESSAGE_BYTES;
    let text =
        input.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_within_limit).unwrap_or(&input);
    let mut output = std::io::stdout().lock();
    output.write_all(&Json::parse(text)?.canonical())?;
    Ok(output.flush()?)
}
