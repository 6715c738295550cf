//! Writing and reading something that carries a call, with no copy of the call's arguments, which
//! may be most of 16 MiB.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::json::{self, Object};
use crate::limits::SMALL_BYTES;
use crate::{Call, Code, Json, Refusal, Request};

/// It has its call as the member `call`.
pub trait Carrier: Serialize + DeserializeOwned {
    fn call_mut(&mut self) -> &mut Call;

    /// Its JSON, as the text before the arguments, the arguments, and the text after them.
    fn in_three(&mut self) -> (String, Json, String) {
        let args = std::mem::take(&mut self.call_mut().args);
        let mut before = json::text_of(self);
        self.call_mut().args = args.clone();
        let place = place_of_args(&before).expect("a carrier has a call");
        let after = before.split_off(place.end);
        before.truncate(place.start);
        (before, args, after)
    }

    /// Large arguments stay in the memory that they came in.
    fn read(mut bytes: Vec<u8>) -> Result<Self, Refusal> {
        let large = Some(&bytes).filter(|it| it.len() > SMALL_BYTES);
        let Some(place) = large.and_then(|it| place_of_args(std::str::from_utf8(it).ok()?)) else {
            return read_body(&bytes);
        };
        let mut carrier: Self =
            read_body(&[&bytes[..place.start], b"null", &bytes[place.end..]].concat())?;
        bytes.truncate(place.end);
        bytes.drain(..place.start);
        carrier.call_mut().args = Json::from_vec(bytes)?;
        Ok(carrier)
    }
}

impl Carrier for Request {
    fn call_mut(&mut self) -> &mut Call {
        &mut self.call
    }
}

/// The JSON body of a request to the vault.
pub fn read_body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(bytes)
        .map_err(|error| Code::InvalidRequest.because(format!("The body is not valid: {error}.")))
}

/// The text need not be valid: whoever reads it checks both the arguments and what is around them.
fn place_of_args(text: &str) -> Option<Range<usize>> {
    text.substr_range(Object::of_valid(text).ok()?.object("call").ok()?.get("args")?)
        .map(Into::into)
}
