//! Finding the id and method of a message that is refused, however large or broken it is, so that
//! whoever waits on it gets the refusal and not a timeout. Nothing is forwarded from an outline.

use sayso_protocol::Refusal;
use sayso_protocol::json::Object;

use super::Id;

const LIMIT: usize = 4096;

#[derive(Debug)]
pub(crate) struct Unreadable {
    pub id: Option<Id>,
    pub method: Option<String>,
    pub refusal: Refusal,
}

impl Unreadable {
    pub fn of(bytes: &[u8], refusal: Refusal) -> Self {
        let mut outline = Outline::default();
        outline.feed(bytes);
        outline.finish(refusal)
    }
}

/// The top level of a message, with everything nested in it emptied.
#[derive(Default)]
pub(crate) struct Outline {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match (self.in_string, byte) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') => self.depth += 1,
                (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if before.min(self.depth) <= 1 && self.kept.len() < LIMIT {
                self.kept.push(byte);
            }
        }
    }

    pub fn finish(self, refusal: Refusal) -> Unreadable {
        let text = String::from_utf8_lossy(&self.kept);
        let envelope = Object::with_duplicates(&text).unwrap_or_default();
        let method = envelope.string("method").map(String::from);
        Unreadable { id: envelope.get("id").and_then(Id::parse), method, refusal }
    }
}
