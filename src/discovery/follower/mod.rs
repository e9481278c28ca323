//! Takes every name from a feeder, and moves to another when that one fails.
//!
//! A new feeder's snapshot replaces the old names in one step, and only if it
//! lacks nothing that they had.

mod choice;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::config::Config;
use crate::encoding::feed::{Header, MAX_MESSAGE_LEN, Status};
use crate::health::backoff::Backoff;
use crate::health::freshness::Freshness;
use crate::health::lifecycle::Awaited;
use crate::metrics::SourceMetrics;
use crate::net::secure::{Channel, Keys};
use crate::record::{Change, ChangeSet, Name, Rank, Source};
use crate::registry::{Declaration, Publisher};
use crate::snapshot::Current;
pub use choice::try_feeder;

/// The source of all that a feeder sends, which may have names in `zones`.
pub fn declaration(zones: Vec<Name>) -> Declaration {
    Declaration {
        is_saved: true,
        gives_serial: true,
        ..Declaration::new(Source::named(SOURCE), &[], zones)
    }
}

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
        if changes.iter().any(|Change { origin, .. }| {
            origin.via.hops >= MAX_HOPS && origin.rank() == Rank::Service
        }) {
            return Err(io::Error::other(
                "its names have come through too many feeders",
            ));
        }
        // What this server hears for itself must not outlive that in a dead feeder's copy.
        let (gossips, browses) = (self.config.gossip.listen().is_some(), self.config.mdns.mdns);
        changes.retain(|Change { origin, .. }| {
            !(gossips && origin.via.member.is_some() || browses && origin.rank() == Rank::Mdns)
                && origin.via.hops < MAX_HOPS
        });
        changes
            .iter_mut()
            .for_each(|change| change.origin.via.hops += 1);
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

const SOURCE: &str = "feed";
/// About what a snapshot of a large cluster costs a feeder.
const SPREAD_PER_FOLLOWER: Duration = Duration::from_millis(5);
const MIN_SPREAD: Duration = Duration::from_millis(250);
const MAX_SPREAD: Duration = Duration::from_secs(10);
const MAX_QUEUE_TIME: Duration = Duration::from_secs(30);
const MAX_HOPS: u8 = 8;
