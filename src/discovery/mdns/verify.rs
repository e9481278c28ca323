//! Believes an address only once it has shown a certificate for its name.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use super::cache::Candidate;
use crate::metrics::Refusals;

pub struct Verifier {
    connector: TlsConnector,
    verdicts: BTreeMap<Candidate, Verdict>,
    checks: JoinSet<(Candidate, io::Result<()>)>,
}

struct Verdict {
    is_proven: bool,
    check_at: Instant,
}

impl Verifier {
    pub fn new(trust: Arc<ClientConfig>) -> Self {
        Self {
            connector: trust.into(),
            verdicts: BTreeMap::new(),
            checks: JoinSet::new(),
        }
    }

    /// Keeps the candidates that are proven, and starts the checks that are due.
    pub fn filter(
        &mut self,
        candidates: &mut BTreeSet<Candidate>,
        refusals: &Refusals,
        now: Instant,
    ) {
        while let Some(Ok((candidate, outcome))) = self.checks.try_join_next() {
            let Some(verdict) = self.verdicts.get_mut(&candidate) else {
                continue;
            };
            match outcome {
                Ok(()) => verdict.is_proven = true,
                // An API server that is restarting is still the same one.
                Err(error) if verdict.is_proven && error.kind() != ErrorKind::InvalidData => {}
                Err(error) => {
                    let (name, address, port) = &candidate;
                    refusals.note(format_args!(
                        "{address} is not served as {name}; its port {port} gave: {error}"
                    ));
                    verdict.is_proven = false;
                }
            }
            verdict.check_at = now
                + if verdict.is_proven {
                    RECHECK_TIME
                } else {
                    RETRY_TIME
                };
        }
        self.verdicts
            .retain(|candidate, _| candidates.contains(candidate));
        for candidate in candidates.iter() {
            let (is_proven, check_at) = (false, now);
            self.verdicts.entry(candidate.clone()).or_insert(Verdict {
                is_proven,
                check_at,
            });
        }
        let mut due = Vec::from_iter(self.verdicts.iter_mut().filter(|(_, v)| now >= v.check_at));
        due.sort_by_key(|(_, verdict)| verdict.check_at);
        for (candidate, verdict) in due
            .into_iter()
            .take(MAX_CHECKS.saturating_sub(self.checks.len()))
        {
            verdict.check_at = now + RECHECK_TIME;
            let (candidate, connector) = (candidate.clone(), self.connector.clone());
            self.checks
                .spawn(async move { (candidate.clone(), check(connector, candidate).await) });
        }
        candidates.retain(|candidate| self.verdicts.get(candidate).is_some_and(|v| v.is_proven));
    }
}

async fn check(connector: TlsConnector, (name, address, port): Candidate) -> io::Result<()> {
    let name =
        ServerName::try_from(name.host_text().unwrap_or_default()).map_err(io::Error::other)?;
    let handshake = async {
        connector
            .connect(name, TcpStream::connect((address, port)).await?)
            .await
    };
    tokio::time::timeout(CHECK_TIME, handshake).await?.map(drop)
}

const MAX_CHECKS: usize = 16;
const CHECK_TIME: Duration = Duration::from_secs(3);
const RETRY_TIME: Duration = Duration::from_secs(3);
const RECHECK_TIME: Duration = Duration::from_secs(60);
