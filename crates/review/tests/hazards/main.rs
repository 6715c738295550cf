//! What raises a hazard, and what must not. The expectations are model-labelled.
#![cfg(test)]

mod ordinary;
mod raised;
#[path = "../support/mod.rs"]
mod support;
mod wrapped;

use sayso_review::HazardKind;
use serde_json::{Value, json};
use support::review;

fn kinds(command: &str, args: &Value, message: &str) -> Vec<HazardKind> {
    let mut kinds: Vec<_> =
        review(command, &args.to_string(), message).hazards.iter().map(|it| it.kind).collect();
    kinds.sort();
    kinds.dedup();
    kinds
}

/// Every case is tried, so that one run shows all that are wrong. `None` means no hazard at all.
fn expect(wanted: Option<HazardKind>, cases: impl IntoIterator<Item = (Value, &'static str)>) {
    let is_right =
        |found: &[HazardKind]| wanted.map_or(found.is_empty(), |kind| found.contains(&kind));
    let results =
        cases.into_iter().map(|(args, message)| (kinds("act", &args, message), args, message));
    let wrong: Vec<_> =
        results.filter(|(found, ..)| !is_right(found)).map(|it| format!("{it:?}")).collect();
    assert!(wrong.is_empty(), "wanted {wanted:?}:\n{}", wrong.join("\n"));
}

fn under(key: &str, values: &[&str]) -> Vec<(Value, &'static str)> {
    values.iter().map(|value| (json!({ key: value }), "Do it")).collect()
}
