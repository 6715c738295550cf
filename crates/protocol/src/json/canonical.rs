//! Canonical bytes: RFC 8785, with exact numbers.

use std::cmp::Ordering;
use std::ops::Range;

use jiter::{Jiter, Peek};

use super::number::Decimal;

type Failure = Box<dyn std::error::Error>;

/// A string of at least this many bytes is not copied.
const LONG: usize = 4096;
/// Stands for a long string, and is followed by its number in four bytes. UTF-8 never has this byte.
const MARK: u8 = 0xff;

/// Hands the canonical bytes to `sink`, in pieces. `text` must have passed the strict parse, which
/// bounds the recursion.
pub(super) fn write(text: &str, mut sink: impl FnMut(&[u8])) -> Result<(), Failure> {
    let mut writer = Writer {
        text,
        jiter: Jiter::new(text.as_bytes()),
        out: Vec::with_capacity(text.len().min(LONG)),
        long: Vec::new(),
        key_text: String::new(),
        members: Vec::new(),
    };
    let peek = writer.jiter.peek()?;
    writer.value(peek)?;
    let mut rest = &writer.out[..];
    while let Some(at) = memchr::memchr(MARK, rest) {
        let (number, after) = rest[at + 1..].split_first_chunk().ok_or("a mark has its number")?;
        sink(&rest[..at]);
        sink(writer.long[u32::from_le_bytes(*number) as usize].as_bytes());
        rest = after;
    }
    sink(rest);
    Ok(())
}

pub(super) fn bytes(text: &str) -> Result<Vec<u8>, Failure> {
    let mut out = Vec::with_capacity(text.len());
    write(text, |piece| out.extend_from_slice(piece)).map(|()| out)
}

struct Writer<'t> {
    text: &'t str,
    jiter: Jiter<'t>,
    out: Vec<u8>,
    long: Vec<&'t str>,
    /// The decoded keys of every open object, end to end.
    key_text: String,
    members: Vec<Member>,
}

struct Member {
    /// In `key_text`.
    key: Range<usize>,
    /// In `out`, with its key and a comma.
    written: Range<usize>,
}

impl Writer<'_> {
    fn value(&mut self, peek: Peek) -> Result<(), Failure> {
        match peek {
            Peek::Object => self.object()?,
            Peek::Array => {
                self.out.push(b'[');
                let mut next = self.jiter.known_array()?;
                while let Some(peek) = next {
                    self.value(peek)?;
                    next = self.jiter.array_step()?;
                    self.out.extend(next.map(|_| b','));
                }
                self.out.push(b']');
            }
            _ if peek.is_num() => {
                let literal = std::str::from_utf8(self.jiter.known_number_bytes(peek)?)?;
                Decimal::parse(literal)?.write_canonical(&mut self.out);
            }
            _ => self.string_or_word(peek)?,
        }
        Ok(())
    }

    /// Only `\u` and `\/` can spell a character in another way than RFC 8785, section 3.2.2.2, does.
    fn string_or_word(&mut self, peek: Peek) -> Result<(), Failure> {
        let start = self.jiter.current_index();
        self.jiter.known_skip(peek)?;
        let written = &self.text[start..self.jiter.current_index()];
        let is_escape = |at: usize| matches!(written.as_bytes().get(at + 1), Some(b'u' | b'/'));
        if memchr::memchr_iter(b'\\', written.as_bytes()).any(is_escape) {
            // serde_json escapes exactly the characters of that section, in the same way.
            serde_json::to_writer(&mut self.out, Jiter::new(written.as_bytes()).next_str()?)?;
        } else if written.len() < LONG {
            self.out.extend_from_slice(written.as_bytes());
        } else {
            self.out.push(MARK);
            self.out.extend(u32::try_from(self.long.len())?.to_le_bytes());
            self.long.push(written);
        }
        Ok(())
    }

    /// Writes the members as they come, then moves them into order if they are not in it.
    fn object(&mut self) -> Result<(), Failure> {
        self.out.push(b'{');
        let (body, first_member, first_byte) =
            (self.out.len(), self.members.len(), self.key_text.len());
        let mut next = self.jiter.known_object()?;
        while let Some(text) = next {
            let (start, key) =
                (self.out.len(), self.key_text.len()..self.key_text.len() + text.len());
            self.key_text.push_str(text);
            serde_json::to_writer(&mut self.out, text)?;
            self.out.push(b':');
            let peek = self.jiter.peek()?;
            self.value(peek)?;
            self.out.push(b',');
            self.members.push(Member { key, written: start..self.out.len() });
            next = self.jiter.next_key()?;
        }

        let (members, key) =
            (&mut self.members[first_member..], |it: &Member| &self.key_text[it.key.clone()]);
        members.sort_unstable_by(|a, b| order(key(a), key(b)));
        if !members.is_sorted_by_key(|it| it.written.start) {
            let end = self.out.len();
            members.iter().for_each(|it| self.out.extend_from_within(it.written.clone()));
            self.out.drain(body..end);
        }
        self.members.truncate(first_member);
        self.key_text.truncate(first_byte);
        if self.out.len() > body {
            self.out.pop();
        }
        self.out.push(b'}');
        Ok(())
    }
}

/// RFC 8785, section 3.2.3: by UTF-16 code units. Against ASCII, that is the order of the bytes.
fn order(a: &str, b: &str) -> Ordering {
    if a.is_ascii() || b.is_ascii() { a.cmp(b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}
