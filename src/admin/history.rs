//! The query rates of the last ten minutes, for the status page's plots.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::metrics::Metrics;

/// The latest samples, the oldest first.
#[derive(Default)]
pub(super) struct History(Mutex<VecDeque<Rate>>);

/// Replies a second, over one sampling interval.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rate {
    pub at_uptime_seconds: u64,
    pub queries: f64,
    /// Those that were SERVFAIL or REFUSED.
    pub errors: f64,
}

impl History {
    pub fn rates(&self) -> Vec<Rate> {
        self.samples().iter().cloned().collect()
    }

    /// Adds a sample at each interval, for as long as the server runs.
    pub async fn sample(self: Arc<Self>, metrics: Arc<Metrics>, started: Instant) {
        let per_second = |count: u64| count as f64 / SAMPLE_INTERVAL.as_secs_f64();
        let mut last = metrics.queries.replies();
        loop {
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            let totals = metrics.queries.replies();
            self.push(Rate {
                at_uptime_seconds: started.elapsed().as_secs(),
                queries: per_second(totals.all - last.all),
                errors: per_second(totals.failed - last.failed),
            });
            last = totals;
        }
    }

    fn push(&self, rate: Rate) {
        let mut samples = self.samples();
        if samples.len() == MAX_SAMPLES {
            samples.pop_front();
        }
        samples.push_back(rate);
    }

    fn samples(&self) -> MutexGuard<'_, VecDeque<Rate>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);
const MAX_SAMPLES: usize = 120;
