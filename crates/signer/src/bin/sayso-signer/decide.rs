//! `list`, `approve` and `deny`.

use std::io::Write;
use std::time::SystemTime;

use anyhow::Result;
use sayso_protocol::trust::{PinnedTool, Rule};
use sayso_protocol::{Code, Digest, Refusal, RequestId};
use sayso_review::Text;
use sayso_signer::{Opened, Vault};
use serde_json::json;

use crate::Signer;
use crate::prompt::PassphraseSource;

pub const RULE: &str = "────────────────────────────────────────────────────────────────────────";

/// One vault that is down, or one request that cannot be read, does not hide the others.
pub async fn list(signer: &Signer, as_json: bool) -> Result<()> {
    let (mut lines, mut failure) = (Vec::new(), None);
    for vault in signer.vaults()? {
        let entries = vault.inbox().await.unwrap_or_else(|refusal| {
            failure = Some(refusal);
            Vec::new()
        });
        for entry in entries {
            match async { line(&vault.open(entry.id).await?, as_json).await }.await {
                Ok(line) => lines.push(line),
                Err(Refusal {
                    code: Code::AlreadyDecided | Code::Withdrawn | Code::RequestExpired,
                    ..
                }) => {}
                Err(refusal) => failure = Some(refusal),
            }
        }
    }
    let text = match (as_json, lines.is_empty()) {
        (_, true) if failure.is_some() => String::new(),
        (true, _) => format!("[{}]\n", lines.join(",")),
        (false, true) => "Nothing is waiting.\n".into(),
        (false, false) => lines.join(&format!("\n{RULE}\n")),
    };
    std::io::stdout().write_all(text.as_bytes())?;
    failure.map_or(Ok(()), |refusal| Err(refusal.into()))
}

async fn line(opened: &Opened, as_json: bool) -> Result<String, Refusal> {
    let (id, digest, call) = (opened.request().id, opened.digest(), &opened.request().call);
    if as_json {
        let (target, command) = (&call.target.name, &call.command);
        let line = json!({ "id": id, "digest": digest, "target": target, "command": command });
        return Ok(line.to_string());
    }
    Ok(format!(
        "{}To decide:\n  sayso-signer approve {id} --digest {digest}\n  sayso-signer deny {id}\n",
        described(opened).await?
    ))
}

/// The review, with what only the vault and the clock can add to it.
pub async fn described(opened: &Opened) -> Result<String, Refusal> {
    let left = opened.request().expires_at.since(SystemTime::now().into()).as_secs();
    let repeat =
        opened.repeat_warning().await?.map(|warning| format!("\n{warning}\n")).unwrap_or_default();
    let attested = if opened.request().attested.is_some() {
        " The target's attestation was fresh, and is checked again."
    } else {
        ""
    };
    let quorum = match opened.request().policy.people_needed() {
        1 => String::new(),
        people => format!(" It needs {people} people."),
    };
    Ok(format!(
        "Through   {}\n{}{repeat}\nExpires in {}:{:02}.{quorum}{attested}\n",
        Text::line(&opened.vault().name),
        opened.review()?,
        left / 60,
        left % 60
    ))
}

/// Rules of the person's own, for the tools of a pin.
#[derive(clap::Args)]
pub struct PinRules {
    /// For a pin: let this tool run without asking.
    #[arg(long, value_name = "TOOL")]
    pass: Vec<String>,
    /// For a pin: ask about each call of this tool.
    #[arg(long, value_name = "TOOL")]
    ask: Vec<String>,
    /// For a pin: refuse each call of this tool.
    #[arg(long, value_name = "TOOL")]
    block: Vec<String>,
}

impl PinRules {
    /// A rule for each tool, unless none was given. The strictest wins.
    fn for_pin(&self, opened: &Opened) -> Result<Option<Vec<Rule>>> {
        let lists = [(&self.block, Rule::Block), (&self.ask, Rule::Ask), (&self.pass, Rule::Pass)];
        let given: Vec<_> = lists
            .into_iter()
            .flat_map(|(names, rule)| names.iter().map(move |name| (name, rule)))
            .collect();
        if given.is_empty() {
            return Ok(None);
        }
        let tools = opened.pin()?.tools;
        for (name, _) in &given {
            anyhow::ensure!(
                tools.iter().any(|tool| tool.name == **name),
                "That pin has no tool {name:?}."
            );
        }
        let rule = |tool: &PinnedTool| {
            given.iter().find(|(name, _)| **name == tool.name).map_or(tool.rule, |it| it.1)
        };
        Ok(Some(tools.iter().map(rule).collect()))
    }
}

/// The request, if it is still the one that was read.
pub async fn open_as_read(
    signer: &Signer,
    id: RequestId,
    digest: Digest,
    source: &PassphraseSource,
) -> Result<Opened> {
    let opened = on_its_vault(signer, async |vault| vault.open(id).await).await?;
    if opened.digest() != digest {
        let cause = "The request does not have that digest, so it is not the one that was read. \
                     Nothing was signed.";
        let next = "Run `sayso-signer list` and read it again.";
        return Err(Code::CallChanged.because(cause).then(next).into());
    }
    // What cannot be shown is never signed, even by a script.
    let review = described(&opened).await?;
    if source.is_typed() {
        eprintln!("{review}");
    }
    Ok(opened)
}

pub async fn approve(
    signer: &Signer,
    opened: Opened,
    rules: PinRules,
    source: &PassphraseSource,
) -> Result<()> {
    let (identity, rules) = (signer.identity()?, rules.for_pin(&opened)?);
    let sign = async |given| match &rules {
        Some(rules) => Opened::approve_filed(opened.with_rules(rules), &identity, given).await,
        None => opened.approve_verified(&identity, given).await,
    };
    source.with(sign).await?;
    println!("Approved {}.", Text::line(&opened.request().call.command));
    Ok(())
}

pub async fn deny(signer: &Signer, id: RequestId, reason: Option<String>) -> Result<()> {
    on_its_vault(signer, async |vault| vault.deny(id, reason.clone()).await).await?;
    println!("Denied.");
    Ok(())
}

/// Tries each vault in turn. Of their refusals, "no such request" says the least.
pub async fn on_its_vault<T>(
    signer: &Signer,
    step: impl AsyncFn(&Vault) -> Result<T, Refusal>,
) -> Result<T> {
    let mut refusals = Vec::new();
    for vault in signer.vaults()? {
        match step(&vault).await {
            Ok(done) => return Ok(done),
            Err(refusal) => refusals.push(refusal),
        }
    }
    refusals.sort_by_key(|refusal| refusal.code == Code::NotFound);
    Err(refusals.swap_remove(0).into())
}
