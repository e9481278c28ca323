//! Keeps the index in step with the API server, with one watch for each kind.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::cluster;
use super::index::{self, Index, Listing};
use super::kinds::{Kind, Purpose, Table};
use super::tables::Object;
use crate::apiserver::shapes::{Annotated, Metadata};
use crate::apiserver::{ApiClient, ApiError, Encoded, Handler, Watch, gateway};
use crate::config::Config;
use crate::health::freshness::{Freshness, Mark};
use crate::health::lifecycle::{Awaited, Lifecycle};
use crate::metrics::{Metrics, SourceMetrics};
use crate::record::ChangeSet;
use crate::registry::Publisher;
use crate::sys;

pub struct Watches(Vec<Watch<Indexer>>);

/// The two publish apart, so that the cluster domain never waits for Ingresses or Nodes.
pub struct Publishers {
    pub services: Publisher,
    pub annotations: Option<Publisher>,
}

impl Watches {
    pub fn new(
        client: &ApiClient,
        index: Index,
        publishers: Publishers,
        lifecycle: &Lifecycle,
        freshness: &Freshness,
        metrics: &Arc<Metrics>,
    ) -> Self {
        let config = Arc::clone(index.config());
        let access = config.api_access();
        let is_restored = publishers.services.is_restored;
        let kinds = Kind::watched(&config);
        let needing = |purpose: Purpose| {
            (kinds
                .clone()
                .filter(|kind| kind.purposes(&config).contains(&purpose)))
            .collect()
        };
        let shared = Arc::new(Mutex::new(Shared {
            index,
            services: Outlet::new(publishers.services, needing(Purpose::ClusterDomain)),
            annotations: (publishers.annotations)
                .map(|publisher| Outlet::new(publisher, needing(Purpose::Annotations))),
        }));
        let watch = |kind: Kind| {
            let resource = kind.resource().1;
            let indexer = Indexer {
                kind,
                purposes: kind.purposes(&config),
                config: Arc::clone(&config),
                shared: Arc::clone(&shared),
                listings: Vec::new(),
                newest: 0,
                newest_staged: 0,
                staged: 0,
                has_listed: false,
                first_list: (!is_restored)
                    .then(|| lifecycle.wait_for(format!("the first list of {resource}"))),
                freshness: freshness.clone(),
                metrics: metrics.source(resource),
                all_metrics: Arc::clone(metrics),
            };
            let mut watch = Watch::new(
                kind.collection(&config),
                access.clone(),
                client.clone(),
                config.relist_interval,
                indexer,
            );
            if is_restored {
                watch.never_list_from_cache();
            }
            watch
        };
        Self(kinds.map(watch).collect())
    }

    pub fn spawn(self, runtime: &tokio::runtime::Runtime) {
        for watch in self.0 {
            runtime.spawn(watch.run());
        }
    }
}

struct Shared {
    index: Index,
    services: Outlet,
    annotations: Option<Outlet>,
}

impl Shared {
    fn publish(&mut self, observed: Instant) {
        (self.services).publish(|| self.index.take_service_changes(), observed);
        if let Some(outlet) = &mut self.annotations {
            outlet.publish(|| self.index.take_annotation_changes(), observed);
        }
    }

    fn mark_listed(&mut self, kind: Kind) {
        for outlet in [&mut self.services]
            .into_iter()
            .chain(&mut self.annotations)
        {
            outlet.unlisted.remove(&kind);
        }
    }
}

struct Outlet {
    publisher: Publisher,
    unlisted: BTreeSet<Kind>,
    has_published: bool,
}

impl Outlet {
    fn new(publisher: Publisher, unlisted: BTreeSet<Kind>) -> Self {
        Self {
            publisher,
            unlisted,
            has_published: false,
        }
    }

    /// Holds all back until every kind is listed: a headless Service without
    /// its slices would be denied.
    fn publish(&mut self, take_changes: impl FnOnce() -> ChangeSet, observed: Instant) {
        if self.unlisted.is_empty() {
            let changes = take_changes();
            if !std::mem::replace(&mut self.has_published, true) || !changes.is_empty() {
                self.publisher.publish(changes, observed);
            }
        }
    }
}

struct Indexer {
    kind: Kind,
    purposes: Vec<Purpose>,
    config: Arc<Config>,
    shared: Arc<Mutex<Shared>>,
    listings: Vec<Listing>,
    newest: u64,
    newest_staged: u64,
    staged: u64,
    has_listed: bool,
    first_list: Option<Awaited>,
    freshness: Freshness,
    metrics: SourceMetrics,
    all_metrics: Arc<Metrics>,
}

impl Handler for Indexer {
    fn begin_list(&mut self) {
        let listing = |purpose: &Purpose| Listing::new((self.kind, *purpose));
        self.listings = self.purposes.iter().map(listing).collect();
        self.newest_staged = 0;
    }

    fn stage(&mut self, metadata: &Metadata, encoded: Encoded<'_>) {
        self.newest_staged = self.newest_staged.max(number(&metadata.resource_version));
        let mut listings = std::mem::take(&mut self.listings);
        for listing in &mut listings {
            if let Some(object) = self.reduce(listing.table, metadata, encoded) {
                (self.shared().index).stage(listing, self.kind.key(metadata), object);
            }
        }
        self.listings = listings;
        // A relist is in no hurry, so queries that wait for this core go first.
        self.staged += 1;
        if self.has_listed && self.staged.is_multiple_of(OBJECTS_IN_A_TURN) {
            std::thread::yield_now();
        }
    }

    fn commit(&mut self, version: &str) {
        let (_awaited, listings) = (self.first_list.take(), std::mem::take(&mut self.listings));
        let is_relist = std::mem::replace(&mut self.has_listed, true);
        let mut shared = self.shared();
        let differences = listings.into_iter().map(|l| shared.index.commit(l)).max();
        if is_relist {
            (self.metrics.corrections).inc_by(differences.unwrap_or(0) as u64);
        }
        shared.mark_listed(self.kind);
        shared.publish(Instant::now());
        drop(shared);
        // There is no version where there was nothing to list.
        if !version.is_empty() {
            // What a relist finds may be a deletion, of which no object shows the version.
            let newest = match (is_relist, differences) {
                (false, _) => self.newest_staged,
                (true, Some(0)) => self.newest.min(number(version)),
                (true, _) => number(version),
            };
            self.set_mark(newest, number(version));
            self.metrics.listings.inc();
            sys::release_free_memory();
        }
    }

    fn apply(&mut self, metadata: &Metadata, encoded: Option<Encoded<'_>>) {
        let (observed, key) = (Instant::now(), self.kind.key(metadata));
        let mut shared = self.shared();
        for table in self.purposes.iter().map(|purpose| (self.kind, *purpose)) {
            let object = encoded.and_then(|encoded| self.reduce(table, metadata, encoded));
            if let (Some(Object::Cluster(cluster::Object::Slice { service, .. })), Some(slice)) =
                (&object, encoded)
            {
                self.observe_programming(&shared.index, service, slice);
            }
            shared.index.set(table, key.clone(), object);
        }
        shared.publish(observed);
        drop(shared);
        let version = number(&metadata.resource_version);
        self.set_mark(version, version);
    }

    fn recover(&mut self) {
        if self.metrics.recover() {
            tracing::info!("watching {} again", self.resource());
        }
        self.freshness.set_current(self.resource());
    }

    fn fail(&mut self, failure: &ApiError, last_heard: Instant) {
        self.metrics.fail(last_heard, failure);
        // Anyone may install the Gateway API, and that must not hold up the zones.
        if self.kind.resource().0 == gateway::GROUP && failure.is_forbidden() {
            let resource = self.resource();
            tracing::warn!("cannot watch {resource}: {failure}; or give --watch-gateways=false");
            self.freshness.set_current(resource);
            if !self.has_listed {
                self.begin_list();
                self.commit("");
            }
            return;
        }
        tracing::warn!("cannot watch {}: {failure}", self.resource());
        self.freshness
            .set_stale(self.resource(), last_heard.elapsed());
        if let Some(first_list) = &self.first_list {
            first_list.explain(failure.to_string());
        }
    }
}

impl Indexer {
    /// The slice controller notes when the change to a pod or Service was made.
    fn observe_programming(&self, index: &Index, service: &str, slice: Encoded<'_>) -> Option<()> {
        let annotations = slice.decode::<Annotated>().ok()?.metadata.annotations;
        let text = annotations.get("endpoints.kubernetes.io/last-change-trigger-time")?;
        let delay = humantime::parse_rfc3339(text).ok()?.elapsed().ok()?;
        let kind = match index.is_headless(service)? {
            true => "headless_with_selector",
            false => "cluster_ip",
        };
        let histogram = (self.all_metrics.programming).get_or_create(&[("service_kind", kind)]);
        histogram.observe(delay.as_secs_f64());
        Some(())
    }

    /// An object that is not valid costs only its own names.
    fn reduce(&self, table: Table, metadata: &Metadata, encoded: Encoded<'_>) -> Option<Object> {
        index::reduce(&self.config, table, metadata, encoded).unwrap_or_else(|fault| {
            let (kind, key) = (self.kind, self.kind.key(metadata));
            tracing::error!("{kind:?} {key:?} is not served: {fault}");
            self.metrics.rejected.inc();
            None
        })
    }

    fn set_mark(&mut self, newest: u64, reached: u64) {
        self.newest = newest;
        (self.freshness).set_mark(self.resource(), Mark { newest, reached });
    }

    fn resource(&self) -> &'static str {
        self.kind.resource().1
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        // A watch that panicked has already failed /health.
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The versions of one resource are numbers that rise.
fn number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

/// About a tenth of a millisecond of work.
const OBJECTS_IN_A_TURN: u64 = 8;
