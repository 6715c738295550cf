//! `sayso-demo`: a sample agent and a sample tool, which meet through the real bridge.

mod agent;
mod notes;
mod tour;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Try Sayso with a sample agent.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    part: Part,
}

#[derive(Subcommand)]
enum Part {
    /// Make a first approval in the terminal, in a temporary home.
    Tour,
    /// Be an agent that asks to save one note in FOLDER, and print what it is told.
    Agent { folder: PathBuf },
    /// Be an MCP server whose one tool saves a note in FOLDER.
    Notes { folder: PathBuf },
}

/// One of the programs that are installed beside this one.
fn sibling(name: &str) -> Result<Command> {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    Ok(Command::new(std::env::current_exe()?.with_file_name(file)))
}

fn main() -> ExitCode {
    let result = match Cli::parse().part {
        Part::Tour => tour::run(),
        Part::Agent { folder } => agent::run(&folder),
        Part::Notes { folder } => notes::serve(&folder),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
