//! Strict JSON: what it accepts another parser reads alike, and canonical bytes are a fixed point.

#![no_main]

use sayso_protocol::Json;
use sayso_protocol::json::Object;
use serde_json::Value;

/// The other parser rounds numbers, so those are only counted.
fn shape(text: &[u8]) -> Option<Value> {
    fn blank(value: &mut Value) {
        match value {
            Value::Number(_) => *value = 0.into(),
            Value::Array(items) => items.iter_mut().for_each(blank),
            Value::Object(members) => members.values_mut().for_each(blank),
            _ => {}
        }
    }
    serde_json::from_slice(text).ok().map(|mut value| {
        blank(&mut value);
        value
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = std::str::from_utf8(bytes) {
        let split = Object::of_valid(text);
        if let Ok(parsed) = Object::parse(text) {
            let theirs = Object::with_duplicates(text).expect("serde_json takes it too");
            assert!(parsed.iter().eq(theirs.iter()));
            assert!(split.expect("it is an object").iter().eq(theirs.iter()));
        }
    }
    let Ok(json) = Json::parse(bytes) else { return };
    assert!(serde_json::from_slice::<&serde_json::value::RawValue>(bytes).is_ok());
    let (canonical, _) = (json.canonical(), json.unsafe_number());
    // Laying a number out anew can take its exponent past the limit.
    if let Ok(again) = Json::parse(&canonical) {
        assert_eq!(again.canonical(), canonical);
    }
    let Some(given) = shape(bytes) else { return };
    assert_eq!(shape(json.as_str().as_bytes()).as_ref(), Some(&given));
    assert!(shape(&canonical).is_none_or(|it| it == given));
    if let Value::Object(members) = given {
        let object = Object::parse(json.as_str()).expect("it is an object");
        assert_eq!(object.keys().count(), members.len());
        assert!(
            object.iter().all(|(key, span)| shape(span.as_bytes()).as_ref() == members.get(key))
        );
    }
});
