//! Changes of trust. Each is an ordinary request whose target is the vault.

use serde::{Deserialize, Serialize};

use crate::standing::Standing;
use crate::{
    ApproverKey, Call, Code, Digest, Json, Kind, Refusal, Requester, Target, Timestamp, VaultKey,
};

const PIN: &str = "pin_tools";
pub(crate) const STAND: &str = "standing_approval";
const THAW: &str = "lift_freeze";
pub(crate) const ENROL: &str = "enrol_approver";

#[derive(Clone, Debug)]
pub enum Change {
    Pin(Pin),
    Enrol(Enrolment),
    Stand(Standing),
    Thaw(Thaw),
}

/// Lifts one freeze, and no later one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Thaw {
    pub frozen_at: Timestamp,
}

impl Change {
    /// What a statement must cover to be an approval of this change, whoever asked for it.
    pub fn terms(&self, signed: &crate::Statement) -> Result<crate::Terms, Refusal> {
        Ok(crate::Terms::of(&self.to_call(signed.call.requester.clone())?))
    }

    pub fn to_call(&self, requester: Requester) -> Result<Call, Refusal> {
        let (command, args, binding_message) = match self {
            Self::Pin(pin) => (PIN, Json::from_value(pin)?, Pin::message(&pin.target)),
            Self::Enrol(new) => (ENROL, Json::from_value(new)?, format!("Enrol {}", new.name)),
            Self::Stand(bounds) => (
                STAND,
                Json::from_value(bounds)?,
                format!("A standing approval on {}", bounds.target.name),
            ),
            Self::Thaw(thaw) => (THAW, Json::from_value(thaw)?, "Lift the freeze".to_owned()),
        };
        let (target, command) = (Target::vault(), command.to_owned());
        Ok(Call {
            requester,
            target,
            kind: Kind::Trust,
            command,
            args,
            binding_message,
            tool: None,
        })
    }

    /// The change that a call asks for, or `None` if it is an ordinary call.
    pub fn from_call(call: &Call) -> Result<Option<Self>, Refusal> {
        match (call.kind == Kind::Trust, call.target == Target::vault(), call.command.as_str()) {
            (false, ..) if call.target.name != Target::VAULT => Ok(None),
            (true, true, PIN) => Ok(Some(Self::Pin(call.args.decode()?))),
            (true, true, ENROL) => Ok(Some(Self::Enrol(call.args.decode()?))),
            (true, true, STAND) => Ok(Some(Self::Stand(call.args.decode()?))),
            (true, true, THAW) => Ok(Some(Self::Thaw(call.args.decode()?))),
            _ => Err(Code::InvalidRequest.because("That is not a known change of trust.")),
        }
    }
}

/// What to do with calls of one tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Pass,
    Ask,
    Block,
}

crate::displayed_as_serialised!(Rule);

/// A target's tools as an approver saw them. A rule holds only for the definition beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub target: String,
    pub location: String,
    /// The vault's word on where a target of this name was when it was last pinned, if elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was_at: Option<String>,
    pub tools: Vec<PinnedTool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PinnedTool {
    pub name: String,
    pub rule: Rule,
    pub definition: Json,
    /// The vault's word on how the tool was defined when it was last pinned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<Json>,
}

impl Pin {
    /// The `binding_message` of the request to sign one.
    pub fn message(target: &str) -> String {
        format!("Pin the tools of {target}")
    }

    /// A pin follows a name and a location together, never the name alone.
    pub fn key(target: &str, location: &str) -> Digest {
        Digest::of_value(&(target, location))
    }
}

/// A boolean in the `annotations` of a tool's definition. It is the tool's own claim.
pub fn tool_hint(definition: &Json, hint: &str) -> Option<bool> {
    let definition = definition.members().ok()?;
    definition.object("annotations").ok()?.get(hint)?.parse().ok()
}

/// A new approver, as an admin is asked to accept them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    pub name: String,
    /// The name is of a person who is already enrolled, and the key will count as theirs.
    pub known_person: bool,
    pub admin: bool,
    /// The short code that the new approver's signer shows.
    pub code: String,
    pub key: ApproverKey,
}

impl Enrolment {
    /// The code for a key that an enrolled signer adds, where there is no link.
    pub fn code_of(key: &ApproverKey) -> String {
        short_code(key.id())
    }
}

/// Sixteen decimal digits of a digest, in groups of four.
pub fn short_code(digest: Digest) -> String {
    let number = digest.0[..16].iter().fold(0u128, |sum, &byte| sum << 8 | u128::from(byte));
    let group = |place: u32| format!("{:04}", number / 10_000u128.pow(place) % 10_000);
    [3, 2, 1, 0].map(group).join(" ")
}

/// The public keys that a guard's owner needs, as `sayso keys` prints them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublicKeys {
    pub vault: VaultKey,
    pub approvers: Vec<NamedKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedKey {
    /// The person whose key it is.
    pub name: String,
    pub key: ApproverKey,
}
