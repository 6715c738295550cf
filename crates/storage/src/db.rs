//! Somewhere to run a query: a transaction, or else the database as last committed.

use std::sync::Arc;

use crate::{Query, Result, Row, Value, postgres, sqlite};

pub struct Db(pub(crate) Way);

pub(crate) enum Way {
    SqliteRead(Arc<sqlite::File>),
    SqliteScan(Arc<sqlite::File>),
    SqliteWrite(sqlite::Turn),
    PostgresRead(sqlx::PgPool),
    PostgresWrite(postgres::Turn),
}

impl Db {
    pub(crate) async fn fetch(&mut self, query: Query<'_>) -> Result<Vec<Row>> {
        match &mut self.0 {
            Way::SqliteRead(file) => file.read(&query),
            Way::SqliteWrite(turn) => sqlite::fetch(turn.connection()?, &query),
            // Boxed, so that each of the vault's futures does not carry room for these.
            Way::SqliteScan(file) => Box::pin(file.clone().scan(query)).await,
            Way::PostgresRead(pool) => Box::pin(postgres::fetch(&*pool, query)).await,
            Way::PostgresWrite(turn) => Box::pin(turn.fetch(query)).await,
        }
    }

    pub(crate) async fn execute(&mut self, query: Query<'_>) -> Result<u64> {
        match &mut self.0 {
            Way::SqliteWrite(turn) => sqlite::execute(turn.connection()?, &query),
            Way::PostgresWrite(turn) => Box::pin(turn.execute(query)).await,
            _ => unreachable!("only a transaction writes"),
        }
    }

    /// Several statements, with no values.
    pub(crate) async fn script(&mut self, sql: &'static str) -> Result<()> {
        match &mut self.0 {
            Way::SqliteWrite(turn) => Ok(turn.connection()?.execute_batch(sql)?),
            Way::PostgresWrite(turn) => turn.script(sql).await,
            _ => unreachable!("only a transaction writes"),
        }
    }

    /// Has every replica hear `notice` if the transaction commits. One that is too long is heard as
    /// an empty one.
    pub fn publish(&mut self, notice: impl FnOnce() -> String) {
        if let Way::PostgresWrite(turn) = &mut self.0 {
            turn.publish(notice());
        }
    }

    /// The values of the statement that an earlier write has left to the end of this same commit.
    /// No query sees them yet.
    pub fn left_for_last(&self) -> Option<&[Value<'static>]> {
        let batch = match &self.0 {
            Way::SqliteWrite(turn) => turn.batch(),
            Way::PostgresWrite(turn) => turn.batch(),
            _ => return None,
        };
        Some(&batch.last.as_ref()?.values)
    }

    /// Returns once the transaction is durable. Dropping it instead undoes it.
    ///
    /// Of the writes that share a commit, only the latest one's `last` is run, after them all. So a
    /// database can have only one such statement, which sets the whole of what it changes.
    pub async fn commit(self, last: Option<Query<'static>>) -> Result<()> {
        match self.0 {
            Way::SqliteWrite(turn) => turn.commit(last).await,
            Way::PostgresWrite(turn) => Box::pin(turn.commit(last)).await,
            _ => Ok(()),
        }
    }
}
