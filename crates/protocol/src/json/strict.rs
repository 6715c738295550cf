//! The strict parse: RFC 8259 with no duplicate keys, no lone surrogates, and the stated limits.

use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::number::Decimal;
use crate::{Code, Refusal, limits};

/// Checks a whole message in one pass, building no tree.
pub fn check(bytes: &[u8]) -> Result<(), Refusal> {
    visit_numbers(bytes, &mut |_| {})
}

pub(super) fn visit_numbers(bytes: &[u8], on_number: &mut dyn FnMut(&str)) -> Result<(), Refusal> {
    if bytes.len() > limits::MESSAGE_BYTES {
        return Err(limits::message_too_large());
    }
    let mut walk =
        Walk { jiter: Jiter::new(bytes), key_text: String::new(), keys: Vec::new(), on_number };
    let (stop, index) = match walk.whole() {
        Ok(()) => return Ok(()),
        Err(Stop::Syntax(error)) => (syntax(&error), error.index),
        Err(Stop::Rule(refusal)) => (refusal, walk.jiter.current_index()),
    };
    let cause = format!("{} (at {}).", stop.cause, walk.jiter.error_position(index));
    Err(Refusal { cause, ..stop })
}

/// Causes here have no full stop: the position is added to them.
enum Stop {
    Syntax(JiterError),
    Rule(Refusal),
}

impl From<JiterError> for Stop {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

fn syntax(error: &JiterError) -> Refusal {
    use JsonErrorType::{
        LoneLeadingSurrogateInHexEscape, NumberOutOfRange, UnexpectedEndOfHexEscape,
    };
    match &error.error_type {
        JiterErrorType::JsonError(NumberOutOfRange) => super::number::too_many_digits(),
        JiterErrorType::JsonError(LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape) => {
            Code::InvalidJson.because("A string has a lone surrogate")
        }
        other => Code::InvalidJson.because(format!("The JSON is not valid: {other}")),
    }
}

struct Walk<'j, 'f> {
    jiter: Jiter<'j>,
    /// The decoded keys of every open object, end to end, and where each lies.
    key_text: String,
    keys: Vec<Range<usize>>,
    on_number: &'f mut dyn FnMut(&str),
}

impl Walk<'_, '_> {
    fn whole(&mut self) -> Result<(), Stop> {
        let peek = self.jiter.peek()?;
        self.value(peek, 0)?;
        Ok(self.jiter.finish()?)
    }

    fn value(&mut self, peek: Peek, depth: usize) -> Result<(), Stop> {
        match peek {
            Peek::Array | Peek::Object if depth == limits::DEPTH => {
                let cause = format!("The JSON is nested past the limit of {depth} levels");
                return Err(Stop::Rule(Code::LimitExceeded.because(cause)));
            }
            Peek::Object => self.object(depth + 1)?,
            Peek::Array => {
                let mut next = self.jiter.known_array()?;
                while let Some(peek) = next {
                    self.value(peek, depth + 1)?;
                    next = self.jiter.array_step()?;
                }
            }
            // This checks the escapes, and makes no copy to undo them in.
            Peek::String => {
                let not_text = |_| {
                    Stop::Rule(
                        Code::InvalidJson.because("The JSON is not valid: a string is not UTF-8"),
                    )
                };
                simdutf8::basic::from_utf8(self.jiter.known_bytes()?).map_err(not_text)?;
            }
            _ if peek.is_num() => {
                let literal = self.jiter.known_number_bytes(peek)?;
                let literal = std::str::from_utf8(literal).unwrap_or_default();
                Decimal::parse(literal).map_err(Stop::Rule)?;
                (self.on_number)(literal);
            }
            _ => self.jiter.known_skip(peek)?,
        }
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<(), Stop> {
        let (first_key, first_byte) = (self.keys.len(), self.key_text.len());
        let mut next = self.jiter.known_object()?;
        while let Some(key) = next {
            let start = self.key_text.len();
            self.key_text.push_str(key);
            self.keys.push(start..self.key_text.len());
            let peek = self.jiter.peek()?;
            self.value(peek, depth)?;
            next = self.jiter.next_key()?;
        }

        let text = |range: &Range<usize>| &self.key_text[range.clone()];
        let keys = &mut self.keys[first_key..];
        keys.sort_unstable_by(|a, b| text(a).cmp(text(b)));
        if let Some(pair) = keys.windows(2).find(|pair| text(&pair[0]) == text(&pair[1])) {
            return Err(Stop::Rule(Code::DuplicateKey.because(duplicate(text(&pair[0])))));
        }
        self.keys.truncate(first_key);
        self.key_text.truncate(first_byte);
        Ok(())
    }
}

pub(super) fn duplicate(key: &str) -> String {
    format!("An object has the duplicate key \"{:.80}\"", key.escape_debug().to_string())
}
