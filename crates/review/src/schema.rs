//! Which arguments a tool's JSON Schema declares.

use serde_json::Value;

/// The schema for one value. Where it is absent or cannot be followed, nothing is marked.
#[derive(Clone, Copy, Default)]
pub(crate) struct Schema<'s>(pub Option<&'s Value>);

impl Schema<'_> {
    pub fn member(self, key: &str) -> Self {
        Self(self.0.and_then(|schema| {
            schema["properties"].get(key).or(schema.get("additionalProperties"))
        }))
    }

    pub fn item(self) -> Self {
        Self(self.0.and_then(|schema| schema.get("items")))
    }

    pub fn lacks(self, key: &str) -> bool {
        let Some(schema) = self.0 else { return false };
        let is_open = ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"]
            .iter()
            .any(|it| schema.get(it).is_some())
            || schema.get("additionalProperties").is_some_and(|more| *more != false);
        !is_open
            && schema["properties"].as_object().is_some_and(|declared| !declared.contains_key(key))
    }
}
