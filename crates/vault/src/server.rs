//! Starting a vault on a folder, and running it until it is told to stop.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use sayso_protocol::{Minter, VaultKey};
use sayso_storage::Storage;
use sayso_vault_client::Token;
use sayso_vault_client::home::{self, LocalVault};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::signals::Signals;
use crate::storage::MIGRATIONS;
use crate::tokens::LocalTokens;
use crate::{Settings, Vault, http, identity};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("This home's vault is already running.")]
    AlreadyRunning,
    #[error(transparent)]
    Storage(#[from] sayso_storage::OpenError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A vault that has its folder and its address, and is ready to run.
pub struct Server {
    vault: Arc<Vault>,
    listener: http::TlsListener,
    local: LocalVault,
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
        let database = folder.join("vault.db");
        let private_key = identity::load(&folder.join("vault.key"), !database.exists())?;
        let key = VaultKey(private_key.verifying_key());
        let storage = Storage::open(&database, MIGRATIONS).await?;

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
            settings,
            storage,
            signals: Signals::new(),
            verifiers: Default::default(),
            local: LocalTokens {
                operator: local.operator_token.digest(),
                bridge: local.bridge_token.digest(),
            },
            expiry: Default::default(),
        });
        let listener = http::TlsListener::new(socket, identity::tls(&private_key)?);
        Ok(Self { vault, listener, local, _lock: lock })
    }

    pub fn local(&self) -> &LocalVault {
        &self.local
    }

    /// Runs until `until` resolves. `stop_asked` is cancelled if the operator asks for a stop.
    pub async fn run(self, stop_asked: CancellationToken, until: impl Future<Output = ()>) {
        let serve = axum::serve(self.listener, http::router(self.vault.clone(), stop_asked));
        tokio::select! {
            _ = serve => {}
            _ = self.vault.expire_requests() => {}
            () = until => {}
        }
        self.vault.storage.close().await;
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
