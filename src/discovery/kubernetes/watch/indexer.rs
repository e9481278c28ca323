//! Puts the lists and events of one kind into the index, and reports how its watch fares.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::shared::SharedIndex;
use crate::apiserver::shapes::{Annotated, Metadata};
use crate::apiserver::{ApiError, Encoded, Handler};
use crate::config::KubernetesSettings;
use crate::discovery::kubernetes::cluster::ClusterObject;
use crate::discovery::kubernetes::index::{Index, StagedList};
use crate::discovery::kubernetes::kinds;
use crate::discovery::kubernetes::object::{ObjectId, RawObject, key_of};
use crate::discovery::kubernetes::reading::{Kept, Reading};
use crate::health::freshness::{Freshness, Mark};
use crate::health::lifecycle::{Awaited, Lifecycle};
use crate::metrics::{Metrics, SourceMetrics};
use crate::record::{Kind, ObjectKey, Role};
use crate::sys;

/// The handler of one kind's watch.
pub struct Indexer {
    kind: Kind,
    /// The kind's name in logs and metrics, such as `services`.
    resource: &'static str,
    roles: Vec<Role>,
    settings: Arc<KubernetesSettings>,
    shared: Arc<Mutex<SharedIndex>>,
    list: ListInProgress,
    has_listed: bool,
    /// The resource version of the latest change that the index has seen.
    newest_version: u64,
    /// Holds up readiness until it is dropped.
    first_list: Option<Awaited>,
    freshness: Freshness,
    source_metrics: SourceMetrics,
    metrics: Arc<Metrics>,
}

#[derive(Default)]
struct ListInProgress {
    /// One for each of the kind's roles, in their order.
    staged: Vec<StagedList>,
    object_count: u64,
    /// The highest resource version among the objects so far.
    newest_version: u64,
}

impl Handler for Indexer {
    fn begin_list(&mut self) {
        let empty_list = |role: &Role| StagedList::new(*role, self.kind);
        self.list = ListInProgress {
            staged: self.roles.iter().map(empty_list).collect(),
            ..ListInProgress::default()
        };
    }

    fn stage(&mut self, metadata: &Metadata, encoded: Encoded<'_>) {
        let readings = self.read(metadata, encoded);
        let shared = lock(&self.shared);
        for (position, (id, reading)) in readings.into_iter().enumerate() {
            self.count_if_newly_skipped(&shared.index, &id, &reading);
            let staged = &mut self.list.staged[position];
            shared.index.stage(staged, id.key, reading);
        }
        drop(shared);

        let list = &mut self.list;
        let version = version_number(&metadata.resource_version);
        list.newest_version = list.newest_version.max(version);
        list.object_count += 1;
        // A relist is in no hurry, so queries that wait for this core go first.
        if self.has_listed && list.object_count.is_multiple_of(OBJECTS_IN_A_TURN) {
            std::thread::yield_now();
        }
    }

    fn commit(&mut self, version: &str) {
        let list = mem::take(&mut self.list);
        let is_relist = self.has_listed;
        let differences = self.commit_lists(list.staged);
        if is_relist {
            self.source_metrics.corrections.inc_by(differences as u64);
        }

        // There is no version where there was nothing to list.
        if !version.is_empty() {
            let reached = version_number(version);
            let newest = if !is_relist {
                list.newest_version
            } else if differences == 0 {
                self.newest_version.min(reached)
            } else {
                // A difference may be a deletion, of which no object shows the version.
                reached
            };
            self.set_mark(Mark { newest, reached });
            self.source_metrics.listings.inc();
            sys::release_free_memory();
        }
        self.has_listed = true;
        self.first_list = None;
    }

    fn apply(&mut self, metadata: &Metadata, encoded: Option<Encoded<'_>>) {
        let observed = Instant::now();
        let mut shared = lock(&self.shared);
        match encoded {
            Some(encoded) => self.set(&mut shared.index, metadata, encoded),
            None => self.remove(&mut shared.index, metadata),
        }
        shared.publish(observed);
        drop(shared);

        let version = version_number(&metadata.resource_version);
        self.set_mark(Mark {
            newest: version,
            reached: version,
        });
    }

    fn recover(&mut self) {
        if self.source_metrics.recover() {
            tracing::info!("watching {} again", self.resource);
        }
        self.freshness.set_current(self.resource);
    }

    fn fail(&mut self, error: &ApiError, last_heard: Instant) {
        let resource = self.resource;
        self.source_metrics.fail(last_heard, error);

        // Anyone may install the Gateway API, and that must not hold up the zones.
        if kinds::is_gateway_api(self.kind) && error.is_forbidden() {
            tracing::warn!("cannot watch {resource}: {error}; or give --watch-gateways=false");
            self.freshness.set_current(resource);
            if !self.has_listed {
                self.begin_list();
                self.commit("");
            }
            return;
        }

        tracing::warn!("cannot watch {resource}: {error}");
        self.freshness.set_stale(resource, last_heard.elapsed());
        if let Some(first_list) = &self.first_list {
            first_list.explain(error.to_string());
        }
    }
}

impl Indexer {
    pub fn new(
        kind: Kind,
        settings: &Arc<KubernetesSettings>,
        shared: &Arc<Mutex<SharedIndex>>,
        freshness: &Freshness,
        metrics: &Arc<Metrics>,
    ) -> Self {
        let resource = kinds::resource(kind);
        Self {
            kind,
            resource,
            roles: kinds::roles(settings, kind),
            settings: Arc::clone(settings),
            shared: Arc::clone(shared),
            list: ListInProgress::default(),
            has_listed: false,
            newest_version: 0,
            first_list: None,
            freshness: freshness.clone(),
            source_metrics: metrics.source(resource),
            metrics: Arc::clone(metrics),
        }
    }

    /// Keeps the server from being ready until this kind has been listed.
    pub fn hold_readiness(&mut self, lifecycle: &Lifecycle) {
        let what = format!("the first list of {}", self.resource);
        self.first_list = Some(lifecycle.wait_for(what));
    }

    fn read(&self, metadata: &Metadata, encoded: Encoded<'_>) -> Vec<(ObjectId, Reading)> {
        let object = RawObject::new(self.kind, metadata, encoded);
        Reading::all(&self.settings, &self.roles, &object)
    }

    fn set(&self, index: &mut Index, metadata: &Metadata, encoded: Encoded<'_>) {
        for (id, reading) in self.read(metadata, encoded) {
            if let Some(Kept::Cluster(ClusterObject::Slice(slice))) = &reading.kept {
                self.observe_programming(index, &slice.service, encoded);
            }
            self.count_if_newly_skipped(index, &id, &reading);
            index.set(id, reading);
        }
    }

    fn remove(&self, index: &mut Index, metadata: &Metadata) {
        let key = key_of(self.kind, metadata);
        for &role in &self.roles {
            let id = ObjectId {
                role,
                kind: self.kind,
                key: key.clone(),
            };
            index.set(id, Reading::default());
        }
    }

    /// Swaps complete lists in, and publishes. Returns how many objects differed.
    fn commit_lists(&self, lists: Vec<StagedList>) -> usize {
        let mut shared = lock(&self.shared);
        // The lists hold the same objects in different roles, so their counts do not add up.
        let mut differences = 0;
        for list in lists {
            differences = differences.max(shared.index.commit(list));
        }
        shared.mark_listed(self.kind);
        shared.publish(Instant::now());
        differences
    }

    /// A bad object is counted once, not at each relist or change of its status.
    fn count_if_newly_skipped(&self, index: &Index, id: &ObjectId, reading: &Reading) {
        if reading.skip_cause().is_some() && *index.faults_of(id) != *reading.faults {
            self.source_metrics.rejected.inc();
        }
    }

    /// Measures how long a change to a pod or a Service took to arrive here, in `slice`.
    fn observe_programming(&self, index: &Index, service: &ObjectKey, slice: Encoded<'_>) {
        let service_kind = match index.is_headless(service) {
            Some(true) => "headless_with_selector",
            Some(false) => "cluster_ip",
            None => return,
        };
        if let Some(delay) = time_since_trigger(slice) {
            let labels = [("service_kind", service_kind)];
            let histogram = self.metrics.programming.get_or_create(&labels);
            histogram.observe(delay.as_secs_f64());
        }
    }

    fn set_mark(&mut self, mark: Mark) {
        self.newest_version = mark.newest;
        self.freshness.set_mark(self.resource, mark);
    }
}

fn lock(shared: &Mutex<SharedIndex>) -> MutexGuard<'_, SharedIndex> {
    // A watch that panicked has already failed /health.
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The slice controller notes in each slice when the change behind it was made.
fn time_since_trigger(slice: Encoded<'_>) -> Option<Duration> {
    let annotations = slice.decode::<Annotated>().ok()?.metadata.annotations;
    let triggered = humantime::parse_rfc3339(annotations.get(TRIGGER_TIME)?).ok()?;
    triggered.elapsed().ok()
}

/// The versions of one resource are numbers that rise.
fn version_number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

const TRIGGER_TIME: &str = "endpoints.kubernetes.io/last-change-trigger-time";
/// About a tenth of a millisecond of work.
const OBJECTS_IN_A_TURN: u64 = 8;
