//! Query counters. Each thread counts in its own cell, and a scrape adds them up.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use thread_local::ThreadLocal;

use crate::wire::{Rcode, Transport, Type};

#[derive(Clone, Debug, Default)]
pub struct QueryCells(Arc<ThreadLocal<QueryCell>>);

impl QueryCells {
    /// The calling thread's cell. Do not keep it across an `await`.
    pub fn local(&self) -> &QueryCell {
        self.0.get_or_default()
    }

    fn sum(&self, count: impl Fn(&QueryCell) -> &Count) -> u64 {
        self.0.iter().map(|cell| count(cell).0.load(Relaxed)).sum()
    }
}

/// Aligned so that two threads never write to one cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct QueryCell {
    /// By transport, family and type. The last of the types is "other".
    requests: [[[Count; TYPES.len() + 1]; 2]; TRANSPORTS.len()],
    responses: [[Count; RCODES.len() + 1]; TRANSPORTS.len()],
    truncated: [Count; TRANSPORTS.len()],
    dropped: [Count; DROPS.len()],
}

/// Why a packet got no reply.
#[derive(Clone, Copy, Debug)]
pub enum Dropped {
    NotAQuery,
    SendFailed,
}

impl QueryCell {
    #[inline]
    pub fn count_request(&self, transport: Transport, client: SocketAddr, qtype: Option<Type>) {
        let family = usize::from(client.ip().to_canonical().is_ipv6());
        let known = TYPES.iter().position(|known| Some(*known) == qtype);
        self.requests[transport as usize][family][known.unwrap_or(TYPES.len())].add(1);
    }

    #[inline]
    pub fn count_response(&self, transport: Transport, rcode: Rcode, truncated: bool) {
        let known = RCODES.iter().position(|known| *known == rcode);
        self.responses[transport as usize][known.unwrap_or(RCODES.len())].add(1);
        self.truncated[transport as usize].add(truncated.into());
    }

    pub fn count_dropped(&self, reason: Dropped, packets: usize) {
        self.dropped[reason as usize].add(packets as u64);
    }
}

#[derive(Debug, Default)]
struct Count(AtomicU64);

impl Count {
    /// Only the owning thread writes, so no locked instruction is needed.
    #[inline]
    fn add(&self, amount: u64) {
        self.0.store(self.0.load(Relaxed) + amount, Relaxed);
    }
}

impl Collector for QueryCells {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let transports = || TRANSPORTS.iter().map(|t| ("proto", t.name())).enumerate();

        let mut out = counter(&mut encoder, "dns_requests", "Queries received.")?;
        let types = TYPES.map(|qtype| qtype.to_string());
        for (t, proto) in transports() {
            for (f, family) in ["ipv4", "ipv6"].into_iter().enumerate() {
                for (q, qtype) in types
                    .iter()
                    .map(String::as_str)
                    .chain(["other"])
                    .enumerate()
                {
                    let labels = [proto, ("family", family), ("type", qtype)];
                    sample(&mut out, &labels, self.sum(|cell| &cell.requests[t][f][q]))?;
                }
            }
        }

        let mut out = counter(&mut encoder, "dns_responses", "Replies written.")?;
        for (t, proto) in transports() {
            for (r, rcode) in RCODES.map(Rcode::name).iter().chain(&["other"]).enumerate() {
                let labels = [proto, ("rcode", rcode)];
                sample(&mut out, &labels, self.sum(|cell| &cell.responses[t][r]))?;
            }
        }

        let mut out = counter(&mut encoder, "dns_truncated", "Replies with TC set.")?;
        for (t, proto) in transports() {
            sample(&mut out, &[proto], self.sum(|cell| &cell.truncated[t]))?;
        }

        let mut out = counter(&mut encoder, "dns_dropped", "Packets that got no reply.")?;
        for (d, reason) in DROPS.into_iter().enumerate() {
            let labels = [("reason", reason)];
            sample(&mut out, &labels, self.sum(|cell| &cell.dropped[d]))?;
        }
        Ok(())
    }
}

fn counter<'e>(
    encoder: &'e mut DescriptorEncoder<'_>,
    name: &'static str,
    help: &str,
) -> Result<MetricEncoder<'e>, fmt::Error> {
    encoder.encode_descriptor(name, help, None, MetricType::Counter)
}

fn sample<const N: usize>(
    encoder: &mut MetricEncoder<'_>,
    labels: &[(&str, &str); N],
    value: u64,
) -> fmt::Result {
    (encoder.encode_family(labels)?).encode_counter::<NoLabelSet, u64, u64>(&value, None)
}

/// In the order of their enums.
const TRANSPORTS: [Transport; 2] = [Transport::Udp, Transport::Tcp];
const DROPS: [&str; 2] = ["not_a_query", "send_failed"];

const TYPES: [Type; 11] = [
    Type::A,
    Type::AAAA,
    Type::SRV,
    Type::PTR,
    Type::HTTPS,
    Type::TXT,
    Type::CNAME,
    Type::MX,
    Type::NS,
    Type::SOA,
    Type::ANY,
];
const RCODES: [Rcode; 7] = [
    Rcode::NOERROR,
    Rcode::NXDOMAIN,
    Rcode::SERVFAIL,
    Rcode::REFUSED,
    Rcode::FORMERR,
    Rcode::NOTIMP,
    Rcode::BADVERS,
];
