//! The HTTP headers that repeat parts of a stateless request (MCP 2026-07-28, "Request Metadata").
//!
//! Those that go to a target are made from the message, and never copied from the caller's, so a
//! router in front of the target sees only what was signed.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sayso_protocol::Json;
use sayso_protocol::json::{self, Object};

use super::revision::{PROTOCOL_HEADER, VERSION, meta};
use crate::wire::Message;

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// One header, and the span of the message that it repeats. With no span it must be absent.
pub(crate) struct Mirrored(HeaderName, Option<String>);

pub(crate) fn standard(request: &Message) -> Vec<Mirrored> {
    let method = request.method().unwrap_or_default();
    let named_by = match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    };
    let name = named_by.and_then(|key| request.body().ok()?.get(key).map(String::from));
    let mut all = vec![
        Mirrored(PROTOCOL_HEADER, meta(request).get(VERSION).map(String::from)),
        Mirrored(METHOD, Some(json::text_of(method))),
    ];
    all.extend(name.map(|name| Mirrored(NAME, Some(name))));
    all
}

/// Those that the tool's definition asks for with `x-mcp-header`.
pub(crate) fn of_arguments(request: &Message, tool: &Json) -> Vec<Mirrored> {
    fn walk(schema: &Object, arguments: &Object, all: &mut Vec<Mirrored>) {
        for (key, property) in schema.object("properties").unwrap_or_default().iter() {
            let Ok(property) = Object::parse(property) else { continue };
            let name = property.string("x-mcp-header").filter(|name| !name.is_empty());
            if let Some(name) = name.and_then(|name| format!("mcp-param-{name}").parse().ok()) {
                let value = arguments.get(key).filter(|span| !span.starts_with(['n', '{', '[']));
                all.push(Mirrored(name, value.map(String::from)));
            }
            walk(&property, &arguments.object(key).unwrap_or_default(), all);
        }
    }

    let mut all = Vec::new();
    if tool.as_str().contains("x-mcp-header")
        && let Ok(schema) = tool.members().and_then(|it| it.object("inputSchema"))
        && let Ok(arguments) = request.body().and_then(|params| params.object("arguments"))
    {
        walk(&schema, &arguments, &mut all);
    }
    all
}

impl Mirrored {
    pub fn header(self) -> Option<(HeaderName, HeaderValue)> {
        let span = self.1?;
        let text = match (json::string(&span), span.parse::<f64>()) {
            (Some(text), _) => text.into_owned(),
            // An integer may be written `42.0` or `4.2e1`.
            (None, Ok(number)) if span.contains(['.', 'e', 'E']) => number.to_string(),
            (None, _) => span,
        };
        let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
            && text.trim() == text
            && encoded_part(&text).is_none();
        let (start, end) = ENCODED;
        let text = if is_plain { text } else { format!("{start}{}{end}", STANDARD.encode(text)) };
        Some((self.0, text.try_into().ok()?))
    }

    /// An error names the header that differs from the message.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), String> {
        let Self(name, span) = self;
        let mut given = headers.get_all(name).iter();
        let agrees = match (given.next(), given.next(), span) {
            (None, _, None) => true,
            (Some(value), None, Some(span)) => {
                decoded(value).is_some_and(|text| match (json::string(span), span.parse::<f64>()) {
                    (Some(string), _) => string == text,
                    (None, Ok(number)) => text.parse() == Ok(number),
                    (None, _) => *span == text,
                })
            }
            _ => false,
        };
        agrees.ok_or_else(|| format!("The header {name} does not match the body."))
    }
}

fn encoded_part(text: &str) -> Option<&str> {
    text.strip_circumfix(ENCODED.0, ENCODED.1)
}

fn decoded(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match encoded_part(text) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_header_matches_the_text_that_it_was_made_from_and_no_other(
            text in prop_oneof![any::<String>(), "(=\\?base64\\?)?[ a-zA-Z=\t\r\n]{0,6}(\\?=)?"],
        ) {
            let of = |text: &str| Mirrored(NAME, Some(json::text_of(text)));
            let headers = HeaderMap::from_iter(of(&text).header());
            prop_assert!(of(&text).check(&headers).is_ok());
            let other = text + " ";
            prop_assert!(of(&other).check(&headers).is_err());
        }
    }
}
