//! Strict parsing and canonical bytes.
#![cfg(test)]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sayso_protocol::json::{Object, survives_double};
use sayso_protocol::{Code, Json};
use serde_json::Value;

fn canonical(text: &str) -> String {
    String::from_utf8(Json::parse(text.as_bytes()).unwrap().canonical()).unwrap()
}

fn refusal(text: impl AsRef<[u8]>) -> Code {
    Json::parse(text.as_ref()).unwrap_err().code
}

#[test]
fn numbers_keep_their_exact_digits_in_ecmascript_layout() {
    for (written, expected) in [
        ("9007199254740993", "9007199254740993"),
        ("1.0", "1"),
        ("-0.0e7", "0"),
        ("100", "100"),
        ("1E+2", "100"),
        ("0.10000000000000000001", "0.10000000000000000001"),
        ("1e20", "100000000000000000000"),
        ("1e21", "1e+21"),
        ("1234567890123456789012", "1.234567890123456789012e+21"),
        ("0.000001", "0.000001"),
        ("-0.00000012", "-1.2e-7"),
        ("12.50e-1", "1.25"),
        ("5e-0009", "5e-9"),
        ("1e9999", "1e+9999"),
    ] {
        assert_eq!(canonical(written), expected, "{written}");
    }
}

#[test]
fn keys_sort_by_utf16_and_text_is_not_normalised() {
    assert_eq!(canonical(r#"{"\uff21":1,"\ud83d\ude00":2}"#), "{\"😀\":2,\"Ａ\":1}");
    assert_eq!(canonical(r#""e\u0301\/\u001f\u007f""#), "\"e\u{301}/\\u001f\u{7f}\"");
}

#[test]
fn written_tokens_survive_and_only_white_space_goes() {
    let json = Json::parse(b" { \"b\" : 1.0 ,\r\n\"a\\\\\":\t[ \"x \\\" \\u0079\" ] } ").unwrap();
    assert_eq!(json.as_str(), r#"{"b":1.0,"a\\":["x \" \u0079"]}"#);
}

#[test]
fn duplicate_keys_are_refused_at_any_depth_and_in_any_spelling() {
    for text in [r#"{"a":1,"a":1}"#, r#"[{"x":{"a":1,"b":{"a":0},"\u0061":2}}]"#] {
        assert_eq!(refusal(text), Code::DuplicateKey, "{text}");
    }
    assert!(Json::parse(br#"{"a":{"a":1},"b":{"a":1}}"#).is_ok());
    let wide: String = (0..20).map(|n| format!("\"k{n}\":0,")).collect();
    for text in [r#"{"a":1,"\u0061":2}"#.to_owned(), format!("{{{wide}\"k3\":1}}")] {
        assert_eq!(Object::parse(&text).unwrap_err().code, Code::DuplicateKey);
    }
}

#[test]
fn malformed_input_is_refused() {
    let texts: [&[u8]; 11] = [
        b"",
        b"{} {}",
        b"[1,]",
        b"01",
        b"NaN",
        b"-Infinity",
        b"\"\xff\"",
        b"\"\n\"",
        br#""\ud800""#,
        br#""\udc00x""#,
        br#"{"\ud800\u0041":1}"#,
    ];
    for text in texts {
        assert_eq!(refusal(text), Code::InvalidJson, "{}", text.escape_ascii());
    }
}

#[test]
fn a_long_object_is_read_as_a_short_one_is() {
    let deep = format!("{}{}", "[".repeat(300), "]".repeat(300));
    let values = [
        r#""\ud800""#,
        &deep,
        "1e999",
        "NaN",
        "01",
        "[1,]",
        r#""\x""#,
        "\"\t\"",
        r#"1,"a":2"#,
        "1}",
    ];
    for (at, value) in values.into_iter().enumerate() {
        for padding in [0, 5000] {
            let text = format!(r#"{{"pad":"{}","a":{value}}}"#, "x".repeat(padding));
            let read = Object::parse(&text).ok().and_then(|object| object.get("a"));
            assert_eq!(read, (at < 3).then_some(value), "{value} after {padding}");
        }
    }
}

#[test]
fn limits_hold_exactly() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let string = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
    for (within, past) in [
        (nested(128), nested(129)),
        ("9".repeat(1000), "9".repeat(1001)),
        ("1e-9999".into(), "1e-10000".into()),
        ("1".into(), "9".repeat(5000)),
        ("1".into(), "1e99999999999999999999".into()),
        (string(16 << 20), string((16 << 20) + 1)),
    ] {
        assert!(sayso_protocol::json::check(within.as_bytes()).is_ok());
        assert_eq!(refusal(past), Code::LimitExceeded);
    }
}

#[test]
fn numbers_that_a_double_would_change_are_found() {
    assert!(["1.0", "0.1", "9007199254740992", "-0", "1e308"].into_iter().all(survives_double));
    assert!(!["9007199254740993", "1e400", "1e-400"].into_iter().any(survives_double));
    let json = Json::parse(br#"{"a":["9007199254740993",1,0.30000000000000001]}"#).unwrap();
    assert_eq!(json.unsafe_number().as_deref(), Some("0.30000000000000001"));
}

fn value() -> impl Strategy<Value = Value> {
    let text = "[\\PC\\s\"\\\\]{0,6}";
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::btree_map(text, inner, 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn layout_changes_neither_the_written_nor_the_canonical_bytes(value in value()) {
        let json = Json::parse(format!("{value:#}").as_bytes()).unwrap();
        prop_assert_eq!(json.as_str(), value.to_string());
        let bytes = json.canonical();
        prop_assert_eq!(serde_json::from_slice::<Value>(&bytes).unwrap(), value);
        prop_assert_eq!(Json::parse(&bytes).unwrap().canonical(), bytes);
    }

    #[test]
    fn valid_text_is_split_as_a_parser_splits_it(members in prop::collection::vec(("[\\PC\\s\"\\\\]{0,3}", value()), 0..5)) {
        let value = Value::from_iter(members);
        let spans = |object: Object| Vec::from_iter(object.iter().map(|(key, span)| (key.to_owned(), span.to_owned())));
        for text in [value.to_string(), format!(" {value:#}\n").replace(": ", "\r\n:\t").replace(",\n", " ,\n")] {
            prop_assert_eq!(Object::of_valid(&text).map(spans).ok(), Object::parse(&text).map(spans).ok());
        }
    }

    #[test]
    fn splitting_other_text_never_panics(text in r#"\{[\[\]{}",:\\ aé1]{0,24}"#) {
        let split = Object::of_valid(&text);
        prop_assert!(split.is_ok() || Object::parse(&text).is_err());
    }

    #[test]
    fn moving_the_point_does_not_change_a_number(digits in "[1-9][0-9]{1,30}", at in 1usize..30, exponent in -40i32..40) {
        let (whole, fraction) = digits.split_at(at.min(digits.len() - 1));
        let moved = format!("{whole}.{fraction}0e{}", exponent + fraction.len() as i32);
        prop_assert_eq!(canonical(&moved), canonical(&format!("{digits}e{exponent}")));
    }
}

#[test]
fn long_strings_are_canonical_wherever_sorting_moves_them() {
    let long = |unit: &str| unit.repeat(5000);
    // More than 255 of them, so that a string's number has the byte that marks one.
    let plain: Vec<_> = (0..300).map(|at| format!("\"{}\\n{at}\"", long("é"))).collect();
    let (plain, escaped, unescaped) = (plain.join(","), long(r"\u00e9\/"), long("é/"));
    let json = Json::parse(
        format!(r#"{{"z": [{plain}], "a": {{"y": "{escaped}", "b": true}}}}"#).as_bytes(),
    )
    .unwrap();
    let expected = format!(r#"{{"a":{{"b":true,"y":"{unescaped}"}},"z":[{plain}]}}"#);
    assert!(json.canonical() == expected.as_bytes());
    assert_eq!(json.canonical_digest(), sayso_protocol::Digest::of(expected));
}
