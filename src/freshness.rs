//! How current the cluster's data is: for how long its sources have been out of
//! touch, and how far through the API server's history they have come.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[derive(Clone, Default)]
pub struct Freshness(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The age of each source that is out of touch, and when that was its age.
    stale: BTreeMap<&'static str, (Duration, Instant)>,
    progress: Progress,
}

/// Resource versions, by resource. Unlike clocks, servers can compare these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress(BTreeMap<String, Mark>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// That of the newest object or deletion.
    pub newest: u64,
    /// Nothing up to this is missing. A list reaches past its newest object.
    pub reached: u64,
}

impl Freshness {
    /// `source` was last known to be right `age` ago.
    pub fn set_stale(&self, source: &'static str, age: Duration) {
        self.state().stale.insert(source, (age, Instant::now()));
    }

    pub fn set_current(&self, source: &'static str) {
        self.state().stale.remove(source);
    }

    /// Zero while every source is in touch.
    pub fn age(&self) -> Duration {
        let state = self.state();
        let ages = (state.stale.values()).map(|(age, at)| age.saturating_add(at.elapsed()));
        ages.max().unwrap_or_default()
    }

    pub fn set_mark(&self, resource: &str, mark: Mark) {
        self.state().progress.0.insert(resource.to_owned(), mark);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
