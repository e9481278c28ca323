//! Counts what is turned away, and logs it at a rate that no sender can raise.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;

#[derive(Clone, Default)]
pub struct Refusals {
    count: Counter,
    quiet_until: Arc<Mutex<Option<Instant>>>,
}

impl Refusals {
    pub fn new(count: Counter) -> Self {
        let quiet_until = Arc::default();
        Self { count, quiet_until }
    }

    pub fn note(&self, what: impl Display) {
        self.count.inc();
        if let Ok(mut quiet_until) = self.quiet_until.try_lock()
            && quiet_until.is_none_or(|end| Instant::now() >= end)
        {
            *quiet_until = Some(Instant::now() + QUIET_TIME);
            tracing::warn!("{what}");
        }
    }
}

const QUIET_TIME: Duration = Duration::from_secs(10);
