//! `sayso audit`: exporting the log, verifying an export, and erasing stored arguments.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use humantime_serde::re::humantime;
use sayso_audit::{Error, Summary, Trusted};
use sayso_protocol::trust::PublicKeys;
use sayso_protocol::{Json, RequestId, json};
use sayso_review::Text;
use sayso_vault_client::Home;
use sayso_vault_client::api::{Erasure, Excerpt};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::daemon;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the log as JSON Lines, with the vault's signed checkpoint last.
    Export {
        /// Each call's stored arguments too. Without this there are only their digests.
        #[arg(long, alias = "args")]
        arguments: bool,
    },
    /// Check an export offline: each link, each signature, and the checkpoints.
    Verify(Verify),
    /// Erase stored arguments. The log keeps their digests, and still verifies.
    #[command(group = clap::ArgGroup::new("which").required(true))]
    Erase {
        /// The id of one request.
        #[arg(group = "which")]
        request: Option<RequestId>,
        /// Those of every ended request of at least this age, such as 30d or 0s.
        #[arg(long, group = "which", value_name = "TIME", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
    },
}

#[derive(clap::Args)]
pub struct Verify {
    /// The export, or - for standard input.
    file: PathBuf,
    /// What `sayso keys --all` printed. Without it, this home's vault and whom it enrolled.
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// What `sayso-signer checkpoint` printed. The log must lead through it. Repeat it for several.
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// Print {"verified": true, …}, or {"verified": false, line, kind, entry, cause}.
    #[arg(long)]
    json: bool,
}

pub async fn run(home: &Home, command: Command) -> Result<()> {
    match command {
        Command::Export { arguments } => export(home, arguments).await,
        Command::Verify(args) => verify(home, args),
        Command::Erase { request, older_than } => {
            let age = older_than.unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX);
            erase(home, request.map_or(Erasure::OlderThanMs(age), Erasure::Request)).await
        }
    }
}

async fn export(home: &Home, arguments: bool) -> Result<()> {
    let local = daemon::vault(home).await?;
    let (vault, mut out) = (local.operator(), std::io::stdout().lock());
    let checkpoint = vault.checkpoint().await?;
    let mut rest = Excerpt { after: 0, until: checkpoint.open(&local.key)?.seq, arguments };
    while rest.after < rest.until {
        let page;
        (page, rest.after) = vault.export(rest).await?;
        out.write_all(&page)?;
    }
    writeln!(out, "{}", json::canonical_of(&checkpoint))?;
    Ok(out.flush()?)
}

async fn erase(home: &Home, which: Erasure) -> Result<()> {
    let (vault, mut erased) = (daemon::vault(home).await?.operator(), 0);
    while let count @ 1.. = vault.erase(which).await? {
        erased += count;
    }
    println!("Requests whose arguments were erased: {erased}.");
    Ok(())
}

fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let read = || anyhow::Ok(Json::parse_file(&std::fs::read(file)?)?.decode()?);
    read().with_context(|| file.display().to_string())
}

fn verify(home: &Home, args: Verify) -> Result<()> {
    let (vault, approvers) = match args.keys.as_deref().map(read).transpose()? {
        Some(PublicKeys { vault, approvers }) => (vault, Some(approvers)),
        None => (
            home.local_vault()?.context("This home has no vault. Give its keys with --keys.")?.key,
            None,
        ),
    };
    let checkpoints = args.checkpoints.iter().map(|file| read(file)).collect::<Result<_>>()?;
    let name = || args.file.display().to_string();
    let input: Box<dyn BufRead> = match args.file == Path::new("-") {
        true => Box::new(std::io::stdin().lock()),
        false => Box::new(BufReader::with_capacity(
            1 << 16,
            std::fs::File::open(&args.file).with_context(name)?,
        )),
    };
    match sayso_audit::verify(input, Trusted { vault, approvers, checkpoints }) {
        Ok(summary) if args.json => {
            let mut verdict = json!(summary);
            verdict["verified"] = true.into();
            println!("{verdict}");
        }
        Ok(summary) => {
            std::io::stdout().write_all(describe(&summary, args.keys.is_some()).as_bytes())?
        }
        Err(error) => {
            if let (Error::Fault { line, fault }, true) = (&error, args.json) {
                let mut verdict = json!(fault);
                (verdict["verified"], verdict["line"]) = (false.into(), (*line).into());
                println!("{verdict}");
            }
            bail!("{} does not verify. {error}", name());
        }
    }
    Ok(())
}

fn describe(summary: &Summary, has_keys: bool) -> String {
    let Summary { entries, until, signatures, redeemed, unknown, arguments, unchecked, signers } =
        summary;
    let mut lines = vec![
        format!(
            "The log verifies, up to {}.",
            humantime::format_rfc3339_seconds(until.system_time())
        ),
        format!("Entries     {entries}"),
        format!("Signatures  {signatures}"),
        format!("Redeemed    {redeemed}, of which {unknown} with an unknown outcome"),
        format!("Arguments   {arguments} present, and as signed"),
    ];
    lines.extend((*unchecked > 0).then(|| {
        format!("Unchecked   {unchecked} under standing approvals, whose bounds need --arguments")
    }));
    lines.extend(
        signers.iter().map(|it| {
            format!("Signer      {} {} ({})", it.key, Text::line(&it.name), it.signatures)
        }),
    );
    if !has_keys {
        let caution = "Who these people are is the vault's word. To hold it to keys that you have \
                       confirmed, give --keys.";
        lines.push(caution.into());
    }
    lines.join("\n") + "\n"
}
