//! Characters that are not drawn, or that act on what is. Many have honest uses, in joining scripts,
//! right-to-left text and emoji, so each is judged by its neighbours.

use std::cell::OnceCell;

use icu_properties::props::{
    BidiClass, BidiControl, BinaryProperty, DefaultIgnorableCodePoint, Emoji, EmojiModifier,
    EnumeratedProperty, ExtendedPictographic, GeneralCategory, Ideographic, IndicSyllabicCategory,
    JoiningType, LineBreak, Math, Script, VariationSelector,
};

use crate::HazardKind::{self, Bidi, Control, Invisible};
use crate::role::Role;

const TAGS: std::ops::RangeInclusive<char> = '\u{e0020}'..='\u{e007e}';
const BRAILLE_BLANK: char = '\u{2800}';

/// What to draw for the next `length` bytes. With no mark they are drawn as they are.
pub(super) struct Verdict {
    pub length: usize,
    pub mark: Option<String>,
    pub hazard: Option<HazardKind>,
}

enum Use {
    /// It shapes its neighbours, so it must stay in place to be seen.
    Plain,
    Harmless,
    Hazard(HazardKind),
}

pub(super) struct Context<'t> {
    text: &'t str,
    role: Role,
    has_right_to_left: OnceCell<bool>,
    is_balanced: OnceCell<bool>,
}

pub(super) fn is_odd_space(c: char) -> bool {
    GeneralCategory::for_char(c) == GeneralCategory::SpaceSeparator || c == BRAILLE_BLANK
}

impl<'t> Context<'t> {
    pub fn new(text: &'t str, role: Role) -> Self {
        Self { text, role, has_right_to_left: OnceCell::new(), is_balanced: OnceCell::new() }
    }

    pub fn judge(&self, at: usize) -> Verdict {
        let (before, rest) = self.text.split_at(at);
        let c = rest.chars().next().expect("`at` is inside the text");
        if TAGS.contains(&c) {
            return tags(before, rest);
        }
        let hazard = match self.use_of(before, c, &rest[c.len_utf8()..]) {
            Use::Plain => return Verdict { length: c.len_utf8(), mark: None, hazard: None },
            Use::Harmless => None,
            Use::Hazard(kind) => Some(kind),
        };
        let repeats =
            if hazard.is_some() { rest.chars().take_while(|next| *next == c).count() } else { 1 };
        let name = if c == '\r' && hazard.is_none() {
            "CR".to_owned()
        } else {
            format!("U+{:04X}", u32::from(c))
        };
        let mark = if repeats > 1 { format!("{name} × {repeats}") } else { name };
        Verdict { length: repeats * c.len_utf8(), mark: Some(mark), hazard }
    }

    fn use_of(&self, before: &str, c: char, after: &str) -> Use {
        use GeneralCategory as Category;
        let is_one_line = matches!(self.role, Role::Name | Role::Path);
        match c {
            ' ' => return Use::Plain,
            '\n' | '\t' if !is_one_line => return Use::Plain,
            '\r' if !is_one_line && after.starts_with('\n') => return Use::Harmless,
            super::MARK_OPENS => return Use::Harmless,
            _ => {}
        }
        let (previous, next) = (before.chars().next_back(), after.chars().next());
        let honest = |is_honest, usual| if is_honest { usual } else { Use::Hazard(Invisible) };
        let either = |has: fn(char) -> bool| previous.is_some_and(has) || next.is_some_and(has);
        let is_alone = || !either(DefaultIgnorableCodePoint::for_char);
        match (c, Category::for_char(c)) {
            (_, Category::Control | Category::LineSeparator | Category::ParagraphSeparator) => {
                Use::Hazard(Control)
            }
            (_, Category::LowercaseLetter | Category::UppercaseLetter) => Use::Plain,
            (_, Category::OtherLetter) if !DefaultIgnorableCodePoint::for_char(c) => Use::Plain,
            _ if BidiControl::for_char(c) => self.direction(c),
            ('\u{200d}', _) if joins_emoji(before, next) => Use::Plain,
            ('\u{200c}' | '\u{200d}', _) => honest(is_alone() && either(takes_joiners), Use::Plain),
            // Thai, Lao, Khmer and Burmese put it between words.
            ('\u{200b}', _) => honest(
                is_alone() && either(|c| LineBreak::for_char(c) == LineBreak::ComplexContext),
                Use::Harmless,
            ),
            ('\u{feff}', _) => {
                honest(before.is_empty() && is_alone() && self.role == Role::Prose, Use::Harmless)
            }
            _ if VariationSelector::for_char(c) => {
                honest(previous.is_some_and(|base| varies(base, c, next)), Use::Plain)
            }
            ('\u{180e}', _) => honest(
                is_alone() && either(|c| Script::for_char(c) == Script::Mongolian),
                Use::Plain,
            ),
            _ if DefaultIgnorableCodePoint::for_char(c) => Use::Hazard(Invisible),
            ('\u{fff9}'..='\u{fffb}', _) => Use::Hazard(Invisible),
            (BRAILLE_BLANK, _) => honest(
                either(|c| c != BRAILLE_BLANK && Script::for_char(c) == Script::Braille),
                Use::Plain,
            ),
            ('\u{3000}', _) if either(|c| !c.is_ascii()) => Use::Plain,
            // In a name or a command it passes for a space, and does not act as one.
            ('\u{a0}' | '\u{2000}'..='\u{200a}', _) if is_one_line || self.role == Role::Shell => {
                Use::Hazard(Invisible)
            }
            (_, Category::SpaceSeparator | Category::PrivateUse | Category::Unassigned) => {
                Use::Harmless
            }
            _ => Use::Plain,
        }
    }

    /// These are always drawn as marks, so none has any effect here. They are a hazard where they
    /// would mislead somebody else.
    fn direction(&self, c: char) -> Use {
        let is_right_to_left = |c: char| {
            c.is_alphabetic()
                && matches!(
                    BidiClass::for_char(c),
                    BidiClass::RightToLeft | BidiClass::ArabicLetter
                )
        };
        let has_use = self.role != Role::Name
            && *self.has_right_to_left.get_or_init(|| self.text.chars().any(is_right_to_left));
        let is_honest = match c {
            '\u{200e}' | '\u{200f}' | '\u{61c}' => has_use,
            '\u{202d}' | '\u{202e}' => false,
            _ => {
                has_use
                    && self.role == Role::Prose
                    && *self.is_balanced.get_or_init(|| self.text.lines().all(is_balanced))
            }
        };
        if is_honest { Use::Harmless } else { Use::Hazard(Bidi) }
    }
}

/// Every embedding and isolate on the line is closed on it (UAX #9).
fn is_balanced(line: &str) -> bool {
    let mut open = Vec::new();
    let closes_in_order = line.chars().all(|c| {
        match c {
            '\u{202a}' | '\u{202b}' => open.push('\u{202c}'),
            '\u{2066}'..='\u{2068}' => open.push('\u{2069}'),
            '\u{202c}' | '\u{2069}' => return open.pop() == Some(c),
            _ => {}
        }
        true
    });
    closes_in_order && open.is_empty()
}

/// Letters that join, as in Arabic and Persian, or that form conjuncts, as in Indic scripts.
fn takes_joiners(c: char) -> bool {
    use JoiningType as Joining;
    let is_script = !matches!(Script::for_char(c), Script::Common | Script::Latin);
    is_script
        && (matches!(
            Joining::for_char(c),
            Joining::DualJoining | Joining::RightJoining | Joining::LeftJoining
        ) || Script::for_char(c) == Script::Arabic
            || IndicSyllabicCategory::for_char(c) != IndicSyllabicCategory::Other)
}

fn joins_emoji(before: &str, next: Option<char>) -> bool {
    let base =
        before.chars().rev().take(3).find(|&c| c != '\u{fe0f}' && !EmojiModifier::for_char(c));
    base.is_some_and(ExtendedPictographic::for_char)
        && next.is_some_and(ExtendedPictographic::for_char)
}

/// One selector after a character that has variants. A run of them can carry hidden bytes.
fn varies(base: char, selector: char, next: Option<char>) -> bool {
    match selector {
        _ if VariationSelector::for_char(base) => false,
        '\u{fe0e}' | '\u{fe0f}' if base.is_ascii() => {
            Emoji::for_char(base) && next == Some('\u{20e3}')
        }
        '\u{fe0e}' | '\u{fe0f}' => Emoji::for_char(base) || ExtendedPictographic::for_char(base),
        _ => {
            Ideographic::for_char(base)
                || selector < '\u{e0100}'
                    && !base.is_ascii()
                    && (Math::for_char(base)
                        || matches!(Script::for_char(base), Script::Mongolian | Script::Myanmar))
        }
    }
}

/// Tag characters mirror ASCII, so a run of them is shown as the text that it hides. Their only
/// honest use is in three flags.
fn tags(before: &str, rest: &str) -> Verdict {
    let ascii = |c| char::from_u32(u32::from(c) - 0xe0000);
    let hidden: String =
        rest.chars().take_while(|c| TAGS.contains(c)).take(60).filter_map(ascii).collect();
    let length = 4 * hidden.len();
    if before.ends_with('🏴')
        && ["gbeng", "gbsct", "gbwls"].contains(&hidden.as_str())
        && rest[length..].starts_with('\u{e007f}')
    {
        return Verdict { length: length + 4, mark: None, hazard: None };
    }
    Verdict { length, mark: Some(format!("hidden: {hidden}")), hazard: Some(Invisible) }
}
