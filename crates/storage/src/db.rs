//! Somewhere to run a query: a transaction, or else the database as last committed.

use std::sync::Arc;

use crate::{Query, Result, Row, postgres, sqlite};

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

    /// Returns once the transaction is durable. Dropping it instead undoes it.
    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Way::SqliteWrite(turn) => turn.commit().await,
            Way::PostgresWrite(turn) => Box::pin(turn.commit()).await,
            _ => Ok(()),
        }
    }
}
