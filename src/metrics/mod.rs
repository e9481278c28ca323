//! Counters, and their text for Prometheus. No label takes its value from a query.

mod coredns;
mod forward;
mod queries;
mod refusals;
mod source;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub use forward::{ForwardMetrics, UpstreamMetrics};
pub use queries::{CacheEvent, Dropped, QueryCell, QueryCells};
pub use refusals::Refusals;
pub use source::SourceMetrics;

type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

pub struct Metrics {
    pub queries: QueryCells,
    pub tcp_connections: Gauge,
    pub tcp_evictions: Counter,
    pub tcp_timeouts: Counter,
    pub long_chains: Counter,
    pub names: Gauge,
    pub publishes: Counter,
    pub publish_delay: Histogram,
    pub ready: Gauge,
    pub lost_log_lines: Counter,
    pub panics: Counter,
    pub programming: Labelled<Histogram>,
    pub forward: ForwardMetrics,
    pub data_age: Gauge<f64, AtomicU64>,
    pub followers: Gauge,
    pub members: Gauge,
    pub gossip_bytes: Counter,
    refused: Labelled<Counter>,
    pub leader: Gauge,
    pub restart_needed: Gauge,
    sources: Mutex<BTreeMap<&'static str, SourceMetrics>>,
    mirror_writes: Labelled<Counter>,
    mirror_errors: Labelled<Counter>,
    mirror_failing: Labelled<Gauge>,
    build: Labelled<Gauge>,
    listings: Labelled<Counter>,
    corrections: Labelled<Counter>,
    source_errors: Labelled<Counter>,
    source_failing: Labelled<Gauge>,
    rejected: Labelled<Counter>,
    registry: Registry,
}

#[derive(Clone)]
pub struct MirrorMetrics {
    pub writes: Counter,
    pub errors: Counter,
    pub failing: Gauge,
}

impl Metrics {
    /// With `coredns_server`, CoreDNS's names are exported too, with that `server` label.
    pub fn new(coredns_server: Option<String>) -> Arc<Self> {
        let mut root = Registry::default();
        let r = root.sub_registry_with_prefix("rollcall");
        let queries = QueryCells::default();
        r.register_collector(Box::new(queries.clone()));
        let programming =
            Labelled::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 20)));
        r.register(
            "programming_duration_seconds",
            "Time from a pod's change to its event",
            programming.clone(),
        );
        let build: Labelled<Gauge> = add(r, "build_info", "Always 1; labels give the version");
        let version = [("version", env!("CARGO_PKG_VERSION"))];
        build.get_or_create(&version).set(1);
        let publish_delay = Histogram::new([1e-4, 2.5e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.1, 1.0]);
        let help = "Time from learning of a change to serving it";
        r.register("publish_delay_seconds", help, publish_delay.clone());
        let mut metrics = Self {
            queries,
            build,
            programming,
            forward: ForwardMetrics::new(r),
            panics: add(r, "panics", "Panics, each of which is a bug"),
            publish_delay,
            tcp_connections: add(r, "tcp_connections", "Open DNS connections"),
            tcp_evictions: add(r, "tcp_evictions", "Connections closed to make room"),
            tcp_timeouts: add(r, "tcp_timeouts", "Connections closed as idle or too slow"),
            long_chains: add(r, "dns_long_chains", "Queries that met too many CNAMEs"),
            names: add(r, "names", "Stored names; computed ones are not counted"),
            publishes: add(r, "publishes", "Snapshots published"),
            ready: add(r, "ready", "1 if /ready succeeds"),
            lost_log_lines: add(r, "lost_log_lines", "Log lines dropped as stderr was slow"),
            listings: add(r, "source_listings", "Complete listings or reloads"),
            corrections: add(
                r,
                "source_corrections",
                "Objects that a relist found changed",
            ),
            source_errors: add(r, "source_errors", "Failed requests or reloads"),
            source_failing: add(r, "source_failing", "1 while a source cannot be read"),
            rejected: add(r, "source_rejected", "Objects or lines skipped as invalid"),
            data_age: add(r, "data_age_seconds", "Time out of touch with the cluster"),
            followers: add(r, "feed_followers", "Followers being fed"),
            members: add(r, "gossip_members", "Live members, this one included"),
            gossip_bytes: add(r, "gossip_sent_bytes", "Bytes of gossip datagrams sent"),
            refused: add(r, "peers_refused", "Packets and connections turned away"),
            sources: Mutex::default(),
            restart_needed: add(
                r,
                "config_restart_needed",
                "1 while a changed setting waits for a restart",
            ),
            leader: add(
                r,
                "mirror_leader",
                "1 while this server writes the ConfigMap",
            ),
            mirror_writes: add(r, "mirror_writes", "Writes of a mirror"),
            mirror_errors: add(r, "mirror_errors", "Failed attempts to update a mirror"),
            mirror_failing: add(r, "mirror_failing", "1 while a mirror cannot be updated"),
            registry: Registry::default(),
        };
        if let Some(server) = coredns_server {
            coredns::register(&mut root, &metrics, server);
        }
        metrics.registry = root;
        Arc::new(metrics)
    }

    pub fn source(&self, name: &'static str) -> SourceMetrics {
        let (labels, mut sources) = (
            [("source", name)],
            self.sources.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let source = sources.entry(name).or_insert_with(|| SourceMetrics {
            fault: Arc::default(),
            listings: self.listings.get_or_create_owned(&labels),
            corrections: self.corrections.get_or_create_owned(&labels),
            errors: self.source_errors.get_or_create_owned(&labels),
            failing: self.source_failing.get_or_create_owned(&labels),
            rejected: self.rejected.get_or_create_owned(&labels),
        });
        source.clone()
    }

    pub fn sources(&self) -> BTreeMap<&'static str, SourceMetrics> {
        self.sources
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn refusals(&self, protocol: &'static str) -> Refusals {
        Refusals::new(self.refused.get_or_create_owned(&[("protocol", protocol)]))
    }

    pub fn mirror(&self, name: &'static str) -> MirrorMetrics {
        let labels = [("mirror", name)];
        MirrorMetrics {
            writes: self.mirror_writes.get_or_create_owned(&labels),
            errors: self.mirror_errors.get_or_create_owned(&labels),
            failing: self.mirror_failing.get_or_create_owned(&labels),
        }
    }

    /// All metrics, as OpenMetrics text.
    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

fn add<M>(registry: &mut Registry, name: &str, help: &str) -> M
where
    M: prometheus_client::registry::Metric + Clone + Default,
{
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// CoreDNS's own bounds, so that series from both servers add up.
const TIME_BUCKETS: [f64; 16] = [
    0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.128, 0.256, 0.512, 1.024,
    2.048, 4.096, 8.192,
];
