//! The same figures under CoreDNS's names, so that dashboards and alerts carry over.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::queries::{
    CacheEvent, Count, QueryCell, QueryCells, TYPES, counter, rcode_names, sample, total,
    type_index, type_names,
};
use super::{Metrics, TIME_BUCKETS};
use crate::wire::{Transport, Type};

/// Filled only when these metrics are on, since they cost a clock read a query.
#[derive(Debug, Default)]
pub struct Histograms {
    /// In nanoseconds, by type.
    durations: [Buckets; TYPES.len() + 1],
    /// Of requests and of responses, over UDP and otherwise.
    sizes: [[Buckets; 2]; 2],
}

#[derive(Debug, Default)]
struct Buckets {
    counts: [Count; TIME_BUCKETS.len() + 1],
    sum: Count,
}

impl Histograms {
    pub fn observe(
        &self,
        transport: Transport,
        qtype: Option<Type>,
        time: Duration,
        sizes: [usize; 2],
    ) {
        let buckets = &self.durations[type_index(qtype)];
        buckets.counts[TIME_BUCKETS.partition_point(|top| *top < time.as_secs_f64())].add(1);
        buckets.sum.add(time.as_nanos() as u64);
        for (by_transport, size) in self.sizes.iter().zip(sizes) {
            let buckets = &by_transport[usize::from(transport != Transport::Udp)];
            buckets.counts[SIZE_BUCKETS.partition_point(|top| *top < size as f64)].add(1);
            buckets.sum.add(size as u64);
        }
    }
}

/// `server` is the value of the label of that name, such as `dns://:53`.
pub(super) fn register(root: &mut Registry, metrics: &Metrics, server: String) {
    let registry = root.sub_registry_with_prefix("coredns");
    let forward = &metrics.forward;
    registry.register("build_info", "Always 1", metrics.build.clone());
    registry.register("panics", "Panics", metrics.panics.clone());
    let help = "Time from a pod's change to its event";
    registry.register(
        "kubernetes_dns_programming_duration_seconds",
        help,
        metrics.programming.clone(),
    );
    let help = "Queries sent while no upstream was healthy";
    registry.register("forward_healthcheck_broken", help, forward.all_down.clone());
    registry.register_collector(Box::new(Rejections(metrics.queries.clone())));

    let proxy = registry.sub_registry_with_label(("proxy_name".into(), "forward".into()));
    proxy.register(
        "proxy_request_duration_seconds",
        "Time to an upstream's reply",
        forward.durations.clone(),
    );
    proxy.register(
        "proxy_healthcheck_failures",
        "Health probes that failed",
        forward.failed_probes.clone(),
    );

    let served = registry.sub_registry_with_label(("server".into(), Cow::Owned(server)));
    served.register(
        "cache_entries",
        "Cached replies",
        forward.cache_entries.clone(),
    );
    served.register_collector(Box::new(Queries(metrics.queries.clone())));
}

#[derive(Debug)]
struct Rejections(QueryCells);

impl Collector for Rejections {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (help, value) = (
            "Lookups past the in-flight limit.",
            self.0.cache_events(CacheEvent::Rejected),
        );
        total(&mut encoder, "forward_max_concurrent_rejects", help, value)
    }
}

#[derive(Debug)]
struct Queries(QueryCells);

impl Collector for Queries {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        // The usual Corefile has one server block, for the root.
        const ZONE: (&str, &str) = ("zone", ".");
        let cells = &self.0;
        let transports = [("udp", 0..1), ("tcp", 1..Transport::ALL.len())];

        let mut out = counter(&mut encoder, "dns_requests", "Queries received.")?;
        for (proto, range) in &transports {
            for (f, family) in ["1", "2"].into_iter().enumerate() {
                for (q, qtype) in type_names() {
                    let value = range
                        .clone()
                        .map(|t| cells.sum(|c| &c.requests[t][f][q]))
                        .sum();
                    sample(
                        &mut out,
                        &[ZONE, ("proto", proto), ("family", family), ("type", &qtype)],
                        value,
                    )?;
                }
            }
        }

        let mut out = counter(&mut encoder, "dns_responses", "Replies written.")?;
        for (r, rcode) in rcode_names() {
            let value = (0..Transport::ALL.len())
                .map(|t| cells.sum(|c| &c.responses[t][r]))
                .sum();
            sample(
                &mut out,
                &[ZONE, ("rcode", rcode), ("plugin", "rollcall")],
                value,
            )?;
        }

        let (name, help) = ("dns_request_duration_seconds", "Time to a reply.");
        let mut out = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (q, qtype) in type_names() {
            let labels = [ZONE, ("type", &qtype)];
            self.histogram(out.encode_family(&labels)?, &TIME_BUCKETS, 1e-9, |c| {
                &c.histograms.durations[q]
            })?;
        }

        for (d, name) in ["dns_request_size_bytes", "dns_response_size_bytes"]
            .into_iter()
            .enumerate()
        {
            let mut out = encoder.encode_descriptor(
                name,
                "Sizes of messages.",
                None,
                MetricType::Histogram,
            )?;
            for (t, (proto, _)) in transports.iter().enumerate() {
                let labels = [ZONE, ("proto", proto)];
                self.histogram(out.encode_family(&labels)?, &SIZE_BUCKETS, 1.0, |c| {
                    &c.histograms.sizes[d][t]
                })?;
            }
        }

        let lookups = [
            CacheEvent::PositiveHit,
            CacheEvent::NegativeHit,
            CacheEvent::Miss,
        ];
        let lookups = lookups.map(|event| cells.cache_events(event)).iter().sum();
        total(
            &mut encoder,
            "cache_requests",
            "Lookups in the cache.",
            lookups,
        )?;
        cells.encode_cache(&mut encoder)
    }
}

impl Queries {
    fn histogram(
        &self,
        mut encoder: MetricEncoder<'_>,
        tops: &[f64],
        unit: f64,
        buckets: impl Fn(&QueryCell) -> &Buckets,
    ) -> fmt::Result {
        let tops = tops.iter().copied().chain([f64::INFINITY]).enumerate();
        let counts: Vec<(f64, u64)> = tops
            .map(|(i, top)| (top, self.0.sum(|c| &buckets(c).counts[i])))
            .collect();
        let sum = self.0.sum(|cell| &buckets(cell).sum) as f64 * unit;
        encoder.encode_histogram::<NoLabelSet>(sum, counts.iter().map(|c| c.1).sum(), &counts, None)
    }
}

/// CoreDNS's own bounds, so that series from both servers add up.
const SIZE_BUCKETS: [f64; 14] = [
    0.0, 100.0, 200.0, 300.0, 400.0, 511.0, 1023.0, 2047.0, 4095.0, 8291.0, 16e3, 32e3, 48e3, 64e3,
];
