//! Values that stay out of the file: `${NAME}` stands for an environment variable.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

/// A variable that is not set is an error, never an empty string.
pub fn expand(template: &str) -> Result<String> {
    let mut pieces = template.split("${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').context("a `${` is not closed")?;
        text += &std::env::var(name)
            .ok()
            .with_context(|| format!("the environment variable {name} is not set"))?;
        text += rest;
    }
    Ok(text)
}

pub fn headers(templates: &BTreeMap<String, String>) -> Result<HeaderMap> {
    let header = |(name, template): (&String, &String)| {
        let make = || -> Result<_> {
            let mut value = HeaderValue::try_from(expand(template)?.trim())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(name)?, value))
        };
        make().with_context(|| format!("header {name}"))
    };
    templates.iter().map(header).collect()
}
