//! The request on the screen: handing it over a page at a time, and approving it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sayso_protocol::{Code, Digest, KeyKind, Level, Refusal, Request, RequestId, json};
use sayso_review::{Review, Text};
use sayso_signer::{ARMING, Opened, Passkey, Passphrase, Vault};

use crate::amending::{Amendment, OfferView};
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
        let passkey = Passkey::load(&self.folder)?.map(|passkey| passkey.public().id());
        let has_passkey = keys.iter().any(|key| Some(key.id) == passkey);
        let (shown, paged) = lay_out(
            &from,
            opened.request(),
            (opened.digest(), opened.level()),
            has_passkey,
            repeat_warning,
        )?;

        let mut desk = self.desk.lock();
        desk.show(Arc::new(opened), Instant::now());
        // A change of trust is read in its own plain form, which is not paged.
        if paged.pages.len() == 1 || paged.review.trust.is_some() {
            desk.reach_end();
        }
        *self.screen.paged.lock() = Some(paged);
        Ok(shown)
    }

    /// The same for a past request, which is not put on the desk, and so cannot be signed.
    pub async fn recall(&self, vault: Digest, id: RequestId) -> Result<String, Refusal> {
        let _opening = self.screen.opening.lock().await;
        self.desk.lock().clear();
        let from = self.vault(vault)?;
        let none = || {
            Code::NotFound
                .because(
                    "Its arguments have been erased, or it was turned away before they were stored.",
                )
                .then("")
        };
        let request = from.recall(id).await?.ok_or_else(none)?;
        let (shown, paged) =
            lay_out(&from, &request, (Digest::of_value(&id), request.level), false, None)?;
        *self.screen.paged.lock() = Some(paged);
        Ok(shown)
    }

    pub async fn standing_offer(&self, digest: Digest) -> Result<Option<OfferView>, Refusal> {
        let opened = self.desk.lock().shown(digest)?;
        OfferView::on(&opened).await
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

    /// A passphrase makes the approval `verified`, and leaves the key unlocked. Returns the request
    /// that was signed, which with an amendment is not the one on the screen.
    pub async fn approve(
        self: &Arc<Self>,
        digest: Digest,
        passphrase: Option<Passphrase>,
        amendment: Option<Amendment>,
    ) -> Result<RequestId, Refusal> {
        let opened = self.desk.lock().armed(digest, Instant::now())?;
        let mut signed = opened.request().id;
        if let Some(key) = self.in_demo(opened.vault().id(), |demo| demo.key.clone()) {
            return opened.approve(&key).await.map(|()| signed);
        }
        let key = match (passphrase, amendment) {
            (Some(passphrase), Some(amendment)) => {
                let filed =
                    async { amendment.file(&opened).await.inspect(|it| signed = it.request().id) };
                Opened::approve_filed(filed, &self.identity()?, passphrase).await?
            }
            (Some(passphrase), None) => {
                opened.approve_verified(&self.identity()?, passphrase).await?
            }
            (None, Some(_)) => {
                return Err(Code::KeyLocked.because("A change of trust needs the passphrase."));
            }
            (None, None) => return opened.approve(&*self.key()?).await.map(|()| signed),
        };
        self.keep_key(key);
        Ok(signed)
    }

    pub async fn approve_with_passkey(
        &self,
        digest: Digest,
        amendment: Option<Amendment>,
    ) -> Result<RequestId, Refusal> {
        let opened = self.desk.lock().armed(digest, Instant::now())?;
        let passkey = Passkey::load(&self.folder)?
            .ok_or_else(|| Code::KeyUnavailable.because("The app has no passkey."))?;
        let signed = match amendment {
            Some(amendment) => Arc::new(amendment.file(&opened).await?),
            None => opened,
        };
        signed.approve_with_passkey(&passkey).await.map(|()| signed.request().id)
    }
}

/// The JSON of a request's [`Shown`], and the rest of its pages.
fn lay_out(
    from: &Vault,
    request: &Request,
    (digest, level): (Digest, Level),
    has_passkey: bool,
    repeat_warning: Option<String>,
) -> Result<(String, Paged), Refusal> {
    let review = tokio::task::block_in_place(|| Review::of(&request.call))?;
    let pages = review.pages();
    let shown = json::text_of(&Shown {
        id: request.id,
        vault: from.id(),
        vault_name: Text::line(&from.name),
        digest,
        level,
        may_stand: request.call.kind.may_stand() && review.hazards.is_empty(),
        takes_keychain: request.policy.takes(KeyKind::Keychain),
        takes_passkey: request.policy.takes(KeyKind::Passkey) && has_passkey,
        people_needed: request.policy.people_needed(),
        attested: request.attested,
        expires_at: request.expires_at,
        arming_ms: ARMING.as_millis(),
        repeat_warning,
        review: &review,
        page_starts: pages.iter().map(|page| page.start).collect(),
        first_page: &review.fields[pages[0].clone()],
    });
    Ok((shown, Paged { digest, review, pages }))
}
