//! The review as plain text. Every line of other people's text starts with a bar, so that none can
//! pose as a field or as Sayso's own words.

use std::fmt::{self, Display, Formatter};

use crate::{Field, Label, Review, Text, Trust, Value};

impl Display for Review {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let standing = if self.authenticated { "authenticated" } else { "its own claim" };
        writeln!(f, "Asked by  {} ({standing})", self.requester)?;
        match &self.trust {
            Some(trust) => return trust.fmt(f),
            None => writeln!(f, "To        {} {}", self.action, self.command)?,
        }
        match &self.principal {
            Some(principal) => writeln!(f, "On        {}, acting as {principal}", self.target)?,
            None => writeln!(f, "On        {}, acting as you", self.target)?,
        }
        writeln!(f, "Found at  {}", self.location)?;
        self.folder.iter().try_for_each(|folder| writeln!(f, "In        {folder}"))?;
        if self.tool.as_ref().is_some_and(|tool| tool.destructive) {
            writeln!(f, "The tool calls itself destructive.")?;
        }

        writeln!(f, "\n{}", if self.fields.is_empty() { "No arguments." } else { "Arguments" })?;
        self.fields.iter().try_for_each(|field| field.fmt(f))?;
        if let Some(message) = &self.message {
            writeln!(f, "\nThe requester says (not checked)")?;
            quote(f, 2, message)?;
        }
        Ok(())
    }
}

impl Display for Trust {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pin { target, location, tools } => {
                writeln!(f, "To        pin the tools of {target}\nFound at  {location}\n")?;
                writeln!(f, "A tool marked pass will run without asking you.")?;
                for tool in tools {
                    writeln!(f, "  {:<5} {}", tool.rule.to_string(), tool.name)?;
                    tool.claims.description.iter().try_for_each(|text| quote(f, 8, text))?;
                }
                Ok(())
            }
            Self::Enrol { name, kind, code } => {
                writeln!(f, "To        let {name} approve calls, with a {kind} key\n")?;
                writeln!(f, "Approve only if their signer shows the code {code}.")
            }
        }
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let indent = 2 + 2 * self.depth;
        match &self.label {
            Label::Key(key) => write!(f, "{:indent$}{key}:", "")?,
            Label::Item(number) => write!(f, "{:indent$}#{number}", "")?,
            Label::Whole => write!(f, "{:indent$}(all)", "")?,
        }
        match &self.value {
            Value::Text(text) => writeln!(f).and_then(|()| quote(f, indent + 2, text)),
            Value::Literal(literal) => writeln!(f, " {literal}"),
            Value::Object(count) => writeln!(f, " (object of {count})"),
            Value::List(count) => writeln!(f, " (list of {count})"),
        }
    }
}

fn quote(f: &mut Formatter<'_>, indent: usize, text: &Text) -> fmt::Result {
    text.to_string().split('\n').try_for_each(|line| writeln!(f, "{:indent$}│ {line}", ""))
}
