//! Measures release builds beside their peers, in one interleaved run on loopback. Linux only: CPU
//! time and memory come from `/proc`. `scripts/bench` builds everything and runs this.

mod client;
mod echo;
mod measure;
mod rig;
mod rows;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Cli {
    /// Run the benchmarks, and print them as Markdown.
    Run {
        /// The `mcp-proxy` binary.
        #[arg(long)]
        mcp_proxy: PathBuf,
        /// How many times each row is measured.
        #[arg(long, default_value_t = 5)]
        rounds: usize,
        /// Only these sections.
        #[arg(value_enum)]
        sections: Vec<rows::Section>,
    },
    /// Be the target: an MCP server on a port of loopback, or else on stdio.
    Echo { port: Option<u16> },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Cli::parse() {
        Cli::Run { mcp_proxy, rounds, sections } => rows::run(&mcp_proxy, rounds, &sections).await,
        Cli::Echo { port: Some(port) } => echo::on_http(port).await,
        Cli::Echo { port: None } => echo::on_stdio(),
    }
}
