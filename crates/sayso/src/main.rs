//! `sayso`: the daemon, the bridge on stdio, and the commands that operate them. Nothing that this
//! binary links can hold an approver's key.

mod bridging;
mod clients;
mod commands;
mod config;
mod credentials;
mod daemon;
mod input;
mod listening;
mod logging;
mod notify;
mod signals;
mod vault_thread;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use sayso_review::Text;
use sayso_vault_client::Home;

use commands::{
    add, ask, audit, backup, canonical, doctor, guard, hook, keys, login, mcp, pair, protect,
    serve, status, token,
};

const EXAMPLES: &str = "\
To begin, open the Sayso app. Or, in a terminal:
  sayso pair                 print a link for `sayso-signer pair`
  sayso protect --dry-run    see which of your agents' servers can be protected
  sayso protect              protect them; `sayso unprotect` undoes it
  sayso doctor               find what is wrong";

/// An agent's side effect happens only on a person's say-so.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    /// The folder for state and sayso.toml. By default $SAYSO_HOME, or else the platform's usual ones.
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Folders")]
    home: Option<PathBuf>,
    /// The folder for sayso.toml alone.
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Folders")]
    config_folder: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Put Sayso in front of your MCP clients' servers, keeping each file's comments and layout.
    Protect(protect::Args),
    /// Undo `protect`. With no file, everywhere at once, and Claude Code's hook too.
    Unprotect(protect::Args),
    /// Show which of your clients' servers are protected.
    Connections {
        /// Print {"files": […], "hook": …}.
        #[arg(long)]
        json: bool,
    },
    /// Add an A2A agent by its URL.
    Add(add::Args),
    /// Ask for one approval, for a script. Exits 0 only if it is signed.
    #[command(
        after_help = r#"Example: sayso ask deploy --args '{"env":"production"}' && ./deploy production"#
    )]
    Ask(ask::Args),
    /// Put Claude Code's shell and write tools through Sayso, as its PreToolUse hook.
    Hook(hook::Args),
    /// Check the vault, sayso.toml, each target and each client, and say what to put right.
    Doctor {
        /// Print an array of {about, verdict, said}.
        #[arg(long)]
        json: bool,
    },
    /// Run the daemon: the vault, and the bridge's HTTP front.
    Serve(serve::Args),
    /// Stop the daemon that runs this home's vault.
    Stop,
    /// Show addresses, approvers and targets. Exits 0 when the daemon is ready.
    Status(status::Args),
    /// Be an MCP server on stdio, in front of a target.
    Mcp(mcp::Args),
    /// Sign in to a hosted target with OAuth.
    Login(login::Args),
    /// Forget a hosted target's OAuth tokens.
    Logout {
        /// The name of its table in sayso.toml.
        target: String,
    },
    /// Print a bearer token for a caller of /mcp/TARGET and /a2a/TARGET, or revoke one.
    Token(token::Args),
    /// Print a one-time link that pairs a signer with this vault.
    Pair(pair::Args),
    /// Print the public keys that a guard's owner or an auditor needs.
    Keys {
        /// Revoked keys and recovery keys too, which an auditor needs and a guard must not have.
        #[arg(long)]
        all: bool,
    },
    /// Export the log, verify an export, or erase stored arguments.
    #[command(subcommand)]
    Audit(audit::Command),
    /// Copy this home's vault and guard, while they run, to a new folder.
    Backup {
        /// To restore, use it as the home.
        folder: PathBuf,
    },
    /// Revoke an approver's key, at once.
    Revoke {
        /// The key's id, or its start, as `sayso status` shows it.
        key: String,
    },
    /// Run a guard: a gate of the target's own, which trusts neither bridge nor vault.
    Guard(guard::Args),
    /// Turn JSON on standard input into its canonical bytes.
    Canonical,
    #[command(hide = true)]
    Manual(sayso_manual::Args),
    /// Print a shell's completions.
    #[command(after_help = "Example: source <(sayso completions bash)")]
    Completions { shell: clap_complete::Shell },
}

async fn run(Cli { home, config_folder, command }: Cli) -> Result<()> {
    let home = || Home::chosen(home, config_folder);
    match command {
        Command::Protect(args) => protect::protect(&home()?, args),
        Command::Unprotect(args) => protect::unprotect(&home()?, args),
        Command::Connections { json } => protect::connections(&home()?, json),
        Command::Add(args) => add::run(&home()?, args).await,
        Command::Ask(args) => ask::run(&home()?, args).await,
        Command::Hook(args) => hook::run(&home()?, args).await,
        Command::Doctor { json } => doctor::run(&home()?, json).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sayso", &mut script);
            Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
        }
        Command::Serve(args) => serve::run(&home()?, args).await,
        Command::Stop => daemon::stop(&home()?).await,
        Command::Status(args) => status::run(&home()?, args).await,
        Command::Mcp(args) => mcp::run(&home()?, args).await,
        Command::Login(args) => login::run(&home()?, args).await,
        Command::Logout { target } => login::logout(&home()?, &target).await,
        Command::Token(args) => token::run(&home()?, args).await,
        Command::Pair(args) => pair::run(&home()?, args).await,
        Command::Keys { all } => keys::run(&home()?, all).await,
        Command::Audit(command) => audit::run(&home()?, command).await,
        Command::Backup { folder } => backup::run(&home()?, folder).await,
        Command::Revoke { key } => keys::revoke(&home()?, &key).await,
        Command::Guard(args) => guard::run(&home()?, args).await,
        Command::Manual(args) => Ok(sayso_manual::write(Cli::command(), args)?),
        Command::Canonical => canonical::run(),
    }
}

/// One thread: a relay's work per message is less than the cost of handing it to another.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Left to itself, glibc keeps the memory of a large message for good once it has seen one.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn give_large_blocks_back() {
    // SAFETY: it takes no pointer, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 512 << 10);
    }
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    give_large_blocks_back();
    let cli = Cli::parse();
    logging::start(match &cli.command {
        Command::Serve(serve::Args { log, .. }) | Command::Guard(guard::Args { log, .. }) => *log,
        _ => logging::Format::Text,
    });
    let failure =
        if matches!(cli.command, Command::Hook(_)) { hook::failure() } else { ExitCode::FAILURE };
    let result = runtime().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(cli));
        // A read of standard input cannot be interrupted, so it is not waited for.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output has all that they want of it.
        Err(error)
            if error.downcast_ref().map(std::io::Error::kind)
                == Some(std::io::ErrorKind::BrokenPipe) =>
        {
            failure
        }
        Err(error) => {
            eprintln!("sayso: {}", Text::block(&format!("{error:#}")));
            failure
        }
    }
}
