//! How current the cluster's data is: for how long its sources have been out of
//! touch, and how far through the API server's history they have come.

mod progress;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use progress::{Mark, Progress};

#[derive(Clone)]
pub struct Freshness {
    /// Tells this process from all others.
    id: u64,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The age of each source that is out of touch, and when that was its age.
    stale: BTreeMap<&'static str, (Duration, Instant)>,
    progress: Progress,
    followers: BTreeSet<SocketAddr>,
    feeder: Option<SocketAddr>,
    /// The ids of the feeders that the data came through.
    upstream: Vec<u64>,
}

impl Default for Freshness {
    fn default() -> Self {
        let (id, state) = (rand::random(), Arc::default());
        Self { id, state }
    }
}

impl Freshness {
    /// `source` was last known to be right `age` ago.
    pub fn set_stale(&self, source: &'static str, age: Duration) {
        self.state().stale.insert(source, (age, Instant::now()));
    }

    pub fn set_current(&self, source: &'static str) {
        self.state().stale.remove(source);
    }

    /// The names come from the state file, until [`Self::set_relisted`].
    pub fn set_restored(&self, age: Duration) {
        self.set_stale(RESTORED, age);
    }

    pub fn set_relisted(&self) {
        self.set_current(RESTORED);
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

    pub fn progress(&self) -> Progress {
        self.state().progress.clone()
    }

    /// Takes on a feeder's progress and path.
    pub fn inherit(&self, progress: Progress, path: &[u64]) {
        let mut state = self.state();
        (state.progress, state.upstream) = (progress, path.to_vec());
    }

    pub fn set_feeder(&self, feeder: Option<SocketAddr>) {
        let mut state = self.state();
        state.feeder = feeder;
        if feeder.is_none() {
            state.upstream.clear();
        }
    }

    pub fn add_follower(&self, follower: SocketAddr) {
        self.state().followers.insert(follower);
    }

    pub fn remove_follower(&self, follower: SocketAddr) {
        self.state().followers.remove(&follower);
    }

    pub fn follower_count(&self) -> usize {
        self.state().followers.len()
    }

    /// The feeder, and the followers.
    pub fn neighbours(&self) -> (Option<SocketAddr>, Vec<SocketAddr>) {
        let state = self.state();
        (state.feeder, state.followers.iter().copied().collect())
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// The ids of the processes that the data has come through, this one last.
    pub fn path(&self) -> Vec<u64> {
        [&self.state().upstream[..], &[self.id]].concat()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const RESTORED: &str = "state";
