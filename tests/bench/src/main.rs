//! Measures release builds beside their peers, in one interleaved run on loopback. Linux only: CPU
//! time and memory come from `/proc`. `scripts/bench` builds everything and runs this.

mod client;
mod echo;
mod measure;
mod report;
mod rig;
mod sections;
mod texts;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Cli {
    /// Run the benchmarks, and print them as Markdown.
    Run(sections::Options),
    /// Be the target: an MCP server and an A2A agent on a port of loopback, or else a server on stdio.
    Echo {
        port: Option<u16>,
        /// How many tools it lists.
        #[arg(long, default_value_t = 2)]
        tools: usize,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Cli::parse() {
        Cli::Run(options) => sections::run(options).await,
        Cli::Echo { port: Some(port), tools } => echo::on_http(port, tools).await,
        Cli::Echo { port: None, tools } => echo::on_stdio(tools),
    }
}
