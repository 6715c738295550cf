//! Who may approve a call, and how many must. The vault and the guard apply the same rules.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Code, KeyKind, Refusal};

/// The default lets any one approver decide.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// People, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<KeyKind>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quorum: Option<u16>,
}

impl Policy {
    /// The policy that meets both.
    pub fn and(self, other: &Self) -> Self {
        fn common<T: Clone + PartialEq>(
            ours: Option<Vec<T>>,
            theirs: &Option<Vec<T>>,
        ) -> Option<Vec<T>> {
            let allowed = |item: &T| theirs.as_ref().is_none_or(|theirs| theirs.contains(item));
            ours.map(|ours| ours.into_iter().filter(allowed).collect()).or_else(|| theirs.clone())
        }
        Self {
            approvers: common(self.approvers, &other.approvers),
            keys: common(self.keys, &other.keys),
            quorum: self.quorum.max(other.quorum),
        }
    }

    /// How many people must approve. It is never none.
    pub fn people_needed(&self) -> usize {
        self.quorum.unwrap_or(1).max(1).into()
    }

    pub fn names(&self, person: &str) -> bool {
        self.approvers.as_ref().is_none_or(|people| people.iter().any(|named| named == person))
    }

    /// A recovery key is for enrolling a new key, and approves no call.
    pub fn takes(&self, kind: KeyKind) -> bool {
        kind != KeyKind::Recovery && self.keys.as_ref().is_none_or(|kinds| kinds.contains(&kind))
    }

    pub fn admit(&self, person: &str, kind: KeyKind) -> Result<(), Refusal> {
        if !self.names(person) {
            return Err(Code::NotAllowed
                .because(format!("{person} is not one of this target's approvers.")));
        }
        if !self.takes(kind) {
            return Err(
                Code::WrongKeyKind.because(format!("This target does not accept a {kind} key."))
            );
        }
        Ok(())
    }

    /// It counts people, however many keys each has.
    pub fn is_met_by<'p>(&self, people: impl IntoIterator<Item = &'p str>) -> bool {
        BTreeSet::from_iter(people).len() >= self.people_needed()
    }
}
