//! The request on the screen: handing it over a page at a time, and approving it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sayso_protocol::{Code, Digest, KeyKind, Refusal, RequestId, json};
use sayso_review::{Review, Text};
use sayso_signer::{ARMING, Passkey, Passphrase};

use crate::app::App;
use crate::state::Shown;

#[derive(Default)]
pub struct Screen {
    /// The review of the request on the desk.
    paged: Mutex<Option<Paged>>,
    /// Requests are opened in turn, so that the last one asked for is the one on the desk.
    opening: tokio::sync::Mutex<()>,
}

struct Paged {
    digest: Digest,
    review: Review,
    pages: Vec<Range<usize>>,
}

impl App {
    /// Puts a request on the desk, and returns the JSON of its [`Shown`].
    pub async fn open(&self, vault: Digest, id: RequestId) -> Result<String, Refusal> {
        let _opening = self.screen.opening.lock().await;
        self.desk.lock().clear();
        let from = self.vault(vault)?;
        let opened = from.open(id).await?;
        let (repeat_warning, keys) = tokio::try_join!(opened.repeat_warning(), from.own_keys())?;
        let (request, digest) = (opened.request(), opened.digest());
        let passkey = Passkey::load(&self.folder)?.map(|passkey| passkey.public().id());
        let review = tokio::task::block_in_place(|| opened.review())?;
        let pages = review.pages();
        let shown = json::text_of(&Shown {
            id,
            vault,
            vault_name: Text::line(&from.name),
            digest,
            level: opened.level(),
            takes_keychain: request.policy.takes(KeyKind::Keychain),
            takes_passkey: request.policy.takes(KeyKind::Passkey)
                && keys.iter().any(|key| Some(key.id) == passkey),
            people_needed: request.policy.people_needed(),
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
        *self.screen.paged.lock() = Some(Paged { digest, review, pages });
        Ok(shown)
    }

    /// The JSON of one page's fields.
    pub fn page(&self, digest: Digest, index: usize) -> Result<String, Refusal> {
        let (mut desk, paged) = (self.desk.lock(), self.screen.paged.lock());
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
        let _opening = self.screen.opening.lock().await;
        self.desk.lock().clear();
        *self.screen.paged.lock() = None;
    }

    /// A passphrase makes the approval `verified`, and leaves the key unlocked.
    pub async fn approve(
        self: &Arc<Self>,
        digest: Digest,
        passphrase: Option<Passphrase>,
    ) -> Result<(), Refusal> {
        let opened = self.desk.lock().armed(digest, Instant::now())?;
        match passphrase {
            Some(passphrase) => {
                self.keep_key(opened.approve_verified(&self.identity()?, passphrase).await?)
            }
            None => opened.approve(&*self.key()?).await?,
        }
        Ok(())
    }

    pub async fn approve_with_passkey(&self, digest: Digest) -> Result<(), Refusal> {
        let opened = self.desk.lock().armed(digest, Instant::now())?;
        let passkey = Passkey::load(&self.folder)?
            .ok_or_else(|| Code::KeyUnavailable.because("The app has no passkey."))?;
        opened.approve_with_passkey(&passkey).await
    }
}
