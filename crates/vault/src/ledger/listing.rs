//! What signers read: the inbox, the history, and one raw request.

use sayso_protocol::{Code, RequestId};
use sayso_vault_client::api::{Entry, State};

use super::Record;
use crate::Vault;
use crate::error::{Result, refuse};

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
