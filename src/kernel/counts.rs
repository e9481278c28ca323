//! Adds what the program has answered to the metrics and to `top`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use super::layout::{RCODES, Report, TYPES};
use super::parts::Parts;
use super::program::CountMaps;
use crate::metrics::BlockCounters;
use crate::policy::{Notes, Reports};
use crate::traffic::Exchange;
use crate::wire::Transport;

/// The program's counters, and how far they have been read.
pub struct Counts {
    maps: CountMaps,
    seen: [u64; 8],
}

impl Counts {
    pub fn new(maps: CountMaps) -> Self {
        Self { maps, seen: [0; 8] }
    }

    /// Takes all that has come since the last call.
    pub fn collect(&mut self, parts: &Parts) {
        self.collect_totals(parts);
        self.collect_reports(parts);
    }

    fn collect_totals(&mut self, parts: &Parts) {
        let Ok(of_each_cpu) = self.maps.counts.get(&0, 0) else {
            return;
        };
        let families: [IpAddr; 2] = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
        let settings = parts.live.load();
        for (index, seen) in self.seen.iter_mut().enumerate() {
            let total: u64 = of_each_cpu.iter().map(|counts| counts[index]).sum();
            let new = total - std::mem::replace(seen, total);

            let family = families[index / 4];
            let qtype = TYPES[index / 2 % 2];
            let rcode = RCODES[index % 2];
            parts
                .metrics
                .queries
                .local()
                .count_datagrams(family, qtype, rcode, new);
            if let Some(block) = block_of(parts, &settings.reports, family) {
                block.local().count_datagrams(family, qtype, rcode, new);
            }
            parts.metrics.kernel_answers.inc_by(new);
        }
    }

    fn collect_reports(&mut self, parts: &Parts) {
        let snapshot = parts.current.load_full();
        // A flood must not keep this thread from its other work.
        for _ in 0..MAX_REPORTS {
            let Some(bytes) = self.maps.reports.next() else {
                return;
            };
            let Some(report) = Report::read(&bytes) else {
                continue;
            };
            parts.counter.local().count(&Exchange {
                snapshot: &snapshot,
                address: report.client,
                identity: snapshot.clients().identify(report.client),
                name: report.name,
                qtype: report.qtype,
                rcode: report.rcode,
                notes: Notes::default(),
                waited: Duration::ZERO,
                reply: &[],
            });
        }
    }
}

/// The counters of the Corefile's block for the domain. The program does not count by address, so
/// the first address of a family stands for the others.
fn block_of<'r>(parts: &Parts, reports: &'r Reports, family: IpAddr) -> Option<&'r BlockCounters> {
    let mut addresses = parts.addresses.iter();
    let first = addresses.find(|address| address.is_ipv4() == family.is_ipv4())?;
    let report = reports.find(Transport::Udp, *first, parts.domain())?;
    report.counters.as_ref()
}

/// More than the ring holds.
const MAX_REPORTS: usize = 10_000;
