//! JSON whose tokens cross Sayso unchanged: strict parsing, canonical bytes, and access by span.

mod canonical;
mod number;
mod object;
mod spans;
mod strict;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

pub use number::survives_double;
pub use object::{Object, ObjectWriter, array, items, string};
pub use strict::check;

use crate::{Code, Digest, Refusal};

/// One value that passed strict parsing, as its author wrote it, less the white space between
/// tokens. Cloning shares the text. The default is `null`.
#[derive(Clone, Debug)]
pub struct Json(Arc<String>);

impl Default for Json {
    fn default() -> Self {
        Self(Arc::new("null".to_owned()))
    }
}

impl Json {
    pub fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        check(bytes).and_then(|()| Self::from_checked(bytes.to_vec()))
    }

    pub fn from_vec(bytes: Vec<u8>) -> Result<Self, Refusal> {
        check(&bytes).and_then(|()| Self::from_checked(bytes))
    }

    fn from_checked(mut bytes: Vec<u8>) -> Result<Self, Refusal> {
        spans::remove_white_space(&mut bytes);
        bytes.shrink_to_fit();
        Ok(Self(Arc::new(String::from_utf8(bytes).map_err(invalid)?)))
    }

    /// For JSON that a person saved. RFC 8259, section 8.1, lets a parser ignore the byte-order mark
    /// that some editors add.
    pub fn parse_file(bytes: &[u8]) -> Result<Self, Refusal> {
        let is_within_limit = bytes.len() <= crate::limits::MESSAGE_BYTES;
        Self::parse(
            bytes.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_within_limit).unwrap_or(bytes),
        )
    }

    /// One of Sayso's own types as JSON. Fails if the result is past a limit.
    pub fn from_value(value: &impl Serialize) -> Result<Self, Refusal> {
        Self::parse(text_of(value).as_bytes())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Refuses a value that is not an object.
    pub fn members(&self) -> Result<Object<'_>, Refusal> {
        Object::of_valid(self.as_str())
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        serde_json::from_str(self.as_str())
            .map_err(|error| Code::InvalidRequest.because(format!("Unexpected JSON: {error}.")))
    }

    /// RFC 8785, except that numbers keep their exact digits.
    pub fn canonical(&self) -> Vec<u8> {
        canonical::bytes(self.as_str()).expect("a checked value has canonical bytes")
    }

    pub fn canonical_digest(&self) -> Digest {
        let mut hasher = Sha256::new();
        canonical::write(self.as_str(), |piece| hasher.update(piece))
            .expect("a checked value has canonical bytes");
        Digest(hasher.finalize().into())
    }

    pub fn written_digest(&self) -> Digest {
        Digest::of(self.as_str())
    }

    /// The first number whose canonical bytes a trip through a double would change.
    pub fn unsafe_number(&self) -> Option<String> {
        let mut found = None;
        let mut note = |literal: &str| {
            if found.is_none() && !survives_double(literal) {
                found = Some(literal.to_owned());
            }
        };
        strict::visit_numbers(self.as_str().as_bytes(), &mut note).expect("a checked value parses");
        found
    }
}

impl AsRef<[u8]> for Json {
    fn as_ref(&self) -> &[u8] {
        self.as_str().as_bytes()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Serialize for Json {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue =
            serde_json::from_str(self.as_str()).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

/// Only from a slice or a string, which is how every message is read.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(input)?;
        Self::parse(raw.get().as_bytes()).map_err(|refusal| serde::de::Error::custom(refusal.cause))
    }
}

/// The JSON text of one of Sayso's own types.
pub fn text_of(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("Sayso's types have string keys")
}

/// The canonical bytes of one of Sayso's own types.
pub fn canonical_of(value: &impl Serialize) -> String {
    let bytes = canonical::bytes(&text_of(value)).expect("Sayso's types are within the limits");
    String::from_utf8(bytes).expect("canonical bytes are UTF-8")
}

fn invalid(error: impl std::fmt::Display) -> Refusal {
    Code::InvalidJson.because(format!("The JSON is not valid: {error}."))
}
