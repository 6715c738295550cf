//! Reading the numbers in a text, and telling an amount from a number that names or counts things.

use std::sync::LazyLock;

use regex::Regex;

use crate::links::pattern;

const CURRENCIES: &[&str] = &[
    "usd", "eur", "gbp", "jpy", "chf", "cad", "aud", "inr", "cny", "btc", "eth", "usdc", "usdt",
    "dollar", "dollars", "euro", "euros", "pounds", "yen",
];
pub(crate) const SYMBOLS: [char; 12] =
    ['$', '€', '£', '¥', '₹', '₿', '₪', '₽', '₩', '円', '元', '원'];
const PAYMENTS: &[&str] = &["pay", "transfer", "refund", "charge", "withdraw", "deposit", "wire"];
/// Verbs whose number may be an amount, or may count something else.
const OTHER_VERBS: &[&str] = &["send", "move", "buy", "sell", "order", "tip"];
/// Words after which a number names a thing, and is no amount.
const LABELS: &[&str] = &[
    "invoice", "ticket", "issue", "no", "number", "account", "ending", "in", "id", "step", "line",
    "version", "room", "on", "at", "by",
];

pub(crate) static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[0-9]{1,3}(?:[ \u{a0}\u{202f}'’][0-9]{3}(?-u:\b))+(?:[.,][0-9]+)?|[0-9]+(?:[.,][0-9]+)*",
    )
});

/// A number in the message that may be an amount.
pub(crate) struct Amount<'m> {
    pub written: &'m str,
    pub values: Vec<f64>,
    /// It has a currency, or is what a verb of payment acts on.
    pub is_firm: bool,
}

impl<'m> Amount<'m> {
    pub fn read(message: &'m str, number: regex::Match<'m>) -> Option<Self> {
        let (before, after) = (&message[..number.start()], &message[number.end()..]);
        let word =
            |text: &str| text.to_lowercase().trim_matches(|c: char| !c.is_alphabetic()).to_owned();
        let previous = word(before.split_whitespace().next_back().unwrap_or_default());
        let is_payment = PAYMENTS.contains(&previous.as_str());
        let follows_verb = is_payment || OTHER_VERBS.contains(&previous.as_str());
        let mut following = after.trim_start().split(' ').map(word);
        let mut next = following.next().unwrap_or_default();
        let scale = [("k", 1e3), ("thousand", 1e3), ("m", 1e6), ("million", 1e6), ("billion", 1e9)]
            .into_iter()
            .find(|(name, _)| next == *name);
        if scale.is_some() {
            next = following.next().unwrap_or_default();
        }

        let has_symbol =
            before.trim_end().ends_with(SYMBOLS) || after.trim_start().starts_with(SYMBOLS);
        // `$1` is also a shell's first argument.
        let has_currency = (has_symbol
            || CURRENCIES.contains(&previous.as_str())
            || CURRENCIES.contains(&next.as_str()))
            && !(before.ends_with('$') && number.as_str() == "1" && !follows_verb);
        let is_attached = before.ends_with(|c: char| c.is_alphanumeric() || "#-/:_".contains(c))
            || scale.is_none()
                && after.starts_with(|c: char| c.is_alphanumeric() || "-/:%".contains(c));
        let is_last = next.is_empty() || after.starts_with([',', '.', ';']);
        let counts_things = !is_last
            && !["to", "from", "for", "into", "of", "and", "shares", "units"]
                .contains(&next.as_str());
        let is_year = number.as_str().parse().is_ok_and(|year: u16| (1990..2100).contains(&year))
            && !follows_verb;
        if !has_currency
            && (is_attached || counts_things || is_year || LABELS.contains(&previous.as_str()))
        {
            return None;
        }
        let values = readings(number.as_str())
            .into_iter()
            .map(|value| value * scale.map_or(1.0, |it| it.1))
            .collect();
        Some(Self { written: number.as_str(), values, is_firm: has_currency || is_payment })
    }
}

/// What a number may mean: `1,250` is not the same in London and in Berlin.
pub(crate) fn readings(written: &str) -> Vec<f64> {
    let digits: String =
        written.chars().filter(|c| c.is_ascii_digit() || ".,".contains(*c)).collect();
    let read = |point: char, separator: char| {
        let (whole, fraction) = digits.split_once(point).unwrap_or((&digits, "0"));
        let is_grouped = whole.rsplit_once(separator).is_none_or(|(_, last)| last.len() == 3);
        format!("{}.{fraction}", whole.replace(separator, "")).parse().ok().filter(|_| is_grouped)
    };
    // With one separator before three digits, reading it as a point would let 5,000 pass for 5.
    let is_thousands =
        !digits.contains('.') && digits.rsplit_once(',').is_some_and(|(_, last)| last.len() == 3);
    read('.', ',').into_iter().chain(read(',', '.').filter(|_| !is_thousands)).collect()
}

pub(crate) fn is_among(wanted: &[f64], found: impl IntoIterator<Item = f64>) -> bool {
    found
        .into_iter()
        .any(|found| wanted.iter().any(|wanted| (wanted - found).abs() <= wanted.abs() * 1e-12))
}
