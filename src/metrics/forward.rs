//! The counters of forwarding that are not touched on a cache hit.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::export::{Labelled, TIME_BUCKETS, register};
use crate::wire::Rcode;

/// The metrics of the cache and of all upstreams.
pub struct ForwardMetrics {
    /// Queries sent while no upstream was healthy.
    pub all_down: Counter,
    pub cache_evictions: Counter,
    pub(super) cache_entries: Labelled<Gauge>,
    cache_bytes: Gauge,
    pub(super) durations: ByUpstreamAndRcode<Histogram>,
    pub(super) failed_probes: ByUpstream<Counter>,
    healthy: ByUpstream<Gauge>,
}

type ByUpstream<M> = Family<[(&'static str, String); 1], M>;
type ByUpstreamAndRcode<M> = Family<[(&'static str, String); 2], M>;

impl ForwardMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let durations = ByUpstreamAndRcode::new_with_constructor(|| Histogram::new(TIME_BUCKETS));
        registry.register(
            "upstream_duration_seconds",
            "Time to an upstream's reply",
            durations.clone(),
        );

        Self {
            durations,
            all_down: register(
                registry,
                "forward_all_down",
                "Queries sent while no upstream was healthy",
            ),
            cache_evictions: register(registry, "cache_evictions", "Replies dropped to make room"),
            cache_entries: register(registry, "cache_entries", "Cached replies"),
            cache_bytes: register(registry, "cache_bytes", "Memory that cached replies take"),
            failed_probes: register(
                registry,
                "upstream_probe_failures",
                "Health probes that failed",
            ),
            healthy: register(
                registry,
                "upstream_healthy",
                "0 while an upstream is down or loops",
            ),
        }
    }

    /// The series of the upstream whose address is `to`.
    pub fn upstream(&self, to: String) -> UpstreamMetrics {
        let labels = [("to", to.clone())];
        UpstreamMetrics {
            failed_probes: self.failed_probes.get_or_create_owned(&labels),
            to,
            durations: self.durations.clone(),
        }
    }

    /// Takes each upstream's address, and whether it is healthy. The gauge of one that
    /// is no longer listed goes, so that no alert outlives it.
    pub fn set_health(&self, upstreams: Vec<(String, bool)>) {
        self.healthy.clear();
        for (to, is_healthy) in upstreams {
            let gauge = self.healthy.get_or_create(&[("to", to)]);
            gauge.set(is_healthy.into());
        }
    }

    /// Takes the numbers of cached answers and denials, and the memory of both.
    pub fn set_cache_size(&self, positive: usize, negative: usize, bytes: u64) {
        for (kind, count) in [("success", positive), ("denial", negative)] {
            let gauge = self.cache_entries.get_or_create(&[("type", kind)]);
            gauge.set(count as i64);
        }
        self.cache_bytes.set(bytes as i64);
    }
}

/// The metrics of one upstream.
pub struct UpstreamMetrics {
    pub failed_probes: Counter,
    to: String,
    durations: ByUpstreamAndRcode<Histogram>,
}

impl UpstreamMetrics {
    /// Records a reply, and how long it took.
    pub fn observe(&self, rcode: Rcode, duration: Duration) {
        let labels = [("to", self.to.clone()), ("rcode", rcode.name().to_owned())];
        let histogram = self.durations.get_or_create(&labels);
        histogram.observe(duration.as_secs_f64());
    }
}
