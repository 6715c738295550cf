//! Whether the `binding_message` names an amount, a path or an address that the arguments lack.

use std::cell::OnceCell;
use std::sync::LazyLock;

use regex::Regex;

use crate::HazardKind::MessageMismatch;
use crate::amounts::{Amount, NUMBER, SYMBOLS, is_among, readings};
use crate::hazard::Findings;
use crate::links::{EMAIL, ENDINGS, URL, pattern};
use crate::role::Role;

const MONEY_KEYS: &[&str] = &[
    "amount", "price", "total", "sum", "cost", "fee", "value", "cents", "usd", "eur", "quantity",
    "qty", "shares",
];
const FILE_ENDINGS: &[&str] = &[
    "txt", "md", "json", "yml", "yaml", "toml", "csv", "log", "sh", "py", "rs", "js", "ts", "html",
    "pdf", "db", "sqlite", "conf", "xml", "zip", "docx", "xlsx",
];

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
        push_folded(&mut self.text, value);
        self.has_path |= role == Some(Role::Path);
        self.has_address |=
            role == Some(Role::Token) && (value.contains(['@', ':']) || is_host(value));
        let has = |words: &[&str]| key.iter().any(|word| words.contains(&word.as_str()));
        let is_unit = |c: char| c.is_alphabetic() || c == ' ' || c == '-' || SYMBOLS.contains(&c);
        if has(MONEY_KEYS)
            && let digits = value.trim_matches(is_unit)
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

/// Adds `value` as a line, in lower case and with `/` for `\`.
fn push_folded(text: &mut String, value: &str) {
    let is_capital = |c: char| !c.is_ascii() && c.to_lowercase().ne([c]);
    // Most text has only ASCII capitals, which are far quicker to lower.
    let lowered = value.contains(is_capital).then(|| value.to_lowercase());
    let start = text.len();
    for part in lowered.as_deref().unwrap_or(value).split('\\') {
        text.extend([part, "/"]);
    }
    text.pop();
    text.push('\n');
    text[start..].make_ascii_lowercase();
}

fn is_host(word: &str) -> bool {
    let is_plain =
        word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c));
    is_plain
        && word
            .rsplit_once('.')
            .is_some_and(|(name, ending)| !name.is_empty() && ENDINGS.contains(&ending))
}
