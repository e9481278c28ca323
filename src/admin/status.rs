//! `/status`: the server's state at a glance.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};

use super::Admin;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub version: String,
    pub uptime_seconds: u64,
    /// Why the server is not ready. Empty if it is.
    pub problems: Vec<String>,
    pub restart_needed: bool,
    pub listen: Vec<SocketAddr>,
    pub zones: Vec<String>,
    pub names: usize,
    pub data_age_seconds: u64,
    pub sources: Vec<Source>,
    pub upstreams: Vec<Upstream>,
    pub feeder: Option<SocketAddr>,
    pub followers: Vec<SocketAddr>,
    pub members: Vec<Member>,
    /// The oldest first.
    pub rates: Vec<Rate>,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    /// Since it last worked; 0 while it does.
    pub age_seconds: u64,
    pub error: Option<String>,
    pub rejected: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Upstream {
    pub address: String,
    pub healthy: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub address: SocketAddr,
}

/// Replies a second. Errors are SERVFAIL and REFUSED.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rate {
    pub at_uptime_seconds: u64,
    pub queries: f64,
    pub errors: f64,
}

pub(super) type History = VecDeque<Rate>;

pub(super) async fn get(State(admin): State<Arc<Admin>>) -> Response {
    let (parts, snapshot) = (&admin.parts, admin.parts.current.load());
    let (feeder, followers) = parts.freshness.neighbours();
    let sources = parts.metrics.sources().into_iter().map(|(name, source)| {
        let (since, error) = source.fault().unzip();
        Source {
            name: name.to_owned(),
            age_seconds: since.map_or(0, |since| since.elapsed().as_secs()),
            error,
            rejected: source.rejected.get(),
        }
    });
    let mut members = (parts.members)();
    members.sort();
    let upstreams = parts.live.load().upstreams().into_iter();
    super::json(&Status {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        uptime_seconds: admin.started.elapsed().as_secs(),
        problems: parts.lifecycle.unready(),
        restart_needed: parts.metrics.restart_needed.get() > 0,
        listen: parts.listen.clone(),
        zones: snapshot
            .zones()
            .iter()
            .map(|zone| zone.apex().to_string())
            .collect(),
        names: snapshot.name_count(),
        data_age_seconds: parts.freshness.age().as_secs(),
        sources: sources.collect(),
        upstreams: upstreams
            .map(|upstream| Upstream {
                address: upstream.address,
                healthy: upstream.is_healthy,
            })
            .collect(),
        feeder,
        followers,
        members: members
            .into_iter()
            .map(|(name, address)| Member { name, address })
            .collect(),
        rates: admin.history().iter().cloned().collect(),
    })
}

impl Admin {
    pub(super) async fn keep_history(self: Arc<Self>) {
        let mut last = [0; 2];
        loop {
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            let totals = self.parts.metrics.queries.totals();
            let [queries, errors] =
                [0, 1].map(|i| (totals[i] - last[i]) as f64 / SAMPLE_INTERVAL.as_secs_f64());
            let (mut history, at_uptime_seconds) =
                (self.history(), self.started.elapsed().as_secs());
            if history.len() == SAMPLES {
                history.pop_front();
            }
            history.push_back(Rate {
                at_uptime_seconds,
                queries,
                errors,
            });
            last = totals;
        }
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);
const SAMPLES: usize = 120;
