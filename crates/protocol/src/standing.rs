//! Standing approvals: bounds in place of one call, and the one check of a call against them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::json;
use crate::{Call, Code, Digest, Json, Kind, Refusal, Requester, Target, Timestamp};

const MOST_USES: u32 = 10_000;
pub const LONGEST: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Standing {
    pub requester: Requester,
    pub target: Target,
    pub kind: Kind,
    pub tools: Vec<Allowed>,
    pub uses: u32,
    pub until: Timestamp,
}

/// One tool, as it is defined now. A call has these arguments and no others.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowed {
    pub name: String,
    /// The digest of the definition's canonical bytes.
    pub definition: Option<Digest>,
    pub arguments: BTreeMap<String, Constraint>,
}

/// Only an argument that may be anything may be left out: its default could be outside the bound.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Constraint {
    Exactly(Json),
    OneOf(Vec<Json>),
    /// An absolute path in this folder, or a list of such paths.
    Under(String),
    /// A number from zero to this.
    AtMost(Json),
    Any,
}

impl Kind {
    /// Whether a standing approval can cover a call of this kind.
    pub fn may_stand(self) -> bool {
        matches!(self, Self::Tool | Self::Message)
    }
}

impl Standing {
    pub fn check_limits(&self) -> Result<(), Refusal> {
        let mut constraints = self.tools.iter().flat_map(|tool| tool.arguments.values());
        let why = if !self.kind.may_stand() || self.tools.is_empty() {
            "covers only tools and messages".to_owned()
        } else if !(1..=MOST_USES).contains(&self.uses) {
            format!("has from 1 to {MOST_USES} uses")
        } else if let Some(flaw) = constraints.find_map(Constraint::flaw) {
            flaw.to_owned()
        } else {
            return Ok(());
        };
        Err(Code::InvalidRequest.because(format!("A standing approval {why}.")))
    }

    /// Refuses a call that is outside the bounds. Uses and hazards are the caller's to check.
    /// `links` are the symbolic links on the way to its paths, where those can be seen.
    pub fn cover(&self, call: &Call, links: &[String], now: Timestamp) -> Result<(), Refusal> {
        let outside = |what: String| {
            Code::OutOfBounds.because(format!("The standing approval does not cover {what}."))
        };
        self.check_limits()?;
        if self.until <= now {
            return Err(Code::ApprovalExpired.because("The standing approval has run out."));
        }
        if (&self.requester, &self.target, self.kind) != (&call.requester, &call.target, call.kind)
        {
            return Err(outside("this requester or target".into()));
        }
        let definition = call.tool.as_ref().map(Json::canonical_digest);
        let tool =
            self.tools.iter().find(|it| it.name == call.command && it.definition == definition);
        let constraints = &tool.ok_or_else(|| outside("this tool".into()))?.arguments;
        let args = call.args.members()?;
        let is_met =
            |key: &str| constraints.get(key).is_some_and(|it| it.is_met(args.get(key), links));
        match args.keys().chain(constraints.keys().map(String::as_str)).find(|key| !is_met(key)) {
            Some(key) => Err(outside(format!("the argument {key:.80?}"))),
            None => Ok(()),
        }
    }
}

impl Constraint {
    fn flaw(&self) -> Option<&'static str> {
        match self {
            Self::Under(folder) if names(folder).is_none_or(|names| names.len() < 2) => {
                Some("takes an absolute path as a folder, with no `..`, and not the root")
            }
            Self::AtMost(most) if number(most.as_str()).is_none() => {
                Some("takes a number, zero or more, as a bound")
            }
            _ => None,
        }
    }

    pub fn is_met(&self, span: Option<&str>, links: &[String]) -> bool {
        let Some(span) = span else { return matches!(self, Self::Any) };
        let is_among = |allowed: &[Json]| {
            let given = Json::parse(span.as_bytes()).map(|it| it.canonical());
            given.is_ok_and(|given| allowed.iter().any(|it| it.canonical() == given))
        };
        match self {
            Self::Exactly(value) => is_among(std::slice::from_ref(value)),
            Self::OneOf(values) => is_among(values),
            Self::Under(folder) => paths(span).is_some_and(|paths| {
                let is_inside =
                    |link: &String| depth_under(link, folder).is_some_and(|depth| depth > 0);
                paths.iter().all(|path| {
                    let is_on_the_way = |link: &&String| depth_under(path, link).is_some();
                    depth_under(path, folder).is_some()
                        && !links.iter().filter(is_on_the_way).any(is_inside)
                })
            }),
            Self::AtMost(most) => {
                number(span).zip(number(most.as_str())).is_some_and(|(it, most)| it <= most)
            }
            Self::Any => true,
        }
    }
}

/// A number that is not negative, and that a double holds exactly as it is written.
fn number(span: &str) -> Option<f64> {
    let is_number = span.starts_with(|c: char| c.is_ascii_digit()) && json::survives_double(span);
    span.parse().ok().filter(|_| is_number)
}

/// The absolute paths that a value is: one, or a list of them.
pub fn paths(span: &str) -> Option<Vec<String>> {
    let spans = json::items(span).unwrap_or_else(|| vec![span]);
    let path = |span| json::string(span).filter(|path| names(path).is_some()).map(String::from);
    spans.into_iter().map(path).collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty())
}

/// The root and the names of an absolute path. There are none for one that some tool or system
/// could take upwards: with `..` in any spelling, a variable, or a character that ends a string.
pub fn names(path: &str) -> Option<Vec<&str>> {
    let has_drive =
        matches!(path.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic());
    let is_escaped =
        ["%2e", "%2f", "%5c", "%25", "%00"].iter().any(|it| path.to_ascii_lowercase().contains(it));
    let climbs = |name: &str| name.starts_with("..") && name.chars().all(|c| ". ".contains(c));
    let is_plain = path.len() <= 4096
        && !is_escaped
        && !path.contains(|c: char| c.is_control() || "$`".contains(c))
        && !path.split(['/', '\\']).any(climbs);
    let separators: &[char] = if has_drive { &['/', '\\'] } else { &['/'] };
    let mut names = path.split(separators);
    let root = names.next().filter(|_| is_plain && (has_drive || path.starts_with('/')))?;
    Some(std::iter::once(root).chain(names.filter(|name| !["", "."].contains(name))).collect())
}

/// How many names `path` has past those of `folder`, if it is in it.
fn depth_under(path: &str, folder: &str) -> Option<usize> {
    Some(names(path)?.strip_prefix(&names(folder)?[..])?.len())
}
