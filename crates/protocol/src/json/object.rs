//! Reading and writing one level of an object, with its values left as the spans they are.

use std::borrow::{Borrow, Cow};
use std::fmt;

use jiter::Jiter;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{invalid, spans, strict};
use crate::{Code, Refusal};

const LONG: usize = 2048;

/// An object's members in their written order. Its own keys are unique; its values are valid in
/// syntax, and otherwise unchecked.
#[derive(Debug, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Refusal> {
        // On long strings jiter is far quicker. It refuses lone surrogates and deep nesting, which
        // a result may have, so serde_json has the last word.
        let mut quick = Jiter::new(text.as_bytes());
        if text.len() > LONG && quick.next_skip().and_then(|()| quick.finish()).is_ok() {
            return Self::of_valid(text);
        }
        Self::with_duplicates(text)?.unless_repeating()
    }

    /// The same for a value whose syntax has been checked, as that of any member has. Other text may
    /// be split wrongly, so whoever passes it must check each part afterwards.
    pub fn of_valid(text: &'a str) -> Result<Self, Refusal> {
        let members = spans::members(text).ok_or_else(|| invalid("an object was expected"))?;
        let decoded = |(key, value)| {
            Ok((string(key).ok_or_else(|| invalid("a key has a lone surrogate"))?, value))
        };
        Self(members.into_iter().map(decoded).collect::<Result<_, Refusal>>()?).unless_repeating()
    }

    fn unless_repeating(self) -> Result<Self, Refusal> {
        match self.repeated_key() {
            Some(key) => Err(Code::DuplicateKey.because(strict::duplicate(key) + ".")),
            None => Ok(self),
        }
    }

    /// Only for finding out whom to send a refusal to. Of repeated keys, `get` finds the first.
    pub fn with_duplicates(text: &'a str) -> Result<Self, Refusal> {
        let mut input = serde_json::Deserializer::from_str(text);
        let object = serde::Deserializer::deserialize_map(&mut input, Members).map_err(invalid)?;
        input.end().map(|()| object).map_err(invalid)
    }

    fn repeated_key(&self) -> Option<&str> {
        // Envelopes have a handful of keys, and are not worth an allocation.
        if self.0.len() <= 8 {
            let is_repeat = |(at, key): &(usize, &str)| self.keys().take(*at).any(|k| k == *key);
            return self.keys().enumerate().find(is_repeat).map(|(_, key)| key);
        }
        let mut seen = std::collections::HashSet::new();
        self.keys().find(|key| !seen.insert(*key))
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The member's text, if it is a string.
    pub fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        string(self.get(key)?)
    }

    /// The member as an object, which is empty if the member is absent or null.
    pub fn object(&self, key: &str) -> Result<Object<'a>, Refusal> {
        self.get(key).filter(|value| *value != "null").map_or(Ok(Self::default()), Self::of_valid)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    /// Starts a new object from the members whose keys pass `keep`.
    pub fn keeping(&self, keep: impl Fn(&str) -> bool) -> ObjectWriter {
        let kept = self.iter().filter(|(key, _)| keep(key));
        kept.fold(ObjectWriter::default(), |writer, (key, value)| writer.raw(key, value))
    }

    /// The object's text with one member replaced in place, or added at the end.
    pub fn with(&self, key: &str, value: &str) -> String {
        let writer = self.iter().fold(ObjectWriter::default(), |writer, (name, old)| {
            writer.raw(name, if name == key { value } else { old })
        });
        if self.get(key).is_some() { writer } else { writer.raw(key, value) }.finish()
    }
}

/// Borrows from the input unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// The text of a span, if it is a string.
pub fn string(span: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str::<Text>(span).ok().map(|text| text.0)
}

/// The spans of an array's items, if `span` is an array.
pub fn items(span: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(span).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// An array's text, from that of its items.
pub fn array<T: Borrow<str>>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", Vec::from_iter(items).join(","))
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((Text(key), value)) = map.next_entry::<Text, &RawValue>()? {
            members.push((key, value.get()));
        }
        Ok(Object(members))
    }
}

/// Builds an object's text from spans and values.
#[derive(Debug, Default)]
pub struct ObjectWriter(String);

impl ObjectWriter {
    /// Adds a member whose value is already JSON text.
    pub fn raw(mut self, key: &str, json: &str) -> Self {
        self.0.reserve(key.len() + json.len() + 8);
        self.0.push(if self.0.is_empty() { '{' } else { ',' });
        self.0.push_str(&super::text_of(key));
        self.0.push(':');
        self.0.push_str(json);
        self
    }

    /// Adds a member only if there is a value for it.
    pub fn optional(self, key: &str, json: Option<&str>) -> Self {
        json.into_iter().fold(self, |writer, json| writer.raw(key, json))
    }

    pub fn value(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.raw(key, &super::text_of(value))
    }

    pub fn optional_value(self, key: &str, value: Option<impl Serialize>) -> Self {
        value.into_iter().fold(self, |writer, value| writer.value(key, &value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(mut self) -> String {
        self.0.push_str(if self.0.is_empty() { "{}" } else { "}" });
        self.0
    }
}
