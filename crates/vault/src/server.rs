//! Starting a vault on a folder, and running it until it is told to stop.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ed25519_dalek::SigningKey;
use sayso_protocol::{Minter, Refusal, VaultKey};
use sayso_serving::Listener;
use sayso_storage::{OpenError, Storage, query};
use sayso_vault_client::home::{self, LocalVault};
use sayso_vault_client::{Client, Exchange, Line, Token};
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use crate::signals::Signals;
use crate::tokens::LocalTokens;
use crate::{FORMAT, Settings, Vault, http, identity};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("This home's vault is already running.")]
    AlreadyRunning,
    #[error(transparent)]
    Storage(#[from] OpenError),
    #[error("The database belongs to a vault with another key. Put that vault's key file at {}.", .0.display())]
    OtherKey(PathBuf),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A vault that has its folder and its address, and is ready to run.
pub struct Server {
    vault: Arc<Vault>,
    listener: Listener,
    local: LocalVault,
    line: (Line, UnboundedReceiver<Exchange>),
    _lock: File,
}

impl Server {
    /// `bind` is called once the folder is this vault's alone, with the port that it last had.
    pub async fn open(
        folder: &Path,
        settings: Settings,
        bind: impl AsyncFnOnce(Option<u16>) -> io::Result<TcpListener>,
    ) -> Result<Self, StartError> {
        let lock = home::try_lock(folder)?.ok_or(StartError::AlreadyRunning)?;
        let storage = Storage::open(&FORMAT, folder, settings.database.as_ref()).await?;
        let private_key = own_key(&storage, folder.join("vault.key")).await?;
        let key = VaultKey(private_key.verifying_key());

        // The port and tokens are kept, so that paired signers and running bridges carry on.
        let before: Option<LocalVault> = home::read_json(&LocalVault::file(folder))?;
        let socket = bind(before.as_ref().and_then(|before| before.url.port())).await?;
        let url = format!("https://{}", reachable(socket.local_addr()?));
        let (operator_token, bridge_token) = before.map_or_else(
            || (Token::random(), Token::random()),
            |before| (before.operator_token, before.bridge_token),
        );
        let url = url.parse().map_err(io::Error::other)?;
        let local = LocalVault { url, key, operator_token, bridge_token };
        home::write_json(&LocalVault::file(folder), &local)?;

        let vault = Arc::new(Vault {
            key,
            minter: Minter::new(&private_key),
            private_key,
            settings,
            storage,
            signals: Signals::new(),
            verifiers: Default::default(),
            local: LocalTokens {
                operator: local.operator_token.digest(),
                bridge: local.bridge_token.digest(),
            },
            expiry: Default::default(),
            tally: Default::default(),
            room: Default::default(),
        });
        vault.settle_if_restored().await.map_err(Refusal::from)?;
        let listener = Listener::new(socket, Some(identity::tls(&vault.private_key)?));
        Ok(Self { vault, listener, local, line: Line::open(), _lock: lock })
    }

    pub fn local(&self) -> &LocalVault {
        &self.local
    }

    /// The client for a bridge in this process.
    pub fn bridge(&self) -> Client {
        self.local.bridge().over(self.line.0.clone())
    }

    /// Runs until `until` resolves. `stop_asked` is cancelled if the operator asks for a stop.
    pub async fn run(self, stop_asked: CancellationToken, until: impl Future<Output = ()>) {
        let Self { vault, listener, line: (_, line), .. } = self;
        let routes = http::router(vault.clone(), stop_asked);
        tokio::select! {
            () = listener.serve(routes.clone(), until, async { vault.signals.closing.cancel() }) => {}
            _ = http::answer_line(line, routes) => {}
            _ = vault.expire_requests() => {}
            _ = vault.enforce_retention() => {}
            _ = vault.hear_replicas() => {}
        }
        // If this fails, the write-ahead log stays, and the next start reads it.
        let _ = vault.storage.scrub().await;
    }
}

/// A key is made only for an empty database: a new key for old data would orphan every approval in it.
async fn own_key(storage: &Storage, file: PathBuf) -> Result<SigningKey, StartError> {
    let unused = query("SELECT 1 FROM head WHERE seq = 0 AND vault IS NULL");
    if !file.exists()
        && unused.fetch_optional(&mut storage.reader()).await.map_err(OpenError::from)?.is_none()
    {
        return Err(StartError::OtherKey(file));
    }
    let key = identity::load(&file)?;
    let claim = query("UPDATE head SET vault = $1 WHERE vault IS NULL OR vault = $1");
    match storage
        .write(claim.bind(VaultKey(key.verifying_key()).id().to_string()))
        .await
        .map_err(OpenError::from)?
    {
        0 => Err(StartError::OtherKey(file)),
        _ => Ok(key),
    }
}

/// The address at which this host reaches a socket of its own.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
