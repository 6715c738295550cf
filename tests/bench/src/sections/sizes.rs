//! Time and memory as a message grows.

use std::time::Duration;

use anyhow::Result;

use super::Bench;
use crate::measure::memory_mib;
use crate::report::table;
use crate::rig::sayso::Sayso;
use crate::texts::source_code;

const SIZES: [(&str, usize); 4] =
    [("1 KiB", 1 << 10), ("64 KiB", 64 << 10), ("1 MiB", 1 << 20), ("16 MiB", (16 << 20) - 1024)];

pub async fn run(Bench { rounds, echo, .. }: &Bench) -> Result<()> {
    let peak = "Its peak memory, MiB";
    table(&["Size, HTTP to stdio", "Passing, ms", peak, "Signed, ms", peak]);
    for (label, bytes) in SIZES {
        // Daemons of their own, since the peak is for the life of a process.
        let daemons = [Sayso::start(echo, "").await?, Sayso::start(echo, "").await?];
        let memory = |at: usize, field| memory_mib(daemons[at].daemon.process(), field);
        let mut passing = daemons[0].callers(1, "stdio", "read").await?;
        let mut signed = daemons[1].callers(1, "stdio", "write").await?;
        // Idle is after some small calls, so that the program's own code is not counted as the message's.
        for callers in [&mut passing, &mut signed] {
            callers.run(Duration::from_millis(200)).await?;
        }
        let (text, idle) = (source_code(bytes), [memory(0, "VmRSS")?, memory(1, "VmRSS")?]);
        let round = async |slice| {
            let runs =
                [passing.send(&text, slice / 2).await?, signed.send(&text, slice / 2).await?];
            Ok(runs.map(|run| run.median_ms))
        };
        print!("| {label} |");
        for (at, times) in rounds.take(round).await?.iter().enumerate() {
            print!(" {times} | +{:.1} |", memory(at, "VmHWM")? - idle[at]);
        }
        println!();
    }
    Ok(())
}
