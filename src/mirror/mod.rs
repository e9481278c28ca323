//! Copies of the snapshot's names, for those who read files and not DNS.

mod block;
pub mod configmap;
mod entries;
pub mod hosts_file;
mod lease;
mod rewrite;
pub mod state;

pub use block::Markers;
pub use entries::Entries;
pub use rewrite::{explain_write_error, set_block};

use crate::metrics::MirrorMetrics;

/// Counts a mirror's outcomes, and logs each new one once.
struct Report {
    target: String,
    metrics: MirrorMetrics,
    fault: Option<String>,
}

impl Report {
    fn new(target: String, metrics: MirrorMetrics) -> Self {
        let fault = None;
        Self {
            target,
            metrics,
            fault,
        }
    }

    /// `outcome` says whether anything was written.
    fn note(&mut self, outcome: Result<bool, String>) {
        self.metrics.failing.set(outcome.is_err().into());
        match outcome {
            Ok(has_written) => {
                self.metrics.writes.inc_by(has_written.into());
                if self.fault.take().is_some() {
                    tracing::info!("{} can be updated again", self.target);
                }
            }
            Err(fault) => {
                self.metrics.errors.inc();
                if self.fault.as_ref() != Some(&fault) {
                    tracing::error!("cannot update {}: {fault}", self.target);
                }
                self.fault = Some(fault);
            }
        }
    }
}
