//! What signers read: the inbox, the history, and one raw request.

use std::time::Duration;

use sayso_protocol::{Code, RequestId, Timestamp};
use sayso_vault_client::api::{Entry, State, Twin};
use sqlx::Row;

use super::Record;
use crate::Vault;
use crate::error::{Result, refuse};
use crate::storage::Columns;

impl Vault {
    pub(crate) async fn inbox(&self) -> Result<Vec<Entry>> {
        // The first condition is that of the partial index.
        self.entries(
            "SELECT * FROM requests WHERE state IN ('pending', 'approved')
                AND state = 'pending' AND expires_at > $1 ORDER BY +seq",
        )
        .await
    }

    pub(crate) async fn history(&self) -> Result<Vec<Entry>> {
        self.entries(
            "SELECT * FROM requests WHERE state <> 'pending' OR expires_at <= $1
                ORDER BY seq DESC LIMIT 50",
        )
        .await
    }

    async fn entries(&self, sql: &'static str) -> Result<Vec<Entry>> {
        let now = self.now();
        let entry = |record: Record| Entry {
            id: record.id,
            state: record.state_at(now),
            parked: record.held_until <= now,
            requester: record.terms.requester,
            target: record.terms.target.name,
            kind: record.terms.kind,
            command: record.terms.command,
            note: record.note,
            created_at: record.created_at,
            expires_at: record.expires_at,
        };
        let rows = sqlx::query(sql).bind(now.0).fetch_all(&self.storage.readers).await?;
        rows.iter().map(|row| Record::from_row(row).map(entry)).collect()
    }

    /// The latest identical call that ran within the hour, or that may have run within the day.
    pub(crate) async fn twin(&self, id: RequestId) -> Result<Option<Twin>> {
        let find = sqlx::query(
            "SELECT state, spent_at FROM requests WHERE likeness = (SELECT likeness FROM requests WHERE id = $1)
                AND (state = 'succeeded' AND spent_at > $2 OR state IN ('spent', 'unknown') AND spent_at > $3)
                ORDER BY spent_at DESC LIMIT 1",
        );
        let hours_ago = |hours: u64| (self.now() - Duration::from_secs(hours * 3600)).0;
        let find = find.bind(id.to_string()).bind(hours_ago(1)).bind(hours_ago(24));
        let Some(row) = find.fetch_optional(&self.storage.readers).await? else { return Ok(None) };
        let seconds_ago = self.now().since(Timestamp(row.try_get("spent_at")?)).as_secs();
        Ok(Some(Twin { succeeded: row.word::<State>("state")? == State::Succeeded, seconds_ago }))
    }

    /// The raw request, as stored.
    pub(crate) async fn undecided(&self, id: RequestId) -> Result<String> {
        let mut db = self.storage.readers.acquire().await?;
        let record = Record::read(&mut db, id).await?;
        if record.approval.is_some() {
            return refuse(Code::AlreadyDecided, "This request has already been approved.");
        }
        record.expect(&[State::Pending], self.now())?;
        super::body(&mut db, id).await
    }
}
