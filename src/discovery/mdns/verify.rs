//! Believes an address only once it has shown a certificate for its name.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use super::cache::Candidate;
use super::skipped::Skipped;

/// Makes a TLS handshake with each candidate in the background, and again from time to time.
pub struct Verifier {
    connector: TlsConnector,
    standings: BTreeMap<Candidate, Standing>,
    checks: JoinSet<FinishedCheck>,
    /// Counts each repeat of a failure. The first is counted as a new fault.
    rejected: Counter,
}

/// What is known of one candidate.
struct Standing {
    verdict: Verdict,
    check_at: Instant,
}

enum Verdict {
    Unchecked,
    Proven,
    Failed(io::Error),
}

struct FinishedCheck {
    candidate: Candidate,
    outcome: io::Result<()>,
}

impl Verifier {
    /// `trust` holds the CA that certificates must come from.
    pub fn new(trust: Arc<ClientConfig>, rejected: Counter) -> Self {
        Self {
            connector: trust.into(),
            standings: BTreeMap::new(),
            checks: JoinSet::new(),
            rejected,
        }
    }

    /// Keeps the candidates that are proven, and adds those that have failed to
    /// `skipped`. It also starts the checks that are due.
    pub fn keep_proven(
        &mut self,
        candidates: &mut BTreeSet<Candidate>,
        skipped: &mut Vec<Skipped>,
        now: Instant,
    ) {
        while let Some(Ok(finished)) = self.checks.try_join_next() {
            self.handle_finished(finished, now);
        }
        self.track(candidates, now);
        self.start_due_checks(now);

        candidates.clear();
        for (candidate, standing) in &self.standings {
            match &standing.verdict {
                Verdict::Unchecked => {}
                Verdict::Proven => {
                    candidates.insert(candidate.clone());
                }
                Verdict::Failed(error) => skipped.push(Skipped::Unproven {
                    name: candidate.name.clone(),
                    address: candidate.address,
                    port: candidate.port,
                    error: error.to_string(),
                }),
            }
        }
    }

    fn handle_finished(&mut self, finished: FinishedCheck, now: Instant) {
        let Some(standing) = self.standings.get_mut(&finished.candidate) else {
            return;
        };
        match (finished.outcome, &standing.verdict) {
            (Ok(()), _) => standing.verdict = Verdict::Proven,
            // An API server that is restarting is still the same one. rustls reports a
            // wrong certificate as invalid data.
            (Err(error), Verdict::Proven) if error.kind() != ErrorKind::InvalidData => {}
            // The first error stays, since a text with the time in it would be a new
            // fault at each attempt.
            (Err(error), Verdict::Failed(first)) if error.kind() == first.kind() => {
                self.rejected.inc();
            }
            (Err(error), _) => standing.verdict = Verdict::Failed(error),
        }

        let pause = match standing.verdict {
            Verdict::Proven => RECHECK_TIME,
            _ => RETRY_TIME,
        };
        standing.check_at = now + pause;
    }

    /// Leaves a standing for each of `candidates`, and for no others.
    fn track(&mut self, candidates: &BTreeSet<Candidate>, now: Instant) {
        self.standings
            .retain(|candidate, _| candidates.contains(candidate));
        for candidate in candidates {
            self.standings.entry(candidate.clone()).or_insert(Standing {
                verdict: Verdict::Unchecked,
                check_at: now,
            });
        }
    }

    /// Those that have waited longest go first, so that none is starved.
    fn start_due_checks(&mut self, now: Instant) {
        let standings = self.standings.iter_mut();
        let mut due: Vec<_> = standings
            .filter(|(_, standing)| now >= standing.check_at)
            .collect();
        due.sort_by_key(|(_, standing)| standing.check_at);
        due.truncate(MAX_CHECKS.saturating_sub(self.checks.len()));

        for (candidate, standing) in due {
            // Not due again while this check runs. Its end sets the real time.
            standing.check_at = now + RECHECK_TIME;
            let candidate = candidate.clone();
            let connector = self.connector.clone();
            self.checks.spawn(async move {
                let outcome = check(&connector, &candidate).await;
                FinishedCheck { candidate, outcome }
            });
        }
    }
}

async fn check(connector: &TlsConnector, candidate: &Candidate) -> io::Result<()> {
    let host = candidate.name.host_text().unwrap_or_default();
    let server_name = ServerName::try_from(host).map_err(io::Error::other)?;
    let handshake = async {
        let stream = TcpStream::connect((candidate.address, candidate.port)).await?;
        connector.connect(server_name, stream).await
    };
    tokio::time::timeout(CHECK_TIME, handshake).await??;
    Ok(())
}

/// The most handshakes at one time.
const MAX_CHECKS: usize = 16;
/// The limit on one handshake.
const CHECK_TIME: Duration = Duration::from_secs(3);
/// The pause after a check that failed.
const RETRY_TIME: Duration = Duration::from_secs(3);
/// The pause after one that passed.
const RECHECK_TIME: Duration = Duration::from_secs(60);
