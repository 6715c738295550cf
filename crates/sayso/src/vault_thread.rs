//! The daemon's vault, on a thread of its own.

use anyhow::{Context, Result};
use sayso_vault::{Server, Settings, StartError, TargetRules};
use sayso_vault_client::{Client, Home, home};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, database};
use crate::daemon;
use crate::listening::bind;

const VAULT_PORT: u16 = 7420;

fn vault_settings(config: &Config) -> Result<Settings> {
    let rules = |(name, target): (&String, &crate::config::TargetConfig)| TargetRules {
        name: name.clone(),
        principal: target.principal(),
        level: target.level,
        policy: target.policy(),
    };
    let notify = config.vault.notify_command.clone();
    let usual = Settings::default();
    Ok(Settings {
        targets: config.targets.iter().map(rules).collect(),
        notify: notify
            .map(|words| Box::new(crate::notify::by_command(words, config.folder.clone())) as _),
        database: database(&config.vault.database).context("[vault] database")?,
        keep_arguments: config.vault.keep_arguments.map_or(usual.keep_arguments, |it| it.0),
        ..usual
    })
}

/// A running vault. It stops after the front, which has requests to withdraw and outcomes to report.
pub struct VaultThread {
    pub client: Client,
    stop: CancellationToken,
    stopped: oneshot::Receiver<()>,
}

impl VaultThread {
    /// `stop_all` is cancelled when the vault's operator asks for a stop, or the vault ends.
    pub async fn start(
        home: &Home,
        config: &Config,
        is_stopgap: bool,
        stop_all: CancellationToken,
    ) -> Result<Self> {
        let (marker, settings) = (daemon::stopgap_file(home), vault_settings(config)?);
        let (folder, listen, stop) =
            (home.folder("vault"), config.vault.listen, CancellationToken::new());
        let ((tell, told), (has_stopped, stopped)) = (oneshot::channel(), oneshot::channel());
        let (runtime, until) = (crate::runtime()?, stop.clone());
        let run = async move {
            let listen = async |before| {
                match is_stopgap {
                    true => home::write_private(&marker, b"")?,
                    false if marker.exists() => std::fs::remove_file(&marker)?,
                    false => {}
                }
                bind(listen, VAULT_PORT, before).await
            };
            match Server::open(&folder, settings, listen).await {
                Ok(server) => {
                    let _ends_all = stop_all.clone().drop_guard();
                    let _ = tell.send(Ok(server.bridge()));
                    server.run(stop_all, until.cancelled()).await;
                }
                Err(error) => drop(tell.send(Err(error))),
            }
            has_stopped.send(())
        };
        std::thread::Builder::new().name("vault".into()).spawn(move || runtime.block_on(run))?;
        let client = told.await?.map_err(|error| match error {
            StartError::AlreadyRunning => {
                anyhow::anyhow!("{error} Use `--only bridge`, or end it with `sayso stop`.")
            }
            error => error.into(),
        })?;
        tracing::info!("vault at {}", client.access().url);
        Ok(Self { client, stop, stopped })
    }

    pub async fn finish(self) {
        self.stop.cancel();
        let _ = self.stopped.await;
    }
}
