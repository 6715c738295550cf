//! Opening a vault's or a guard's database for durable writes, and bringing its format up to date.

use std::path::Path;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, Executor};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "The database has format {found}, and this program knows up to {known}. \
         It was left untouched. Upgrade Sayso."
    )]
    NewerFormat { found: i64, known: i64 },
    #[error("The database cannot be opened: {0}")]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub struct Storage {
    pub readers: AnyPool,
    /// One connection, so that writers queue here and never sleep on SQLite's lock.
    pub writer: AnyPool,
}

impl Storage {
    /// Each migration takes the format from its index to the next version. A released one never
    /// changes.
    pub async fn open(file: &Path, migrations: &[&'static str]) -> Result<Self, OpenError> {
        // SQLite gives its journal files the permissions of this one.
        sayso_vault_client::home::open_private(file)?;
        let url = url::Url::from_file_path(file).expect("a home is absolute");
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
        migrate(&writer, migrations).await?;
        writer.execute("PRAGMA journal_mode = WAL").await?;
        Ok(Self { readers: pool(2).connect_lazy(&url)?, writer })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

async fn migrate(pool: &AnyPool, migrations: &[&'static str]) -> Result<(), OpenError> {
    let mut tx = pool.begin().await?;
    tx.execute("CREATE TABLE IF NOT EXISTS formats (version BIGINT PRIMARY KEY)").await?;
    let found: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM formats")
        .fetch_one(&mut *tx)
        .await?;
    let known = migrations.len() as i64;
    if found > known {
        return Err(OpenError::NewerFormat { found, known });
    }
    for (version, migration) in (1..).zip(migrations).filter(|(version, _)| *version > found) {
        tx.execute(*migration).await?;
        sqlx::query("INSERT INTO formats VALUES ($1)").bind(version).execute(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}
