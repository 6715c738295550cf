//! A database in a private file.
//!
//! A statement runs on the caller's thread, as it takes less time than a hop to another would. Only
//! waiting for the disk, and long reads, go elsewhere.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, ErrorCode};
use sayso_vault_client::home;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::batch::{Batch, undone};
use crate::query::Names;
use crate::{Error, OpenError, Query, Result, Row, Value};

/// For another program to let go of the file.
const PATIENCE: Duration = Duration::from_secs(5);
/// The system caches the file too, so SQLite's own cache is small. A savepoint keeps copies of pages,
/// which must not reach a temporary file, where nothing would erase them.
const SETTINGS: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
    PRAGMA cache_size = -384; PRAGMA temp_store = MEMORY";

pub(crate) struct File {
    writer: Arc<Mutex<Writer>>,
    reader: parking_lot::Mutex<Connection>,
    scanner: parking_lot::Mutex<Connection>,
}

struct Writer {
    connection: Connection,
    batch: Batch,
}

fn connect(file: &Path) -> Result<Connection> {
    let connection = Connection::open(file)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(SETTINGS)?;
    Ok(connection)
}

async fn elsewhere<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::new)?
}

impl File {
    pub fn open(file: &Path) -> Result<Self, OpenError> {
        // SQLite gives its journal files the permissions of this one.
        home::open_private(file)?;
        let writer = Writer { connection: connect(file)?, batch: Batch::default() };
        let writer = Arc::new(Mutex::new(writer));
        Ok(Self { writer, reader: connect(file)?.into(), scanner: connect(file)?.into() })
    }

    pub fn read(&self, query: &Query<'_>) -> Result<Vec<Row>> {
        fetch(&self.reader.lock(), query)
    }

    pub async fn scan(self: Arc<Self>, Query { sql, values }: Query<'_>) -> Result<Vec<Row>> {
        let query = Query { sql, values: values.into_iter().map(Value::into_owned).collect() };
        elsewhere(move || fetch(&self.scanner.lock(), &query)).await
    }

    pub async fn begin(&self) -> Result<Turn> {
        let mut writer = self.writer.clone().lock_owned().await;
        if writer.connection.is_autocommit() {
            // After some failures, such as a full disk, SQLite undoes the whole transaction itself.
            writer.end_batch(Err(undone()));
            let deadline = Instant::now() + PATIENCE;
            while let Err(error) = writer.try_begin() {
                if Instant::now() > deadline
                    || error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                {
                    return Err(error.into());
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        let turn = Turn { writer, is_done: false };
        if turn.writer.batch.is_open() {
            turn.writer.run("SAVEPOINT turn")?;
        }
        Ok(turn)
    }

    /// Runs a pragma that cannot be in a transaction.
    pub async fn between_writes(&self, sql: &'static str) -> Result<Vec<Row>> {
        let mut writer = self.writer.clone().lock_owned().await;
        elsewhere(move || {
            writer.commit();
            fetch(&writer.connection, &crate::query(sql))
        })
        .await
    }
}

impl Writer {
    fn run(&self, sql: &'static str) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.raw_execute().map(drop)?)
    }

    /// SQLite's own wait for another program's lock would stop this whole thread.
    fn try_begin(&mut self) -> rusqlite::Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let began =
            self.connection.prepare_cached("BEGIN IMMEDIATE").and_then(|mut it| it.raw_execute());
        self.connection.busy_timeout(PATIENCE).and(began.map(drop))
    }

    fn commit(&mut self) {
        if self.batch.is_open() {
            let result = self.try_commit();
            self.end_batch(result);
        }
    }

    fn try_commit(&self) -> Result<()> {
        let connection = self.in_transaction()?;
        self.batch.last.iter().try_for_each(|last| execute(connection, last).map(drop))?;
        self.run("COMMIT")
    }

    fn in_transaction(&self) -> Result<&Connection> {
        Some(&self.connection).filter(|it| !it.is_autocommit()).ok_or_else(undone)
    }

    /// Whatever has not been committed by now is undone.
    fn end_batch(&mut self, result: Result<()>) {
        if !self.connection.is_autocommit() {
            let _ = self.run("ROLLBACK");
        }
        self.batch.end(result);
    }
}

/// One write, which has the connection to itself.
pub(crate) struct Turn {
    writer: OwnedMutexGuard<Writer>,
    is_done: bool,
}

impl Turn {
    pub fn connection(&self) -> Result<&Connection> {
        self.writer.in_transaction()
    }

    pub fn batch(&self) -> &Batch {
        &self.writer.batch
    }

    pub async fn commit(mut self, last: Option<Query<'static>>) -> Result<()> {
        self.connection()?;
        if self.writer.batch.is_open() {
            self.writer.run("RELEASE turn")?;
        }
        self.is_done = true;
        let shared = OwnedMutexGuard::mutex(&self.writer).clone();
        let ended = self.writer.batch.join(last, async {
            let mut writer = shared.lock_owned().await;
            tokio::task::spawn_blocking(move || writer.commit());
        });
        drop(self);
        ended.await
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let writer = &mut self.writer;
        let undo_own = || writer.run("ROLLBACK TO turn").and_then(|()| writer.run("RELEASE turn"));
        if !self.is_done && (!writer.batch.is_open() || undo_own().is_err()) {
            writer.end_batch(Err(undone()));
        }
    }
}

fn prepare<'c>(connection: &'c Connection, query: &Query<'_>) -> Result<CachedStatement<'c>> {
    let mut statement = connection.prepare_cached(query.sql)?;
    // To SQLite `$2` is a name, and its place is where it first appears.
    for place in 1..=statement.parameter_count() {
        let number =
            statement.parameter_name(place).and_then(|name| name[1..].parse::<usize>().ok());
        match number.and_then(|number| query.values.get(number - 1)) {
            Some(Value::Integer(it)) => statement.raw_bind_parameter(place, it)?,
            Some(Value::Text(it)) => statement.raw_bind_parameter(place, it.as_deref())?,
            None => return Err(Error::new("a parameter has no value")),
        }
    }
    Ok(statement)
}

pub(crate) fn execute(connection: &Connection, query: &Query<'_>) -> Result<u64> {
    Ok(prepare(connection, query)?.raw_execute()? as u64)
}

pub(crate) fn fetch(connection: &Connection, query: &Query<'_>) -> Result<Vec<Row>> {
    let mut statement = prepare(connection, query)?;
    let (mut rows, mut all) = (statement.raw_query(), Vec::<Row>::new());
    while let Some(row) = rows.next()? {
        let names = all.first().map(|first| first.names.clone());
        let names = names.unwrap_or_else(|| Names::of(row.as_ref().column_names()));
        let value = |at| match row.get_ref(at)? {
            ValueRef::Integer(it) => Ok(Value::from(it)),
            _ => row.get::<_, Option<String>>(at).map(Value::from),
        };
        all.push(Row::read(names, value)?);
    }
    Ok(all)
}

pub(crate) fn copy(from: &Path, to: &Path) -> Result<(), OpenError> {
    home::open_private(to)?;
    connect(from)?.execute("VACUUM INTO ?", [to.display().to_string()]).map_err(Error::from)?;
    Ok(())
}
