//! A database that replicas share.

mod subscription;
mod writer;

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow, PgSslMode};
use sqlx::{Column, Connection, PgConnection, PgExecutor, PgPool, Row as _, ValueRef};
use tokio::sync::Mutex;

pub use subscription::Subscription;
pub(crate) use writer::Turn;
use writer::Writer;

use crate::query::Names;
use crate::{Db, Error, Format, Query, Result, Row, Value};

/// Less than a client of the vault waits, so that it hears the cause.
const PATIENCE: Duration = Duration::from_secs(8);
const SILENCE: Duration = Duration::from_secs(30);
/// A connection that has answered within this is used with no ping first.
const LATELY: Duration = Duration::from_millis(50);

/// Whatever the server's defaults are: a commit is durable, a statement sees each write that the
/// lock was waited for, and a replica that hangs loses the lock.
const SETTINGS: &str = "SELECT set_config('search_path', $1, false),
    set_config('synchronous_commit', CASE current_setting('synchronous_commit')
        WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END, false),
    set_config('default_transaction_isolation', 'read committed', false),
    set_config('idle_in_transaction_session_timeout', '5s', false)";

/// A checked URL. It may hold a password.
#[derive(Clone)]
pub struct Postgres(SecretString);

impl FromStr for Postgres {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err("It must be a postgres:// URL. For SQLite, leave it out.".into());
        }
        let options = PgConnectOptions::from_str(url)
            .map_err(|error| format!("It is not a usable URL: {error}."))?;
        let host = options.get_host();
        let is_local = options.get_socket().is_some()
            || host.starts_with('/')
            || host == "localhost"
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
        if !is_local && !matches!(options.get_ssl_mode(), PgSslMode::VerifyFull) {
            return Err("A database on another host needs `sslmode=verify-full` in its URL.".into());
        }
        Ok(Self(url.into()))
    }
}

pub(crate) struct Pools {
    pub readers: PgPool,
    writer: Arc<Mutex<Writer>>,
    database: Postgres,
    /// Which names the channel between replicas too.
    schema: String,
}

impl Postgres {
    pub(crate) async fn connect(&self, format: &Format) -> Result<Pools> {
        let (url, schema) = (self.0.expose_secret(), format!("sayso_{}", format.name));
        let pool = |size| {
            let schema = schema.clone();
            let options = PgPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE);
            let options = options.test_before_acquire(false).before_acquire(|connection, state| {
                Box::pin(
                    async move { Ok(state.idle_for < LATELY || connection.ping().await.is_ok()) },
                )
            });
            let options = options.after_connect(move |connection, _| {
                let settle = sqlx::query(SETTINGS).bind(schema.clone());
                Box::pin(async move { settle.execute(connection).await.map(drop) })
            });
            options.connect_lazy(url)
        };
        // A pool keeps trying, and then reports only that it timed out.
        PgConnection::connect(url).await?.close().await?;
        Ok(Pools {
            readers: pool(4)?,
            writer: Writer::new(pool(4)?),
            database: self.clone(),
            schema,
        })
    }
}

/// A host that vanishes closes no connection, so no answer is waited for without end.
async fn answer<T>(asked: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(SILENCE, asked)
        .await
        .map_err(|_| Error::new("the database did not answer in time"))??)
}

impl Pools {
    pub async fn begin(&self) -> Result<Turn> {
        Turn::begin(&self.writer).await
    }

    /// Unless there is one.
    pub async fn make_schema(&self, tx: &mut Db) -> Result<()> {
        // A role that was given the schema need not be able to make one.
        tx.script(
            "DO $$ BEGIN IF current_schema() IS NULL THEN
                EXECUTE format('CREATE SCHEMA %I', current_setting('search_path')); END IF; END $$",
        )
        .await
    }

    pub fn subscribe(&self) -> Subscription {
        Subscription::new(self.database.clone(), self.schema.clone())
    }
}

fn bound(
    Query { sql, values }: Query<'_>,
) -> sqlx::query::Query<'static, sqlx::Postgres, PgArguments> {
    values.iter().fold(sqlx::query(sql), |query, value| match value {
        Value::Integer(it) => query.bind(*it),
        Value::Text(it) => query.bind(it.as_deref()),
    })
}

pub(crate) async fn fetch(executor: impl PgExecutor<'_>, query: Query<'_>) -> Result<Vec<Row>> {
    let rows = answer(bound(query).fetch_all(executor)).await?;
    let names = Names::of(rows.iter().take(1).flat_map(PgRow::columns).map(Column::name));
    let value = |row: &PgRow, at| {
        Ok::<_, sqlx::Error>(match sqlx::TypeInfo::name(row.column(at).type_info()) {
            _ if row.try_get_raw(at)?.is_null() => Value::Text(None),
            "INT8" => row.try_get::<i64, _>(at)?.into(),
            "INT4" => i64::from(row.try_get::<i32, _>(at)?).into(),
            _ => row.try_get::<String, _>(at)?.into(),
        })
    };
    rows.iter().map(|row| Ok(Row::read(names.clone(), |at| value(row, at))?)).collect()
}
