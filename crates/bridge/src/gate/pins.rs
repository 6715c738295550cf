//! A target's signed pin, kept in memory so that pinned reads need nothing of the vault.

use std::collections::HashMap;

use parking_lot::RwLock;
use sayso_protocol::trust::{Pin, PinnedTool, Rule};
use sayso_protocol::{Digest, Refusal, Requester};
use sayso_vault_client::api::{PinProposal, State};

use super::{Gate, millis};

/// Rules by the digest of a definition, each with the name that was shown for it.
#[derive(Default)]
pub(crate) struct Pins(RwLock<HashMap<Digest, (String, Rule)>>);

impl Pins {
    pub fn rule(&self, name: &str, definition: Digest) -> Option<Rule> {
        self.0.read().get(&definition).filter(|(pinned, _)| pinned == name).map(|(_, rule)| *rule)
    }

    pub async fn reload(&self, gate: &Gate) -> Result<(), Refusal> {
        let key = Pin::key(&gate.target.name, &gate.target.location);
        let rules = gate.bridge.vault.client().await?.pinned(key).await?;
        *self.0.write() = rules.into_iter().map(|it| (it.definition, (it.name, it.rule))).collect();
        Ok(())
    }

    /// Asks for a signature on `tools`, and waits for it, so that the rules are here before the
    /// next call needs them.
    pub async fn propose(
        &self,
        gate: &Gate,
        requester: Requester,
        tools: Vec<PinnedTool>,
    ) -> Result<(), Refusal> {
        let vault = gate.bridge.vault.client().await?;
        let pin =
            Pin { target: gate.target.name.clone(), location: gate.target.location.clone(), tools };
        let proposal = PinProposal { requester, pin, expiry_ms: millis(gate.bridge.expiry) };
        if let Some(id) = vault.propose_pin(&proposal).await? {
            drop(proposal);
            while vault.decision(id).await?.state == State::Pending {}
            self.reload(gate).await?;
        }
        Ok(())
    }
}
