//! Tool pins: proposing one for a signature, and the rules that signed ones have set.

use std::time::Duration;

use sayso_protocol::trust::{Change, Pin};
use sayso_protocol::{Digest, Level, RequestId};
use sayso_vault_client::api::{PinProposal, PinnedRule, State};

use crate::Vault;
use crate::audit::{Event, Write};
use crate::error::Result;
use crate::ledger::{Filing, Record};
use crate::storage::Columns;

/// How long a denied pin stays out of the inbox.
const QUIET: Duration = Duration::from_secs(24 * 60 * 60);

impl Vault {
    pub(crate) async fn pinned(&self, key: Digest) -> Result<Vec<PinnedRule>> {
        let list = sqlx::query("SELECT name, definition, rule FROM pins WHERE pin = $1");
        let rows = list.bind(key.to_string()).fetch_all(&self.storage.readers).await?;
        let rule = |row: &sqlx::any::AnyRow| {
            let (name, definition) = (row.word("name")?, row.word("definition")?);
            Ok(PinnedRule { name, definition, rule: row.word("rule")? })
        };
        rows.iter().map(rule).collect()
    }

    /// A target has one proposal in the inbox at most, however many clients start it.
    pub(crate) async fn propose_pin(
        &self,
        bridge: &str,
        PinProposal { requester, pin, principal, policy, expiry_ms }: PinProposal,
    ) -> Result<Option<RequestId>> {
        let key = Pin::key(&pin.target, &pin.location);
        let (_, policy) = self.settings.tighten(&pin.target, &principal, (Level::Verified, policy));
        let call = Change::Pin(pin).to_call(requester)?;
        let filing =
            Filing::change_of_trust(call, policy, bridge, key, Duration::from_millis(expiry_ms));

        let mut write = self.write().await?;
        let earlier = sqlx::query(
            "SELECT id, state FROM requests WHERE likeness = $1
                AND (state = 'pending' AND expires_at > $2 OR state = 'denied' AND created_at > $3)",
        );
        let earlier = earlier.bind(filing.likeness.to_string()).bind(write.now.0);
        if let Some(row) = earlier.bind((write.now - QUIET).0).fetch_optional(write.db()).await? {
            return Ok((row.word::<State>("state")? == State::Pending).then_some(row.word("id")?));
        }

        let outdated = sqlx::query("SELECT * FROM requests WHERE owner = $1 AND state = 'pending'");
        for row in outdated.bind(key.to_string()).fetch_all(write.db()).await? {
            let record = Record::from_row(&row)?;
            let event = Event::Withdrawn { request: record.id };
            record.advance(&mut write, State::Withdrawn, event).await?;
        }
        let id = self.file(&mut write, filing).await?;
        write.commit().await?;
        Ok(Some(id))
    }
}

pub(crate) async fn apply(write: &mut Write<'_>, pin: &Pin, request: RequestId) -> Result<()> {
    let key = Pin::key(&pin.target, &pin.location).to_string();
    for tool in &pin.tools {
        sqlx::query(
            "INSERT INTO pins VALUES ($1, $2, $3, $4, $5) ON CONFLICT (pin, name, definition)
                DO UPDATE SET rule = excluded.rule, request = excluded.request",
        )
        .bind(&key)
        .bind(&tool.name)
        .bind(tool.definition.canonical_digest().to_string())
        .bind(tool.rule.to_string())
        .bind(request.to_string())
        .execute(write.db())
        .await?;
    }
    Ok(())
}
