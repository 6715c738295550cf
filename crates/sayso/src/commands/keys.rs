//! `sayso keys`.

use anyhow::Result;
use sayso_protocol::trust::{NamedKey, PublicKeys};
use sayso_review::Text;
use sayso_vault_client::Home;

use crate::daemon;

pub async fn run(home: &Home) -> Result<()> {
    let local = daemon::vault(home).await?;
    let approvers = local.operator().status().await?.approvers;
    eprintln!(
        "A vault could slip a key of its own in here. Have each person confirm their key's id:"
    );
    for approver in &approvers {
        eprintln!("  {}  {}", approver.id, Text::line(&approver.name));
    }
    let approvers =
        approvers.into_iter().map(|it| NamedKey { name: it.name, key: it.key }).collect();
    println!("{}", serde_json::to_string_pretty(&PublicKeys { vault: local.key, approvers })?);
    Ok(())
}
