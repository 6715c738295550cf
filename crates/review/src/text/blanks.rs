//! Runs of white space that hide something: those long enough to push text out of sight, and those
//! at the ends of a value, where nobody could see them.

use sayso_protocol::Digest;

use super::unseen::Verdict;
use crate::HazardKind;
use crate::role::Role;

const LINES: usize = 12;
const COLUMNS: usize = 80;
const SHELL_COLUMNS: usize = 40;
/// Code is indented, and the cells of a table are padded.
const LAID_OUT_COLUMNS: usize = 200;

/// Where the run of white space at `at` ends, and the mark that stands for all of it if one should.
pub(super) fn run_at(text: &str, at: usize, role: Role) -> (usize, Option<Verdict>) {
    let (before, rest) = text.split_at(at);
    let is_blank = |&(offset, c): &(usize, char)| match c {
        ' ' | '\t' | '\n' => true,
        '\r' => rest[offset..].starts_with("\r\n"),
        _ => !c.is_ascii() && super::unseen::is_odd_space(c),
    };
    let (run, after) =
        rest.split_at(rest.char_indices().find(|it| !is_blank(it)).map_or(rest.len(), |it| it.0));
    let end = at + run.len();
    let is_at_edge = after.is_empty() || before.is_empty() && role != Role::Prose;
    if run.len() < LINES && !is_at_edge || run.is_empty() {
        return (end, None);
    }

    let (breaks, tabs) = (run.matches('\n').count(), run.matches('\t').count());
    let spaces = run.chars().filter(|c| !matches!(c, '\n' | '\r' | '\t')).count();
    let is_laid_out = breaks > 0
        || before.is_empty()
        || after.starts_with(['|', '│'])
        || before.ends_with(['|', '│']);
    let widest = match role {
        Role::Prose if is_laid_out => LAID_OUT_COLUMNS,
        Role::Shell if breaks == 0 => SHELL_COLUMNS,
        _ => COLUMNS,
    };
    let is_long = breaks >= LINES || spaces + 4 * tabs >= widest;
    let is_unseen = is_at_edge && run.bytes().all(|byte| byte == b' ');
    if !is_long && !is_unseen {
        return (end, None);
    }

    let counts = [(breaks, "line break"), (tabs, "tab"), (spaces, "space")]
        .into_iter()
        .filter(|(count, _)| *count > 0);
    let words: Vec<_> = counts
        .map(|(count, what)| format!("{count} {what}{}", if count == 1 { "" } else { "s" }))
        .collect();
    let mut mark = words.join(", ");
    if !["\n", "\t", " "].iter().any(|unit| run.trim_start_matches(unit).is_empty()) {
        // The counts alone would not tell two mixed runs apart.
        mark += &format!(" #{:.16}", Digest::of(run).to_string());
    }
    let hazard = (is_long && !after.is_empty()).then_some(HazardKind::Padding);
    (end, Some(Verdict { length: run.len(), mark: Some(mark), hazard }))
}
