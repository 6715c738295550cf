//! `sayso canonical`.

use std::io::{Read, Write};

use anyhow::Result;
use sayso_protocol::Json;
use sayso_protocol::limits::MESSAGE_BYTES;

pub fn run() -> Result<()> {
    let mut input = Vec::new();
    std::io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut input)?;
    let mut output = std::io::stdout().lock();
    output.write_all(&Json::parse_file(&input)?.canonical())?;
    Ok(output.flush()?)
}
