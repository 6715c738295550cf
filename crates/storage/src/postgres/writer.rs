//! This process's writes to PostgreSQL. They queue here, and not on the database's lock.

use std::sync::Arc;

use sqlx::{Executor, PgConnection, PgPool, PgTransaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::answer;
use crate::batch::{Batch, undone};
use crate::{Query, Result, Row};

/// Puts every replica's transactions in one order. Two batches that locked only their rows could
/// each wait for the other.
const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtext(current_setting('search_path')))";
/// The channel has the schema's name.
const NOTIFY: &str =
    "SELECT pg_notify(current_setting('search_path'), notice) FROM unnest($1::text[]) AS notice";
/// PostgreSQL takes less than 8,000.
const NOTICE_BYTES: usize = 7900;
/// In one transaction. PostgreSQL slows every session down while one has over 64 savepoints.
const TURNS: usize = 60;

pub(super) struct Writer {
    pool: PgPool,
    tx: Option<PgTransaction<'static>>,
    batch: Batch,
    turns: usize,
    /// Those of the batch's writes.
    notices: Vec<String>,
    /// The last turn was dropped, and what it wrote is still in the transaction.
    owes_undo: bool,
}

impl Writer {
    pub fn new(pool: PgPool) -> Arc<Mutex<Self>> {
        let (batch, notices) = Default::default();
        Arc::new(Mutex::new(Self { pool, tx: None, batch, turns: 0, notices, owes_undo: false }))
    }

    /// Takes out the transaction, with only the batch's writes in it. Whoever fails or is dropped
    /// before putting it back has undone them all.
    async fn take(&mut self) -> Result<PgTransaction<'static>> {
        let mut tx = self.tx.take().ok_or_else(undone)?;
        if std::mem::take(&mut self.owes_undo) {
            answer(tx.execute("ROLLBACK TO turn")).await?;
        }
        Ok(tx)
    }

    async fn commit(&mut self) {
        if self.batch.is_open() {
            let result = self.try_commit().await;
            self.batch.end(result);
        }
    }

    async fn try_commit(&mut self) -> Result<()> {
        let mut tx = self.take().await?;
        if let Some(last) = self.batch.last.take() {
            answer(super::bound(last).execute(&mut *tx)).await?;
        }
        if !self.notices.is_empty() {
            answer(sqlx::query(NOTIFY).bind(&self.notices).execute(&mut *tx)).await?;
        }
        answer(tx.commit()).await
    }
}

/// One write, which has the connection to itself.
pub(crate) struct Turn {
    writer: OwnedMutexGuard<Writer>,
    /// A statement failed or was given up. PostgreSQL would take `COMMIT` for `ROLLBACK`, and say
    /// that all is well.
    is_spoilt: bool,
    is_done: bool,
    notice: Option<String>,
}

impl Turn {
    pub(super) async fn begin(writer: &Arc<Mutex<Writer>>) -> Result<Self> {
        let mut writer = answer(async { Ok(writer.clone().lock_owned().await) }).await?;
        if writer.turns == TURNS {
            // In a task, so that a commit is never left with its outcome unread.
            let commit = tokio::spawn(async {
                writer.commit().await;
                writer
            });
            writer = commit.await.map_err(crate::Error::new)?;
        } else if writer.tx.is_none() {
            writer.batch.end(Err(undone()));
        }
        let tx = if writer.batch.is_open() {
            let mut tx = writer.take().await?;
            answer(tx.execute("SAVEPOINT turn")).await?;
            tx
        } else {
            writer.turns = 0;
            writer.notices.clear();
            let mut tx = answer(writer.pool.begin()).await?;
            answer(tx.execute(LOCK)).await?;
            tx
        };
        writer.tx = Some(tx);
        writer.turns += 1;
        Ok(Self { writer, is_spoilt: false, is_done: false, notice: None })
    }

    pub async fn fetch(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        let rows = super::fetch(self.connection()?, query).await?;
        self.is_spoilt = false;
        Ok(rows)
    }

    pub async fn execute(&mut self, query: Query<'_>) -> Result<u64> {
        let done = answer(super::bound(query).execute(self.connection()?)).await?;
        self.is_spoilt = false;
        Ok(done.rows_affected())
    }

    /// With no time limit, since a migration may be long.
    pub async fn script(&mut self, sql: &'static str) -> Result<()> {
        self.connection()?.execute(sql).await?;
        self.is_spoilt = false;
        Ok(())
    }

    /// For one statement. The turn is spoilt until that is seen to succeed.
    fn connection(&mut self) -> Result<&mut PgConnection> {
        let is_usable = !std::mem::replace(&mut self.is_spoilt, true);
        self.writer.tx.as_deref_mut().filter(|_| is_usable).ok_or_else(undone)
    }

    pub fn batch(&self) -> &Batch {
        &self.writer.batch
    }

    pub fn publish(&mut self, notice: String) {
        self.notice = Some(if notice.len() <= NOTICE_BYTES { notice } else { String::new() });
    }

    pub async fn commit(mut self, last: Option<Query<'static>>) -> Result<()> {
        if self.is_spoilt {
            return Err(undone());
        }
        self.is_done = true;
        self.writer.notices.extend(self.notice.take());
        let shared = OwnedMutexGuard::mutex(&self.writer).clone();
        let ended = self.writer.batch.join(last, async move { shared.lock().await.commit().await });
        drop(self);
        ended.await
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        match (self.is_done, self.writer.batch.is_open()) {
            (true, _) => {}
            (false, true) => self.writer.owes_undo = true,
            (false, false) => self.writer.tx = None,
        }
    }
}
