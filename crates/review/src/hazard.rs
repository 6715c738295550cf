//! Things about a request that could mislead or harm the person who approves it.

use serde::Serialize;

use crate::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HazardKind {
    Invisible,
    Bidi,
    Control,
    Confusable,
    MisleadingUrl,
    SimilarKeys,
    Padding,
    MessageMismatch,
    PathEscape,
    SensitivePath,
    Shell,
    UnsafeNumber,
}

sayso_protocol::displayed_as_serialised!(HazardKind);

#[derive(Debug, Serialize)]
pub struct Hazard {
    pub kind: HazardKind,
    /// A JSON pointer into the request, such as `/args/path`.
    pub path: String,
    /// The same place, as a person is told it.
    pub place: Text,
    pub why: Text,
    /// The index of the field that it is at, if it is in the arguments.
    pub field: Option<usize>,
}

/// What has been found at one place: at most one sentence for each kind.
#[derive(Clone, Default)]
pub(crate) struct Findings(pub Vec<(HazardKind, Text)>);

impl Findings {
    pub fn add(&mut self, kind: HazardKind, why: impl AsRef<str>) {
        if !self.0.iter().any(|(found, _)| *found == kind) {
            self.0.push((kind, Text::line(why.as_ref())));
        }
    }
}

/// For a call that is identical to one which was sent `seconds_ago`.
pub fn repeat_warning(succeeded: bool, seconds_ago: u64) -> String {
    let when = match seconds_ago / 60 {
        0 | 1 => "a moment ago".to_owned(),
        minutes @ ..120 => format!("{minutes} minutes ago"),
        minutes => format!("{} hours ago", minutes / 60),
    };
    match succeeded {
        true => format!("An identical call ran {when}. Approving runs it again."),
        false => format!(
            "An identical call was sent {when}, and its outcome is unknown. It may have run."
        ),
    }
}
