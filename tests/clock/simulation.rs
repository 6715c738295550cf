//! A seeded simulation of the attestor through the gate's three checks, over random lifetimes,
//! skews, delays, sleeps, changes of the clock and revocations.
//!
//! The oracle knows the true time and what the issuer really did. It is plain arithmetic on those,
//! and uses nothing of `sayso-attest`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use parking_lot::Mutex;
use sayso_attest::{Attestor, Clock, Issuer, Reading};
use sayso_protocol::Timestamp;
use tokio::time::{Instant, sleep};

use crate::issuer;

const EPOCH_MS: i64 = 1_800_000_000_000;
const MARGIN_MS: i64 = 5_000;
const MAX_AGE_MS: i64 = 300_000;
const BUDGET_MS: i64 = 1_000;

/// The truth. All times are milliseconds.
#[derive(Default)]
struct Facts {
    /// Time that passed with timers stopped.
    slept: i64,
    /// How far the bridge's wall clock and the issuer's are from the true time.
    bridge_skew: i64,
    issuer_skew: i64,
    clock_set_back_at: i64,
    lifetime_s: i64,
    latency: i64,
    is_down: bool,
    revoked_at: Option<i64>,
    introspects: bool,
    /// By expiry: the issue time on the token, and the true time at which it was handed over.
    issued: HashMap<i64, (i64, i64)>,
    fetches: usize,
}

#[derive(Clone)]
struct World(Instant, Arc<Mutex<Facts>>);

impl World {
    fn new(facts: Facts) -> (Self, Attestor) {
        let world = Self(Instant::now(), Arc::new(Mutex::new(facts)));

        (world.clone(), Attestor::new(issuer::policy(), Box::new(world.clone()), Arc::new(world)))
    }

    fn now(&self) -> i64 {
        self.0.elapsed().as_millis() as i64 + self.1.lock().slept
    }

    async fn exchange(&self) -> Result<(), String> {
        let latency = self.1.lock().latency;
        sleep(Duration::from_millis(latency as u64)).await;
        if self.1.lock().is_down { Err("it is down".into()) } else { Ok(()) }
    }

    /// One call, with `between` run after each of the first two checks. Returns the expiry of the
    /// attestation that it was sent under.
    async fn call(&self, attestor: &Attestor, mut between: impl FnMut(Stage)) -> Option<i64> {
        attestor.fresh().await.ok().map(drop)?;
        between(Stage::Reading);
        let fresh = attestor.fresh().await.ok()?;
        between(Stage::Redeeming);
        let fresh = attestor.renewed(fresh).await.ok()?;
        fresh.holds(self.read()).then(|| fresh.attested().expires_at.0)
    }
}

#[derive(PartialEq)]
enum Stage {
    Reading,
    Redeeming,
}

impl Clock for World {
    fn read(&self) -> Reading {
        let now = self.now();
        Reading {
            wall: Timestamp(EPOCH_MS + now + self.1.lock().bridge_skew),
            steady: Duration::from_millis(now as u64),
        }
    }
}

#[async_trait]
impl Issuer for World {
    async fn attestation(&self) -> Result<String, String> {
        self.1.lock().fetches += 1;
        self.exchange().await?;
        let now = self.now();
        let mut facts = self.1.lock();
        if facts.revoked_at.is_some() {
            return Err("it is revoked".into());
        }
        let iat = (EPOCH_MS + now + facts.issuer_skew) / 1000;
        let exp = iat + facts.lifetime_s;
        facts.issued.insert(exp * 1000, (iat * 1000, now));
        Ok(issuer::token(issuer::TARGET, iat, exp))
    }

    async fn jwks(&self) -> Result<String, String> {
        self.exchange().await.map(|()| issuer::jwks())
    }

    fn introspects(&self) -> bool {
        self.1.lock().introspects
    }

    async fn is_active(&self, _: &str) -> Result<bool, String> {
        self.exchange().await.map(|()| self.1.lock().revoked_at.is_none())
    }
}

/// Why a call should not have been sent `now` under the attestation that expires at `exp`.
fn oracle_objects(facts: &Facts, now: i64, exp: i64, approved_at: i64) -> Option<&'static str> {
    let (iat, handed_over) = facts.issued[&exp];
    let by_bridge = EPOCH_MS + now + facts.bridge_skew;
    [
        (EPOCH_MS + now + facts.issuer_skew >= exp, "its issuer would say that it has expired"),
        (by_bridge + MARGIN_MS > exp, "it is inside the margin"),
        (iat > by_bridge + MARGIN_MS, "it is from the future"),
        (!facts.introspects && by_bridge - iat > MAX_AGE_MS, "it is too old"),
        (
            facts.introspects && facts.revoked_at.is_some_and(|at| at <= approved_at),
            "it was revoked",
        ),
        (facts.introspects && facts.is_down, "nobody could say that it is not revoked"),
        (handed_over < facts.clock_set_back_at, "the clock has been set back since"),
    ]
    .into_iter()
    .find_map(|(holds, why)| holds.then_some(why))
}

/// Whether a new attestation could have been had, and would have been fresh.
fn oracle_expects_sending(facts: &Facts) -> bool {
    // The token with the keys, and asking whether it is active. `iat` is rounded down to a second.
    let exchanges = 1 + i64::from(facts.introspects);
    let life_left =
        facts.lifetime_s * 1000 - 1000 + facts.issuer_skew - facts.bridge_skew - BUDGET_MS;
    !facts.is_down
        && facts.revoked_at.is_none()
        && exchanges * (facts.latency + 1) < BUDGET_MS
        && life_left >= MARGIN_MS
}

/// Moves time on, and perhaps changes the world.
fn disturb(facts: &mut Facts, now: i64, rng: &mut Rng, longest_pause: i64) {
    facts.slept +=
        if rng.u8(..100) == 0 { rng.i64(0..3_600_000) } else { rng.i64(1..longest_pause) };
    match rng.u16(..1000) {
        0..10 => facts.is_down = true,
        10..15 => facts.revoked_at = facts.revoked_at.or(Some(now)),
        15..30 => facts.latency = rng.i64(0..2000),
        30..40 if facts.bridge_skew > -1000 => {
            facts.bridge_skew -= rng.i64(500..1000);
            facts.clock_set_back_at = now + 1;
        }
        40..160 => {
            (facts.is_down, facts.revoked_at, facts.latency) = (false, None, rng.i64(0..200))
        }
        _ => {}
    }
}

#[tokio::test(start_paused = true)]
async fn no_call_is_sent_under_stale_trust_or_refused_when_reattesting_was_possible() {
    let (mut rng, mut sent, mut refused) = (Rng::with_seed(300_060_090), 0, 0);
    for session in 0..1000 {
        let (world, attestor) = World::new(Facts {
            bridge_skew: rng.i64(-2000..2000),
            issuer_skew: rng.i64(-2000..2000),
            lifetime_s: [rng.i64(1..20), rng.i64(20..120), rng.i64(120..900)][rng.usize(..3)],
            introspects: rng.bool(),
            ..Facts::default()
        });
        for call in 0..100 {
            let now = world.now();
            disturb(&mut world.1.lock(), now, &mut rng, 10_000);
            let mut approved_at = 0;
            let between = |stage| {
                let now = world.now();
                match stage {
                    Stage::Reading => disturb(&mut world.1.lock(), now, &mut rng, 20_000),
                    Stage::Redeeming => {
                        world.1.lock().slept +=
                            if rng.u8(..50) == 0 { 30_000 } else { rng.i64(0..50) }
                    }
                }
                approved_at = if stage == Stage::Reading { world.now() } else { approved_at };
            };
            let result = world.call(&attestor, between).await;
            let (now, facts) = (world.now(), world.1.lock());
            match result {
                Some(exp) => {
                    assert_eq!(
                        oracle_objects(&facts, now, exp, approved_at),
                        None,
                        "{session}.{call}"
                    );
                    sent += 1;
                }
                None => {
                    assert!(!oracle_expects_sending(&facts), "{session}.{call} was refused");
                    refused += 1;
                }
            }
        }
    }
    println!("{sent} sent, {refused} refused");
    assert!(sent > 50_000 && refused > 5_000, "both sides must be exercised");
}

/// The share of writes, spread evenly over a caller's token, that are refused.
async fn refusal_rate(reattests: bool) -> f64 {
    let (mut rng, mut refused) = (Rng::with_seed(300), 0);
    for _ in 0..100 {
        let (world, attestor) = World::new(Facts { lifetime_s: 60, ..Facts::default() });
        attestor.fresh().await.map(drop).unwrap();
        world.1.lock().is_down = !reattests;
        let mut times: Vec<_> = (0..100).map(|_| rng.i64(0..300_000)).collect();
        times.sort_unstable();
        for time in times {
            world.1.lock().slept = time;
            refused += u32::from(world.call(&attestor, |_| {}).await.is_none());
        }
    }
    f64::from(refused) / 10_000.0
}

#[tokio::test(start_paused = true)]
async fn the_refusal_rate_is_what_the_lifetimes_predict() {
    let (without, with) = (refusal_rate(false).await, refusal_rate(true).await);
    println!("refused without re-attestation: {without}; with: {with}");
    assert!((without - (300.0 - 60.0 + 5.0) / 300.0).abs() < 0.01);
    assert_eq!(with, 0.0);
}

#[tokio::test(start_paused = true)]
async fn calls_that_come_together_share_a_refresh_and_a_failure() {
    for (is_down, most_fetches) in [(false, 1), (true, 2)] {
        let (world, attestor) =
            World::new(Facts { lifetime_s: 60, latency: 100, is_down, ..Facts::default() });
        let results = futures_util::future::join_all((0..50).map(|_| attestor.fresh())).await;
        assert!(results.iter().all(|result| result.is_err() == is_down));
        assert_eq!(world.1.lock().fetches, most_fetches);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_hangs_is_cut_off_at_the_budget() {
    let (world, attestor) =
        World::new(Facts { lifetime_s: 60, latency: 3_600_000, ..Facts::default() });
    assert!(attestor.fresh().await.unwrap_err().cause.contains("budget of 1 s"));
    assert_eq!(world.now(), BUDGET_MS);
}
