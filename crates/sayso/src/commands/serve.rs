//! `sayso serve`: the vault on a thread of its own, and the bridge's HTTP front on this one.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::SystemTime;

use anyhow::{Context, Result};
use sayso_bridge::front::http::{self, Targets};
use sayso_bridge::{Bridge, Target, VaultSource};
use sayso_protocol::Code;
use sayso_vault::{Server, StartError};
use sayso_vault_client::Home;
use sayso_vault_client::home::{self, LocalVault};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::daemon;

const VAULT_PORT: u16 = 7420;
const BRIDGE_PORT: u16 = 7421;

#[derive(clap::Args)]
pub struct Args {
    /// Run one half alone. A bridge uses $SAYSO_VAULT, or else this home's vault.
    #[arg(long, value_enum)]
    only: Option<Half>,
    /// Start in the background unless the vault is running, and exit once it is ready.
    #[arg(long, conflicts_with = "only")]
    detach: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Half {
    Vault,
    Bridge,
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let config = Config::load(home)?;
    if args.detach {
        return daemon::ensure(home, &[]).await.map(drop);
    }
    let stop = CancellationToken::new();
    let (interrupted, on_interrupt) = (daemon::interrupted()?, stop.clone().drop_guard());
    tokio::spawn(async move {
        interrupted.await;
        drop(on_interrupt);
    });

    // The front is bound first, so that it is ready by the time that the vault answers.
    let front = match args.only {
        Some(Half::Vault) => None,
        _ => Some(open_front(home, &config).await?),
    };
    let vault = match (args.only, daemon::remote_vault()?) {
        (Some(Half::Bridge), _) | (None, Some(_)) => None,
        _ => match VaultThread::start(home, &config, stop.clone()).await? {
            Err(StartError::AlreadyRunning) if front.is_some() => {
                eprintln!(
                    "sayso: this home's vault is already running, so only the bridge starts here"
                );
                None
            }
            started => Some(started?),
        },
    };

    if let Some((listener, _lock)) = front {
        let bridge = match &vault {
            Some(vault) => daemon::bridge_to(
                VaultSource::new(std::future::ready(Ok(vault.local.bridge()))),
                &config,
            ),
            None => daemon::bridge(home, &config)?,
        };
        eprintln!("sayso: bridge at http://{}/mcp/TARGET", listener.local_addr()?);
        http::serve(listener, bridge.clone(), targets(&config, &bridge), stop.cancelled()).await;
    }
    stop.cancelled().await;
    if let Some(vault) = vault {
        vault.finish().await;
    }
    Ok(())
}

async fn open_front(home: &Home, config: &Config) -> Result<(TcpListener, std::fs::File)> {
    let lock = home::try_lock(&home.folder("bridge"))?;
    let lock = lock.context(
        "This home's daemon is already running. See `sayso status`, or end it with `sayso stop`.",
    )?;
    let before = home::read_json::<SocketAddr>(&daemon::front_file(home))?;
    let listener =
        bind(config.bridge.listen, BRIDGE_PORT, before.map(|address| address.port())).await?;
    home::write_json(&daemon::front_file(home), &listener.local_addr()?)?;
    Ok((listener, lock))
}

/// A configured port is used or fails. Otherwise the last one is kept if it is free, so that
/// clients carry on; then the usual one; then any, as when two people share a machine.
async fn bind(
    configured: Option<SocketAddr>,
    usual: u16,
    before: Option<u16>,
) -> io::Result<TcpListener> {
    let host = configured.map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip());
    let ports = match configured.map(|address| address.port()) {
        None => vec![before, Some(usual), Some(0)],
        Some(0) => vec![before, Some(0)],
        exact => vec![exact],
    };
    let addresses: Vec<_> =
        ports.into_iter().flatten().map(|port| SocketAddr::new(host, port)).collect();
    TcpListener::bind(addresses.as_slice()).await.map_err(|error| {
        let cause =
            format!("Cannot listen on {}: {error}. Change `listen` in sayso.toml.", addresses[0]);
        io::Error::new(error.kind(), cause)
    })
}

fn targets(config: &Config, bridge: &Bridge) -> Targets {
    let reachable = config.targets.iter().filter(|(_, target)| target.kind().is_some());
    let target = |(name, target): (&String, &crate::config::TargetConfig)| {
        let spec = target.spec(name, &config.folder);
        let spec = spec.map_err(|error| Code::TargetUnavailable.because(format!("{error:#}.")));
        let target = spec.and_then(|spec| Target::new(spec, bridge.clone()));
        (name.clone(), target.inspect_err(|refusal| eprintln!("sayso: {}", refusal.cause)))
    };
    reachable.map(target).collect()
}

/// A running vault. It stops after the front, which has requests to withdraw and outcomes to report.
struct VaultThread {
    local: LocalVault,
    stop: CancellationToken,
    stopped: oneshot::Receiver<()>,
}

impl VaultThread {
    /// `stop_all` is cancelled when the vault's operator asks for a stop, or the vault ends.
    async fn start(
        home: &Home,
        config: &Config,
        stop_all: CancellationToken,
    ) -> Result<Result<Self, StartError>> {
        let (folder, listen, stop) =
            (home.folder("vault"), config.vault.listen, CancellationToken::new());
        let ((tell, told), (has_stopped, stopped)) = (oneshot::channel(), oneshot::channel());
        let (runtime, until) = (crate::runtime()?, stop.clone());
        let run = async move {
            let clock = Box::new(|| SystemTime::now().into());
            match Server::open(&folder, clock, async |before| {
                bind(listen, VAULT_PORT, before).await
            })
            .await
            {
                Ok(server) => {
                    let _ends_all = stop_all.clone().drop_guard();
                    let _ = tell.send(Ok(server.local().clone()));
                    server.run(stop_all, until.cancelled()).await;
                }
                Err(error) => drop(tell.send(Err(error))),
            }
            has_stopped.send(())
        };
        std::thread::Builder::new().name("vault".into()).spawn(move || runtime.block_on(run))?;
        Ok(told.await?.map(|local| {
            eprintln!("sayso: vault at {}", local.url);
            Self { local, stop, stopped }
        }))
    }

    async fn finish(self) {
        self.stop.cancel();
        let _ = self.stopped.await;
    }
}
