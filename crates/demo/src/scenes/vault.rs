//! Scenes in which someone has taken over the vault, and has its key.

use anyhow::{Context, Result, ensure};
use sayso_protocol::{Checkpoint, Code, Digest, RequestId, Tally, json};
use serde_json::Value;

use super::{Ending, Play};
use crate::parties::bank::Transfer;
use crate::rogue::{self, Rogue};
use crate::stage::BANK;
use crate::story::Domain;

/// The bridge is in on it too, since it alone can reach the guard.
pub async fn forged_grant(play: &Play<'_>) -> Ending {
    let (rogue, theft, id) = (Rogue::in_bridge(play.stage), Transfer::theft(), RequestId::random());
    let mut forged = rogue.forge_approval(id, &rogue.call(&theft).await?, play.stage.person.key());
    let log = play.stage.homes.sayso("vault", &["audit", "export"]).await?;
    let proof = |line| {
        serde_json::from_value(
            serde_json::from_str::<Value>(line).ok()?["event"]["approval"]["proof"].take(),
        )
        .ok()
    };
    forged.proof = log.lines().find_map(proof).context("The log has no signature to lift.")?;
    let grant = rogue::mint(&rogue::stolen_vault_key(play.stage)?, id, forged);
    let told = format!(
        "Mints a grant for {theft} with its real key, and a real signature of yours lifted from \
         its log."
    );
    play.say(Domain::Vault, told);
    play.say(Domain::Bridge, "Sends the call with that grant.");
    play.refused(&rogue.send(&theft, &grant).await?, Domain::Guard, Code::BadSignature)?;
    Ok((vec![], None))
}

pub async fn tampered_log(play: &Play<'_>) -> Ending {
    let (homes, person) = (&play.stage.homes, &play.stage.person);
    let export = async || homes.sayso("vault", &["audit", "export", "--arguments"]).await;
    let earlier = export().await?;
    let reply = play
        .pay(BANK, &play.invoice(), "Pay this month's invoice.", async |it| {
            play.decide(it, true).await
        })
        .await?;
    play.heard(&reply, Domain::Bridge);
    let (kept, log) = (person.vault.witness().await?, export().await?);
    sayso_vault_client::home::write_json(&homes.of("auditor").join("kept.json"), &kept)?;
    std::fs::copy(homes.of("guard").join("keys.json"), homes.of("auditor").join("keys.json"))?;
    ensure!(audit(play, &log).await?["verified"] == true, "The honest log should verify.");
    play.say(Domain::Approver, "The log verifies, from public keys alone.");

    let (before, after) =
        log.rsplit_once(r#""amount":120"#).context("The log lacks the payment.")?;
    let altered = format!(r#"{before}"amount":12{after}"#);
    let entries: Vec<_> = earlier.lines().filter(|line| line.starts_with(r#"{"at""#)).collect();
    let tally = entries.iter().fold(Tally::START, |tally, entry| tally.then(Digest::of(entry)));
    let signed = Checkpoint::sign(&rogue::stolen_vault_key(play.stage)?, tally, kept.at());
    let cut = format!(
        "{}\n{}",
        earlier.rsplit_once('\n').unwrap_or_default().0,
        json::canonical_of(&signed)
    );
    for (how, tampered) in [
        ("Changes the amount in its record.", altered),
        ("Drops the payment from its log, and signs for what is left.", cut),
    ] {
        play.say(Domain::Vault, how);
        let verdict = audit(play, &tampered).await?;
        let word = |key| verdict[key].as_str().context("The tampered log should not verify.");
        play.stop(Domain::Approver, word("kind")?, word("cause")?);
    }
    Ok((vec![play.invoice()], None))
}

/// In a home that has nothing but the public keys and the approver's checkpoint.
async fn audit(play: &Play<'_>, log: &str) -> Result<Value> {
    let homes = &play.stage.homes;
    std::fs::write(homes.of("auditor").join("log.jsonl"), log)?;
    let verify = [
        "audit",
        "verify",
        "log.jsonl",
        "--keys",
        "keys.json",
        "--checkpoint",
        "kept.json",
        "--json",
    ];
    Ok(serde_json::from_slice(&homes.command("auditor", &verify)?.output().await?.stdout)?)
}
