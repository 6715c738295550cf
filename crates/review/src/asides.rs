//! Views that suit a value. Each stands beside the original.

use base64::Engine;
use sayso_protocol::Json;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::fields::{self, Field};
use crate::paths::Resolved;
use crate::role::Role;
use crate::shell::{self, Unsplit};
use crate::{Text, links};

/// Above this a parsed view would be as hard to take in as the original.
pub(crate) const LARGEST: usize = 32 << 10;
const DIFF_LINES: usize = 2000;
/// Keys for the text before and after an edit, as their first words.
const EDITS: &[(&str, &str)] = &[
    ("old", "new"),
    ("before", "after"),
    ("search", "replace"),
    ("find", "replace"),
    ("original", "updated"),
    ("original", "modified"),
];

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aside {
    /// Where a URL leads.
    Host(Text),
    /// A path with `..` resolved.
    Resolved(Text),
    /// A long number with its digits in groups.
    Grouped(String),
    Commands(Vec<ShellLine>),
    /// Why shell text could not be split into its commands.
    Unsplit(&'static str),
    /// The change from a sibling's old text to this one.
    Diff(Vec<DiffLine>),
    /// The JSON inside a string.
    Json(Vec<Field>),
    /// What base64 holds.
    Binary {
        media_type: &'static str,
        bytes: usize,
    },
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct ShellLine {
    /// How it follows the command before, in words.
    pub joiner: &'static str,
    pub command: Text,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct DiffLine {
    /// `-`, `+`, a space for a line that stays, or `…` for lines that are left out.
    pub sign: char,
    pub text: Text,
}

impl Aside {
    pub(crate) fn of_text(text: &str, role: Role) -> Option<Self> {
        match role {
            Role::Shell => commands(text),
            Role::Path => Resolved::of(text).shown().map(|path| Self::Resolved(Text::line(&path))),
            _ => (role == Role::Token)
                .then_some(text)
                .and_then(links::host_of)
                .map(|host| Self::Host(Text::line(&host)))
                .or_else(|| json(text))
                .or_else(|| binary(text)),
        }
    }

    pub(crate) fn of_number(literal: &str) -> Option<Self> {
        let unsigned = literal.trim_start_matches('-');
        let whole = unsigned
            .split('.')
            .next()
            .filter(|whole| whole.len() > 4 && !literal.contains(['e', 'E']))?;
        let groups: Vec<_> =
            whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        Some(Self::Grouped(literal.replacen(whole, &groups.join(" "), 1)))
    }

    /// The difference between two strings of one object, if their keys say that one replaces the other.
    pub(crate) fn of_edit(
        (old_key, old): (&[String], &str),
        (new_key, new): (&[String], &str),
    ) -> Option<Self> {
        let ((first, old_rest), (second, new_rest)) =
            (old_key.split_first()?, new_key.split_first()?);
        let is_edit =
            EDITS.iter().any(|(old, new)| first == old && second == new) && old_rest == new_rest;
        let is_small = [old, new]
            .iter()
            .all(|text| text.len() <= 4 * LARGEST && text.lines().count() <= DIFF_LINES);
        if !is_edit || !is_small {
            return None;
        }
        let (diff, mut lines) = (TextDiff::from_lines(old, new), Vec::new());
        for group in diff.grouped_ops(3) {
            lines
                .extend((!lines.is_empty()).then(|| DiffLine { sign: '…', text: Text::default() }));
            let changes: Vec<_> = group.iter().flat_map(|op| diff.iter_changes(op)).collect();
            lines.extend(changes.iter().map(|change| {
                let sign = match change.tag() {
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                    ChangeTag::Equal => ' ',
                };
                DiffLine {
                    sign,
                    text: Text::block(change.value().strip_suffix('\n').unwrap_or(change.value())),
                }
            }));
        }
        (!lines.is_empty()).then_some(Self::Diff(lines))
    }

    pub(crate) fn may_be_edit(key: &[String]) -> bool {
        key.first().is_some_and(|word| EDITS.iter().any(|(old, new)| word == old || word == new))
    }
}

fn commands(text: &str) -> Option<Aside> {
    let commands = match shell::split(text) {
        Ok(commands) => commands,
        Err(Unsplit::Syntax) => return Some(Aside::Unsplit("It is not valid shell syntax.")),
        Err(Unsplit::TooLong) => return Some(Aside::Unsplit("It is too long.")),
        Err(Unsplit::TooDeep) => return Some(Aside::Unsplit("It has too many expansions.")),
    };
    let line = |(index, command): (usize, &shell::Command)| {
        let has = |operator: &str| command.joiner.contains(operator);
        let joiners = [
            ("&&", "if that works"),
            ("||", "if that fails"),
            ("|", "piped into"),
            ("&", "meanwhile"),
            ("<(", "reading from"),
        ];
        let joiner =
            joiners.into_iter().find(|(operator, _)| has(operator)).map_or("then", |it| it.1);
        ShellLine {
            joiner: if index == 0 { "first" } else { joiner },
            command: Text::block(&command.written),
        }
    };
    (commands.len() > 1).then(|| Aside::Commands(commands.iter().enumerate().map(line).collect()))
}

/// Text that is already laid out reads well as it is.
fn json(text: &str) -> Option<Aside> {
    let is_packed =
        text.len() <= LARGEST && text.starts_with(['{', '[']) && !text.trim_end().contains('\n');
    let fields = fields::plain(&Json::parse(is_packed.then_some(text)?.as_bytes()).ok()?);
    (fields.len() > 1 || fields.iter().any(|field| field.label != crate::Label::Whole))
        .then_some(Aside::Json(fields))
}

fn binary(text: &str) -> Option<Aside> {
    let labelled = text
        .strip_prefix("data:")
        .and_then(|rest| rest.split_once(";base64,"))
        .map(|(_, data)| data);
    let data = labelled.or(Some(text)
        .filter(|text| text.len() >= 64 && !text.bytes().all(|byte| byte.is_ascii_hexdigit())))?;
    let bytes = base64::engine::general_purpose::STANDARD.decode(data).ok()?;
    let is_text = std::str::from_utf8(&bytes).is_ok_and(|text| !text.contains('\0'));
    let media_type = infer::get(&bytes)
        .map_or(if is_text { "text" } else { "an unknown type" }, |kind| kind.mime_type());
    Some(Aside::Binary { media_type, bytes: bytes.len() })
}
