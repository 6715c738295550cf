//! Reads that need no signature, beside `mcp-proxy`.

use std::path::Path;

use anyhow::Result;

use super::Bench;
use crate::measure::CALLERS;
use crate::report::{compare, table};
use crate::rig::mcp_proxy;
use crate::texts::{records, source_code};

pub async fn run(Bench { rounds, sayso, echo }: &Bench, mcp_proxy: &Path) -> Result<()> {
    let (peer, _its_files) = mcp_proxy::start(mcp_proxy, echo).await?;
    table(&["Passing reads", "Sayso", "mcp-proxy", "Ratio"]);
    for (back, name) in [("http", "HTTP"), ("stdio", "stdio")] {
        let mut ours = sayso.callers(CALLERS, back, "read").await?;
        let mut theirs = peer.callers(CALLERS, &format!("{back}/read")).await?;
        let round = async |slice| {
            let (a, b) = (ours.run(slice).await?, theirs.run(slice).await?);
            Ok([a.cpu_us_a_call, b.cpu_us_a_call, a.calls_a_second, b.calls_a_second])
        };
        let [our_cpu, their_cpu, our_rate, their_rate] = rounds.take(round).await?;
        compare(&format!("HTTP to {name}, 16 callers: CPU a call, µs"), &our_cpu, &their_cpu);
        compare(&format!("HTTP to {name}, 16 callers: calls a second"), &our_rate, &their_rate);
    }

    let mut ours = sayso.callers(1, "http", "read").await?;
    let mut theirs = peer.callers(1, "http/read").await?;
    let mut direct = echo.callers(1, "read").await?;
    let round = async |slice| {
        let through = [ours.run(slice).await?, theirs.run(slice).await?];
        let direct = direct.run(slice).await?;
        Ok(through.map(|run| (run.median_ms - direct.median_ms) * 1e3))
    };
    let [our_latency, their_latency] = rounds.take(round).await?;
    compare("HTTP to HTTP, one caller: latency added, µs", &our_latency, &their_latency);

    for (label, text) in [
        ("16 KiB of code", source_code(16 << 10)),
        ("1 MiB of code", source_code(1 << 20)),
        ("64 KiB of JSON in a string", records(64 << 10)),
    ] {
        let round = async |slice| {
            let runs = [ours.send(&text, slice).await?, theirs.send(&text, slice).await?];
            Ok(runs.map(|run| run.cpu_us_a_call))
        };
        let [our_cpu, their_cpu] = rounds.take(round).await?;
        compare(&format!("The same, with {label} each way: CPU a call, µs"), &our_cpu, &their_cpu);
    }
    Ok(())
}
