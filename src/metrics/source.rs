//! The counters of one source, or of one watched resource, and why it is failing.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;

#[derive(Clone, Default)]
pub struct SourceMetrics {
    pub listings: Counter,
    pub corrections: Counter,
    pub errors: Counter,
    pub rejected: Counter,
    pub(super) failing: Gauge,
    /// When it last worked, and its latest error.
    pub(super) fault: Arc<Mutex<Option<(Instant, String)>>>,
}

impl SourceMetrics {
    pub fn fail(&self, since: Instant, error: impl ToString) {
        let mut fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner);
        *fault = Some((
            fault.as_ref().map_or(since, |(first, _)| *first),
            error.to_string(),
        ));
        self.errors.inc();
        self.failing.set(1);
    }

    /// Returns whether it was failing.
    pub fn recover(&self) -> bool {
        self.failing.set(0);
        let mut fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner);
        fault.take().is_some()
    }

    pub fn fault(&self) -> Option<(Instant, String)> {
        self.fault
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}
