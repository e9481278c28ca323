//! Chooses a feeder: one that answers, and is not behind.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::{Follower, Offer};
use crate::config::{Config, HostPort};
use crate::discovery::locate::{Lookup, locate};
use crate::encoding::feed::{HEARTBEAT_INTERVAL, Header, MAX_MESSAGE_LEN, Status};
use crate::health::backoff::{Backoff, jittered};
use crate::health::freshness::Progress;
use crate::net::secure::{Channel, Keys};
use crate::snapshot::Current;

/// Whether a feeder takes these keys, and has names to give.
pub async fn try_feeder(host: &HostPort, keys: &Keys, config: &Config) -> Result<(), String> {
    let mut outcome = Err("it has no address".to_owned());
    for address in locate(host, &Current::default(), config, Lookup::KnownFirst).await? {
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
    pub(super) async fn find_feeder(&self) -> Offer {
        let (mut backoff, mut said) = (Backoff::up_to(MAX_BACKOFF), String::new());
        let mut passed_over_since = None;
        loop {
            let lookup = if said.is_empty() {
                Lookup::KnownFirst
            } else {
                Lookup::Everywhere
            };
            match self
                .survey(Duration::MAX, lookup, &mut passed_over_since)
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
        max_age: Duration,
        lookup: Lookup,
        passed_over_since: &mut Option<Instant>,
    ) -> Result<Offer, String> {
        let (mut addresses, mut faults) = (Vec::new(), Vec::new());
        for host in &self.config.feed.follow {
            match locate(host, &self.current, &self.config, lookup).await {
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

    /// Looks around for as long as the feeder is out of touch with its own source.
    pub(super) async fn find_better(&self) -> Offer {
        let mut passed_over_since = None;
        loop {
            sleep(jittered(MAX_BACKOFF)).await;
            match self.freshness.age().checked_sub(TOLERATED_AGE) {
                None => passed_over_since = None,
                Some(max_age) => {
                    if let Ok(offer) = self
                        .survey(max_age, Lookup::Everywhere, &mut passed_over_since)
                        .await
                    {
                        return offer;
                    }
                }
            }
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

const GREETING_TIME: Duration = Duration::from_secs(3);
const STAGGER: Duration = Duration::from_millis(100);
const SILENCE_LIMIT: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// A feeder whose watch is merely reconnecting is not worth leaving.
const TOLERATED_AGE: Duration = Duration::from_secs(10);
/// Longer than a feeder takes to notice that a watch has gone silent.
const RESTORE_PATIENCE: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::freshness::{Freshness, Mark};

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
