//! The channel on which replicas tell each other of changes.

use std::time::Duration;

use secrecy::ExposeSecret;
use sqlx::Executor;
use sqlx::postgres::{PgListener, PgPoolOptions};

use super::{PATIENCE, Postgres};

pub struct Subscription {
    database: Postgres,
    channel: String,
    listener: Option<PgListener>,
}

impl Subscription {
    pub(super) fn new(database: Postgres, channel: String) -> Self {
        Self { database, channel, listener: None }
    }

    /// The next notice. An empty one says that some may have been missed.
    pub async fn next(&mut self) -> String {
        /// A connection that died in silence is found out by using it.
        const QUIET: Duration = Duration::from_secs(20);
        while let Some(listener) = &mut self.listener {
            let is_alive = match tokio::time::timeout(QUIET, listener.try_recv()).await {
                Ok(Ok(Some(notice))) => return notice.payload().to_owned(),
                Ok(_) => false,
                Err(_) => matches!(
                    tokio::time::timeout(PATIENCE, listener.execute("SELECT 1")).await,
                    Ok(Ok(_))
                ),
            };
            if !is_alive {
                tracing::warn!("the connection to the database was lost");
                self.listener = None;
            }
        }
        while self.listener.is_none() {
            self.listener = self.listen().await.ok();
            if self.listener.is_none() {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
        String::new()
    }

    async fn listen(&self) -> sqlx::Result<PgListener> {
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None)
            .acquire_timeout(PATIENCE);
        let mut listener =
            PgListener::connect_with(&pool.connect(self.database.0.expose_secret()).await?).await?;
        listener.eager_reconnect(false);
        listener.listen(&self.channel).await.map(|()| listener)
    }
}
