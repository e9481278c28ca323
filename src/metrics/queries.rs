//! Query counters. Each thread counts in its own cell, and a scrape adds them up.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use thread_local::ThreadLocal;

use super::coredns::Histograms;
use crate::wire::{Rcode, Transport, Type};

#[derive(Clone, Debug, Default)]
pub struct QueryCells(Arc<ThreadLocal<QueryCell>>);

impl QueryCells {
    /// The calling thread's cell. Do not keep it across an `await`.
    pub fn local(&self) -> &QueryCell {
        self.0.get_or_default()
    }

    /// All replies, and those that were SERVFAIL or REFUSED.
    pub fn totals(&self) -> [u64; 2] {
        let mut totals = [0; 2];
        for (transport, code) in
            (0..Transport::ALL.len()).flat_map(|t| (0..=RCODES.len()).map(move |r| (t, r)))
        {
            let count = self.sum(|cell| &cell.responses[transport][code]);
            totals[0] += count;
            if matches!(RCODES.get(code), Some(&(Rcode::SERVFAIL | Rcode::REFUSED))) {
                totals[1] += count;
            }
        }
        totals
    }

    pub(super) fn sum(&self, count: impl Fn(&QueryCell) -> &Count) -> u64 {
        self.0.iter().map(|cell| count(cell).0.load(Relaxed)).sum()
    }

    pub(super) fn cache_events(&self, event: CacheEvent) -> u64 {
        self.sum(|cell| &cell.cache[event as usize])
    }

    /// The counters that have the same names in CoreDNS.
    pub(super) fn encode_cache(&self, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let mut out = counter(encoder, "cache_hits", "Lookups that the cache answered.")?;
        for (kind, event) in [
            ("success", CacheEvent::PositiveHit),
            ("denial", CacheEvent::NegativeHit),
        ] {
            sample(&mut out, &[("type", kind)], self.cache_events(event))?;
        }
        for (name, help, event) in [
            (
                "cache_misses",
                "Lookups with no fresh entry.",
                CacheEvent::Miss,
            ),
            (
                "cache_served_stale",
                "Lookups that got an expired entry.",
                CacheEvent::Stale,
            ),
            (
                "cache_prefetch",
                "Entries refreshed before they expired.",
                CacheEvent::Prefetch,
            ),
        ] {
            total(encoder, name, help, self.cache_events(event))?;
        }
        Ok(())
    }
}

/// Aligned so that two threads never write to one cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct QueryCell {
    /// By transport, family and type. The last of the types is "other".
    pub(super) requests: [[[Count; TYPES.len() + 1]; 2]; Transport::ALL.len()],
    pub(super) responses: [[Count; RCODES.len() + 1]; Transport::ALL.len()],
    truncated: [Count; Transport::ALL.len()],
    dropped: [Count; DROPS.len()],
    cache: [Count; CacheEvent::Rejected as usize + 1],
    pub histograms: Histograms,
}

/// Why a packet got no reply.
#[derive(Clone, Copy, Debug)]
pub enum Dropped {
    NotAQuery,
    SendFailed,
}

#[derive(Clone, Copy, Debug)]
pub enum CacheEvent {
    PositiveHit,
    NegativeHit,
    Miss,
    Stale,
    Prefetch,
    /// A miss that found too many queries in flight.
    Rejected,
}

impl QueryCell {
    #[inline]
    pub fn count_request(&self, transport: Transport, client: IpAddr, qtype: Option<Type>) {
        self.requests[transport as usize][usize::from(client.is_ipv6())][type_index(qtype)].add(1);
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

    #[inline]
    pub fn count_cache(&self, event: CacheEvent) {
        self.cache[event as usize].add(1);
    }
}

#[derive(Debug, Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    /// Only the owning thread writes, so no locked instruction is needed.
    #[inline]
    pub(super) fn add(&self, amount: u64) {
        self.0.store(self.0.load(Relaxed) + amount, Relaxed);
    }
}

impl Collector for QueryCells {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        // The encrypted transports appear once they are used.
        let is_shown = |(t, _): &(usize, _)| {
            *t < 2 || (0..=RCODES.len()).any(|r| self.sum(|cell| &cell.responses[*t][r]) > 0)
        };
        let labels = Transport::ALL.map(|transport| ("proto", transport.name()));
        let transports: Vec<_> = labels.into_iter().enumerate().filter(is_shown).collect();

        let mut out = counter(&mut encoder, "dns_requests", "Queries received.")?;
        for &(t, proto) in &transports {
            for (f, family) in ["ipv4", "ipv6"].into_iter().enumerate() {
                for (q, qtype) in type_names() {
                    let labels = [proto, ("family", family), ("type", &qtype)];
                    sample(&mut out, &labels, self.sum(|cell| &cell.requests[t][f][q]))?;
                }
            }
        }

        let mut out = counter(&mut encoder, "dns_responses", "Replies written.")?;
        for &(t, proto) in &transports {
            for (r, rcode) in rcode_names() {
                let labels = [proto, ("rcode", rcode)];
                sample(&mut out, &labels, self.sum(|cell| &cell.responses[t][r]))?;
            }
        }

        let mut out = counter(&mut encoder, "dns_truncated", "Replies with TC set.")?;
        for &(t, proto) in &transports {
            sample(&mut out, &[proto], self.sum(|cell| &cell.truncated[t]))?;
        }

        let mut out = counter(&mut encoder, "dns_dropped", "Packets that got no reply.")?;
        for (d, reason) in DROPS.into_iter().enumerate() {
            sample(
                &mut out,
                &[("reason", reason)],
                self.sum(|cell| &cell.dropped[d]),
            )?;
        }

        let (help, rejected) = (
            "Lookups past the in-flight limit.",
            self.cache_events(CacheEvent::Rejected),
        );
        total(&mut encoder, "forward_rejected", help, rejected)?;
        self.encode_cache(&mut encoder)
    }
}

#[inline]
pub(super) fn type_index(qtype: Option<Type>) -> usize {
    let known = TYPES.iter().position(|known| Some(*known) == qtype);
    known.unwrap_or(TYPES.len())
}

pub(super) fn type_names() -> impl Iterator<Item = (usize, String)> {
    TYPES
        .iter()
        .map(Type::to_string)
        .chain(["other".to_owned()])
        .enumerate()
}

pub(super) fn rcode_names() -> impl Iterator<Item = (usize, &'static str)> {
    RCODES
        .into_iter()
        .map(Rcode::name)
        .chain(["other"])
        .enumerate()
}

pub(super) fn counter<'e>(
    encoder: &'e mut DescriptorEncoder<'_>,
    name: &'static str,
    help: &str,
) -> Result<MetricEncoder<'e>, fmt::Error> {
    encoder.encode_descriptor(name, help, None, MetricType::Counter)
}

/// A counter with no labels of its own.
pub(super) fn total(
    encoder: &mut DescriptorEncoder<'_>,
    name: &'static str,
    help: &str,
    value: u64,
) -> fmt::Result {
    counter(encoder, name, help)?.encode_counter::<NoLabelSet, u64, u64>(&value, None)
}

pub(super) fn sample<const N: usize>(
    encoder: &mut MetricEncoder<'_>,
    labels: &[(&str, &str); N],
    value: u64,
) -> fmt::Result {
    (encoder.encode_family(labels)?).encode_counter::<NoLabelSet, u64, u64>(&value, None)
}

/// In the order of the enum.
const DROPS: [&str; 2] = ["not_a_query", "send_failed"];

pub(super) const TYPES: [Type; 11] = [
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
const RCODES: [Rcode; 8] = [
    Rcode::NOERROR,
    Rcode::NXDOMAIN,
    Rcode::SERVFAIL,
    Rcode::REFUSED,
    Rcode::FORMERR,
    Rcode::NOTIMP,
    Rcode::NOTAUTH,
    Rcode::BADVERS,
];
