//! Erasing stored arguments. The log has only their digests, so its chain is untouched.

use std::time::Duration;

use sayso_protocol::{Code, Kind, RequestId};
use sayso_storage::query;
use sayso_vault_client::api::{Erasure, State};

use super::{Record, bodies, holding};
use crate::Vault;
use crate::audit::{Event, Write};
use crate::error::{Error, Result, refuse};
use crate::storage::Columns;

/// The values of the column `erasable`.
const NEVER: i64 = 0;
const BY_HAND: i64 = 1;
const IN_TIME: i64 = 2;

/// Requests and their bytes in one write, which keeps other writes waiting.
const BATCH: usize = 200;
const BATCH_BYTES: i64 = 16 << 20;

/// Arguments that may yet be sent or checked against stay.
macro_rules! unneeded {
    ($more:literal) => {
        concat!(
            "SELECT id, bytes FROM requests WHERE erasable > 0 AND state NOT IN ('pending', 'approved')
                AND NOT EXISTS (SELECT 1 FROM standing WHERE standing.id = requests.id AND ends_at > $1) AND ",
            $more
        )
    };
}

/// Pins are read from their requests, and an audit needs each enrolment's.
pub(super) fn fate(record: &Record) -> i64 {
    let is_needed = record.terms.kind == Kind::Trust && !record.terms.is_standing();
    if is_needed || record.state == State::Refused { NEVER } else { IN_TIME }
}

impl Vault {
    /// Erases one batch, and returns its size. The caller asks again until that is 0, by when no
    /// trace is left in the files.
    pub(crate) async fn erase(&self, which: Erasure) -> Result<usize> {
        let count = self.erase_batch(which).await?;
        if count == 0 {
            self.storage.scrub().await?;
        }
        Ok(count)
    }

    async fn erase_batch(&self, which: Erasure) -> Result<usize> {
        match which {
            Erasure::OlderThanMs(age) => {
                match self.erase_older(Duration::from_millis(age), BY_HAND).await? {
                    0 => self.erase_older(Duration::from_millis(age), IN_TIME).await,
                    count => Ok(count),
                }
            }
            Erasure::Request(id) => {
                let mut write = self.write().await?;
                let record = Record::read(write.db(), id).await?;
                let find = query(unneeded!("id = $2")).bind(write.now.0).bind(id.to_string());
                if find.fetch_optional(write.db()).await?.is_some() {
                    return self.erase_these(write, &[id]).await;
                }
                if record.state != State::Refused
                    && super::stored_body(write.db(), id).await?.is_some()
                {
                    let cause = "Its arguments are still needed: it is open, in force, a pin or an enrolment.";
                    return refuse(Code::InvalidRequest, cause);
                }
                write.commit().await.map(|()| 0)
            }
        }
    }

    pub(crate) async fn enforce_retention(&self) -> ! {
        let Some(period) = self.settings.keep_arguments else { std::future::pending().await };
        loop {
            let sweep = async {
                while self.erase_older(period, IN_TIME).await? > 0 {}
                Ok(self.storage.scrub().await?)
            };
            sweep.await.unwrap_or_else(|error: Error| error.log());
            tokio::time::sleep((period / 2).clamp(Duration::from_secs(1), Duration::from_hours(1)))
                .await;
        }
    }

    async fn erase_older(&self, age: Duration, fate: i64) -> Result<usize> {
        let mut write = self.write().await?;
        let find = query(unneeded!("erasable = $2 AND created_at <= $3 LIMIT $4"));
        let find = find.bind(write.now.0).bind(fate).bind((write.now - age).0).bind(BATCH as i64);
        let (mut ids, mut bytes) = (Vec::new(), 0);
        for row in find.fetch_all(write.db()).await? {
            if bytes < BATCH_BYTES {
                bytes += row.get::<i64>("bytes")?;
                ids.push(row.word("id")?);
            }
        }
        self.erase_these(write, &ids).await
    }

    async fn erase_these(&self, mut write: Write<'_>, requests: &[RequestId]) -> Result<usize> {
        if requests.is_empty() {
            return write.commit().await.map(|()| 0);
        }
        for id in requests.iter().map(RequestId::to_string) {
            bodies::delete(write.db(), &id).await?;
            query("DELETE FROM standing WHERE id = $1").bind(&id).execute(write.db()).await?;
            // A denial that no call has heard of cannot be handed over with no body.
            let note = query("UPDATE requests SET erasable = 0, held_until = $2 WHERE id = $1");
            note.bind(&id).bind(holding::NEVER.0).execute(write.db()).await?;
        }
        write.log(Event::Erased { requests }).await?;
        write.commit().await?;
        Ok(requests.len())
    }
}
