//! The way to a vault that is in this very process, which needs no socket and no TLS. The vault
//! answers by the same routes, and checks the same token, as it does for anyone.

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

/// A request, and where its answer goes.
pub type Exchange = (http::Request<reqwest::Body>, oneshot::Sender<http::Response<Bytes>>);

#[derive(Clone)]
pub struct Line(mpsc::UnboundedSender<Exchange>);

impl Line {
    /// With the vault's end.
    pub fn open() -> (Self, mpsc::UnboundedReceiver<Exchange>) {
        let (asking, answering) = mpsc::unbounded_channel();
        (Self(asking), answering)
    }

    /// `None` once the vault has stopped.
    pub(crate) async fn ask(&self, request: reqwest::Request) -> Option<reqwest::Response> {
        let (tell, told) = oneshot::channel();
        self.0.send((request.try_into().ok()?, tell)).ok()?;
        Some(told.await.ok()?.into())
    }
}
