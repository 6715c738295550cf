//! URLs and addresses: where each really leads, and the ways of making it seem to lead elsewhere.

use std::sync::LazyLock;

use regex::Regex;
use url::{Host, Url};

use crate::HazardKind::{MisleadingUrl, PathEscape};
use crate::confusables;
use crate::hazard::Findings;
use crate::role::Role;

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

pub(crate) static URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:(?i-u:https?|wss?|ftp))://[^\s<>"'`)\]]+"#));
pub(crate) static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\w.+-]+@([\w-]+(?:\.[\w-]+)+)"));
/// A Markdown, HTML or Slack link: what it shows, and where it goes.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\[(?<text>[^\[\]\s]+)\]\((?<to>https?://[^\s)]+)|href=["'](?<href>https?://[^"']+)["'][^<>]*>\s*(?<shown>[^<\s]+)\s*</a>|<(?<url>https?://[^\s|<>]+)\|(?<label>[^\s<>]+)>"#,
    )
});

/// Endings that make a word a host name, and not a file's.
pub(crate) const ENDINGS: &[&str] = &["com", "org", "net", "gov", "edu", "io", "dev", "example"];
/// Beyond this many in one value, a text is a list of links and its first ones stand for it.
const MOST: usize = 10_000;

/// The host that a value leads to, if the whole of it is a URL.
pub(crate) fn host_of(text: &str) -> Option<String> {
    let url = Url::parse(text.contains("//").then_some(text)?).ok()?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("{}{port}", url.host_str()?))
}

pub(crate) fn check(text: &str, role: Role, findings: &mut Findings) {
    if role == Role::Token {
        let start = text.get(..15).unwrap_or(text).to_ascii_lowercase();
        if start.starts_with("javascript:") || start.starts_with("data:text/html") {
            findings.add(MisleadingUrl, "This is not the address of a page: opening it runs code.");
        }
        if !text.is_ascii() || text.contains("xn--") {
            let host =
                text.rsplit('@').next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
            if host.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending)) {
                confusables::check_host(host, findings);
            }
        }
    }
    if text.contains("://") {
        URL.find_iter(text).take(MOST).for_each(|url| check_url(url.as_str(), findings));
        if ["](", "href=", "<http"].iter().any(|sign| text.contains(sign)) {
            LINK.captures_iter(text).take(MOST).for_each(|link| check_link(&link, findings));
        }
    }
    if text.contains('@') && (!text.is_ascii() || text.contains("xn--")) {
        EMAIL
            .captures_iter(text)
            .take(MOST)
            .for_each(|address| confusables::check_host(&address[1], findings));
    }
}

fn check_url(written: &str, findings: &mut Findings) {
    let Ok(url) = Url::parse(written) else { return };
    let host = url.host_str().unwrap_or_default();
    let rest = written.split_once("://").map_or("", |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let written_host =
        authority.rsplit('@').next().and_then(|it| it.split(':').next()).unwrap_or_default();
    let labels: Vec<_> = host.trim_end_matches('.').split('.').collect();
    let user = percent_encoding::percent_decode_str(url.username()).decode_utf8_lossy();

    let trick = if user.contains('.') {
        Some("What comes before the @ is only a user name.")
    } else if authority.contains('\\') && authority.contains('@') {
        Some("Programs disagree on where a backslash ends the host.")
    } else if matches!(url.host(), Some(Host::Ipv4(_)))
        && written_host.trim_end_matches(['.', ',', ';', '\\']) != host
        && !written_host.contains('\\')
    {
        Some("The address is written in a disguised form.")
    } else if written_host.contains('%') {
        Some("The host is written with percent escapes.")
    } else if labels
        .iter()
        .skip(1)
        .rev()
        .skip(2)
        .any(|label| ["com", "org", "net", "gov"].contains(label))
    {
        Some("It starts like one site, and only its last labels say who owns it.")
    } else {
        None
    };
    if let Some(trick) = trick {
        findings.add(MisleadingUrl, format!("This leads to {host}. {trick}"));
    }
    if let Some(Host::Domain(host)) = url.host().filter(|_| host.contains("xn--")) {
        confusables::check_host(host, findings);
    }
    let path = rest
        .split(['?', '#'])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase()
        .replace("%2e", ".")
        .replace("%2f", "/");
    if path.contains("/../") {
        findings.add(
            PathEscape,
            format!("The URL climbs out of the path that it starts in, to {:.200}.", url.path()),
        );
    }
}

fn check_link(link: &regex::Captures, findings: &mut Findings) {
    let part = |names: [&str; 3]| {
        names.iter().find_map(|name| link.name(name)).map_or("", |part| part.as_str())
    };
    let site =
        |url: &str| Some(Url::parse(url).ok()?.host_str()?.trim_start_matches("www.").to_owned());
    let shown = part(["text", "shown", "label"]);
    let is_host = |host: &String| {
        host.rsplit_once('.')
            .is_some_and(|(_, ending)| ["com", "org", "gov", "edu", "example"].contains(&ending))
    };
    let shown = if shown.contains("://") {
        site(shown)
    } else {
        site(&format!("https://{shown}")).filter(is_host)
    };
    if let (Some(shown), Some(real)) = (shown, site(part(["to", "href", "url"])))
        && shown != real
        && !real.ends_with(&format!(".{shown}"))
    {
        findings.add(MisleadingUrl, format!("A link shows {shown}, and leads to {real}."));
    }
}
