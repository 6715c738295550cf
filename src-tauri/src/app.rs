//! The running app: its state, the key while it is unlocked, and the request on the screen.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use parking_lot::Mutex;
use sayso_protocol::{Code, Digest, Refusal, RequestId, json};
use sayso_review::{Review, Text};
use sayso_signer::{ARMING, Desk, Identity, Pairings, Passphrase, Unlocked, Vault};
use sayso_vault_client::Home;
use sayso_vault_client::api::Entry;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::bundled;
use crate::state::{Line, Sample, Shown, State, VaultState};

const RECONNECT: Duration = Duration::from_secs(1);

struct Paged {
    digest: Digest,
    review: Review,
    pages: Vec<Range<usize>>,
}

pub struct App {
    pub home: Home,
    pub pairings: Pairings,
    pub state: watch::Sender<State>,
    key: Mutex<Option<Arc<Unlocked>>>,
    desk: Mutex<Desk>,
    /// The review of the request on the desk.
    paged: Mutex<Option<Paged>>,
    /// The paired vaults, and the tasks that follow them.
    vaults: Mutex<(Vec<Vault>, JoinSet<()>)>,
    /// Requests are opened in turn, so that the last one asked for is the one on the desk.
    opening: tokio::sync::Mutex<()>,
}

impl App {
    pub fn new(home: Home) -> Self {
        let pairings = Pairings::of(&home.folder("app"));
        let (state, key, desk, paged, vaults, opening) = Default::default();
        Self { home, pairings, state, key, desk, paged, vaults, opening }
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            change(state);
            state.version += 1;
        });
    }

    pub fn identity(&self) -> Result<Option<Identity>, Refusal> {
        Identity::load(&self.home.folder("app"))
    }

    /// `None` locks the key, which wipes it from memory.
    pub fn keep_key(&self, key: Option<Unlocked>) {
        let unlocked = key.is_some();
        *self.key.lock() = key.map(Arc::new);
        self.change(|state| state.unlocked = unlocked);
    }

    pub fn follow(self: &Arc<Self>, vaults: Vec<Vault>) {
        let empty = |vault: &Vault| VaultState {
            id: vault.id(),
            problem: None,
            waiting: vec![],
            history: vec![],
        };
        self.change(|state| state.vaults = vaults.iter().map(empty).collect());
        let followers = vaults.iter().map(|vault| self.clone().follow_one(vault.clone())).collect();
        *self.vaults.lock() = (vaults, followers);
    }

    async fn follow_one(self: Arc<Self>, vault: Vault) {
        let id = vault.id();
        let update = |change: &mut dyn FnMut(&mut VaultState)| {
            self.change(|state| state.vaults.iter_mut().filter(|it| it.id == id).for_each(change));
        };
        let lines =
            |entries: &[Entry]| entries.iter().map(|entry| Line::new(id, entry.clone())).collect();
        let connection = async || -> Result<(), Refusal> {
            // Events that come in a burst are answered by one reading.
            let mut events = pin!(vault.events().await?.ready_chunks(1024));
            loop {
                let (waiting, history) = tokio::try_join!(vault.inbox(), vault.history())?;
                update(&mut |it| {
                    (it.problem, it.waiting, it.history) = (None, lines(&waiting), lines(&history))
                });
                if events.next().await.is_none() {
                    return Ok(());
                }
            }
        };
        loop {
            if let Err(refusal) = connection().await {
                update(&mut |it| (it.problem, it.waiting) = (Some(refusal.clone().into()), vec![]));
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }

    fn vault(&self, id: Digest) -> Result<Vault, Refusal> {
        let found = self.vaults.lock().0.iter().find(|vault| vault.id() == id).cloned();
        found.ok_or_else(|| Code::NotFound.because("That vault is not paired."))
    }

    /// Puts a request on the desk, and returns the JSON of its [`Shown`].
    pub async fn open(&self, vault: Digest, id: RequestId) -> Result<String, Refusal> {
        let _opening = self.opening.lock().await;
        self.desk.lock().clear();
        let opened = self.vault(vault)?.open(id).await?;
        let (request, digest, repeat_warning) =
            (opened.request(), opened.digest(), opened.repeat_warning().await?);
        let review = tokio::task::block_in_place(|| opened.review())?;
        let pages = review.pages();
        let shown = json::text_of(&Shown {
            id,
            vault,
            digest,
            level: opened.level(),
            attested: request.attested,
            expires_at: request.expires_at,
            arming_ms: ARMING.as_millis(),
            repeat_warning,
            review: &review,
            page_starts: pages.iter().map(|page| page.start).collect(),
            first_page: &review.fields[pages[0].clone()],
        });

        let mut desk = self.desk.lock();
        desk.show(Arc::new(opened), Instant::now());
        // A change of trust is read in its own plain form, which is not paged.
        if pages.len() == 1 || review.trust.is_some() {
            desk.reach_end();
        }
        *self.paged.lock() = Some(Paged { digest, review, pages });
        Ok(shown)
    }

    /// The JSON of one page's fields.
    pub fn page(&self, digest: Digest, index: usize) -> Result<String, Refusal> {
        let (mut desk, paged) = (self.desk.lock(), self.paged.lock());
        let found = paged
            .as_ref()
            .filter(|it| it.digest == digest)
            .and_then(|it| Some((it, it.pages.get(index)?)));
        let (paged, page) = found.ok_or_else(|| {
            Code::NotFound.because("That page is not of the request on the screen.")
        })?;
        if index + 1 == paged.pages.len() {
            desk.reach_end();
        }
        Ok(json::text_of(&paged.review.fields[page.clone()]))
    }

    pub async fn close(&self) {
        let _opening = self.opening.lock().await;
        self.desk.lock().clear();
        *self.paged.lock() = None;
    }

    pub fn disturb(&self) {
        self.desk.lock().disturb(Instant::now());
    }

    /// A passphrase makes the approval `verified`, and leaves the key unlocked.
    pub async fn approve(
        &self,
        digest: Digest,
        passphrase: Option<Passphrase>,
    ) -> Result<(), Refusal> {
        let opened = self.desk.lock().armed(digest, Instant::now())?;
        let key = self.key.lock().clone();
        match (passphrase.zip(self.identity()?), key) {
            (Some((passphrase, identity)), _) => {
                self.keep_key(Some(opened.approve_verified(&identity, passphrase).await?));
                Ok(())
            }
            (None, Some(key)) => opened.approve(&key).await,
            (None, None) => Err(Code::KeyLocked.because("Your key is locked.")),
        }
    }

    pub async fn deny(
        &self,
        vault: Digest,
        id: RequestId,
        reason: Option<String>,
    ) -> Result<(), Refusal> {
        self.vault(vault)?.deny(id, reason).await
    }

    /// Runs the sample agent to its end. Its call goes through the real bridge and vault.
    pub async fn try_it(&self) {
        self.change(|state| state.sample = Sample::Running);
        let folder = self.home.folder("sample");
        let ended = bundled::run("sayso-demo", &["agent".as_ref(), folder.as_os_str()]).await;
        let (Ok(heard) | Err(heard)) = &ended;
        self.change(|state| {
            state.sample = Sample::Ended { ran: ended.is_ok(), heard: Text::block(heard) }
        });
    }
}
