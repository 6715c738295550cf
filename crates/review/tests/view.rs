//! The view is complete and unambiguous, and its asides say the right thing.
#![cfg(test)]

mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sayso_protocol::Json;
use sayso_review::{Field, Label, Review, Span, Text, Value as Shown};
use serde_json::{Value, json};
use support::{call, review};

/// What a person can work out from a text's spans. A mixed run of blanks is left as its mark.
fn read(text: &Text) -> String {
    let unmark = |mark: &str| {
        if let Some(hidden) = mark.strip_prefix("hidden: ") {
            return hidden
                .chars()
                .map(|c| char::from_u32(0xe0000 + u32::from(c)).unwrap())
                .collect();
        }
        let (name, times) = mark.split_once(" × ").unwrap_or((mark, "1"));
        match (name.strip_prefix("U+"), name.split_once(' ')) {
            (Some(number), _) => char::from_u32(u32::from_str_radix(number, 16).unwrap())
                .unwrap()
                .to_string()
                .repeat(times.parse().unwrap()),
            (_, Some((count, unit))) if !unit.contains('#') => {
                [("line", "\n"), ("tab", "\t"), ("space", " ")]
                    .iter()
                    .find(|it| unit.starts_with(it.0))
                    .unwrap()
                    .1
                    .repeat(count.parse().unwrap())
            }
            _ if name == "CR" => "\r".into(),
            _ => mark.into(),
        }
    };
    let span = |span: &Span| match span {
        Span::Plain(text) => text.clone(),
        Span::Mark { mark, .. } => unmark(mark),
    };
    text.spans().iter().map(span).collect()
}

/// Builds the arguments again from the fields alone.
fn rebuild<'f>(
    fields: &mut std::iter::Peekable<impl Iterator<Item = &'f Field>>,
) -> (String, Value) {
    let field = fields.next().unwrap();
    let value = match &field.value {
        Shown::Literal(literal) => serde_json::from_str(literal).unwrap(),
        Shown::Object(count) => (0..*count).map(|_| rebuild(fields)).collect(),
        Shown::List(count) => (0..*count).map(|_| rebuild(fields).1).collect(),
        Shown::Text(first) => {
            let mut text = read(first);
            while let Some(Field { value: Shown::Text(more), .. }) =
                fields.next_if(|next| next.label == Label::More)
            {
                text += &read(more);
            }
            text.into()
        }
    };
    (if let Label::Key(key) = &field.label { read(key) } else { String::new() }, value)
}

const AWKWARD: &[&str] = &[
    "a",
    "b",
    "1",
    "é",
    "e\u{301}",
    "а",
    " ",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\0",
    "\u{1b}[2K",
    "\u{9b}",
    "\u{a0}",
    "\u{200b}",
    "\u{200d}",
    "\u{202e}",
    "\u{fe0f}",
    "\u{e0041}",
    "😀",
    "🏴",
    "ی",
    "⟦",
    "⟧",
    "⟦U+200B⟧",
    "│ ",
    "┆ ",
    "\"",
    "\\",
    ":",
    "#1",
    "../",
    "/",
    "~",
    "$(",
    ")",
    "`",
    "|",
    "<<",
    "'",
    "https://",
    "@",
    ".com",
    "%2e",
    "{",
    "$5",
];

fn text() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(AWKWARD).prop_map(String::from);
    let run =
        (prop::sample::select(&["\n", " ", "x", "x\n", "\u{200b}", "日\0"][..]), 10usize..300)
            .prop_map(|(unit, times)| format!("<{}>", unit.repeat(times)));
    prop::collection::vec(prop_oneof![12 => piece, 1 => run], 0..6)
        .prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let key = || {
        prop_oneof![
            text(),
            prop::sample::select(&["path", "command", "amount", "old", "new", "args"][..])
                .prop_map(String::from)
        ]
    };
    let long = (text(), 500usize..900)
        .prop_map(|(text, times)| Value::from(format!("<{text}>").repeat(times)));
    let leaf = prop_oneof![4 => any::<Option<bool>>().prop_map(Value::from), 4 => any::<i64>().prop_map(Value::from), 40 => text().prop_map(Value::from), 1 => long];
    leaf.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(key(), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn views(args: &Value) -> [String; 2] {
    let review = review("act", &args.to_string(), "");
    [json!(review.fields).to_string(), review.to_string()]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_key_and_value_is_in_the_view(value in value(), message in text()) {
        let review = review("act", &json!({ "all": value }).to_string(), &message.chars().take(1000).collect::<String>());
        let mut fields = review.pages().into_iter().flat_map(|page| &review.fields[page]).peekable();
        prop_assert_eq!(rebuild(&mut fields), ("all".to_owned(), value));
        prop_assert!(fields.next().is_none());
    }

    #[test]
    fn any_shell_text_is_shown_whole(command in r#"([a <>|&;$(){}'"`#\\\n-]|<<|\$\(){0,24}"#) {
        let args = json!({ "command": command });
        let review = review("act", &json!({ "all": args }).to_string(), "Run it");
        prop_assert_eq!(rebuild(&mut review.fields.iter().peekable()), ("all".to_owned(), args));
    }

    #[test]
    fn texts_that_differ_never_give_the_same_view(start in text(), a in text(), b in text(), end in text()) {
        prop_assume!(a != b);
        let [a, b] = [a, b].map(|middle| format!("{start}{middle}{end}"));
        for (one, other) in [(json!({ "k": a }), json!({ "k": b })), (json!({ &a: 1 }), json!({ &b: 1 })), (json!({ "k": [&a, &b] }), json!({ "k": [[&a], &b] }))] {
            for (one, other) in views(&one).into_iter().zip(views(&other)) {
                prop_assert_ne!(one, other);
            }
        }
    }

    #[test]
    fn no_request_can_move_the_cursor_change_colours_or_wrap_a_line(value in value(), name in text()) {
        let name: String = name.chars().take(200).collect();
        let mut call = call(&name, &json!({ "all": value }).to_string(), &name);
        (call.requester.name, call.target.location) = (name.clone(), name);
        let shown = Review::of(&call).unwrap().to_string();
        let is_unsafe = |c: char| c.is_control() && !"\n\t".contains(c) || "\u{202e}\u{200b}\u{e0041}".contains(c);
        prop_assert!(!shown.contains(is_unsafe));
        prop_assert!(shown.lines().all(|line| line.chars().filter(char::is_ascii).count() <= 80));
    }
}

#[test]
fn values_that_look_alike_are_told_apart() {
    let mixed =
        |first: &str, second: &str| json!(format!("a{}{}b", first.repeat(20), second.repeat(20)));
    let values = [
        json!(1),
        json!("1"),
        json!(1.0),
        json!(null),
        json!("null"),
        json!(""),
        json!(" "),
        json!([]),
        json!({}),
        json!([[]]),
        json!(["a"]),
        json!("a"),
        json!("a "),
        json!("a\n"),
        json!("\u{200b}"),
        json!("⟦U+200B⟧"),
        mixed(" ", "\n"),
        mixed("\n", " "),
    ];
    let all: std::collections::HashSet<_> =
        values.iter().flat_map(|value| views(&json!({ "k": value }))).collect();
    assert_eq!(all.len(), 2 * values.len());
}

#[test]
fn a_transcript_of_each_kind_of_aside() {
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let args = format!(
        r#"{{"command":"grep 'a|b' x 2>&1 | wc -l && echo done","script":"echo 'open","url":"https://docs.example:8443/a","path":"src/../lib/a.rs",
        "edits":[{{"oldText":"one\ntwo\n","newText":"one\n2\n"}}],"body":"{{\"to\":[7]}}","amount":-1234567.5,"image":"{png}"}}"#
    );
    let mut call = call("act", &args, "");
    let declared = json!({ "command": {}, "script": {}, "url": {}, "path": {}, "body": {}, "image": {}, "edits": { "items": { "properties": { "oldText": {} } } } });
    call.tool =
        Some(Json::from_value(&json!({ "inputSchema": { "properties": declared } })).unwrap());
    let shown = Review::of(&call).unwrap().to_string();
    assert_eq!(shown.split_once("Arguments\n").unwrap().1, include_str!("asides.txt"));
}
