//! A recovery key: an Ed25519 key that is shown once and kept on paper. A vault lets it do one
//! thing, which is to approve the enrolment of a new key.

use std::str::FromStr;

use sayso_protocol::{ApproverKey, Code, Digest, Refusal, random};
use zeroize::Zeroizing;

use super::{Unlocked, ed25519_public};

pub struct RecoveryKey(pub(crate) Unlocked);

impl RecoveryKey {
    pub fn random() -> Self {
        Self::of(Zeroizing::new(random()))
    }

    fn of(seed: Zeroizing<[u8; 32]>) -> Self {
        let public = ApproverKey::Recovery(ed25519_public(&seed));
        Self(Unlocked::new(public, Zeroizing::new(seed.to_vec())))
    }

    pub fn public(&self) -> ApproverKey {
        self.0.public.clone()
    }

    /// Sixteen groups of four hexadecimal digits.
    pub fn expose(&self) -> String {
        self.0
            .secret
            .chunks(2)
            .map(|pair| format!("{:02X}{:02X}", pair[0], pair[1]))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Case, spaces and dashes do not matter.
impl FromStr for RecoveryKey {
    type Err = Refusal;

    fn from_str(typed: &str) -> Result<Self, Refusal> {
        let digits = Zeroizing::new(typed.replace(|c: char| !c.is_alphanumeric(), ""));
        let seed = digits.parse().map(|Digest(seed)| Zeroizing::new(seed));
        seed.map(Self::of).map_err(|_| {
            Code::InvalidRequest
                .because("A recovery key is 16 groups of 4 characters, from 0 to 9 and A to F.")
        })
    }
}
