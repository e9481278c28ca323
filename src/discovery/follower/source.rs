//! The follower as a source of names: it follows one feeder at a time, and passes what
//! that one sends to the registry.
//!
//! A new feeder's snapshot replaces the old names in one step.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::choice::{Candidates, FitnessCheck, SURVEY_INTERVAL};
use super::connection::{FeedEvent, FeederConnection, MAX_HOPS};
use super::error::FeederError;
use crate::config::{HostPort, Zones};
use crate::discovery::locate::{Locator, Lookup};
use crate::encoding::feed::Status;
use crate::encoding::negotiation::FeedVersion;
use crate::health::backoff::Backoff;
use crate::health::freshness::Freshness;
use crate::health::lifecycle::{Awaited, Lifecycle};
use crate::metrics::{Metrics, SourceMetrics};
use crate::net::secure::Keys;
use crate::record::{ChangeSet, Name, Origin, Rank, Source};
use crate::registry::{Declaration, Publisher, RegistryBuilder};

/// The source of all the names that a feeder sends.
pub struct Follower {
    candidates: Candidates,
    has_own_gossip: bool,
    has_own_mdns: bool,
    publisher: Publisher,
    freshness: Freshness,
    metrics: SourceMetrics,
    /// Keeps the server unready, and says why, until the first snapshot is in.
    first_snapshot: Option<Awaited>,
}

/// What a follower needs of the server's settings.
pub struct FollowerSettings {
    pub feeders: Vec<HostPort>,
    pub zones: Zones,
    /// Where a feeder may have names. None there is denied before the first snapshot.
    pub fed_domains: Vec<Name>,
    /// Whether this server is a gossip member itself.
    pub has_own_gossip: bool,
    /// Whether this server browses mDNS itself.
    pub has_own_mdns: bool,
}

/// How following one feeder ended.
enum FollowEnd {
    /// Not even its snapshot came through.
    NoSnapshot(FeederError),
    Lost {
        error: FeederError,
        last_heard: Instant,
    },
    FoundFresher(Box<FeederConnection>),
}

/// The name under which the registry and the state file know the follower.
const SOURCE: Source = Source::named("feed");

impl Follower {
    /// Declares the source. No feeder is called until [`Self::run`].
    pub fn new(
        registry: &mut RegistryBuilder,
        settings: FollowerSettings,
        keys: Keys,
        freshness: &Freshness,
        lifecycle: &Lifecycle,
        metrics: &Metrics,
    ) -> Self {
        let publisher = registry.add_source(Declaration {
            is_saved: true,
            gives_serial: true,
            ..Declaration::new(SOURCE, &[], settings.fed_domains)
        });
        let candidates = Candidates {
            hosts: settings.feeders,
            locator: Locator {
                current: registry.current(),
                zones: settings.zones,
            },
            keys,
            freshness: freshness.clone(),
        };
        Self {
            candidates,
            has_own_gossip: settings.has_own_gossip,
            has_own_mdns: settings.has_own_mdns,
            first_snapshot: (!publisher.is_restored).then(|| lifecycle.wait_for("a feeder")),
            publisher,
            freshness: freshness.clone(),
            metrics: metrics.source(SOURCE.name()),
        }
    }

    /// Follows one feeder after another, for ever.
    pub async fn run(mut self) {
        let mut backoff = Backoff::up_to(MAX_SPREAD);
        let mut feeder = self.find_feeder().await;
        loop {
            let ending = self.follow(&mut feeder).await;
            self.freshness.set_feeder(None);
            let address = feeder.address;
            let status = feeder.close();

            let error = match ending {
                FollowEnd::FoundFresher(fresher) => {
                    feeder = *fresher;
                    continue;
                }
                FollowEnd::NoSnapshot(error) => {
                    backoff.pause().await;
                    error
                }
                FollowEnd::Lost { error, last_heard } => {
                    let age = status.age.saturating_add(last_heard.elapsed());
                    self.freshness.set_stale(SOURCE.name(), age);
                    backoff.reset();
                    error
                }
            };
            self.report(&format!("lost the feeder {address}: {error}"));
            sleep(reconnection_delay(status.followers)).await;
            feeder = self.find_feeder().await;
        }
    }

    /// Surveys the feeders until one will do.
    async fn find_feeder(&self) -> FeederConnection {
        let mut backoff = Backoff::up_to(SURVEY_INTERVAL);
        let mut fitness = FitnessCheck::default();
        let mut lookup = Lookup::KnownFirst;
        let mut reported = String::new();
        loop {
            let survey = self.candidates.survey(Duration::MAX, lookup, &mut fitness);
            let reasons = match survey.await {
                Ok(feeder) => return feeder,
                Err(reasons) => reasons.to_string(),
            };
            if reasons == reported {
                self.metrics.errors.inc();
            } else {
                self.report(&reasons);
                reported = reasons;
            }

            // The addresses that this server knows have failed, so they may be out of date.
            lookup = Lookup::Everywhere;
            backoff.pause().await;
        }
    }

    async fn follow(&mut self, feeder: &mut FeederConnection) -> FollowEnd {
        if let Err(error) = self.publish_snapshot(feeder).await {
            return FollowEnd::NoSnapshot(error);
        }
        tracing::info!("following {}", feeder.address);
        if feeder.version() == FeedVersion::V1 {
            tracing::info!("the feeder is of an earlier release, and speaks version 1 of the feed");
        }
        self.first_snapshot = None;
        self.freshness.set_feeder(Some(feeder.address));
        self.metrics.listings.inc();
        self.metrics.recover();

        tokio::select! {
            ending = self.publish_updates(feeder) => ending,
            fresher = self.candidates.find_fresher() => FollowEnd::FoundFresher(Box::new(fresher)),
        }
    }

    async fn publish_snapshot(&self, feeder: &mut FeederConnection) -> Result<(), FeederError> {
        let snapshot = feeder.take_snapshot().await?;
        let changes = self.admit(snapshot.changes)?;
        self.publisher.replace_all(changes, Some(snapshot.serial));
        self.adopt(&snapshot.status);
        Ok(())
    }

    /// Publishes each update, until the feeder is lost.
    async fn publish_updates(&self, feeder: &mut FeederConnection) -> FollowEnd {
        loop {
            let last_heard = Instant::now();
            if let Err(error) = self.publish_next(feeder).await {
                return FollowEnd::Lost { error, last_heard };
            }
        }
    }

    async fn publish_next(&self, feeder: &mut FeederConnection) -> Result<(), FeederError> {
        if let FeedEvent::Changes { changes, serial } = feeder.next_event().await? {
            self.publisher.relay(self.admit(changes)?, serial);
        }
        self.adopt(&feeder.status);
        Ok(())
    }

    /// Keeps the changes that this server should have, and counts their hop to it.
    fn admit(&self, mut changes: ChangeSet) -> Result<ChangeSet, FeederError> {
        // Servers that follow each other add a hop at each turn. Their own names may
        // drop out that way, but a feeder that would cost the cluster's names is no use.
        let is_spent = |origin: &Origin| origin.via.hops >= MAX_HOPS;
        let mut origins = changes.iter().map(|change| &change.origin);
        if origins.any(|origin| is_spent(origin) && origin.rank() == Rank::Service) {
            return Err(FeederError::TooManyHops);
        }

        changes
            .retain(|change| !is_spent(&change.origin) && !self.has_own_source_for(&change.origin));
        for change in &mut changes {
            change.origin.via.hops += 1;
        }
        Ok(changes)
    }

    /// What this server hears for itself must not live on in a dead feeder's copy.
    fn has_own_source_for(&self, origin: &Origin) -> bool {
        let is_gossiped = origin.via.member.is_some();
        let is_announced = origin.rank() == Rank::Mdns;
        (is_gossiped && self.has_own_gossip) || (is_announced && self.has_own_mdns)
    }

    /// This server's names are as current as its feeder's.
    fn adopt(&self, status: &Status) {
        self.freshness
            .inherit(status.progress.clone(), &status.path);
        if status.age.is_zero() {
            self.freshness.set_current(SOURCE.name());
        } else {
            self.freshness.set_stale(SOURCE.name(), status.age);
        }
    }

    /// Shows trouble in the log, in `status` and in `/ready`.
    fn report(&self, trouble: &str) {
        tracing::warn!("{trouble}");
        self.metrics.fail(Instant::now(), trouble);
        if let Some(first_snapshot) = &self.first_snapshot {
            first_snapshot.explain(trouble);
        }
    }
}

/// All the followers of a lost feeder are about to ask the others for a snapshot. Each
/// waits a random time first, which is longer the more of them there are.
fn reconnection_delay(followers: u32) -> Duration {
    let spread = SPREAD_PER_FOLLOWER.saturating_mul(followers);
    spread
        .clamp(MIN_SPREAD, MAX_SPREAD)
        .mul_f64(fastrand::f64())
}

/// About what a snapshot of a large cluster costs a feeder.
const SPREAD_PER_FOLLOWER: Duration = Duration::from_millis(5);
const MIN_SPREAD: Duration = Duration::from_millis(250);
const MAX_SPREAD: Duration = Duration::from_secs(10);
