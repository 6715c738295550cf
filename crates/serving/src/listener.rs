//! Accepting connections, dropping those that stall, and ending them all in good order.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use crate::pace::Paced;

const HANDSHAKE: Duration = Duration::from_secs(10);
/// For the head of a request, which is also how long an idle connection is kept.
const HEAD: Duration = Duration::from_secs(30);
/// For a client to take any more of a response.
const WRITE: Duration = Duration::from_secs(30);
/// For the last responses to get out.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// What a connection reads at once, and the limit on the head of a request.
const BUFFER: usize = 128 << 10;
/// From one address. This host's own programs share theirs, so it has no such limit.
const CONNECTIONS: usize = 4096;

/// Where a request came from, as an extension of it. One IPv6 host commonly has a whole /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Peer(pub IpAddr);

impl From<IpAddr> for Peer {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(it) if !it.is_loopback() => Ipv6Addr::from(it.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub fn new(socket: TcpListener, tls: Option<rustls::ServerConfig>) -> Self {
        Self { socket, tls: tls.map(|config| Arc::new(config).into()) }
    }

    /// Serves until `stop` resolves. Then it takes no new request, and those under way go on for as
    /// long as `drain` takes.
    pub async fn serve(mut self, routes: Router, stop: impl Future, drain: impl Future) {
        let (connections, closing, mut stop) =
            (TaskTracker::new(), CancellationToken::new(), pin!(stop));
        let counts = Arc::new(Mutex::new(HashMap::<Peer, usize>::new()));
        loop {
            let (stream, address) = tokio::select! {
                accepted = axum::serve::Listener::accept(&mut self.socket) => accepted,
                _ = &mut stop => break,
            };
            let peer = Peer::from(address.ip());
            match counts.lock().entry(peer).or_default() {
                count if *count < CONNECTIONS || peer.0.is_loopback() => *count += 1,
                _ => continue,
            }
            let connection = Connection {
                peer,
                routes: routes.clone(),
                closing: closing.child_token(),
                counts: counts.clone(),
            };
            connections.spawn(connection.open(stream, self.tls.clone()));
        }
        drop(self.socket);
        closing.cancel();
        drain.await;
        connections.close();
        let _ = tokio::time::timeout(LAST_WORDS, connections.wait()).await;
    }
}

struct Connection {
    peer: Peer,
    routes: Router,
    closing: CancellationToken,
    counts: Arc<Mutex<HashMap<Peer, usize>>>,
}

impl Connection {
    async fn open(self, stream: TcpStream, tls: Option<TlsAcceptor>) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let mut stream = Box::pin(TimeoutWriter::new(stream));
        stream.as_mut().set_timeout_pinned(Some(WRITE));
        match tls {
            None => self.converse(stream).await,
            Some(tls) => {
                let handshake = tokio::time::timeout(HANDSHAKE, tls.accept(stream));
                self.converse(handshake.await.ok()?.ok()?).await
            }
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let service = hyper::service::service_fn(|request: hyper::Request<Incoming>| {
            let mut request = request.map(Paced::new);
            request.extensions_mut().insert(self.peer);
            self.routes.clone().call(request)
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD)
            .max_buf_size(BUFFER)
            .max_header_size(BUFFER);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            ended = &mut connection => return ended.ok(),
            () = self.closing.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        if let Some(count) = counts.remove(&self.peer).filter(|count| *count > 1) {
            counts.insert(self.peer, count - 1);
        }
    }
}
