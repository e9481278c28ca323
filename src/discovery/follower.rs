//! Takes every name from a feeder, and moves to another when that one fails.
//!
//! A new feeder's snapshot replaces the old names in one step, and only if it
//! lacks nothing that they had.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::locate::locate;
use crate::backoff::Backoff;
use crate::config::{Config, HostPort};
use crate::encoding::feed::{HEARTBEAT_INTERVAL, Header, MAX_MESSAGE_LEN, Status};
use crate::freshness::{Freshness, Progress};
use crate::lifecycle::Awaited;
use crate::metrics::SourceMetrics;
use crate::record::{ChangeSet, OriginKind};
use crate::registry::Publisher;
use crate::secure::{Channel, Keys};
use crate::snapshot::Current;

pub struct Follower {
    pub config: Arc<Config>,
    pub current: Current,
    pub keys: Keys,
    pub publisher: Publisher,
    pub freshness: Freshness,
    pub metrics: SourceMetrics,
    pub first_snapshot: Option<Awaited>,
}

/// A feeder that has answered.
struct Offer {
    address: SocketAddr,
    channel: Channel,
    status: Status,
}

/// Why a feeder was left.
enum Parting {
    For(Box<Offer>),
    Failed(io::Error),
}

/// Whether a feeder takes these keys, and has names to give.
pub async fn try_feeder(host: &HostPort, keys: &Keys, config: &Config) -> Result<(), String> {
    let mut outcome = Err("it has no address".to_owned());
    for address in locate(host, &Current::default(), config, false).await? {
        let greeting = async {
            Channel::connect(address, keys)
                .await?
                .receive(MAX_MESSAGE_LEN)
                .await
        };
        let message = timeout(GREETING_TIME, greeting)
            .await
            .unwrap_or_else(|late| Err(late.into()));
        outcome = match message.and_then(|message| Ok(Header::read(&message)?.0)) {
            Ok(Header::Heartbeat(_)) => return Ok(()),
            Ok(_) => Err(format!(
                "{address} has not finished its own first listing; see its /ready"
            )),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error.to_string()),
            Err(error) => Err(format!(
                "{error}; check that it runs with --feed-listen, and the firewall"
            )),
        };
    }
    outcome
}

impl Follower {
    pub async fn run(mut self) {
        let (mut offer, mut backoff) = (self.find_feeder().await, Backoff::up_to(MAX_SPREAD));
        loop {
            let address = offer.address;
            let (mut status, mut heard) = (offer.status.clone(), None);
            let parting = self.follow(offer, &mut status, &mut heard).await;
            self.freshness.set_feeder(None);
            offer = match parting {
                Parting::For(better) => *better,
                Parting::Failed(error) => {
                    match heard {
                        Some(heard) => {
                            self.freshness
                                .set_stale(SOURCE, status.age.saturating_add(heard.elapsed()));
                            backoff.reset();
                        }
                        // Not even the snapshot came through.
                        None => backoff.pause().await,
                    }
                    self.report(&format!("lost the feeder {address}: {error}"));
                    // Its other followers are about to reconnect too.
                    let spread = SPREAD_PER_FOLLOWER.saturating_mul(status.followers);
                    sleep(
                        spread
                            .clamp(MIN_SPREAD, MAX_SPREAD)
                            .mul_f64(fastrand::f64()),
                    )
                    .await;
                    self.find_feeder().await
                }
            };
        }
    }

    async fn find_feeder(&self) -> Offer {
        let (mut backoff, mut said) = (Backoff::up_to(MAX_BACKOFF), String::new());
        let mut passed_over_since = None;
        loop {
            match self
                .survey((Duration::MAX, !said.is_empty()), &mut passed_over_since)
                .await
            {
                Ok(offer) => return offer,
                Err(why) if why == said => _ = self.metrics.errors.inc(),
                Err(why) => {
                    self.report(&format!("no feeder will do: {why}"));
                    said = why;
                }
            }
            backoff.pause().await;
        }
    }

    /// The first feeder that is current, or else the freshest that is younger than `max_age`.
    async fn survey(
        &self,
        (max_age, is_thorough): (Duration, bool),
        passed_over_since: &mut Option<Instant>,
    ) -> Result<Offer, String> {
        let (mut addresses, mut faults) = (Vec::new(), Vec::new());
        for host in &self.config.feed.follow {
            match locate(host, &self.current, &self.config, is_thorough).await {
                Ok(found) => addresses.extend(found),
                Err(fault) => faults.push(format!("{host}: {fault}")),
            }
        }
        fastrand::shuffle(&mut addresses);
        let greetings = addresses
            .into_iter()
            .zip(0..)
            .map(async |(address, place)| {
                // Usually the first will do, and the others are spared.
                sleep(STAGGER * place).await;
                (address, self.greet(address).await)
            });
        let mut greetings: stream::FuturesUnordered<_> = greetings.collect();
        let (own, mut best) = (
            (self.freshness.progress(), self.freshness.age()),
            None::<Offer>,
        );
        while let Some((address, outcome)) = greetings.next().await {
            match outcome {
                Err(error) => faults.push(format!("{address}: {error}")),
                Ok(offer) if !is_fit(&offer.status, &own, passed_over_since, Instant::now()) => {
                    faults.push(format!("{address}: it is behind this server"));
                }
                Ok(offer) if offer.status.age.is_zero() => return Ok(offer),
                Ok(offer) if offer.status.age < best.as_ref().map_or(max_age, |b| b.status.age) => {
                    best = Some(offer);
                }
                Ok(_) => {}
            }
        }
        faults.sort();
        best.ok_or_else(|| faults.join("; "))
    }

    async fn greet(&self, address: SocketAddr) -> io::Result<Offer> {
        let greeting = async {
            let mut channel = Channel::connect(address, &self.keys).await?;
            channel.patience = SILENCE_LIMIT;
            match self.receive(&mut channel).await?.0 {
                Header::Heartbeat(status) => Ok(Offer {
                    address,
                    channel,
                    status,
                }),
                _ => Err(io::Error::other(
                    "it has not finished its own first listing",
                )),
            }
        };
        timeout(GREETING_TIME, greeting).await?
    }

    /// Keeps `status` up to date, and `heard` from when the snapshot is in.
    async fn follow(
        &mut self,
        offer: Offer,
        status: &mut Status,
        heard: &mut Option<Instant>,
    ) -> Parting {
        let Offer {
            address,
            mut channel,
            ..
        } = offer;
        if let Err(error) = self.take_snapshot(&mut channel).await {
            return Parting::Failed(error);
        }
        tracing::info!("following {address}");
        self.first_snapshot = None;
        self.freshness.set_feeder(Some(address));
        self.metrics.listings.inc();
        self.metrics.recover();
        *heard = Some(Instant::now());
        let stream = async {
            loop {
                match self.take_next(&mut channel).await {
                    Ok(latest) => (*status, *heard) = (latest, Some(Instant::now())),
                    Err(error) => return error,
                }
            }
        };
        tokio::select! {
            error = stream => Parting::Failed(error),
            better = self.find_better() => Parting::For(Box::new(better)),
        }
    }

    /// Looks around for as long as the feeder is out of touch with its own source.
    async fn find_better(&self) -> Offer {
        let mut passed_over_since = None;
        loop {
            sleep(MAX_BACKOFF.mul_f64(0.5 + fastrand::f64())).await;
            match self.freshness.age().checked_sub(TOLERATED_AGE) {
                None => passed_over_since = None,
                Some(max_age) => {
                    if let Ok(offer) = self.survey((max_age, true), &mut passed_over_since).await {
                        return offer;
                    }
                }
            }
        }
    }

    async fn take_snapshot(&self, channel: &mut Channel) -> io::Result<()> {
        channel.send(&[]).await?;
        let (mut all, asked) = (ChangeSet::new(), Instant::now());
        loop {
            if all.is_empty() && asked.elapsed() > MAX_QUEUE_TIME {
                return Err(io::Error::other("it is too busy to send a snapshot"));
            }
            let (header, mut changes) = self.receive(channel).await?;
            all.append(&mut changes);
            if let Header::End { serial, status } = header {
                self.publisher.replace_all(all, Some(serial));
                self.adopt(&status);
                return Ok(());
            }
        }
    }

    async fn take_next(&self, channel: &mut Channel) -> io::Result<Status> {
        let status = match self.receive(channel).await? {
            (Header::Heartbeat(status), _) => status,
            (Header::Changes { serial, status }, changes) => {
                self.publisher.relay(changes, serial);
                status
            }
            _ => return Err(io::Error::other("it sent a message out of turn")),
        };
        self.adopt(&status);
        Ok(status)
    }

    async fn receive(&self, channel: &mut Channel) -> io::Result<(Header, ChangeSet)> {
        let (header, mut changes) = Header::read(&channel.receive(MAX_MESSAGE_LEN).await?)?;
        if let Header::Heartbeat(status)
        | Header::Changes { status, .. }
        | Header::End { status, .. } = &header
            && (status.path.contains(&self.freshness.id()) || status.path.len() > MAX_HOPS.into())
        {
            return Err(io::Error::other(
                "it gets its names from this server, or through too many",
            ));
        }
        // Followers of each other add a hop at each turn. Their own names may drop out, but not the cluster's.
        if changes
            .iter()
            .any(|(origin, _)| origin.hops >= MAX_HOPS && origin.kind == OriginKind::Service)
        {
            return Err(io::Error::other(
                "its names have come through too many feeders",
            ));
        }
        // What this server hears for itself must not outlive that in a dead feeder's copy.
        let (gossips, browses) = (self.config.gossip.listen().is_some(), self.config.mdns.mdns);
        changes.retain(|(origin, _)| {
            !(gossips && origin.is_gossiped || browses && origin.kind == OriginKind::Mdns)
                && origin.hops < MAX_HOPS
        });
        changes.iter_mut().for_each(|(origin, _)| origin.hops += 1);
        Ok((header, changes))
    }

    fn adopt(&self, status: &Status) {
        self.freshness
            .inherit(status.progress.clone(), &status.path);
        match status.age.is_zero() {
            true => self.freshness.set_current(SOURCE),
            false => self.freshness.set_stale(SOURCE, status.age),
        }
    }

    fn report(&self, fault: &str) {
        tracing::warn!("{fault}");
        self.metrics.fail(Instant::now(), fault);
        if let Some(first_snapshot) = &self.first_snapshot {
            first_snapshot.explain(fault);
        }
    }
}

/// A feeder that stays behind although it is in touch with the API server has a
/// control plane that was restored or rebuilt, and is right after all.
fn is_fit(
    status: &Status,
    (own, own_age): &(Progress, Duration),
    passed_over_since: &mut Option<Instant>,
    now: Instant,
) -> bool {
    // A list forgets deletions, so one that is out of touch has to show more.
    let is_recent = status.age <= *own_age || status.progress.has_reached(own);
    status.progress.covers(own) && is_recent
        || status.age.is_zero() && now - *passed_over_since.get_or_insert(now) >= RESTORE_PATIENCE
}

const SOURCE: &str = "feed";
const GREETING_TIME: Duration = Duration::from_secs(3);
const STAGGER: Duration = Duration::from_millis(100);
const SILENCE_LIMIT: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// A feeder whose watch is merely reconnecting is not worth leaving.
const TOLERATED_AGE: Duration = Duration::from_secs(10);
/// Longer than a feeder takes to notice that a watch has gone silent.
const RESTORE_PATIENCE: Duration = Duration::from_secs(60);
/// About what a snapshot of a large cluster costs a feeder.
const SPREAD_PER_FOLLOWER: Duration = Duration::from_millis(5);
const MIN_SPREAD: Duration = Duration::from_millis(250);
const MAX_SPREAD: Duration = Duration::from_secs(10);
const MAX_QUEUE_TIME: Duration = Duration::from_secs(30);
const MAX_HOPS: u8 = 8;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::freshness::Mark;

    #[test]
    fn a_feeder_that_is_behind_is_taken_only_once_it_must_be_right() {
        let progress = |newest, reached| {
            let freshness = Freshness::default();
            freshness.set_mark("services", Mark { newest, reached });
            freshness.progress()
        };
        let status = |reached, age| Status {
            progress: progress(0, reached),
            age: Duration::from_secs(age),
            ..Status::default()
        };
        let (own, start, mut since) = (
            (progress(50, 90), Duration::from_secs(5)),
            Instant::now(),
            None,
        );
        let late = start + RESTORE_PATIENCE;
        for (reached, age, want) in [
            (50, 0, true),
            (50, 5, true),
            (89, 6, false),
            (90, 999, true),
        ] {
            assert_eq!(is_fit(&status(reached, age), &own, &mut since, start), want);
        }
        assert!(!is_fit(&status(49, 0), &own, &mut since, start));
        assert!(!is_fit(&status(49, 1), &own, &mut since, late));
        assert!(is_fit(&status(49, 0), &own, &mut since, late));
    }
}
