//! Tells the operator how a mirror's writes are going.

use std::fmt::Display;

use crate::metrics::MirrorMetrics;

/// Counts a mirror's outcomes. It logs an error once, however often that repeats.
pub struct Report {
    /// What the mirror writes, as the log names it.
    target: String,
    metrics: MirrorMetrics,
    /// The text of the error that was last logged, until a write succeeds.
    logged_error: Option<String>,
}

impl Report {
    pub fn new(target: String, metrics: MirrorMetrics) -> Self {
        Self {
            target,
            metrics,
            logged_error: None,
        }
    }

    /// Takes the outcome of one attempt, which says whether anything was written.
    pub fn note(&mut self, outcome: Result<bool, impl Display>) {
        match outcome {
            Ok(has_written) => self.note_success(has_written),
            Err(error) => self.note_error(error.to_string()),
        }
    }

    fn note_success(&mut self, has_written: bool) {
        self.metrics.failing.set(0);
        if has_written {
            self.metrics.writes.inc();
        }
        if self.logged_error.take().is_some() {
            tracing::info!("{} can be updated again", self.target);
        }
    }

    fn note_error(&mut self, error: String) {
        self.metrics.failing.set(1);
        self.metrics.errors.inc();
        if self.logged_error.as_ref() != Some(&error) {
            tracing::error!("cannot update {}: {error}", self.target);
            self.logged_error = Some(error);
        }
    }
}
