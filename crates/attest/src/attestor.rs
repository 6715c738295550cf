//! Establishing that one target is trusted right now: the cached attestation if it is still fresh,
//! else a new one within the budget, else a refusal.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use sayso_protocol::{Attested, Code, Principal, Refusal, Timestamp};
use secrecy::{ExposeSecret, SecretString};

use crate::freshness::{Claims, Stale};
use crate::keys::KeyCache;
use crate::{Clock, Deadline, Policy, Reading};

/// Whoever vouches for a target. An error is a clause that says what failed.
#[async_trait]
pub trait Issuer: Send + Sync {
    async fn attestation(&self) -> Result<String, String>;
    async fn jwks(&self) -> Result<String, String>;
    fn introspects(&self) -> bool;
    async fn is_active(&self, token: &str) -> Result<bool, String>;
}

/// Proof that the target's attestation was fresh, and for how long that can be relied on.
#[must_use]
#[derive(Clone, Copy, Debug)]
pub struct Fresh {
    attested: Attested,
    deadline: Deadline,
}

impl Fresh {
    pub fn attested(&self) -> Attested {
        self.attested
    }

    pub fn holds(&self, now: Reading) -> bool {
        !self.deadline.has_passed(now)
    }
}

/// An attestation whose signature verified. Whether it is fresh is decided at each use.
struct Signed {
    token: SecretString,
    claims: Claims,
    fetched: Reading,
}

/// What only the one refresh under way may touch.
#[derive(Default)]
struct Refresher {
    keys: KeyCache,
    /// The number of the last refresh that ran to its end, and its result.
    last: Option<(u64, Result<Arc<Signed>, String>)>,
}

pub struct Attestor {
    policy: Policy,
    issuer: Box<dyn Issuer>,
    clock: Arc<dyn Clock>,
    cached: Mutex<Option<Arc<Signed>>>,
    refreshes_begun: AtomicU64,
    refresher: tokio::sync::Mutex<Refresher>,
    observer: Box<dyn Fn(Duration, bool) + Send + Sync>,
}

impl Attestor {
    pub fn new(policy: Policy, issuer: Box<dyn Issuer>, clock: Arc<dyn Clock>) -> Self {
        let (cached, refreshes_begun, refresher) = Default::default();
        Self {
            policy,
            issuer,
            clock,
            cached,
            refreshes_begun,
            refresher,
            observer: Box::new(|_, _| {}),
        }
    }

    /// Has `observer` told how long each exchange with the issuer took, and whether it ended fresh.
    pub fn observed(self, observer: impl Fn(Duration, bool) + Send + Sync + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    pub fn margin(&self) -> Duration {
        self.policy.margin
    }

    pub fn subject(&self) -> &Principal {
        &self.policy.subject
    }

    /// Call this for every mutating call. With a fresh cached attestation and no introspection it
    /// does no I/O.
    pub async fn fresh(&self) -> Result<Fresh, Refusal> {
        let cached = self.cached.lock().clone();
        if let Some(signed) = cached.as_deref().filter(|_| !self.issuer.introspects())
            && let Ok(fresh) = self.judge(signed, None)
        {
            return Ok(fresh);
        }
        let budget = self.policy.budget;
        let began = self.clock.read().steady;
        let result = tokio::time::timeout(budget, self.establish(cached.as_deref())).await;
        (self.observer)(
            self.clock.read().steady.saturating_sub(began),
            matches!(result, Ok(Ok(_))),
        );
        let why = match result {
            Ok(Ok(fresh)) => return Ok(fresh),
            Ok(Err(why)) => why,
            Err(_) => format!("the issuer took longer than the budget of {}", spell(budget)),
        };
        Err(self.refusal(cached.as_deref(), &why))
    }

    /// The same proof if it still holds, and otherwise a new one.
    pub async fn renewed(&self, fresh: Fresh) -> Result<Fresh, Refusal> {
        if fresh.holds(self.clock.read()) { Ok(fresh) } else { self.fresh().await }
    }

    /// Drops the cached attestation, as when the target itself has turned a call away.
    pub fn forget(&self) {
        *self.cached.lock() = None;
    }

    async fn establish(&self, cached: Option<&Signed>) -> Result<Fresh, String> {
        // One that could run out while the issuer is asked would leave no time to fetch another.
        let lasts = |fresh: Fresh| fresh.deadline.left(self.clock.read()) >= self.policy.budget;
        if let Some(signed) = cached.filter(|signed| self.judge(signed, None).is_ok_and(lasts))
            && let Some(Ok(fresh)) = self.confirm(signed).await?
        {
            return Ok(fresh);
        }
        let signed = self.refresh().await?;
        let stale = |stale| format!("the new attestation {stale}{}", self.describe(&signed));
        self.judge(&signed, None).map(drop).map_err(stale)?;
        self.confirm(&signed).await?.ok_or("the issuer says that it is revoked")?.map_err(stale)
    }

    /// Asks the issuer, if that is configured, and then reads the clock again. `None` is revoked.
    async fn confirm(&self, signed: &Signed) -> Result<Option<Result<Fresh, Stale>>, String> {
        if !self.issuer.introspects() {
            return Ok(Some(self.judge(signed, None)));
        }
        let asked = self.clock.read();
        let active = self.issuer.is_active(signed.token.expose_secret()).await?;
        // Timers stop while the host sleeps, so the budget is checked against the clock too.
        if asked.deadline_in(self.policy.budget).has_passed(self.clock.read()) {
            return Err("introspection took longer than the budget".into());
        }
        // The answer is for this call: it lasts while the call is redeemed and sent, and no longer.
        Ok(active.then(|| self.judge(signed, Some(self.policy.budget.max(self.policy.margin)))))
    }

    fn judge(&self, signed: &Signed, at_most: Option<Duration>) -> Result<Fresh, Stale> {
        let now = self.clock.read();
        if now.went_back_since(signed.fetched) {
            return Err(Stale::ClockSetBack);
        }
        let until = signed.claims.fresh_until(&self.policy, self.issuer.introspects(), now.wall)?;
        Ok(Fresh {
            attested: Attested { checked_at: now.wall, expires_at: signed.claims.expires_at() },
            deadline: now.deadline_in(until.since(now.wall).min(at_most.unwrap_or(Duration::MAX))),
        })
    }

    /// One refresh runs at a time. A caller shares the result of one that began after it asked,
    /// or a fresh attestation from one that was already under way.
    async fn refresh(&self) -> Result<Arc<Signed>, String> {
        let begun = self.refreshes_begun.load(Ordering::SeqCst);
        let (mut refresher, waited) = match self.refresher.try_lock() {
            Ok(refresher) => (refresher, false),
            Err(_) => (self.refresher.lock().await, true),
        };
        if let Some((number, result)) = &refresher.last {
            let is_fresh = || result.as_ref().is_ok_and(|signed| self.judge(signed, None).is_ok());
            if *number > begun || (waited && *number == begun && is_fresh()) {
                return result.clone();
            }
        }
        let number = self.refreshes_begun.fetch_add(1, Ordering::SeqCst) + 1;
        let result = self.fetch(&mut refresher).await.map(Arc::new);
        if let Ok(signed) = &result {
            *self.cached.lock() = Some(signed.clone());
        }
        refresher.last = Some((number, result.clone()));
        result
    }

    async fn fetch(&self, refresher: &mut Refresher) -> Result<Signed, String> {
        let keys = &mut refresher.keys;
        let had_keys = keys.last_for(self.policy.budget, self.clock.read());
        // Side by side, and kept as soon as they come, or a slow issuer could never fit the budget.
        let fill = async { if had_keys { Ok(()) } else { self.fetch_keys(keys).await } };
        let (token, filled) = tokio::join!(self.issuer.attestation(), fill);
        let token = token.and_then(|token| filled.map(|()| token))?;
        let mut claims = keys.verify(&token, self.clock.read());
        if claims.is_err() && had_keys {
            *keys = KeyCache::default();
            self.fetch_keys(keys).await?;
            claims = keys.verify(&token, self.clock.read());
        }
        let claims = claims.map_err(|why| format!("the new attestation {why}"))?;
        Ok(Signed { token: token.into(), claims, fetched: self.clock.read() })
    }

    async fn fetch_keys(&self, keys: &mut KeyCache) -> Result<(), String> {
        let text = self.issuer.jwks().await?;
        keys.fill(&text, self.policy.algorithm, self.clock.read().deadline_in(self.policy.max_age))
    }

    fn refusal(&self, held: Option<&Signed>, why: &str) -> Refusal {
        let Policy { subject, margin, .. } = &self.policy;
        let held = match held.map(|signed| (self.judge(signed, None), self.describe(signed))) {
            Some((Err(stale), times)) => format!("The one held {stale}{times}"),
            Some((Ok(_), times)) => format!("The one held could not be confirmed{times}"),
            None => "None is held".to_owned(),
        };
        Code::StaleAttestation.because(format!(
            "The attestation of {subject} is not provably fresh, so nothing was sent. \
             {held}, and the margin is {}. Re-attesting failed: {why}.",
            spell(*margin)
        ))
    }

    fn describe(&self, signed: &Signed) -> String {
        let times = |issued: Timestamp| {
            let age = self.clock.read().wall.since(issued);
            format!(
                " (age {}, lifetime {})",
                spell(age),
                spell(signed.claims.expires_at().since(issued))
            )
        };
        signed.claims.issued_at().map(times).unwrap_or_default()
    }
}

fn spell(duration: Duration) -> String {
    format!("{} s", (duration.as_secs_f64() * 100.0).round() / 100.0)
}
