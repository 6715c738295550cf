//! What the window draws. Other people's words reach it only as [`Text`].

use sayso_protocol::{Attested, Code, Digest, KeyKind, Kind, Level, Refusal, RequestId, Timestamp};
use sayso_review::{Bounds, Field, Review, Text};
use sayso_vault_client::api::{self, Entry};
use serde::Serialize;

use crate::settings::Settings;

#[derive(Default, Serialize)]
pub struct State {
    /// Rises with every change.
    pub version: u64,
    pub phase: Phase,
    pub unlocked: bool,
    pub vaults: Vec<VaultState>,
    pub sample: Sample,
    pub settings: Settings,
    pub starts_at_login: bool,
    pub wanted: Option<Wanted>,
    /// Why the latest link from the system was refused, with the version at which it was.
    pub link_problem: Option<(u64, Problem)>,
}

/// A request that a link asks to open.
#[derive(Serialize)]
pub struct Wanted {
    pub id: RequestId,
    /// Tells one opening of a link from the next.
    pub at: u64,
}

#[derive(Default, Serialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Starting,
    Problem {
        title: &'static str,
        problem: Problem,
    },
    /// There is no key yet.
    Welcome {
        suggested_name: String,
    },
    /// There is a key, and this home's vault does not know it. It may be another vault than before.
    Pair {
        vault_changed: bool,
    },
    /// A recovery key, shown this once.
    Recovery {
        key: String,
    },
    /// A pairing link has come.
    Offer {
        address: String,
        vault: Digest,
    },
    Compare {
        code: String,
    },
    /// For the other end to compare the code too, and perhaps for an admin.
    Waiting {
        code: String,
        needs_admin: bool,
    },
    Ready {
        approver: String,
    },
}

#[derive(Serialize)]
pub struct VaultState {
    pub id: Digest,
    pub name: Text,
    pub url: String,
    pub is_local: bool,
    pub is_connected: bool,
    pub problem: Option<Problem>,
    /// Its history has been cut or rewritten, and nothing from it can be signed.
    pub alarm: Option<Problem>,
    /// The person's own keys there.
    pub keys: Vec<Key>,
    pub frozen_at: Option<Timestamp>,
    pub standing: Vec<StandingLine>,
    pub waiting: Vec<Line>,
    pub history: Vec<Line>,
}

#[derive(Serialize)]
pub struct StandingLine {
    pub id: RequestId,
    pub used: u32,
    pub bounds: Bounds,
}

#[derive(Serialize)]
pub struct Key {
    pub id: Digest,
    pub kind: KeyKind,
    pub admin: bool,
}

#[derive(Default, Serialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Sample {
    #[default]
    Idle,
    Running,
    /// With what the agent was told.
    Ended {
        heard: Text,
    },
}

#[derive(Serialize)]
pub struct Problem {
    code: Code,
    cause: Text,
    next: Text,
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self {
            code: refusal.code,
            cause: Text::block(&refusal.cause),
            next: Text::block(&refusal.next),
        }
    }
}

/// A line of the inbox or the history.
#[derive(Serialize)]
pub struct Line {
    pub id: RequestId,
    seq: i64,
    crowd: usize,
    vault: Digest,
    state: api::State,
    parked: bool,
    pub kind: Kind,
    pub requester: Text,
    pub target: Text,
    pub command: Text,
    signed_by: Vec<Text>,
    is_by_standing: bool,
    note: Option<Text>,
    created_at: Timestamp,
}

impl Line {
    pub fn new(vault: Digest, entry: Entry) -> Self {
        Self {
            id: entry.id,
            seq: entry.seq,
            crowd: entry.crowd,
            signed_by: entry.signed_by.iter().map(|name| Text::line(name)).collect(),
            is_by_standing: entry.standing.is_some(),
            vault,
            state: entry.state,
            parked: entry.parked,
            kind: entry.kind,
            requester: Text::line(&entry.requester.name),
            target: Text::line(&entry.target),
            command: Text::line(&entry.command),
            note: entry.note.as_deref().map(Text::block),
            created_at: entry.created_at,
        }
    }
}

/// A request on the screen.
#[derive(Serialize)]
pub struct Shown<'r> {
    pub id: RequestId,
    pub vault: Digest,
    pub digest: Digest,
    pub vault_name: Text,
    pub level: Level,
    /// A standing approval could cover it.
    pub may_stand: bool,
    pub takes_keychain: bool,
    /// And the app has one that is enrolled.
    pub takes_passkey: bool,
    pub people_needed: usize,
    pub attested: Option<Attested>,
    pub expires_at: Timestamp,
    pub arming_ms: u128,
    pub repeat_warning: Option<String>,
    pub review: &'r Review,
    /// The index of the first field on each page.
    pub page_starts: Vec<usize>,
    pub first_page: &'r [Field],
}
