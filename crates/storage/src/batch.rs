//! Writes that are ready together share one commit. Each after the first is a savepoint in a common
//! transaction, and none is acknowledged before that ends.

use tokio::sync::watch;

use crate::{Error, Query, Result};

/// How many times the thread's other tasks get to run before a commit. A request takes a few such
/// turns to get from its socket to its write, and on an idle thread they pass in microseconds.
const GATHERING: usize = 4;

/// Open once the transaction has a write that waits for its commit.
#[derive(Default)]
pub(crate) struct Batch {
    waiters: Option<watch::Sender<Option<Result<()>>>>,
    /// To be run just before the commit.
    pub last: Option<Query<'static>>,
}

pub(crate) fn undone() -> Error {
    Error::new("the write was undone along with one that failed")
}

impl Batch {
    pub fn is_open(&self) -> bool {
        self.waiters.is_some()
    }

    /// Adds a write, and resolves as the transaction ends. The first write's `commit` ends it, as a
    /// task of its own, so that it does even if that caller is dropped.
    pub fn join<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        last: Option<Query<'static>>,
        commit: F,
    ) -> impl Future<Output = Result<()>> + use<F> {
        let open = || {
            tokio::spawn(async {
                for _ in 0..GATHERING {
                    tokio::task::yield_now().await;
                }
                commit.await;
            });
            watch::Sender::new(None)
        };
        self.last = last.or(self.last.take());
        let mut ended = self.waiters.get_or_insert_with(open).subscribe();
        async move {
            let result = ended.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
            result.unwrap_or_else(|| Err(undone()))
        }
    }

    pub fn end(&mut self, result: Result<()>) {
        if let Some(waiters) = std::mem::take(self).waiters {
            waiters.send_replace(Some(result));
        }
    }
}
