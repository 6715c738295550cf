//! A vault's or a guard's database: opening it for durable writes, and bringing its format up to
//! date. The same queries run on SQLite and on PostgreSQL.

mod batch;
mod db;
mod postgres;
mod query;
mod sqlite;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use db::Db;
use db::Way;
pub use postgres::{Postgres, Subscription};
pub use query::{Cell, Query, Row, Value, query};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the database said went wrong.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::new(error)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::new(error)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "The database has format {found}, and this program knows up to {known}. \
         It was left untouched. Upgrade Sayso."
    )]
    NewerFormat { found: i64, known: i64 },
    #[error("A PostgreSQL database is configured, and {} is there too. Its contents are not carried over. Move it aside to start anew.", .0.display())]
    TwoDatabases(PathBuf),
    #[error("The database cannot be used")]
    Database(#[from] Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub struct Format {
    /// Names the file `NAME.db`, or the schema `sayso_NAME`.
    pub name: &'static str,
    /// Each takes the format from its index to the next version. A released one never changes.
    pub migrations: &'static [&'static str],
    /// Marks a copy as one that does not know what has been spent since.
    pub mark_copy: &'static str,
}

impl Format {
    fn file(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.db", self.name))
    }

    /// Copies the SQLite database of one folder to another, while it is in use. False if it has none.
    pub async fn copy(&self, from: &Path, to: &Path) -> Result<bool, OpenError> {
        if !self.file(from).exists() {
            return Ok(false);
        }
        sqlite::copy(&self.file(from), &self.file(to))?;
        let copy = Storage::open(self, to, None).await?;
        copy.write(query(self.mark_copy)).await?;
        copy.scrub().await?;
        Ok(true)
    }
}

pub struct Storage(Engine);

enum Engine {
    Sqlite(Arc<sqlite::File>),
    Postgres(postgres::Pools),
}

impl Storage {
    /// Opens the PostgreSQL database given, or else the file in `folder`.
    pub async fn open(
        format: &Format,
        folder: &Path,
        postgres: Option<&Postgres>,
    ) -> Result<Self, OpenError> {
        let file = format.file(folder);
        let storage = Self(match postgres {
            Some(_) if file.exists() => return Err(OpenError::TwoDatabases(file)),
            Some(postgres) => Engine::Postgres(postgres.connect(format).await?),
            None => Engine::Sqlite(sqlite::File::open(&file)?.into()),
        });
        let mut tx = storage.begin().await?;
        if let Engine::Postgres(pools) = &storage.0 {
            pools.make_schema(&mut tx).await?;
        }
        migrate(&mut tx, format).await?;
        tx.commit(None).await?;
        if let Engine::Sqlite(file) = &storage.0 {
            file.between_writes("PRAGMA journal_mode = WAL").await?;
        }
        Ok(storage)
    }

    /// For reading a few rows by an index.
    pub fn reader(&self) -> Db {
        Db(match &self.0 {
            Engine::Sqlite(file) => Way::SqliteRead(file.clone()),
            Engine::Postgres(pools) => Way::PostgresRead(pools.readers.clone()),
        })
    }

    /// For a read that may take long, and must hold nothing else up.
    pub fn scanner(&self) -> Db {
        match &self.0 {
            Engine::Sqlite(file) => Db(Way::SqliteScan(file.clone())),
            Engine::Postgres(_) => self.reader(),
        }
    }

    /// Transactions take turns, across replicas too.
    pub async fn begin(&self) -> Result<Db> {
        Ok(Db(match &self.0 {
            Engine::Sqlite(file) => Way::SqliteWrite(file.begin().await?),
            Engine::Postgres(pools) => Way::PostgresWrite(Box::pin(pools.begin()).await?),
        }))
    }

    /// One statement, durably. Returns how many rows it changed.
    pub async fn write(&self, query: Query<'_>) -> Result<u64> {
        let mut tx = self.begin().await?;
        let changed = query.execute(&mut tx).await?;
        tx.commit(None).await.map(|()| changed)
    }

    /// Leaves all of SQLite's data in its one file, with no trace of deleted rows. PostgreSQL
    /// removes those when it vacuums.
    pub async fn scrub(&self) -> Result<()> {
        match &self.0 {
            Engine::Sqlite(file) => {
                let ended = file.between_writes("PRAGMA wal_checkpoint(TRUNCATE)").await?;
                let is_whole =
                    ended.iter().all(|row| row.get::<i64>("busy").is_ok_and(|busy| busy == 0));
                is_whole.ok_or_else(|| {
                    Error::new(
                        "another program is reading it, so deleted rows are still in its files",
                    )
                })
            }
            Engine::Postgres(_) => Ok(()),
        }
    }

    /// `None` if there can be no other replica.
    pub fn subscribe(&self) -> Option<Subscription> {
        match &self.0 {
            Engine::Sqlite(_) => None,
            Engine::Postgres(pools) => Some(pools.subscribe()),
        }
    }
}

/// Runs inside a transaction that has the database to itself.
async fn migrate(tx: &mut Db, format: &Format) -> Result<(), OpenError> {
    tx.script("CREATE TABLE IF NOT EXISTS formats (version BIGINT PRIMARY KEY)").await?;
    let found =
        query("SELECT COALESCE(MAX(version), 0) FROM formats").fetch_value(tx).await?.unwrap_or(0);
    let known = format.migrations.len() as i64;
    if found > known {
        return Err(OpenError::NewerFormat { found, known });
    }
    for (version, migration) in (1..).zip(format.migrations).filter(|(version, _)| *version > found)
    {
        tx.script(migration).await?;
        query("INSERT INTO formats VALUES ($1)").bind(version).execute(tx).await?;
    }
    Ok(())
}
