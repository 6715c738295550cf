//! Taking one measurement, and summing up several.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use crate::client::Client;

pub struct Run {
    pub median_us: f64,
    pub calls_a_second: f64,
    pub cpu_us_a_call: f64,
}

/// Has each client call in a loop for `duration`, and at least three times. `process` is the one
/// whose own CPU time counts.
pub async fn load(
    clients: &mut [Client],
    text: &str,
    duration: Duration,
    process: u32,
) -> Result<Run> {
    let (cpu_before, start) = (cpu_us(process)?, Instant::now());
    let calls = clients.iter_mut().map(async |client| {
        let mut times = Vec::new();
        while times.len() < 3 || start.elapsed() < duration {
            let sent = Instant::now();
            client.call(text).await?;
            times.push(sent.elapsed().as_secs_f64() * 1e6);
        }
        anyhow::Ok(times)
    });
    let times = Series(try_join_all(calls).await?.concat());
    let count = times.0.len() as f64;
    Ok(Run {
        calls_a_second: count / start.elapsed().as_secs_f64(),
        cpu_us_a_call: (cpu_us(process)? - cpu_before) / count,
        median_us: times.median(),
    })
}

/// The time that the process's threads have spent on a CPU.
fn cpu_us(process: u32) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in std::fs::read_dir(format!("/proc/{process}/task"))? {
        let stat = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += stat.split(' ').next().context("schedstat is empty")?.parse::<f64>()?;
    }
    Ok(nanoseconds / 1e3)
}

/// A line of `/proc/PID/status`, such as `VmRSS`, in MiB.
pub fn memory_mib(process: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? / 1024.0)
}

/// One figure from each round.
#[derive(Clone, Default)]
pub struct Series(pub Vec<f64>);

impl Series {
    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() / 2]
    }

    /// Pairs the figures of the same round.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| combine(*a, *b)).collect())
    }
}

/// The median, and then the least and the greatest.
impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, figures) = (self.median(), || self.0.iter().copied());
        let (least, most) = (figures().fold(median, f64::min), figures().fold(median, f64::max));
        let digits = [100.0, 10.0].into_iter().filter(|bound| median.abs() < *bound).count();
        write!(f, "{median:.digits$} ({least:.digits$}–{most:.digits$})")
    }
}
