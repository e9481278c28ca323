//! Sets up and starts a watch for each kind that the settings need.

use std::sync::{Arc, Mutex};

use tokio::runtime::Runtime;

use super::indexer::Indexer;
use super::shared::{Publishers, SharedIndex};
use crate::apiserver::{ApiClient, Watch};
use crate::discovery::kubernetes::index::Index;
use crate::discovery::kubernetes::kinds;
use crate::health::freshness::Freshness;
use crate::health::lifecycle::Lifecycle;
use crate::metrics::Metrics;

/// The watches on the API server, ready to be started.
pub struct Watches(Vec<Watch<Indexer>>);

impl Watches {
    /// Readiness waits for each kind's first list, unless saved names are being served.
    pub fn new(
        client: &ApiClient,
        index: Index,
        publishers: Publishers,
        lifecycle: &Lifecycle,
        freshness: &Freshness,
        metrics: &Arc<Metrics>,
    ) -> Self {
        let settings = Arc::clone(index.settings());
        let is_restored = publishers.services.is_restored;
        let shared = Arc::new(Mutex::new(SharedIndex::new(index, publishers)));

        let mut watches = Vec::new();
        for kind in kinds::watched(&settings) {
            let mut indexer = Indexer::new(kind, &settings, &shared, freshness, metrics);
            if !is_restored {
                indexer.hold_readiness(lifecycle);
            }
            let mut watch = Watch::new(
                kinds::collection(&settings, kind),
                settings.cluster.api_access(),
                client.clone(),
                settings.cluster.relist_interval,
                indexer,
            );
            // The API server's cache may be older than the saved names.
            if is_restored {
                watch.never_list_from_cache();
            }
            watches.push(watch);
        }
        Self(watches)
    }

    /// Runs the watches on `runtime` for the life of the process.
    pub fn spawn(self, runtime: &Runtime) {
        for watch in self.0 {
            runtime.spawn(watch.run());
        }
    }
}
