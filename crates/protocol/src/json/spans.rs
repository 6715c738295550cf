//! Finding where values end in JSON that is known to be valid, several times faster than parsing it
//! again. Other text gets a wrong answer or none, and never a panic.

/// The keys, still quoted, and the values of an object. `None` if it is another kind of value.
pub(super) fn members(text: &str) -> Option<Vec<(&str, &str)>> {
    let (mut rest, mut members) = (after('{', text)?, Vec::new());
    while rest.starts_with('"') {
        let (key, later) = split_value(rest)?;
        let (value, later) = split_value(after(':', later)?)?;
        members.push((key, value));
        rest = after(',', later).unwrap_or_default();
    }
    Some(members)
}

fn after(mark: char, text: &str) -> Option<&str> {
    text.trim_ascii_start().strip_prefix(mark).map(str::trim_ascii_start)
}

/// The value that `text` starts with, and the rest.
fn split_value(text: &str) -> Option<(&str, &str)> {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0_usize);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' if depth == 0 => return text.split_at_checked(string_length(bytes)),
            b'"' => at += string_length(&bytes[at..]) - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' | ..=b' ' if depth == 0 => break,
            b'}' | b']' if depth == 1 => return text.split_at_checked(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    text.split_at_checked(at)
}

/// Takes the white space out from between the tokens.
pub(super) fn remove_white_space(bytes: &mut Vec<u8>) {
    let (mut read, mut kept) = (0, 0);
    while let Some(&byte) = bytes.get(read) {
        let length = if byte == b'"' { string_length(&bytes[read..]) } else { 1 };
        if !byte.is_ascii_whitespace() {
            if kept < read {
                bytes.copy_within(read..read + length, kept);
            }
            kept += length;
        }
        read += length;
    }
    bytes.truncate(kept);
}

/// Of the string that `text` starts with, quotes and all.
fn string_length(text: &[u8]) -> usize {
    let is_escaped =
        |at: usize| text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    memchr::memchr_iter(b'"', &text[1..])
        .find(|&at| !is_escaped(at + 1))
        .map_or(text.len(), |at| at + 2)
}
