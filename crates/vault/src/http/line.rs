//! Answering the bridge that is in this process.

use std::net::Ipv4Addr;

use axum::Router;
use axum::response::Response;
use sayso_serving::Peer;
use sayso_vault_client::Exchange;
use tokio::sync::mpsc::UnboundedReceiver;
use tower_service::Service;

pub(crate) async fn answer_line(mut line: UnboundedReceiver<Exchange>, mut routes: Router) -> ! {
    while let Some((mut request, mut tell)) = line.recv().await {
        request.extensions_mut().insert(Peer(Ipv4Addr::LOCALHOST.into()));
        let response = routes.call(request);
        tokio::spawn(async move {
            // As over a connection, a wait ends when the asker goes away.
            let Ok(response) = tokio::select! {
                biased;
                response = response => response,
                () = tell.closed() => return,
            };
            let (parts, body) = response.into_parts();
            if let Ok(body) = axum::body::to_bytes(body, usize::MAX).await {
                let _ = tell.send(Response::from_parts(parts, body));
            }
        });
    }
    std::future::pending().await
}
