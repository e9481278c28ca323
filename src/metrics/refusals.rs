//! Counts what is turned away, and logs it at a rate that no sender can raise.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;

/// A counter with a rate-limited log. Clones share both.
#[derive(Clone, Default)]
pub struct Refusals {
    count: Counter,
    quiet_until: Arc<Mutex<Option<Instant>>>,
}

impl Refusals {
    /// Counts each refusal in `count`.
    pub fn new(count: Counter) -> Self {
        Self {
            count,
            quiet_until: Arc::default(),
        }
    }

    /// Counts a refusal, and logs `what` unless another was logged a moment ago.
    pub fn note(&self, what: impl Display) {
        self.count.inc();

        // If another thread has the lock, it is deciding on a line of its own.
        let Ok(mut quiet_until) = self.quiet_until.try_lock() else {
            return;
        };
        let now = Instant::now();
        if quiet_until.is_none_or(|end| now >= end) {
            *quiet_until = Some(now + QUIET_TIME);
            tracing::warn!("{what}");
        }
    }
}

/// The least time between two lines in the log.
const QUIET_TIME: Duration = Duration::from_secs(10);
