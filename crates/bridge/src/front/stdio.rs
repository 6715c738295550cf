//! One MCP client on this process's standard streams.

use std::sync::Arc;
use std::time::Duration;

use sayso_protocol::Refusal;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::Target;
use crate::mcp::{Outlet, Session};
use crate::wire::{Lines, Message, as_line};

/// How long calls that were already sent may take once the client has closed its end.
const LAST_REPLIES: Duration = Duration::from_secs(10);
/// How long to wait for output and for the vault on the way out.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Serves until the input ends or `stop` resolves. It is an error if the target ends first.
pub async fn serve(
    target: Arc<Target>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin + Send + 'static,
    stop: impl Future<Output = ()>,
) -> Result<(), Refusal> {
    let errands = target.relay.errands.clone();
    let session = Session::start(target)?;
    let (outlet, queue) = mpsc::channel(64);
    session.upstream.streams.listen(outlet.clone());
    let writing = tokio::spawn(write(output, queue));

    let replies = TaskTracker::new();
    let converse = async {
        read(input, &session, &outlet, &replies).await;
        session.drain(LAST_REPLIES).await;
    };
    let result = tokio::select! {
        () = converse => Ok(()),
        () = stop => Ok(()),
        () = outlet.closed() => Ok(()),
        ended = session.ended() => {
            session.drain(LAST_WORDS).await;
            Err(ended)
        }
    };

    session.close().await;
    drop(outlet);
    let last_words = async {
        for tasks in [replies, errands] {
            tasks.close();
            tasks.wait().await;
        }
        writing.await
    };
    let _ = tokio::time::timeout(LAST_WORDS, last_words).await;
    result
}

async fn read(
    input: impl AsyncRead + Unpin,
    session: &Arc<Session>,
    outlet: &Outlet,
    replies: &TaskTracker,
) {
    let mut lines = Lines::new(input);
    while let Ok(Some(line)) = lines.next().await {
        let message = line.and_then(Message::strict).map_err(|it| session.target.unreadable(&it));
        match message.and_then(|message| session.accept(message, None, outlet.clone())) {
            Ok(work) => {
                let outlet = outlet.clone();
                replies.spawn(async move { outlet.send(work.run().await?.into_text()).await.ok() });
            }
            Err(refusal) => drop(outlet.send(refusal.into_text()).await),
        }
    }
}

async fn write(
    mut output: impl AsyncWrite + Unpin,
    mut queue: mpsc::Receiver<String>,
) -> std::io::Result<()> {
    while let Some(text) = queue.recv().await {
        output.write_all(&as_line(text)).await?;
        if queue.is_empty() {
            output.flush().await?;
        }
    }
    Ok(())
}
