//! The counters of forwarding that are not touched on a cache hit.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::{Labelled, TIME_BUCKETS, add};
use crate::wire::Rcode;

type ByUpstream<M> = Family<[(&'static str, String); 1], M>;
type Durations = Family<[(&'static str, String); 2], Histogram>;

pub struct ForwardMetrics {
    pub all_down: Counter,
    pub cache_evictions: Counter,
    pub(super) cache_entries: Labelled<Gauge>,
    cache_bytes: Gauge,
    pub(super) durations: Durations,
    pub(super) failed_probes: ByUpstream<Counter>,
    healthy: ByUpstream<Gauge>,
}

pub struct UpstreamMetrics {
    pub failed_probes: Counter,
    to: String,
    durations: Durations,
}

impl ForwardMetrics {
    pub(super) fn new(r: &mut Registry) -> Self {
        let durations = Durations::new_with_constructor(|| Histogram::new(TIME_BUCKETS));
        r.register(
            "upstream_duration_seconds",
            "Time to an upstream's reply",
            durations.clone(),
        );
        Self {
            durations,
            all_down: add(
                r,
                "forward_all_down",
                "Queries sent while no upstream was healthy",
            ),
            cache_evictions: add(r, "cache_evictions", "Replies dropped to make room"),
            cache_entries: add(r, "cache_entries", "Cached replies"),
            cache_bytes: add(r, "cache_bytes", "Memory that cached replies take"),
            failed_probes: add(r, "upstream_probe_failures", "Health probes that failed"),
            healthy: add(
                r,
                "upstream_healthy",
                "0 while an upstream is down or loops",
            ),
        }
    }

    pub fn upstream(&self, to: String) -> UpstreamMetrics {
        let labels = [("to", to.clone())];
        UpstreamMetrics {
            failed_probes: self.failed_probes.get_or_create_owned(&labels),
            to,
            durations: self.durations.clone(),
        }
    }

    /// The gauge of an upstream that has left goes too, so that no alert outlives it.
    pub fn set_health(&self, upstreams: Vec<(String, bool)>) {
        self.healthy.clear();
        for (to, is_healthy) in upstreams {
            self.healthy
                .get_or_create(&[("to", to)])
                .set(is_healthy.into());
        }
    }

    pub fn set_cache_size(&self, positive: usize, negative: usize, bytes: u64) {
        for (kind, count) in [("success", positive), ("denial", negative)] {
            self.cache_entries
                .get_or_create(&[("type", kind)])
                .set(count as i64);
        }
        self.cache_bytes.set(bytes as i64);
    }
}

impl UpstreamMetrics {
    pub fn observe(&self, rcode: Rcode, duration: Duration) {
        let labels = [("to", self.to.clone()), ("rcode", rcode.name().to_owned())];
        self.durations
            .get_or_create(&labels)
            .observe(duration.as_secs_f64());
    }
}
