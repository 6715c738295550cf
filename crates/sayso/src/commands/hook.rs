//! `sayso hook`: Claude Code's `PreToolUse` hook.
//!
//! Claude Code blocks a call on exit status 2, and lets it through on any other failure and on a
//! timeout. So every failure here is status 2, and the wait ends before Claude Code's does.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sayso_clients::{HOOK_SECONDS, Hook};
use sayso_protocol::Json;
use sayso_vault_client::Home;
use serde_json::json;

use super::ask::Question;
use crate::clients;
use crate::config::Config;

const BLOCK: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Add the hook to Claude Code's settings, for its shell and write tools.
    #[arg(long, conflicts_with = "uninstall")]
    install: bool,
    /// Take it out again.
    #[arg(long)]
    uninstall: bool,
    /// When to refuse. Keep it below the hook's `timeout` in Claude Code's settings.
    #[arg(long, value_name = "TIME", value_parser = humantime_serde::re::humantime::parse_duration)]
    timeout: Option<Duration>,
}

/// The status for a failure, which from here on a panic gives too.
pub fn failure() -> ExitCode {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(BLOCK.into());
    }));
    BLOCK.into()
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    if args.install || args.uninstall {
        return switch(home, args.install);
    }
    let input = crate::input::json()?;
    let input = input.members()?;
    let needed = |key| {
        input
            .string(key)
            .map(String::from)
            .with_context(|| format!("The hook's input has no `{key}`."))
    };
    ensure!(needed("hook_event_name")? == "PreToolUse", "This is a hook for PreToolUse alone.");
    let question = Question {
        requester: "Claude Code",
        target: "claude-code".into(),
        folder: needed("cwd")?,
        command: needed("tool_name")?,
        args: Json::parse(
            input.get("tool_input").context("The hook's input has no `tool_input`.")?.as_bytes(),
        )?,
        message: None,
        may_pass: true,
    };
    let longest = args.timeout.unwrap_or(Duration::from_secs(HOOK_SECONDS - 30));
    // With no output, a tool that passes meets Claude Code's own rules.
    if question.ask(home, |expiry| expiry.min(longest)).await?.is_some() {
        let decision = json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "permissionDecisionReason": "Approved in Sayso" });
        println!("{}", json!({ "hookSpecificOutput": decision }));
    }
    Ok(())
}

fn switch(home: &Home, on: bool) -> Result<()> {
    let hook =
        Hook::find().context("Claude Code has no folder for this user. Run it once first.")?;
    let launcher = on.then(|| clients::launcher(home, &Config::load(home)?)).transpose()?;
    hook.switch(launcher.as_ref(), &home.folder("backups"))
        .with_context(|| hook.path.display().to_string())?;
    println!(
        "Claude Code's shell and write tools {} through Sayso.",
        if on { "go" } else { "do not go" }
    );
    Ok(())
}
