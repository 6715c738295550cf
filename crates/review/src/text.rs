//! Other people's text, made safe to draw: whatever would be invisible, or would act on the screen,
//! becomes a visible mark.

use std::fmt;

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Text(Vec<Span>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
enum Span {
    Plain(String),
    Mark { mark: String },
}

impl Text {
    /// For a name or a key, where even a line break is out of place.
    pub fn line(text: &str) -> Self {
        Self::marking(text, is_unseen)
    }

    /// For text that may have lines and tabs.
    pub fn block(text: &str) -> Self {
        Self::marking(text, |c| !matches!(c, '\n' | '\t') && is_unseen(c))
    }

    fn marking(text: &str, needs_mark: impl Fn(char) -> bool) -> Self {
        let mut spans = Vec::new();
        let mut from = 0;
        for (at, found) in text.match_indices(needs_mark) {
            if from < at {
                spans.push(Span::Plain(text[from..at].to_owned()));
            }
            spans.extend(
                found.chars().map(|c| Span::Mark { mark: format!("U+{:04X}", u32::from(c)) }),
            );
            from = at + found.len();
        }
        if from < text.len() {
            spans.push(Span::Plain(text[from..].to_owned()));
        }
        Self(spans)
    }
}

/// For a terminal. No control character but a line feed or a tab is ever written.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|span| match span {
            Span::Plain(text) => f.write_str(text),
            Span::Mark { mark } => write!(f, "⟦{mark}⟧"),
        })
    }
}

fn is_unseen(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    matches!(
        CodePointMapData::<GeneralCategory>::new().get(c),
        Control | Format | LineSeparator | ParagraphSeparator
    ) || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}
