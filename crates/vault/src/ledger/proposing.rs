//! The changes of trust that a signer puts forward. Each becomes an ordinary request, under the
//! rules of the request that it grew from.

use std::time::Duration;

use sayso_protocol::standing::LONGEST;
use sayso_protocol::trust::{Change, Pin, Thaw};
use sayso_protocol::{Code, Digest, RequestId, Requester};
use sayso_vault_client::api::{Approver, Proposal, State};

use super::{Filing, Record, freezing};
use crate::error::{Result, refuse};
use crate::{Vault, pins};

const EXPIRY: Duration = Duration::from_mins(10);

impl Vault {
    pub(crate) async fn propose(&self, by: &Approver, proposal: Proposal) -> Result<RequestId> {
        let mut write = self.write().await?;
        let (now, mut expiry) = (write.now, EXPIRY);
        let (change, base, owner) = match proposal {
            Proposal::Pin(id, pin) => {
                let base = Record::read_as(write.db(), id, by).await?;
                base.expect(&[State::Pending], now)?;
                let key = Pin::key(&pin.target, &pin.location);
                if base.owner != key {
                    return refuse(Code::InvalidRequest, "That request is not this target's pin.");
                }
                (Change::Pin(pin), Some(base), key)
            }
            Proposal::Reopen(key) => {
                let waiting = Record::waiting(&mut write, key).await?;
                if let Some(waiting) = waiting.iter().find(|it| it.is_seen_by(by)) {
                    return write.commit().await.map(|()| waiting.id);
                }
                let found = pins::current(write.db(), key).await?;
                let (pin, id) =
                    found.ok_or_else(|| Code::NotFound.because("There is no such pin."))?;
                (Change::Pin(pin), Some(Record::read_as(write.db(), id, by).await?), key)
            }
            Proposal::Stand(id, bounds) => {
                let base = Record::read_as(write.db(), id, by).await?;
                base.expect(&[State::Pending], now)?;
                let request = super::request(write.db(), id).await?;
                bounds.cover(&request.call, &request.links, now)?;
                // Its statement must last as long as it does.
                expiry = bounds.until.since(now);
                if expiry > LONGEST + EXPIRY {
                    return refuse(
                        Code::LimitExceeded,
                        "A standing approval lasts 7 days at most.",
                    );
                }
                (Change::Stand(bounds), Some(base), by.id)
            }
            Proposal::Thaw => {
                let frozen_at = freezing::since(write.db()).await?;
                let frozen_at =
                    frozen_at.ok_or_else(|| Code::NotFound.because("This vault is not frozen."))?;
                (Change::Thaw(Thaw { frozen_at }), None, Digest::of("thaw"))
            }
        };
        let (policy, bridge) = base.map(|it| (it.policy, it.bridge)).unwrap_or_default();
        let call = change.to_call(Requester { name: by.name.clone(), authenticated: true })?;
        let id = self
            .file(&mut write, Filing::change_of_trust(call, policy, &bridge, owner, expiry))
            .await?;
        write.commit().await.map(|()| id)
    }
}
