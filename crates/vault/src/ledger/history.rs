//! Searching past requests.

use sayso_protocol::json::text_of;
use sayso_protocol::{Code, Request, RequestId};
use sayso_storage::query;
use sayso_vault_client::api::{Approver, Entry, HISTORY_PAGE, Search, State};

use super::Record;
use super::bodies::PIECE;
use crate::Vault;
use crate::error::{Result, refuse};

const WORDS: usize = 4;
const AT_ONCE: usize = 100;
/// The log entries that one query covers. Between queries the inbox can be read, and a search that
/// nobody waits for any more ends.
const STRETCH: i64 = 20_000;

/// Finds the likely ones, and every one whose body may be in pieces. A word that is not given is
/// NULL. A refused or erased call has no body.
const FIND: &str = r"SELECT * FROM requests WHERE seq < $1 AND seq >= $2
    AND NOT (state = 'pending' AND signatures = '[]' AND expires_at > $3)
    AND (CAST($4 AS TEXT) IS NULL OR terms LIKE $4 ESCAPE '\')
    AND (CAST($5 AS TEXT) IS NULL OR state = 'pending' OR $5 LIKE '% ' || state || ' %')
    AND (CAST($6 AS BIGINT) IS NULL OR (standing IS NOT NULL) = ($6 = 1))
    AND (bytes > $7 OR CAST($8 AS TEXT) IS NULL OR EXISTS (
        SELECT 1 FROM (SELECT LOWER(COALESCE((SELECT request FROM bodies WHERE id = requests.id), terms) || COALESCE(note, '')) AS said) AS text
        WHERE said LIKE $8 ESCAPE '\' AND said LIKE $9 ESCAPE '\' AND said LIKE $10 ESCAPE '\' AND said LIKE $11 ESCAPE '\'))
    ORDER BY seq DESC LIMIT $12";

/// A pattern for the text as JSON may write it: what is not ASCII may be escaped, or in another case.
fn containing(text: &str) -> String {
    let piece = |c: char| match c {
        '_' | '%' => format!(r"\{c}"),
        '/' | '\\' | '"' | '<' | '>' | '&' | '\'' => "%".into(),
        ' '..='~' => c.into(),
        _ => "%".into(),
    };
    format!("%{}%", text.chars().map(piece).collect::<String>())
}

impl Vault {
    /// One page of the requests that are no longer the viewer's to decide.
    pub(crate) async fn history(&self, viewer: &Approver, search: Search) -> Result<Vec<Entry>> {
        let wanted: Vec<_> = search.words.split_whitespace().map(str::to_lowercase).collect();
        let mut words: Vec<_> = wanted.iter().map(|it| containing(it)).collect();
        if words.len() > WORDS {
            return refuse(Code::LimitExceeded, format!("A search has at most {WORDS} words."));
        }
        let has_words = !words.is_empty();
        words.resize(WORDS, "%".into());
        let states = search.states.iter().map(|state| format!(" {state} ")).collect::<String>();

        let last = query("SELECT seq FROM head").fetch_value(&mut self.storage.reader()).await?;
        let end: i64 = last.unwrap_or(0) + 1;
        let (mut found, mut before) = (Vec::new(), search.before.map_or(end, |it| it.min(end)));
        while before > 0 {
            let from = before - STRETCH;
            let find = query(FIND)
                .bind(before)
                .bind(from)
                .bind(self.now().0)
                .bind(search.target.as_deref().map(containing))
                .bind(Some(&states).filter(|it| !it.is_empty()))
                .bind(search.standing.map(i64::from))
                .bind(PIECE as i64);
            let find = words.iter().fold(find, |find, word| find.bind(has_words.then_some(word)));
            let rows = find.bind(AT_ONCE as i64).fetch_all(&mut self.storage.scanner()).await?;
            for row in &rows {
                let record = Record::from_row(row)?;
                before = record.seq;
                let entry =
                    record.is_seen_by(viewer).then(|| record.into_entry(viewer, self.now()));
                let entry = entry.filter(|it| {
                    it.state != State::Pending
                        && (search.states.is_empty() || search.states.contains(&it.state))
                        && search.target.as_ref().is_none_or(|target| it.target == *target)
                });
                match entry {
                    Some(entry) if !has_words || self.mentions(&entry, &wanted).await? => {
                        found.push(entry)
                    }
                    _ => {}
                }
                if found.len() == HISTORY_PAGE {
                    return Ok(found);
                }
            }
            if rows.len() < AT_ONCE {
                before = from;
            }
        }
        Ok(found)
    }

    async fn mentions(&self, entry: &Entry, words: &[String]) -> Result<bool> {
        let body = super::stored_body(&mut self.storage.reader(), entry.id).await?;
        let request: Option<Request> = body.as_deref().map(serde_json::from_str).transpose()?;
        let args = request.map(|it| it.call.args.canonical()).unwrap_or_default();
        let Entry { id, requester, target, command, binding_message, note, .. } = entry;
        let said = text_of(&(id, &requester.name, target, command, binding_message, note))
            + &String::from_utf8_lossy(&args);
        let said = said.to_lowercase();
        Ok(words.iter().map(text_of).all(|word| said.contains(&word[1..word.len() - 1])))
    }

    /// The raw request, as stored.
    pub(crate) async fn recall(&self, id: RequestId, viewer: &Approver) -> Result<String> {
        let mut db = self.storage.reader();
        Record::read_as(&mut db, id, viewer).await?;
        super::body(&mut db, id).await
    }
}
