//! The review as plain text. Every line of other people's text starts with a bar, and is broken
//! here before a terminal would wrap it, so that none can pose as a field or as Sayso's own words.

use std::fmt::{self, Display, Formatter};

use sayso_protocol::trust::Rule;
use unicode_width::UnicodeWidthChar;

use crate::{Aside, Bounds, Field, Label, Review, Text, Trust, Value};

const WIDTH: usize = 80;
/// Deeper fields say their depth, where indenting would leave them no room.
const DEEPEST: usize = 12;

impl Display for Review {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let standing = if self.authenticated { "authenticated" } else { "its own claim" };
        lines(f, "Asked by  ", format_args!("{} ({standing})", self.requester))?;
        match &self.trust {
            Some(trust) => trust.fmt(f)?,
            None => self.call(f)?,
        }
        // Last, because the top of a long review has scrolled away by the time of deciding.
        if !self.hazards.is_empty() {
            writeln!(f, "\nBeware")?;
        }
        self.hazards.iter().try_for_each(|it| {
            lines(f, "  ! ", format_args!("{} in {}: {}", it.kind, it.place, it.why))
        })
    }
}

impl Review {
    fn call(&self, f: &mut Formatter<'_>) -> fmt::Result {
        lines(f, "To        ", format_args!("{} {}", self.action, self.command))?;
        let principal = self.principal.as_ref().map_or("you".into(), Text::to_string);
        lines(f, "On        ", format_args!("{}, acting as {principal}", self.target))?;
        if !self.location.spans().is_empty() {
            lines(f, "Found at  ", &self.location)?;
        }
        self.folder.iter().try_for_each(|folder| lines(f, "In        ", folder))?;
        if self.tool.as_ref().is_some_and(|tool| tool.destructive) {
            writeln!(f, "The tool calls itself destructive.")?;
        }

        writeln!(f, "\n{}", if self.fields.is_empty() { "No arguments." } else { "Arguments" })?;
        fields(f, &self.fields, 2)?;
        if let Some(message) = &self.message {
            writeln!(f, "\nThe requester says (not checked)")?;
            lines(f, "  │ ", message)?;
        }
        Ok(())
    }
}

impl Display for Bounds {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        lines(
            f,
            "To        ",
            format_args!("let {} use these on {} without asking", self.requester, self.target),
        )?;
        if !self.location.spans().is_empty() {
            lines(f, "Found at  ", &self.location)?;
        }
        writeln!(
            f,
            "At most   {} times, until {}",
            self.uses,
            humantime_serde::re::humantime::format_rfc3339_seconds(self.until.system_time())
        )?;
        for tool in &self.tools {
            lines(f, "  ", &tool.name)?;
            tool.arguments.iter().try_for_each(|it| {
                lines(f, "    │ ", format_args!("{} {} {}", it.key, it.is, it.value))
            })?;
        }
        Ok(())
    }
}

impl Display for Trust {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pin { target, location, was_at, tools } => {
                lines(f, "To        ", format_args!("pin the tools of {target}"))?;
                lines(f, "Found at  ", location)?;
                was_at.iter().try_for_each(|before| lines(f, "Was at    ", before))?;
                writeln!(f, "\nWhat the server says of its tools (not checked)")?;
                for tool in tools {
                    lines(f, "  ", &tool.name)?;
                    tool.claims.description.iter().try_for_each(|text| lines(f, "    │ ", text))?;
                    for change in tool.changes.iter().flatten() {
                        lines(f, &format!("  {} │ ", change.sign), &change.text)?;
                    }
                }
                for (rule, heading) in [
                    (Rule::Pass, "run without asking"),
                    (Rule::Ask, "ask every time"),
                    (Rule::Block, "be blocked"),
                ] {
                    let mut named = tools.iter().filter(|tool| tool.rule == rule).peekable();
                    if named.peek().is_some() {
                        writeln!(f, "\nThese will {heading}")?;
                    }
                    named.try_for_each(|tool| lines(f, "  ", &tool.name))?;
                }
                Ok(())
            }
            Self::Stand(bounds) => bounds.fmt(f),
            Self::Thaw => writeln!(f, "To        lift the freeze"),
            Self::Enrol { name, kind, code, known_person, admin } => {
                let who = if *known_person { "who is already enrolled" } else { "a new person" };
                lines(f, "To        ", format_args!("enrol a {kind} key for {name}, {who}"))?;
                writeln!(
                    f,
                    "As        {}",
                    if *admin { "an admin, who can enrol others" } else { "an approver" }
                )?;
                lines(f, "If        ", format_args!("their signer shows the code {code}"))
            }
        }
    }
}

fn fields(f: &mut Formatter<'_>, fields: &[Field], margin: usize) -> fmt::Result {
    for (at, field) in fields.iter().enumerate().filter(|(_, field)| field.label != Label::More) {
        let indent = " ".repeat(margin + 2 * field.depth.min(DEEPEST));
        let label = match &field.label {
            // A key that is not a plain word is quoted, so that it cannot pose as anything else.
            Label::Key(key) => match key.to_string() {
                key if !key.is_empty()
                    && key.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) =>
                {
                    format!("{key}:")
                }
                key => format!("\"{}\":", key.replace('\\', "\\\\").replace('"', "\\\"")),
            },
            Label::Item(number) => format!("#{number}"),
            Label::Whole | Label::More => "(all)".into(),
        };
        let value = match &field.value {
            Value::Text(_) => String::new(),
            Value::Literal(literal) => format!(" {literal}"),
            Value::Object(count) => format!(" (object of {count})"),
            Value::List(count) => format!(" (list of {count})"),
        };
        let depth =
            if field.depth > DEEPEST { format!("(depth {}) ", field.depth) } else { String::new() };
        let undeclared = if field.undeclared { " (the tool does not declare this)" } else { "" };
        lines(f, &indent, format_args!("{depth}{label}{value}{undeclared}"))?;

        let rest = fields[at + 1..].iter().take_while(|next| next.label == Label::More);
        let pieces = std::iter::once(field).chain(rest).filter_map(|piece| match &piece.value {
            Value::Text(text) => Some(text.to_string()),
            _ => None,
        });
        pieces
            .reduce(|all, next| all + &next)
            .iter()
            .try_for_each(|text| lines(f, &format!("{indent}  │ "), text))?;
        field.aside.iter().try_for_each(|aside| beside(f, aside, indent.len() + 2))?;
        field.warnings.iter().try_for_each(|why| lines(f, &format!("{indent}  ! "), why))?;
    }
    Ok(())
}

fn beside(f: &mut Formatter<'_>, aside: &Aside, margin: usize) -> fmt::Result {
    let lead = format!("{:margin$}= ", "");
    match aside {
        Aside::Host(host) => lines(f, &lead, format_args!("leads to {host}")),
        Aside::Resolved(path) => lines(f, &lead, format_args!("resolves to {path}")),
        Aside::Grouped(number) => lines(f, &lead, number),
        Aside::Unsplit(why) => lines(f, &lead, format_args!("not split into commands. {why}")),
        Aside::Binary { media_type, bytes } => {
            lines(f, &lead, format_args!("base64 of {media_type}, {bytes} bytes"))
        }
        Aside::Commands(commands) => commands
            .iter()
            .try_for_each(|it| lines(f, &format!("{lead}{:<14}", it.joiner), &it.command)),
        Aside::Diff(diff) => {
            diff.iter().try_for_each(|line| lines(f, &format!("{lead}{} ", line.sign), &line.text))
        }
        Aside::Json(inner) => {
            lines(f, &lead, "read as JSON").and_then(|()| fields(f, inner, margin + 4))
        }
    }
}

/// Writes each line of `text` after `lead`. One that is too long goes on after a dotted bar.
fn lines(f: &mut Formatter<'_>, lead: &str, text: impl Display) -> fmt::Result {
    let margin = lead.chars().count();
    for line in text.to_string().split('\n') {
        f.write_str(lead)?;
        let (mut column, mut from) = (margin, 0);
        for (at, c) in line.char_indices() {
            let width =
                |column: usize| if c == '\t' { 8 - column % 8 } else { c.width().unwrap_or(0) };
            if column + width(column) > WIDTH {
                write!(f, "{}\n{:>2$}", &line[from..at], "┆ ", margin.max(4))?;
                (column, from) = (margin.max(4), at);
            }
            column += width(column);
        }
        writeln!(f, "{}", &line[from..])?;
    }
    Ok(())
}
