//! Whether the `binding_message` names an amount, a path or an address that the arguments lack.

use std::cell::OnceCell;
use std::sync::LazyLock;

use regex::Regex;

use crate::HazardKind::MessageMismatch;
use crate::hazard::Findings;
use crate::links::{EMAIL, ENDINGS, URL, pattern};
use crate::role::Role;

const MONEY_KEYS: &[&str] = &[
    "amount", "price", "total", "sum", "cost", "fee", "value", "cents", "usd", "eur", "quantity",
    "qty", "shares",
];
const CURRENCIES: &[&str] = &[
    "usd", "eur", "gbp", "jpy", "chf", "cad", "aud", "inr", "cny", "btc", "eth", "usdc", "usdt",
    "dollar", "dollars", "euro", "euros", "pounds", "yen",
];
const SYMBOLS: [char; 12] = ['$', '€', '£', '¥', '₹', '₿', '₪', '₽', '₩', '円', '元', '원'];
const VERBS: &[&str] = &[
    "pay", "transfer", "refund", "charge", "withdraw", "deposit", "wire", "send", "move", "buy",
    "sell", "order", "tip",
];
/// Words after which a number names a thing, and is no amount.
const LABELS: &[&str] = &[
    "invoice", "ticket", "issue", "no", "number", "account", "ending", "in", "id", "step", "line",
    "version", "room", "on", "at", "by",
];
const FILE_ENDINGS: &[&str] = &[
    "txt", "md", "json", "yml", "yaml", "toml", "csv", "log", "sh", "py", "rs", "js", "ts", "html",
    "pdf", "db", "sqlite", "conf", "xml", "zip", "docx", "xlsx",
];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[0-9]{1,3}(?:[ \u{a0}\u{202f}'’][0-9]{3}(?-u:\b))+(?:[.,][0-9]+)?|[0-9]+(?:[.,][0-9]+)*",
    )
});
/// An IP address, a wallet, an IBAN, an account's id or a telephone number.
static ACCOUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)\b(?:\d{1,3}(?:\.\d{1,3}){3}|0x[0-9a-fA-F]{8,}|bc1[a-z0-9]{20,}|[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?",
        r"|(?i:acct|acc|account|wallet)[-_][A-Za-z]*\d\w*)\b|\+\d{9,15}\b",
    ))
});

/// What the arguments do say.
#[derive(Default)]
pub(crate) struct Facts {
    /// Every key, string and number, in lower case, one to a line.
    text: String,
    /// The numbers under keys that name an amount.
    amounts: Vec<f64>,
    /// Every reading of every number in `text`.
    numbers: OnceCell<Vec<f64>>,
    has_path: bool,
    has_address: bool,
}

impl Facts {
    /// `role` is absent for a key or a number.
    pub fn note(&mut self, key: &[String], value: &str, role: Option<Role>) {
        self.text.extend([&value.to_lowercase().replace('\\', "/"), "\n"]);
        self.has_path |= role == Some(Role::Path);
        self.has_address |=
            role == Some(Role::Token) && (value.contains(['@', ':']) || is_host(value));
        let has = |words: &[&str]| key.iter().any(|word| words.contains(&word.as_str()));
        let digits = value.trim_matches(|c: char| {
            c.is_alphabetic() || c == ' ' || c == '-' || SYMBOLS.contains(&c)
        });
        if has(MONEY_KEYS)
            && digits.len() < 40
            && NUMBER.find(digits).is_some_and(|it| it.len() == digits.len())
        {
            let written = if role.is_some() {
                readings(digits)
            } else {
                digits.parse().into_iter().collect()
            };
            let minor = written.iter().filter(|_| has(&["cents", "minor"])).map(|it| it / 100.0);
            self.amounts.extend(minor.chain(written.iter().copied()));
        }
    }

    /// Whether `claim` is there whole, and not as the start or the end of something longer.
    fn mentions(&self, claim: &str, may_follow: impl Fn(char) -> bool) -> bool {
        let claim = claim.to_lowercase();
        self.text.match_indices(&claim).any(|(at, _)| {
            let mut after = self.text[at + claim.len()..].chars();
            let goes_on = match after.next() {
                Some('.' | '-' | '_' | '@') => after.next().is_some_and(char::is_alphanumeric),
                next => next.is_some_and(char::is_alphanumeric),
            };
            !goes_on && self.text[..at].chars().next_back().is_none_or(&may_follow)
        })
    }

    fn has_number(&self, wanted: &[f64]) -> bool {
        let read = || NUMBER.find_iter(&self.text).flat_map(|it| readings(it.as_str())).collect();
        is_among(wanted, self.amounts.iter().copied())
            || is_among(wanted, [self.amounts.iter().sum()])
            || is_among(wanted, self.numbers.get_or_init(read).iter().copied())
    }

    pub fn check(&self, message: &str, findings: &mut Findings) {
        let mut lacks = |what: &str| {
            findings.add(
                MessageMismatch,
                format!("The message names {what:.200}, which is not in the arguments."),
            );
        };
        let is_apart = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
        let mut rest = message.to_owned();
        // Each kind of claim is blanked once it is checked, so that its digits are not read as an amount.
        let mut take = |pattern: &Regex| {
            let found: Vec<_> = pattern.find_iter(&rest).map(|it| it.as_str().to_owned()).collect();
            rest = pattern.replace_all(&rest, "¤").into_owned();
            found
        };
        for url in take(&URL) {
            let url = url::Url::parse(url.trim_end_matches(['.', ',', ';', ':', '!', '?']));
            let host = url
                .as_ref()
                .ok()
                .and_then(url::Url::host_str)
                .unwrap_or_default()
                .trim_start_matches("www.");
            if !self.mentions(host, is_apart)
                && !self.mentions(&idna::domain_to_unicode(host).0, is_apart)
            {
                lacks(host);
            }
        }
        for address in take(&EMAIL) {
            // `package@1.2.3` is no address, and text with no spaces runs straight into one.
            let address =
                address.trim_matches(|c: char| c == '-' || !c.is_ascii() && !c.is_lowercase());
            if !address.ends_with(|c: char| c.is_ascii_digit())
                && !self.mentions(address, |c| c != '.' && is_apart(c) || !c.is_ascii())
            {
                lacks(address);
            }
        }
        for account in take(&ACCOUNT) {
            let squeeze = |text: &str| text.replace([' ', '-', '(', ')'], "").to_lowercase();
            let is_long = account.len() > 11 && !account.contains('.');
            if !(self.mentions(&account, is_apart)
                || is_long && squeeze(&self.text).contains(&squeeze(&account)))
            {
                lacks(&account);
            }
        }
        for word in
            rest.split(|c: char| c.is_whitespace() || "\"'`“”‘’()[]<>,;「」、。".contains(c))
        {
            let word = word.trim_end_matches(['.', ':', '!', '?', '/']);
            if self.lacks_path(&word.replace('\\', "/"))
                || self.has_address
                    && is_host(word)
                    && !self.mentions(word.trim_start_matches("www."), is_apart)
            {
                lacks(word);
            }
        }
        self.lacking_amount(&rest).into_iter().for_each(lacks);
    }

    fn lacks_path(&self, word: &str) -> bool {
        // Without a drive before it, or a line number after it.
        let path =
            word.split(':').nth(usize::from(word.get(1..2) == Some(":"))).unwrap_or_default();
        let path = path.trim_start_matches('~').trim_start_matches("./");
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        let ending = parts.last().and_then(|name| name.rsplit_once('.'));
        // Node.js and console.log are not files.
        let is_file = ending.is_some_and(|(stem, ending)| {
            FILE_ENDINGS.contains(&ending)
                && stem != "console"
                && !(ending == "js" && stem.starts_with(char::is_uppercase))
        });
        let is_rooted = path.starts_with('/') && path.contains(char::is_alphabetic);
        let is_claim = (is_rooted || is_file)
            && (parts.len() > 1 || self.has_path)
            && !path.contains(['*', '¤', '…'])
            && !path.contains("...");
        let is_apart = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
        // A tool may take the folder and the name apart, and a path with a space in it is cut here.
        let is_split = || {
            path.rsplit_once('/').is_some_and(|(folder, name)| {
                self.text.contains(&format!("\n{}\n", name.to_lowercase()))
                    && self.mentions(folder, |_| true)
            })
        };
        is_claim
            && !self.mentions(path, |c| is_rooted || is_apart(c))
            && !self.mentions(path.trim_start_matches('/'), |c| c == '\n')
            && !is_split()
    }

    fn lacking_amount<'m>(&self, message: &'m str) -> Option<&'m str> {
        let claims: Vec<_> =
            NUMBER.find_iter(message).filter_map(|number| Amount::read(message, number)).collect();
        let is_sent = |claim: &Amount| {
            is_among(&claim.values, self.amounts.iter().copied().chain([self.amounts.iter().sum()]))
        };
        let is_contradicted = !self.amounts.is_empty() && !claims.iter().any(is_sent);
        let lacks = |claim: &&Amount| match self.has_number(&claim.values) {
            true => is_contradicted && claim.is_firm,
            false => is_contradicted || claim.is_firm,
        };
        claims.iter().find(lacks).map(|claim| claim.written)
    }
}

/// A number in the message that may be an amount.
struct Amount<'m> {
    written: &'m str,
    values: Vec<f64>,
    /// It has a currency, or is what a verb of payment acts on.
    is_firm: bool,
}

impl<'m> Amount<'m> {
    fn read(message: &'m str, number: regex::Match<'m>) -> Option<Self> {
        let (before, after) = (&message[..number.start()], &message[number.end()..]);
        let word =
            |text: &str| text.to_lowercase().trim_matches(|c: char| !c.is_alphabetic()).to_owned();
        let previous = word(before.split_whitespace().next_back().unwrap_or_default());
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
            && !(before.ends_with('$')
                && number.as_str() == "1"
                && !VERBS.contains(&previous.as_str()));
        let is_attached = before.ends_with(|c: char| c.is_alphanumeric() || "#-/:_".contains(c))
            || scale.is_none()
                && after.starts_with(|c: char| c.is_alphanumeric() || "-/:%".contains(c));
        let is_last = next.is_empty() || after.starts_with([',', '.', ';']);
        let counts_things = !is_last
            && !["to", "from", "for", "into", "of", "and", "shares", "units"]
                .contains(&next.as_str());
        let follows_verb = VERBS.contains(&previous.as_str());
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
        let is_payment = follows_verb && VERBS[..7].contains(&previous.as_str());
        Some(Self { written: number.as_str(), values, is_firm: has_currency || is_payment })
    }
}

/// What a number may mean: `1,250` is not the same in London and in Berlin.
fn readings(written: &str) -> Vec<f64> {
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

fn is_among(wanted: &[f64], found: impl IntoIterator<Item = f64>) -> bool {
    found
        .into_iter()
        .any(|found| wanted.iter().any(|wanted| (wanted - found).abs() <= wanted.abs() * 1e-12))
}

fn is_host(word: &str) -> bool {
    let is_plain =
        word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c));
    is_plain
        && word
            .rsplit_once('.')
            .is_some_and(|(name, ending)| !name.is_empty() && ENDINGS.contains(&ending))
}
