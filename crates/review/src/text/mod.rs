//! Other people's text, made safe to draw: whatever would be invisible, or would act on the screen,
//! becomes a visible mark. Two texts that differ never give the same spans.

mod blanks;
mod unseen;

use std::fmt;

use serde::Serialize;

use crate::HazardKind;
use crate::hazard::Findings;
use crate::role::Role;
use unseen::{Context, Verdict};

/// Encloses a mark in a terminal, so it is itself marked wherever it is in the text.
const MARK_OPENS: char = '⟦';

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Text(Vec<Span>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Span {
    Plain(String),
    /// One that is not `danger` stands for something ordinary, such as a Windows line end.
    Mark {
        mark: String,
        danger: bool,
    },
}

impl Text {
    /// For a name or a key, where even a line break is out of place.
    pub fn line(text: &str) -> Self {
        Self::marked(text, Role::Name, &mut |_| {})
    }

    /// For text that may have lines and tabs.
    pub fn block(text: &str) -> Self {
        Self::marked(text, Role::Prose, &mut |_| {})
    }

    pub(crate) fn checked(text: &str, role: Role, findings: &mut Findings) -> Self {
        Self::marked(text, role, &mut |kind| findings.add(kind, explanation(kind)))
    }

    fn marked(text: &str, role: Role, found: &mut dyn FnMut(HazardKind)) -> Self {
        let context = Context::new(text, role);
        let (mut spans, mut plain_from, mut at, mut blank_until) = (Vec::new(), 0, 0, 0);
        while let Some(offset) =
            text.as_bytes()[at..].iter().position(|byte| !byte.is_ascii_graphic())
        {
            at += offset;
            // The commonest case by far: one space before a word.
            if at > 0 && matches!(text.as_bytes()[at..], [b' ', b'!'..=b'~', ..]) {
                at += 1;
                continue;
            }
            let mut verdict = None;
            if at >= blank_until {
                (blank_until, verdict) = blanks::run_at(text, at, role);
            }
            let Verdict { length, mark, hazard } = verdict.unwrap_or_else(|| context.judge(at));
            if let Some(mark) = mark {
                spans.extend(
                    (plain_from < at).then(|| Span::Plain(text[plain_from..at].to_owned())),
                );
                spans.push(Span::Mark { mark, danger: hazard.is_some() });
                plain_from = at + length;
            }
            hazard.into_iter().for_each(&mut *found);
            at += length;
        }
        spans.extend((plain_from < text.len()).then(|| Span::Plain(text[plain_from..].to_owned())));
        Self(spans)
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// A measure of the work of drawing it, in bytes.
    pub(crate) fn weight(&self) -> usize {
        self.0.iter().map(Span::weight).sum()
    }

    /// Pieces of about `weight` each, which end at a line's end where there is one near.
    pub(crate) fn into_pieces(self, weight: usize) -> Vec<Self> {
        if self.0.len() == 1 && self.weight() + LINE_WEIGHT < weight {
            return vec![self];
        }
        let (mut pieces, mut piece, mut room) = (Vec::new(), Vec::new(), weight);
        for span in self.0 {
            let Span::Plain(text) = &span else {
                room = room.saturating_sub(span.weight());
                piece.push(span);
                if room == 0 && piece.len() > weight / 16 {
                    pieces.push(Self(std::mem::take(&mut piece)));
                    room = weight;
                }
                continue;
            };
            for mut line in text.split_inclusive('\n') {
                while !line.is_empty() {
                    let (part, rest) = line.split_at(line.ceil_char_boundary(room + weight));
                    match piece.last_mut() {
                        Some(Span::Plain(last)) => last.push_str(part),
                        _ => piece.push(Span::Plain(part.to_owned())),
                    }
                    room = room.saturating_sub(part.len() + LINE_WEIGHT);
                    if room == 0 && (part.ends_with('\n') || !rest.is_empty()) {
                        pieces.push(Self(std::mem::take(&mut piece)));
                        room = weight;
                    }
                    line = rest;
                }
            }
        }
        if !piece.is_empty() || pieces.is_empty() {
            pieces.push(Self(piece));
        }
        pieces
    }
}

fn explanation(kind: HazardKind) -> &'static str {
    match kind {
        HazardKind::Bidi => {
            "Direction characters here can make the text read in another order than it has."
        }
        HazardKind::Control => {
            "Control characters here can erase or rewrite what a terminal shows."
        }
        HazardKind::Padding => "A long run of blank space pushes what follows it out of sight.",
        _ => "There are characters here that are normally drawn as nothing.",
    }
}

const LINE_WEIGHT: usize = 48;

impl Span {
    fn weight(&self) -> usize {
        match self {
            Self::Plain(text) => {
                text.len() + text.bytes().filter(|byte| *byte == b'\n').count() * LINE_WEIGHT
            }
            Self::Mark { mark, .. } => mark.len() + LINE_WEIGHT,
        }
    }
}

/// For a terminal. No control character but a line feed or a tab is ever written.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|span| match span {
            Span::Plain(text) => f.write_str(text),
            Span::Mark { mark, .. } => write!(f, "{MARK_OPENS}{mark}⟧"),
        })
    }
}
