//! The tasks that the bridge keeps for each caller, within a bound. Another caller's task is as
//! good as absent.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use sayso_protocol::limits::{PENDING_BYTES, SMALL_BYTES};
use sayso_protocol::{Code, Digest, Refusal};

use crate::gate::Caller;

const TASKS: usize = 1000;
/// Measuring every task costs more than a call does, so while tasks are small it is done this seldom.
const BETWEEN_SWEEPS: usize = 32;

pub(crate) trait Keep {
    fn id(&self) -> &str;
    /// The bytes that it holds, once nothing is at work on it.
    fn size_at_rest(&self) -> Option<usize>;
}

/// The client on stdio has no token.
pub(crate) struct Kept<T>(Mutex<HashMap<Option<Digest>, Own<T>>>);

/// One caller's tasks.
struct Own<T> {
    /// Newest first.
    tasks: VecDeque<Arc<T>>,
    /// How many have been added since they were last measured.
    added: usize,
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Keep> Kept<T> {
    /// Makes room by forgetting the oldest of those at rest.
    pub fn add(&self, owner: Option<&Caller>, task: Arc<T>) -> Result<(), Refusal> {
        let mut all = self.0.lock();
        let Own { tasks, added } = all
            .entry(owner.map(Caller::identity))
            .or_insert_with(|| Own { tasks: VecDeque::new(), added: 0 });
        let is_large = |task: &Arc<T>| task.size_at_rest().is_some_and(|size| size > SMALL_BYTES);
        *added += 1;
        if *added >= BETWEEN_SWEEPS || tasks.iter().take(*added).any(is_large) {
            let (mut count, mut bytes) = (0, 0);
            tasks.retain(|task| {
                let size = task.size_at_rest();
                (count, bytes) = (count + 1, bytes + size.unwrap_or(0));
                size.is_none() || count < TASKS && bytes <= PENDING_BYTES as usize
            });
            *added = 0;
        }
        if tasks.len() >= TASKS && tasks.iter().rev().all(|task| task.size_at_rest().is_none()) {
            let cause = format!("This caller is at the limit of {TASKS} running tasks.");
            return Err(Code::LimitExceeded.because(cause).then("Wait for some to end."));
        }
        tasks.push_front(task);
        Ok(())
    }

    pub fn get(&self, owner: Option<&Caller>, id: &str) -> Option<Arc<T>> {
        self.find(owner, |task| task.id() == id)
    }

    pub fn find(&self, owner: Option<&Caller>, test: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let all = self.0.lock();
        all.get(&owner.map(Caller::identity))?.tasks.iter().find(|task| test(task)).cloned()
    }

    pub fn list(&self, owner: Option<&Caller>) -> Vec<Arc<T>> {
        self.0
            .lock()
            .get(&owner.map(Caller::identity))
            .into_iter()
            .flat_map(|it| &it.tasks)
            .cloned()
            .collect()
    }
}
