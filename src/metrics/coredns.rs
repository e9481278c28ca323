//! The same figures under CoreDNS's names, so that dashboards and alerts carry over.

use std::borrow::Cow;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::cells::{
    Buckets, CacheEvent, IpFamily, QueryCell, QueryCells, Sizes, rcode_slots, type_slots,
};
use super::export::{
    Labelled, SIZE_BUCKETS, TIME_BUCKETS, begin_counter, write_counter, write_sample,
};
use super::forward::ForwardMetrics;
use super::queries::{write_cache, write_rejected};
use crate::wire::Transport;

/// Those of rollcall's metrics that have a counterpart in CoreDNS.
pub struct CoreDnsAliases<'m> {
    pub build: &'m Labelled<Gauge>,
    pub panics: &'m Counter,
    pub programming: &'m Labelled<Histogram>,
    pub forward: &'m ForwardMetrics,
    pub queries: &'m QueryCells,
}

impl CoreDnsAliases<'_> {
    /// Adds each to `root` a second time. `server` is the value of the label of that
    /// name, such as `dns://:53`.
    pub fn register(self, root: &mut Registry, server: String) {
        let registry = root.sub_registry_with_prefix("coredns");
        registry.register("build_info", "Always 1", self.build.clone());
        registry.register("panics", "Panics", self.panics.clone());
        registry.register(
            "kubernetes_dns_programming_duration_seconds",
            "Time from a pod's change to its event",
            self.programming.clone(),
        );
        registry.register(
            "forward_healthcheck_broken",
            "Queries sent while no upstream was healthy",
            self.forward.all_down.clone(),
        );
        registry.register_collector(Box::new(RejectionCollector {
            cells: self.queries.clone(),
        }));

        let by_proxy = registry.sub_registry_with_label(("proxy_name".into(), "forward".into()));
        by_proxy.register(
            "proxy_request_duration_seconds",
            "Time to an upstream's reply",
            self.forward.durations.clone(),
        );
        by_proxy.register(
            "proxy_healthcheck_failures",
            "Health probes that failed",
            self.forward.failed_probes.clone(),
        );

        let by_server = registry.sub_registry_with_label(("server".into(), Cow::Owned(server)));
        by_server.register(
            "cache_entries",
            "Cached replies",
            self.forward.cache_entries.clone(),
        );
        by_server.register_collector(Box::new(ServerCollector {
            cells: self.queries.clone(),
        }));
    }
}

/// The one query counter that has no `server` label in CoreDNS.
#[derive(Debug)]
struct RejectionCollector {
    cells: QueryCells,
}

impl Collector for RejectionCollector {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        write_rejected(&mut encoder, "forward_max_concurrent_rejects", &self.cells)
    }
}

/// The query counters that have a `server` label in CoreDNS.
#[derive(Debug)]
struct ServerCollector {
    cells: QueryCells,
}

impl Collector for ServerCollector {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let encoder = &mut encoder;
        self.write_requests(encoder)?;
        self.write_responses(encoder)?;
        self.write_durations(encoder)?;
        self.write_sizes(encoder, "dns_request_size_bytes", |sizes| &sizes.requests)?;
        self.write_sizes(encoder, "dns_response_size_bytes", |sizes| &sizes.responses)?;

        let lookups = self.cells.cache_events(CacheEvent::PositiveHit)
            + self.cells.cache_events(CacheEvent::NegativeHit)
            + self.cells.cache_events(CacheEvent::Miss);
        write_counter(encoder, "cache_requests", "Lookups in the cache.", lookups)?;
        write_cache(encoder, &self.cells)
    }
}

impl ServerCollector {
    fn write_requests(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let mut counter = begin_counter(encoder, "dns_requests", "Queries received.")?;
        for proto in Proto::ALL {
            for (family, family_label) in [(IpFamily::V4, "1"), (IpFamily::V6, "2")] {
                for (slot, qtype) in type_slots() {
                    let labels = [
                        ZONE,
                        proto.label(),
                        ("family", family_label),
                        ("type", &qtype),
                    ];
                    write_sample(&mut counter, &labels, self.requests(proto, family, slot))?;
                }
            }
        }
        Ok(())
    }

    fn requests(&self, proto: Proto, family: IpFamily, type_slot: usize) -> u64 {
        let cells = &self.cells;
        Transport::ALL
            .into_iter()
            .filter(|transport| Proto::of(*transport) == proto)
            .map(|transport| cells.sum(|cell| &cell.over(transport).requests(family)[type_slot]))
            .sum()
    }

    fn write_responses(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let mut counter = begin_counter(encoder, "dns_responses", "Replies written.")?;
        for (slot, rcode) in rcode_slots() {
            let labels = [ZONE, ("rcode", rcode), ("plugin", "rollcall")];
            write_sample(&mut counter, &labels, self.cells.replies_in(slot))?;
        }
        Ok(())
    }

    fn write_durations(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        const SECONDS_PER_NANOSECOND: f64 = 1e-9;

        let name = "dns_request_duration_seconds";
        let help = "Time to a reply.";
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (slot, qtype) in type_slots() {
            let labels = [ZONE, ("type", &qtype)];
            let series = family.encode_family(&labels)?;
            self.write_histogram(series, &TIME_BUCKETS, SECONDS_PER_NANOSECOND, |cell| {
                &cell.durations[slot]
            })?;
        }
        Ok(())
    }

    fn write_sizes(
        &self,
        encoder: &mut DescriptorEncoder<'_>,
        name: &'static str,
        select: fn(&Sizes) -> &Buckets,
    ) -> fmt::Result {
        let help = "Sizes of messages.";
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for proto in Proto::ALL {
            let labels = [ZONE, proto.label()];
            let series = family.encode_family(&labels)?;
            self.write_histogram(series, &SIZE_BUCKETS, 1.0, |cell| match proto {
                Proto::Udp => select(&cell.udp_sizes),
                Proto::Tcp => select(&cell.stream_sizes),
            })?;
        }
        Ok(())
    }

    /// Adds up the buckets that `select` picks. Their sum is multiplied by `scale`, to
    /// bring it to the unit of `bounds`.
    fn write_histogram(
        &self,
        mut series: MetricEncoder<'_>,
        bounds: &[f64],
        scale: f64,
        select: impl Fn(&QueryCell) -> &Buckets,
    ) -> fmt::Result {
        let mut buckets = Vec::new();
        let mut observations = 0;
        for (index, &bound) in bounds.iter().chain(&[f64::INFINITY]).enumerate() {
            let count = self.cells.sum(|cell| &select(cell).counts[index]);
            buckets.push((bound, count));
            observations += count;
        }

        let sum = self.cells.sum(|cell| &select(cell).sum) as f64 * scale;
        series.encode_histogram::<NoLabelSet>(sum, observations, &buckets, None)
    }
}

/// The values of CoreDNS's `proto` label. The encrypted transports count as TCP.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Proto {
    Udp,
    Tcp,
}

impl Proto {
    const ALL: [Self; 2] = [Self::Udp, Self::Tcp];

    fn of(transport: Transport) -> Self {
        match transport {
            Transport::Udp => Self::Udp,
            _ => Self::Tcp,
        }
    }

    fn label(self) -> (&'static str, &'static str) {
        match self {
            Self::Udp => ("proto", "udp"),
            Self::Tcp => ("proto", "tcp"),
        }
    }
}

/// The usual Corefile has one server block, for the root.
const ZONE: (&str, &str) = ("zone", ".");
