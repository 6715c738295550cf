//! The key while it is unlocked. It locks on demand, and when it has been idle.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::Unlocked;

/// `Instant` stops during sleep and `SystemTime` can be set back, so idle time is the more of the two.
#[derive(Default)]
pub struct Session(Option<(Arc<Unlocked>, Instant, SystemTime)>);

impl Session {
    pub fn unlock(&mut self, key: Arc<Unlocked>) {
        self.0 = Some((key, Instant::now(), SystemTime::now()));
    }

    /// The key is wiped from memory as its last holder drops it.
    pub fn lock(&mut self) {
        self.0 = None;
    }

    /// Locks if the key has been idle for `limit`. Otherwise says how much longer it may be.
    pub fn time_left(&mut self, limit: Duration) -> Option<Duration> {
        let (_, steady, wall) = self.0.as_ref()?;
        let left = limit.checked_sub(steady.elapsed().max(wall.elapsed().unwrap_or_default()));
        self.0.take_if(|_| left.is_none());
        left
    }

    /// Using the key starts its idle time again.
    pub fn key(&mut self, limit: Duration) -> Option<Arc<Unlocked>> {
        self.time_left(limit)?;
        let (key, ..) = self.0.take()?;
        self.unlock(key.clone());
        Some(key)
    }
}
