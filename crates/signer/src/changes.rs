//! The changes of trust that a person starts: other rules for a pin, a standing approval, and
//! lifting a freeze. The vault files each as a request, which is signed only if it is that change.

use sayso_protocol::standing::Standing;
use sayso_protocol::trust::{Change, Pin, Rule, Thaw};
use sayso_protocol::{Code, Digest, Refusal, RequestId, Timestamp};
use sayso_vault_client::api::{Overview, PinnedServer, Proposal};

use crate::{Choices, Offer, Opened, Vault};

impl Vault {
    pub async fn overview(&self) -> Result<Overview, Refusal> {
        self.client().overview().await
    }

    pub async fn servers(&self) -> Result<Vec<PinnedServer>, Refusal> {
        self.client().servers().await
    }

    /// Puts a server's pin in the inbox, to be changed.
    pub async fn reopen(&self, key: Digest) -> Result<RequestId, Refusal> {
        self.client().propose(&Proposal::Reopen(key)).await
    }

    /// Like denying, this needs no key: it can only stop things. One vault that is down does not
    /// keep the others from freezing.
    pub async fn freeze_all(vaults: &[Self]) -> Result<(), Refusal> {
        futures_util::future::join_all(vaults.iter().map(|vault| vault.client().freeze()))
            .await
            .into_iter()
            .collect()
    }

    /// This needs no key either.
    pub async fn end_standing(&self, id: RequestId) -> Result<(), Refusal> {
        self.client().end_standing(id).await
    }

    /// The request that lifts the freeze, for the person to sign.
    pub async fn thaw(&self, frozen_at: Timestamp) -> Result<Opened, Refusal> {
        self.put_forward(Proposal::Thaw, Change::Thaw(Thaw { frozen_at })).await
    }

    async fn put_forward(&self, proposal: Proposal, meant: Change) -> Result<Opened, Refusal> {
        let opened = self.open(self.client().propose(&proposal).await?).await?;
        let call = &opened.request().call;
        let meant = sayso_protocol::Terms::of(&meant.to_call(call.requester.clone())?);
        if meant != sayso_protocol::Terms::of(call) {
            return Err(Code::CallChanged
                .because("The vault offered another request than the one that was put to it."));
        }
        Ok(opened)
    }
}

impl Opened {
    pub fn pin(&self) -> Result<Pin, Refusal> {
        match Change::from_call(&self.request().call)? {
            Some(Change::Pin(pin)) => Ok(pin),
            _ => Err(Code::InvalidRequest.because("That request is not a pin.")),
        }
    }

    /// The request for this pin with a rule of the person's own for each tool, in order.
    pub async fn with_rules(&self, rules: &[Rule]) -> Result<Opened, Refusal> {
        let mut pin = self.pin()?;
        if rules.len() != pin.tools.len() {
            return Err(Code::InvalidRequest.because("Each tool needs one rule."));
        }
        pin.tools.iter_mut().zip(rules).for_each(|(tool, rule)| tool.rule = *rule);
        self.vault()
            .put_forward(Proposal::Pin(self.request().id, pin.clone()), Change::Pin(pin))
            .await
    }

    /// `None` if no standing approval could cover this request. One with a hazard always asks.
    pub async fn offer(&self) -> Result<Option<Offer>, Refusal> {
        let request = self.request();
        if Offer::on(request, vec![], false).is_none() || !self.review()?.hazards.is_empty() {
            return Ok(None);
        }
        let siblings = self.vault().client().siblings(request.id).await?;
        let is_local = self.vault().url().host_str() == Some("127.0.0.1")
            && request.call.target.folder.is_some();
        Ok(Offer::on(request, siblings, is_local))
    }

    pub async fn bounds(&self, choices: Choices) -> Result<Standing, Refusal> {
        let none = || {
            Code::OutOfBounds.because(
                "Only a tool's call or a message, with no hazard, can have a standing approval.",
            )
        };
        let offer =
            self.offer().await?.ok_or_else(|| none().then("Approve it by itself, or deny it."))?;
        offer.bounds(self.request(), choices)
    }

    /// The request for a standing approval. Once that is signed, this one is approved by it.
    pub async fn with_bounds(&self, bounds: Standing) -> Result<Opened, Refusal> {
        self.vault()
            .put_forward(Proposal::Stand(self.request().id, bounds.clone()), Change::Stand(bounds))
            .await
    }
}
