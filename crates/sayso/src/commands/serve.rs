//! `sayso serve`: the vault on a thread of its own, and the bridge's HTTP front on this one.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use sayso_bridge::front::{Front, VaultTokens};
use sayso_bridge::{Bridge, Target, VaultSource};
use sayso_protocol::{Code, Refusal};
use sayso_vault_client::Home;
use tokio_util::sync::CancellationToken;

use crate::bridging;
use crate::config::Config;
use crate::daemon;
use crate::listening::{self, Socket};
use crate::signals;
use crate::vault_thread::VaultThread;

const BRIDGE_PORT: u16 = 7421;

#[derive(clap::Args)]
pub struct Args {
    /// Run one half alone. A bridge uses $SAYSO_VAULT, or else this home's vault.
    #[arg(long, value_enum)]
    only: Option<Half>,
    /// Start in the background unless it is running, and exit once it is ready.
    #[arg(long, conflicts_with_all = ["only", "log"])]
    detach: bool,
    /// How to log.
    #[arg(long, value_enum, default_value_t)]
    pub log: crate::logging::Format,
    /// This vault was started in passing, and `sayso serve` may take over from it.
    #[arg(long, hide = true)]
    stopgap: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Half {
    Vault,
    Bridge,
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let config = Config::load(home)?;
    if args.detach {
        daemon::detach(home).await?;
        eprintln!("The daemon is running. See `sayso status`.");
        return Ok(());
    }
    let stop = CancellationToken::new();
    let (interrupted, on_interrupt) = (signals::interrupted()?, stop.clone().drop_guard());
    tokio::spawn(async move {
        interrupted.await;
        drop(on_interrupt);
    });

    // The front is bound first, so that it is ready by the time that the vault answers.
    let socket = match args.only {
        Some(Half::Vault) => None,
        _ => {
            let socket = Socket::open(
                &home.folder("bridge"),
                &config.bridge.front(),
                &config.folder,
                BRIDGE_PORT,
            )
            .await?;
            Some(socket.context("This home's daemon is already running. See `sayso status`.")?)
        }
    };
    let vault = match (args.only, bridging::remote_vault()?) {
        (Some(Half::Bridge), _) | (None, Some(_)) => None,
        _ => {
            if !args.stopgap
                && daemon::stopgap_file(home).exists()
                && daemon::running(home).await?.is_some()
            {
                daemon::stop(home).await?;
            }
            Some(VaultThread::start(home, &config, args.stopgap, stop.clone()).await?)
        }
    };

    if let Some(socket) = socket {
        let bridge = match &vault {
            Some(vault) => bridging::bridge_to(
                VaultSource::new(std::future::ready(Ok(vault.client.clone()))),
                &config,
            ),
            None => bridging::bridge(home, &config)?,
        };
        listening::serve_metrics(config.bridge.metrics, &bridge.relay.metrics).await?;
        let vault = bridge.vault.clone();
        let health = sayso_serving::health(move || {
            let vault = vault.clone();
            async move { vault.client().await?.check_ready().await }
        });
        let front = Front {
            url: socket.url.clone(),
            targets: targets(home, &config, &bridge),
            tokens: VaultTokens::mirror(bridge.vault),
            bearers: config.bridge.front().bearers(&config.folder)?,
            relay: bridge.relay,
        };
        tracing::info!("bridge at {0}mcp/TARGET and {0}a2a/TARGET", front.url);
        socket.serve(front, health, stop.cancelled()).await;
    }
    stop.cancelled().await;
    if let Some(vault) = vault {
        vault.finish().await;
    }
    tracing::debug!("stopped");
    Ok(())
}

fn targets(
    home: &Home,
    config: &Config,
    bridge: &Bridge,
) -> HashMap<String, Result<Arc<Target>, Refusal>> {
    let reachable = config.targets.iter().filter(|(_, target)| target.kind().is_some());
    let target = |(name, target): (&String, &crate::config::TargetConfig)| {
        let spec = target.spec(name, home);
        let spec = spec.map_err(|error| Code::TargetUnavailable.because(format!("{error:#}.")));
        let target = spec.and_then(|spec| Target::new(spec, bridge.clone()));
        (name.clone(), target.inspect_err(|refusal| tracing::warn!("{}", refusal.cause)))
    };
    reachable.map(target).collect()
}
