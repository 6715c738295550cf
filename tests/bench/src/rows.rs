//! The tables. Within a round each contender is measured in turn, and ratios pair the same round.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use crate::client::Client;
use crate::measure::{Run, Series, load, memory_mib};
use crate::rig::{self, Sayso, Server};

const CALLERS: usize = 16;
const SLICE: Duration = Duration::from_secs(1);
const SMALL: &str = r#""Sixty bytes of ordinary text, for the tool to send right back""#;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Section {
    Passing,
    Signed,
    Stdio,
    Sizes,
}

struct Bench {
    rounds: usize,
    echo: Server,
    peer: Server,
    sayso: Sayso,
}

/// Clients, and the process whose CPU time their calls count.
type Contender = (Vec<Client>, u32);

pub async fn run(mcp_proxy: &Path, rounds: usize, sections: &[Section]) -> Result<()> {
    let echo = rig::echo().await?;
    let (peer, _its_files) = rig::peer(mcp_proxy, &echo).await?;
    let peer_idle = memory_mib(peer.process(), "VmRSS")?;
    let bench = Bench { rounds, sayso: Sayso::start(&echo).await?, echo, peer };
    let wanted = |section| sections.is_empty() || sections.contains(&section);
    if wanted(Section::Passing) {
        bench.passing().await?;
    }
    if wanted(Section::Signed) {
        bench.signed().await?;
    }
    if wanted(Section::Stdio) {
        bench.stdio(peer_idle).await?;
    }
    if wanted(Section::Sizes) {
        bench.sizes().await?;
    }
    Ok(())
}

fn table(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn figures(runs: &[Run], figure: impl Fn(&Run) -> f64) -> Series {
    Series(runs.iter().map(figure).collect())
}

fn compare(label: &str, ours: Series, theirs: Series) {
    println!("| {label} | {ours} | {theirs} | {} |", ours.with(&theirs, |a, b| a / b));
}

/// Text like source code, with escapes and wide characters, as a JSON string of about `bytes`.
fn text_of(bytes: usize) -> String {
    let line = r#"\tlet naïve = \"a line of a file, 一行\"; // with its own comment\n"#;
    format!("\"{}\"", line.repeat(bytes / line.len()))
}

impl Bench {
    /// Each contender's runs, after one to warm it up.
    async fn interleave<const N: usize>(
        &self,
        mut contenders: [Contender; N],
        text: &str,
    ) -> Result<[Vec<Run>; N]> {
        let mut runs = [const { Vec::new() }; N];
        for round in 0..=self.rounds {
            for ((clients, process), runs) in contenders.iter_mut().zip(&mut runs) {
                let run = load(clients, text, if round == 0 { SLICE / 5 } else { SLICE }, *process)
                    .await?;
                runs.extend((round > 0).then_some(run));
            }
        }
        Ok(runs)
    }

    async fn ours(&self, count: usize, target: &str, tool: &str) -> Result<Contender> {
        let clients = try_join_all((0..count).map(|_| self.sayso.client(target, tool))).await?;
        Ok((clients, self.sayso.daemon.process()))
    }

    async fn others(server: &Server, count: usize, tool: &str) -> Result<Contender> {
        let clients =
            try_join_all((0..count).map(|_| Client::http(&server.url, None, tool))).await?;
        Ok((clients, server.process()))
    }

    async fn passing(&self) -> Result<()> {
        table(&["Passing reads", "Sayso", "mcp-proxy", "Ratio"]);
        for (back, name) in [("http", "HTTP"), ("stdio", "stdio")] {
            let tool = format!("{back}/read");
            let contenders = [
                self.ours(CALLERS, back, "read").await?,
                Self::others(&self.peer, CALLERS, &tool).await?,
            ];
            let [ours, theirs] = self.interleave(contenders, SMALL).await?;
            let both = |label: &str, figure: fn(&Run) -> f64| {
                compare(
                    &format!("HTTP to {name}, 16 callers: {label}"),
                    figures(&ours, figure),
                    figures(&theirs, figure),
                );
            };
            both("CPU a call, µs", |run| run.cpu_us_a_call);
            both("calls a second", |run| run.calls_a_second);
        }
        let contenders = [
            self.ours(1, "http", "read").await?,
            Self::others(&self.peer, 1, "http/read").await?,
            Self::others(&self.echo, 1, "read").await?,
        ];
        let [ours, theirs, direct] = self
            .interleave(contenders, SMALL)
            .await?
            .map(|runs| figures(&runs, |run| run.median_us));
        let added = |through: Series| through.with(&direct, |through, direct| through - direct);
        compare("HTTP to HTTP, one caller: latency added, µs", added(ours), added(theirs));
        Ok(())
    }

    async fn signed(&self) -> Result<()> {
        table(&["Signed calls, HTTP to stdio", "Sayso"]);
        let contenders =
            [self.ours(1, "stdio", "write").await?, self.ours(CALLERS, "stdio", "write").await?];
        let [one, many] = self.interleave(contenders, SMALL).await?;
        println!("| One caller: round trip, ms | {} |", figures(&one, |run| run.median_us / 1e3));
        println!("| 16 callers: calls a second | {} |", figures(&many, |run| run.calls_a_second));
        println!(
            "| 16 callers: daemon's CPU a call, µs | {} |",
            figures(&many, |run| run.cpu_us_a_call)
        );
        Ok(())
    }

    async fn stdio(&self, peer_idle: f64) -> Result<()> {
        let [mut start, mut latency, mut memory] = [const { Series(Vec::new()) }; 3];
        for _ in 0..self.rounds {
            let began = Instant::now();
            let direct = Client::stdio(&mut rig::echo_command(), "read").await?;
            let alone = began.elapsed();
            let ours = self.sayso.stdio_client("read").await?;
            start.0.push(((began.elapsed() - alone).as_secs_f64() - alone.as_secs_f64()) * 1e3);

            let process = ours.process().context("the bridge is running")?;
            let through = load(&mut [ours], SMALL, SLICE / 2, process).await?;
            latency.0.push(
                through.median_us
                    - load(&mut [direct], SMALL, SLICE / 2, std::process::id()).await?.median_us,
            );

            let mut idle = self.sayso.stdio_client("read").await?;
            idle.call(SMALL).await?;
            memory.0.push(memory_mib(idle.process().context("the bridge is running")?, "VmRSS")?);
        }
        table(&["`sayso mcp` on stdio", "Sayso", "mcp-proxy", "Ratio"]);
        compare("Resident memory when idle, MiB", memory, Series(vec![peer_idle; self.rounds]));
        println!("| Added to a server's start, ms | {start} | | |");
        println!("| Latency added to a read, µs | {latency} | | |");
        Ok(())
    }

    async fn sizes(&self) -> Result<()> {
        table(&[
            "Size, HTTP to stdio",
            "Passing, ms",
            "Its peak memory, MiB",
            "Signed, ms",
            "Its peak memory, MiB",
        ]);
        for (label, bytes) in [
            ("1 KiB", 1 << 10),
            ("64 KiB", 64 << 10),
            ("1 MiB", 1 << 20),
            ("16 MiB", (16 << 20) - 1024),
        ] {
            print!("| {label} |");
            for tool in ["read", "write"] {
                // A daemon of its own, since the peak is for the life of a process.
                let sayso = Sayso::start(&self.echo).await?;
                let process = sayso.daemon.process();
                let idle = memory_mib(process, "VmRSS")?;
                let [runs] = self
                    .interleave(
                        [(vec![sayso.client("stdio", tool).await?], process)],
                        &text_of(bytes),
                    )
                    .await?;
                print!(
                    " {} | +{:.0} |",
                    figures(&runs, |run| run.median_us / 1e3),
                    memory_mib(process, "VmHWM")? - idle
                );
            }
            println!();
        }
        Ok(())
    }
}
