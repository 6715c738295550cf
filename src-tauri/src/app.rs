//! The running app's shared parts. Each other module adds the operations for its own job.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use sayso_protocol::{Code, Refusal};
use sayso_signer::{Desk, Identity, Pairings, Session};
use sayso_vault_client::Home;
use tokio::sync::watch;

use crate::state::{Phase, State};
use crate::{bundled, following, pairing, showing};

pub struct App {
    pub home: Home,
    /// The app's own files.
    pub folder: PathBuf,
    pub pairings: Pairings,
    pub state: watch::Sender<State>,
    pub session: Mutex<Session>,
    pub desk: Mutex<Desk>,
    pub screen: showing::Screen,
    pub vaults: Mutex<following::Followed>,
    pub pairing: Mutex<pairing::Progress>,
    pub demo: Mutex<Option<crate::demo::Demo>>,
    /// Has a receiver for each thing that the person has asked for, which may outlast the window.
    pub work: watch::Sender<()>,
}

impl App {
    pub fn new(home: Home) -> Arc<Self> {
        let folder = home.folder("app");
        let (state, session, desk, screen, vaults, pairing, demo, work) = Default::default();
        Arc::new(Self {
            home,
            pairings: Pairings::of(&folder),
            folder,
            state,
            session,
            desk,
            screen,
            vaults,
            pairing,
            demo,
            work,
        })
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            change(state);
            state.version += 1;
        });
    }

    /// The app does not start itself again until this is dropped.
    #[must_use]
    pub fn begin_work(&self) -> watch::Receiver<()> {
        self.work.subscribe()
    }

    pub fn enter(&self, phase: Phase) {
        self.change(|state| state.phase = phase);
    }

    pub fn identity(&self) -> Result<Identity, Refusal> {
        Identity::load(&self.folder)?
            .ok_or_else(|| Code::KeyUnavailable.because("The app has no key yet."))
    }

    /// Runs the sample agent to its end. Its call goes through the real bridge and vault.
    pub async fn try_it(&self) {
        use crate::state::Sample;
        self.change(|state| state.sample = Sample::Running);
        let folder = self.home.folder("sample");
        let ended = bundled::run("sayso-demo", &["agent".as_ref(), folder.as_os_str()]).await;
        let (Ok(heard) | Err(heard)) = &ended;
        self.change(|state| {
            state.sample = Sample::Ended { heard: sayso_review::Text::block(heard) }
        });
    }
}
