//! Values that stay out of the file: `${NAME}` stands for an environment variable, and a header may
//! come from a file or a command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use sayso_attest::Source;
use sayso_bridge::Headers;
use serde::Deserialize;

use crate::credentials::Sourced;

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "a string, or a table with `file` or `command`, and perhaps `prefix` and `keep`"
)]
pub enum HeaderConfig {
    Template(String),
    Sourced(SourceConfig),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceConfig {
    file: Option<PathBuf>,
    command: Option<Vec<String>>,
    prefix: String,
    #[serde(with = "humantime_serde")]
    keep: Option<Duration>,
}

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

pub fn database(template: &Option<String>) -> Result<Option<sayso_storage::Postgres>> {
    template
        .as_deref()
        .map(|url| expand(url)?.trim().parse().map_err(anyhow::Error::msg))
        .transpose()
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

/// A path starts from `base`, and not from the working folder, which an agent may write to. A bare
/// name is looked for in `PATH`.
pub fn command_source(program: &str, args: &[String], base: &Path) -> Source {
    let is_path = Path::new(program).components().count() > 1;
    let program =
        if is_path { base.join(program).display().to_string() } else { program.to_owned() };
    Source::Command(program, args.to_vec())
}

pub fn target_headers(all: &BTreeMap<String, HeaderConfig>, base: &Path) -> Result<Headers> {
    let (mut templates, mut changing) = (BTreeMap::new(), Vec::new());
    for (name, config) in all {
        let SourceConfig { file, command, prefix, keep } = match config.clone() {
            HeaderConfig::Template(template) => {
                templates.insert(name.clone(), template);
                continue;
            }
            HeaderConfig::Sourced(source) => source,
        };
        let (source, usual) = match (file, command.as_deref()) {
            (Some(file), None) => (Source::File(base.join(file)), 1),
            (None, Some([program, args @ ..])) => (command_source(program, args, base), 300),
            _ => bail!("header {name}: give either `file` or `command`"),
        };
        let header = HeaderName::try_from(name).with_context(|| format!("header {name}"))?;
        changing.push(Arc::new(Sourced::new(
            header,
            prefix,
            source,
            keep.unwrap_or(Duration::from_secs(usual)),
        )) as _);
    }
    Ok(Headers { fixed: headers(&templates)?, changing })
}
