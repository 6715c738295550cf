//! Words that pass for Latin ones and are not, by the data of UTS #39.

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::props::{
    BinaryProperty, DefaultIgnorableCodePoint, EnumeratedProperty, Script,
};
use unicode_security::{GeneralSecurityProfile, skeleton};

use crate::HazardKind;
use crate::hazard::Findings;
use crate::role::Role;

/// The ASCII that a character passes for, if it is not ASCII itself.
fn imitated(c: char) -> Option<String> {
    let own = c.to_string();
    let is_ascii = |text: &String| !c.is_ascii() && !text.is_empty() && text.is_ascii();
    let compatible = ComposingNormalizerBorrowed::new_nfkc().normalize(&own).into_owned();
    Some(compatible).filter(is_ascii).or_else(|| Some(skeleton(&own).collect()).filter(is_ascii))
}

fn imitates_letter(c: char) -> bool {
    imitated(c).is_some_and(|ascii| ascii.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

fn is_foreign(c: char) -> bool {
    use Script as S;
    !c.is_ascii()
        && matches!(
            S::for_char(c),
            S::Cyrillic | S::Greek | S::Armenian | S::Cherokee | S::Coptic | S::Lisu
        )
}

/// Other scripts end a word, since Japanese and Korean run straight on from Latin ones.
fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || !c.is_ascii()
            && (is_foreign(c) || matches!(Script::for_char(c), Script::Latin | Script::Common))
            && c.is_alphanumeric()
}

pub(crate) fn check(text: &str, role: Role, findings: &mut Findings) {
    let mut offset = 0;
    // A piece is a word and the character that ends it. Those that are all ASCII are passed over.
    while let Some(ascii) = text.as_bytes()[offset..].iter().position(|byte| !byte.is_ascii()) {
        offset += text[offset..offset + ascii].trim_end_matches(is_word_part).len();
        let (before, rest) = text.split_at(offset);
        let piece = rest.split_inclusive(|c| !is_word_part(c)).next().unwrap_or(rest);
        let after = &rest[piece.len()..];
        offset += piece.len();
        let whole = piece.trim_end_matches(|c| !is_word_part(c));
        // In source code `\n` may run straight into a word.
        let word =
            whole.strip_prefix(['n', 't', 'r']).filter(|_| before.ends_with('\\')).unwrap_or(whole);
        let is_between_letters = whole.ends_with(|c: char| c.is_ascii_alphabetic())
            && after.starts_with(|c: char| c.is_ascii_alphabetic());
        let separator = piece[whole.len()..]
            .chars()
            .find(|c| is_between_letters && role != Role::Prose && poses_as_separator(*c));
        if let Some(c) = impostor(word, role).or(separator) {
            return report(if separator.is_some() { piece } else { word }, c, findings);
        }
    }
}

/// The character that makes a word deceptive. A word is that only if all of it looks Latin.
fn impostor(word: &str, role: Role) -> Option<char> {
    let (latin, digits) = (
        word.bytes().filter(u8::is_ascii_alphabetic).count(),
        word.bytes().filter(u8::is_ascii_digit).count(),
    );
    let is_strict = role != Role::Prose;
    if latin == 0 && !(is_strict && digits > 1 && word.ends_with(|c: char| c.is_ascii_digit())) {
        return None;
    }
    if word.chars().any(|c| is_foreign(c) && !imitates_letter(c)) && role != Role::Name {
        return None;
    }
    let last = word.chars().count() - 1;
    let would_deceive = |&(index, c): &(usize, char)| match c {
        _ if c.is_ascii() => false,
        // Science writes these beside Latin letters, as in TNFα and σx.
        'α' | 'γ' | 'σ' | 'ρ' | 'ν' | 'ι' => {
            (1..last).contains(&index) && latin > 2
                || is_strict && word.len() > 5 && !word.contains(char::is_uppercase)
        }
        _ if is_foreign(c) => true,
        'ª' | 'º' | 'ŉ' | 'ĳ' | 'Ĳ' => false,
        // Full-width and mathematical letters.
        '\u{ff10}'..='\u{ff5a}' | '\u{1d400}'..='\u{1d7ff}' => is_strict || latin > 2,
        _ => {
            is_strict
                && Script::for_char(c) == Script::Latin
                && !c.identifier_allowed()
                && latin > 2
        }
    };
    word.chars().enumerate().filter(would_deceive).map(|(_, c)| c).find(|c| imitates_letter(*c))
}

fn poses_as_separator(c: char) -> bool {
    !matches!(c, '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ffef}')
        && imitated(c).is_some_and(|ascii| ["/", "\\", ".", "@"].contains(&ascii.as_str()))
}

/// A host is held to more: no label of it may pass for an ASCII one, unless the whole host is in
/// that script.
pub(crate) fn check_host(host: &str, findings: &mut Findings) {
    let (host, _) = idna::domain_to_unicode(host);
    let has_ascii_end = host.rsplit('.').next().is_some_and(str::is_ascii);
    for label in host.split('.').filter(|label| !label.is_ascii()) {
        let is_mixed =
            label.contains(is_foreign) && label.contains(|c: char| c.is_ascii_alphabetic());
        let passes =
            label.chars().all(|c| c.is_ascii() || imitated(c).is_some() && !matches!(c, 'æ' | 'œ'));
        let culprit = label.chars().find(|c| imitated(*c).is_some());
        if let Some(c) = culprit.filter(|_| is_mixed || passes && has_ascii_end) {
            report(&host, c, findings);
        }
    }
}

fn report(word: &str, c: char, findings: &mut Findings) {
    let (number, ascii) = (u32::from(c), imitated(c).unwrap_or_default());
    findings.add(
        HazardKind::Confusable,
        format!("In “{word:.60}”, the “{c}” is U+{number:04X}, which only looks like “{ascii}”."),
    );
}

/// Equal for keys that a person, or a forgiving parser, could take for one another.
pub(crate) fn likeness(key: &str) -> String {
    let seen =
        key.trim().chars().filter(|c| c.is_ascii() || !DefaultIgnorableCodePoint::for_char(*c));
    let mut folded = String::new();
    for c in seen {
        match imitated_if_foreign(c) {
            Some(ascii) => folded += &ascii,
            None => folded.push(c),
        }
    }
    let folded = ComposingNormalizerBorrowed::new_nfkc().normalize(&folded).to_lowercase();
    // `_id` and `id` are both in use, so only separators inside the key are dropped.
    let inside = folded.trim_start_matches(['_', '-']);
    folded[..folded.len() - inside.len()].to_owned() + &inside.replace(['_', '-'], "")
}

fn imitated_if_foreign(c: char) -> Option<String> {
    (!c.is_ascii() && is_word_part(c)).then(|| imitated(c)).flatten()
}
