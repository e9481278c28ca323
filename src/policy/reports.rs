//! Finds where a query is reported: the log rules of its route, and the counters that CoreDNS's
//! metrics keep for each listener and zone.
//!
//! This goes by the name that was asked, whatever the route then does with it.

use std::net::SocketAddr;
use std::sync::Arc;

use super::suffix_map::SuffixMap;
use crate::config::{Domain, Listen, LogRule, Reloadable, Startup};
use crate::metrics::{BlockCounters, Metrics};
use crate::record::Name;
use crate::wire::{NameBuf, NameRef, Transport};

/// Empty, and so free, unless a route logs or a Corefile asks for metrics.
#[derive(Default)]
pub struct Reports {
    listeners: Vec<ListenerReports>,
}

/// How the queries for one suffix on one listener are reported.
#[derive(Clone)]
pub struct Report {
    pub counters: Option<BlockCounters>,
    pub log: Arc<[LogRule]>,
}

struct ListenerReports {
    scheme: &'static str,
    addresses: Vec<SocketAddr>,
    root: Report,
    /// For every suffix but the root.
    others: SuffixMap<Report>,
}

impl Reports {
    /// The counters that `metrics` already has for a listener and a zone go on counting.
    pub fn compile(startup: &Startup, reloadable: &Reloadable, metrics: &Metrics) -> Self {
        let counts = startup.output.coredns_metrics && startup.has_corefile();
        let logs = reloadable
            .routes
            .route
            .iter()
            .any(|route| !route.log.is_empty());
        if !counts && !logs {
            return Self::default();
        }

        let encryption = &startup.encryption;
        let mut listeners = Vec::new();
        for (transport, list) in [
            (Transport::Udp, &startup.listeners.listen),
            (Transport::Tls, &encryption.tls_listen),
            (Transport::Https, &encryption.https_listen),
            (Transport::Quic, &encryption.quic_listen),
        ] {
            for &listen in list {
                let metrics = counts.then_some(metrics);
                listeners.push(ListenerReports::new(transport, listen, reloadable, metrics));
            }
        }
        Self { listeners }
    }

    /// The report for `name`, in any letter case, on the socket that is bound to `listener`.
    #[inline]
    pub fn find(
        &self,
        transport: Transport,
        listener: SocketAddr,
        name: Option<NameRef<'_>>,
    ) -> Option<&Report> {
        let reports = match &self.listeners[..] {
            [] => return None,
            [only] => only,
            [first, ..] => {
                let mut all = self.listeners.iter();
                let own = all.find(|reports| reports.is_for(transport, listener));
                own.unwrap_or(first)
            }
        };

        let below_root = name
            .filter(|_| !reports.others.is_empty())
            .and_then(|name| {
                let lowercase = NameBuf::lowercase(name);
                reports.others.find_map(lowercase.as_ref(), Some)
            });
        Some(below_root.unwrap_or(&reports.root))
    }
}

impl ListenerReports {
    fn new(
        transport: Transport,
        listen: Listen,
        reloadable: &Reloadable,
        metrics: Option<&Metrics>,
    ) -> Self {
        let scheme = scheme(transport);
        let server = match listen {
            Listen::Address(address) => format!("{scheme}://{address}"),
            Listen::Everywhere(port) => format!("{scheme}://:{port}"),
        };
        let report = |suffix: &Name, log: Arc<[LogRule]>| Report {
            counters: metrics.map(|metrics| metrics.blocks.counters(&server, suffix.to_string())),
            log,
        };

        let mut reports = Self {
            scheme,
            addresses: listen.addresses(),
            root: report(&Name::root(), Arc::default()),
            others: SuffixMap::default(),
        };
        for stub in &reloadable.upstreams.stub_domain {
            reports.insert(&stub.suffix, report(&stub.suffix, Arc::default()));
        }

        // A route that names the listener beats one that names none, so it comes later.
        let routes = reloadable.routes.route.iter();
        let own_addresses = listen.addresses();
        let is_own = |other: &Listen| other.addresses().iter().any(|a| own_addresses.contains(a));
        let general = routes.clone().filter(|route| route.listen.is_empty());
        let specific = routes.filter(|route| route.listen.iter().any(is_own));
        for route in general.chain(specific) {
            let log: Arc<[LogRule]> = route.log.as_slice().into();
            for Domain(suffix) in &route.suffix {
                reports.insert(suffix, report(suffix, Arc::clone(&log)));
            }
        }
        reports
    }

    fn insert(&mut self, suffix: &Name, report: Report) {
        if suffix.as_ref() == NameRef::ROOT {
            self.root = report;
        } else {
            self.others.entry(suffix).insert_entry(report);
        }
    }

    fn is_for(&self, transport: Transport, bound: SocketAddr) -> bool {
        let is_bound =
            |own: &SocketAddr| *own == bound || (own.port() == 0 && own.ip() == bound.ip());
        self.scheme == scheme(transport) && self.addresses.iter().any(is_bound)
    }
}

/// How a Corefile writes the transport.
fn scheme(transport: Transport) -> &'static str {
    match transport {
        Transport::Udp | Transport::Tcp => "dns",
        encrypted => encrypted.name(),
    }
}
