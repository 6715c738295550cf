//! The bridge's own clock, read in a way that neither sleep nor a change of the time can fool.

use std::time::{Duration, SystemTime};

use sayso_protocol::Timestamp;

/// The two clocks are not read in one instant, so they can seem to drift by a little.
const JITTER: Duration = Duration::from_millis(100);

pub trait Clock: Send + Sync {
    fn read(&self) -> Reading;
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub wall: Timestamp,
    /// Since some fixed point. It never goes back, and it counts time asleep.
    pub steady: Duration,
}

impl Reading {
    /// Whether the wall clock was set back between `earlier` and this reading.
    pub fn went_back_since(self, earlier: Self) -> bool {
        self.wall + JITTER < earlier.wall + self.steady.saturating_sub(earlier.steady)
    }

    pub fn deadline_in(self, duration: Duration) -> Deadline {
        Deadline(Self { wall: self.wall + duration, steady: self.steady.saturating_add(duration) })
    }
}

/// A time that has passed as soon as either clock says so.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Reading);

impl Deadline {
    pub fn left(self, now: Reading) -> Duration {
        self.0.wall.since(now.wall).min(self.0.steady.saturating_sub(now.steady))
    }

    pub fn has_passed(self, now: Reading) -> bool {
        now.wall > self.0.wall || now.steady > self.0.steady
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn read(&self) -> Reading {
        Reading { wall: SystemTime::now().into(), steady: steady() }
    }
}

/// `Instant` stops while Linux and macOS sleep. These clocks do not.
#[cfg(unix)]
fn steady() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    #[cfg(target_os = "linux")]
    let clock = ClockId::Boottime;
    #[cfg(not(target_os = "linux"))]
    let clock = ClockId::Monotonic;
    clock_gettime(clock).try_into().expect("a steady clock is not negative")
}

#[cfg(not(unix))]
fn steady() -> Duration {
    use std::{sync::LazyLock, time::Instant};
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}
