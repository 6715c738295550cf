//! Ids, digests and byte strings, with their text forms.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Code, Refusal};

/// Bytes from the system's random source.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    bytes
}

/// Serialises a type through its `Display` and `FromStr`.
macro_rules! as_text {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let parsed = String::deserialize(input)?.parse();
                parsed.map_err(|refusal: Refusal| serde::de::Error::custom(refusal.cause))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}
pub(crate) use as_text;

/// Displays a plain enum as the word that it is serialised as.
#[macro_export]
macro_rules! displayed_as_serialised {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

macro_rules! hex_bytes {
    ($(#[$doc:meta])* $name:ident, $length:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub [u8; $length]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(const_hex::Buffer::<$length>::new().format(&self.0))
            }
        }

        impl FromStr for $name {
            type Err = Refusal;

            fn from_str(text: &str) -> Result<Self, Refusal> {
                // The length rules out a leading `0x`, which the library would skip.
                let bytes = const_hex::decode_to_array(text).ok().filter(|_| text.len() == $length * 2);
                bytes.map(Self).ok_or_else(|| {
                    let cause = format!("A {} is {} hexadecimal digits.", $what, $length * 2);
                    Code::InvalidRequest.because(cause)
                })
            }
        }

        as_text!($name);
    };
}

hex_bytes! {
    /// A SHA-256 digest. The ids of vaults and of keys are digests.
    Digest, 32, "digest"
}

hex_bytes! {
    /// Names one request, and so at most one execution.
    RequestId, 16, "request id"
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of the canonical bytes of one of Sayso's own types.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self::of(crate::json::canonical_of(value))
    }
}

impl RequestId {
    pub fn random() -> Self {
        Self(random())
    }
}

/// Public bytes, written as unpadded base64url.
#[derive(Clone, PartialEq, Eq)]
pub struct Base64(pub Vec<u8>);

impl fmt::Display for Base64 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(&self.0))
    }
}

impl FromStr for Base64 {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let bytes = URL_SAFE_NO_PAD.decode(text);
        bytes.map(Self).map_err(|_| Code::InvalidRequest.because("A value is not base64url."))
    }
}

as_text!(Base64);
