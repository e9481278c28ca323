//! Short forms of prometheus-client's calls, and the bucket bounds that histograms share.

use std::fmt;

use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Metric, Registry};

/// A family of metrics with one label, whose values are known when compiling.
pub type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

/// Makes a metric that starts at zero, and adds it to `registry`.
pub fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// Writes the heading of a counter. Its samples follow, through [`write_sample`].
pub fn begin_counter<'e>(
    encoder: &'e mut DescriptorEncoder<'_>,
    name: &'static str,
    help: &str,
) -> Result<MetricEncoder<'e>, fmt::Error> {
    encoder.encode_descriptor(name, help, None, MetricType::Counter)
}

/// Writes the value that a counter has under `labels`.
pub fn write_sample<const N: usize>(
    counter: &mut MetricEncoder<'_>,
    labels: &[(&str, &str); N],
    value: u64,
) -> fmt::Result {
    let mut sample = counter.encode_family(labels)?;
    sample.encode_counter::<NoLabelSet, u64, u64>(&value, None)
}

/// Writes a whole counter that has no labels of its own.
pub fn write_counter(
    encoder: &mut DescriptorEncoder<'_>,
    name: &'static str,
    help: &str,
    value: u64,
) -> fmt::Result {
    let mut counter = begin_counter(encoder, name, help)?;
    counter.encode_counter::<NoLabelSet, u64, u64>(&value, None)
}

/// Upper bounds in seconds. They are CoreDNS's, so that series from both servers add up.
pub const TIME_BUCKETS: [f64; 16] = [
    0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.128, 0.256, 0.512, 1.024,
    2.048, 4.096, 8.192,
];

/// Upper bounds in bytes, which are also CoreDNS's.
pub const SIZE_BUCKETS: [f64; 14] = [
    0.0, 100.0, 200.0, 300.0, 400.0, 511.0, 1023.0, 2047.0, 4095.0, 8291.0, 16e3, 32e3, 48e3, 64e3,
];
