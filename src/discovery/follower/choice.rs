//! Chooses a feeder: one that answers, and that lacks nothing which this server has had.

use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::sleep;

use super::connection::FeederConnection;
use super::error::FeederError;
use crate::config::HostPort;
use crate::discovery::locate::{LocateError, Locator, Lookup};
use crate::encoding::feed::Status;
use crate::health::backoff::jittered;
use crate::health::freshness::{Freshness, Progress};
use crate::net::secure::Keys;

/// The feeders that a follower was given, and what it takes to try them.
pub struct Candidates {
    pub hosts: Vec<HostPort>,
    pub locator: Locator,
    pub keys: Keys,
    /// How current this server's own names are.
    pub freshness: Freshness,
}

/// Remembers, over the surveys of one search, since when a feeder that is in touch with
/// its source has been passed over for being behind.
#[derive(Default)]
pub struct FitnessCheck {
    passed_over_since: Option<Instant>,
}

/// Why a survey found no feeder.
#[derive(Debug, Default)]
pub struct NoFeeder {
    unresolved: Vec<(HostPort, LocateError)>,
    passed_over: Vec<(SocketAddr, FeederError)>,
}

/// How current this server's names were when a survey began.
struct OwnData {
    progress: Progress,
    age: Duration,
}

impl Candidates {
    /// Greets the feeders in a random order. Returns the first that is current, or else
    /// the freshest whose names are younger than `max_age`.
    pub async fn survey(
        &self,
        max_age: Duration,
        lookup: Lookup,
        fitness: &mut FitnessCheck,
    ) -> Result<FeederConnection, NoFeeder> {
        let mut reasons = NoFeeder::default();
        let mut addresses = Vec::new();
        for host in &self.hosts {
            match self.locator.locate(host, lookup).await {
                Ok(found) => addresses.extend(found),
                Err(error) => reasons.unresolved.push((host.clone(), error)),
            }
        }
        fastrand::shuffle(&mut addresses);

        // Usually the first feeder will do, and the delays spare the others a greeting.
        let mut greetings = FuturesUnordered::new();
        for (place, address) in addresses.into_iter().enumerate() {
            greetings.push(self.greet_after(STAGGER * place as u32, address));
        }

        let own = OwnData {
            progress: self.freshness.progress(),
            age: self.freshness.age(),
        };
        let mut freshest = None;
        let mut age_to_beat = max_age;
        while let Some((address, outcome)) = greetings.next().await {
            match outcome {
                Err(error) => reasons.passed_over.push((address, error)),
                Ok(feeder) if !fitness.accepts(&feeder.status, &own, Instant::now()) => {
                    reasons.passed_over.push((address, FeederError::Behind));
                }
                Ok(feeder) if feeder.status.age.is_zero() => return Ok(feeder),
                Ok(feeder) if feeder.status.age < age_to_beat => {
                    age_to_beat = feeder.status.age;
                    freshest = Some(feeder);
                }
                Ok(_) => {}
            }
        }
        freshest.ok_or(reasons)
    }

    /// Returns a feeder that is clearly fresher than the present one. It surveys only
    /// while the present one is out of touch with its own source.
    pub async fn find_fresher(&self) -> FeederConnection {
        let mut fitness = FitnessCheck::default();
        loop {
            sleep(jittered(SURVEY_INTERVAL)).await;
            let Some(max_age) = self.freshness.age().checked_sub(TOLERATED_AGE) else {
                fitness = FitnessCheck::default();
                continue;
            };
            let survey = self.survey(max_age, Lookup::Everywhere, &mut fitness);
            if let Ok(feeder) = survey.await {
                return feeder;
            }
        }
    }

    async fn greet_after(
        &self,
        delay: Duration,
        address: SocketAddr,
    ) -> (SocketAddr, Result<FeederConnection, FeederError>) {
        sleep(delay).await;
        let outcome = FeederConnection::open(address, &self.keys, self.freshness.id()).await;
        (address, outcome)
    }
}

impl FitnessCheck {
    /// Whether a feeder with this status may replace this server's names.
    fn accepts(&mut self, feeder: &Status, own: &OwnData, now: Instant) -> bool {
        let has_every_object = feeder.progress.covers(&own.progress);
        // A list forgets deletions, so a feeder that has been out of touch for longer
        // than this server must also have come as far.
        let has_every_deletion =
            feeder.age <= own.age || feeder.progress.has_reached(&own.progress);
        if has_every_object && has_every_deletion {
            return true;
        }
        if !feeder.age.is_zero() {
            return false;
        }

        // A feeder that stays behind although it is in touch with the API server has a
        // control plane that was restored or rebuilt, and is right after all.
        let since = *self.passed_over_since.get_or_insert(now);
        now - since >= RESTORE_PATIENCE
    }
}

/// The reasons are sorted, so that the same ones always give the same text.
impl fmt::Display for NoFeeder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reasons = Vec::new();
        for (host, error) in &self.unresolved {
            reasons.push(format!("{host}: {error}"));
        }
        for (address, error) in &self.passed_over {
            reasons.push(format!("{address}: {error}"));
        }
        reasons.sort();
        write!(f, "no feeder will do: {}", reasons.join("; "))
    }
}

/// The delay between the greetings of one survey.
const STAGGER: Duration = Duration::from_millis(100);
/// The longest pause between two surveys.
pub const SURVEY_INTERVAL: Duration = Duration::from_secs(5);
/// A feeder whose watch is merely reconnecting is not worth leaving.
const TOLERATED_AGE: Duration = Duration::from_secs(10);
/// Longer than a feeder takes to notice that a watch has gone silent.
const RESTORE_PATIENCE: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::freshness::Mark;

    fn progress(newest: u64, reached: u64) -> Progress {
        Progress::from_iter([("services".to_owned(), Mark { newest, reached })])
    }

    fn status(reached: u64, age_in_seconds: u64) -> Status {
        Status {
            progress: progress(0, reached),
            age: Duration::from_secs(age_in_seconds),
            ..Status::default()
        }
    }

    #[test]
    fn a_feeder_that_is_behind_is_taken_only_once_it_must_be_right() {
        let own = OwnData {
            progress: progress(50, 90),
            age: Duration::from_secs(5),
        };
        let mut fitness = FitnessCheck::default();
        let start = Instant::now();

        assert!(fitness.accepts(&status(50, 0), &own, start));
        assert!(fitness.accepts(&status(50, 5), &own, start));
        assert!(!fitness.accepts(&status(89, 6), &own, start));
        assert!(fitness.accepts(&status(90, 999), &own, start));

        let late = start + RESTORE_PATIENCE;
        assert!(!fitness.accepts(&status(49, 0), &own, start));
        assert!(!fitness.accepts(&status(49, 1), &own, late));
        assert!(fitness.accepts(&status(49, 0), &own, late));
    }
}
