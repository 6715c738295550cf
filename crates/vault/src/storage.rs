//! Opening the database and bringing its format up to date.

use std::path::Path;

use serde::de::DeserializeOwned;
use sqlx::any::{AnyPoolOptions, AnyRow};
use sqlx::{AnyPool, Executor, Row};

use crate::StartError;
use crate::error::Result;

/// Each takes the format from its index to the next version. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

pub(crate) struct Storage {
    pub readers: AnyPool,
    /// One connection, so that writers queue here and never sleep on SQLite's lock.
    pub writer: AnyPool,
}

impl Storage {
    pub async fn open(file: &Path) -> std::result::Result<Self, StartError> {
        // SQLite gives its journal files the permissions of this one.
        sayso_vault_client::home::open_private(file)?;
        let url = url::Url::from_file_path(file).expect("the vault's folder is absolute");
        let path = if cfg!(windows) { &url.path()[1..] } else { url.path() };
        let url = format!("sqlite:{path}");

        sqlx::any::install_default_drivers();
        let pool = |size| {
            AnyPoolOptions::new()
                .max_connections(size)
                .test_before_acquire(false)
                .idle_timeout(None)
                .max_lifetime(None)
                .after_connect(|connection, _| {
                    let durable = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";
                    Box::pin(async move { connection.execute(durable).await.map(drop) })
                })
        };
        let writer = pool(1).connect(&url).await?;
        migrate(&writer).await?;
        writer.execute("PRAGMA journal_mode = WAL").await?;
        Ok(Self { readers: pool(2).connect_lazy(&url)?, writer })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

async fn migrate(pool: &AnyPool) -> std::result::Result<(), StartError> {
    let mut tx = pool.begin().await?;
    tx.execute("CREATE TABLE IF NOT EXISTS formats (version BIGINT PRIMARY KEY)").await?;
    let found: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM formats")
        .fetch_one(&mut *tx)
        .await?;
    let known = MIGRATIONS.len() as i64;
    if found > known {
        return Err(StartError::NewerFormat { found, known });
    }
    for (version, migration) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        tx.execute(*migration).await?;
        sqlx::query("INSERT INTO formats VALUES ($1)").bind(version).execute(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}

/// Reads Sayso's types from text columns.
pub(crate) trait Columns {
    /// A type that serialises as a string, stored without the quotes.
    fn word<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
}

impl Columns for AnyRow {
    fn word<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        Ok(serde_json::from_value(self.try_get::<Option<String>, _>(column)?.into())?)
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let text: Option<String> = self.try_get(column)?;
        Ok(serde_json::from_str(text.as_deref().unwrap_or("null"))?)
    }
}
