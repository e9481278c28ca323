//! Gets answers for names outside the zones, and keeps them for a while.
//!
//! A query thread only reads the cache or starts a task, so no upstream can
//! delay an answer from the zones.

mod cache;
mod key;
mod link;
mod resolv_conf;
mod route;
mod searches;
mod session;
mod upstream;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::{ArcSwap, ArcSwapOption};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_rustls::rustls::ClientConfig;

use crate::config::{Config, Forward, Protocol, UpstreamAddress};
use crate::metrics::Metrics;
use crate::net::tls;
use crate::record::Name;
use crate::snapshot::Snapshot;
use crate::wire::NameRef;
use cache::Cache;
use key::Key;
pub use link::Direct;
use link::Link;
pub use resolv_conf::ResolvConfs;
#[cfg(any(test, rollcall_fuzz))]
pub use resolv_conf::read_nameservers;
use route::{Flight, Route};
use searches::Searches;
pub use session::{Session, View};
use upstream::Upstream;

/// What a reload can change. A query keeps one of these from start to end.
pub struct Settings {
    pub config: Arc<Config>,
    pub forwarder: Option<Arc<Forwarder>>,
}

pub type Live = Arc<ArcSwap<Settings>>;

impl Settings {
    /// Each upstream, and whether it is healthy.
    pub fn upstreams(&self) -> Vec<(String, bool)> {
        let all = self
            .forwarder
            .iter()
            .flat_map(|forwarder| forwarder.upstreams());
        all.map(|upstream| (upstream.link.address.to_string(), upstream.is_healthy()))
            .collect()
    }

    /// Brings the gauges up to date, for a scrape.
    pub fn measure(&self, metrics: &Metrics) {
        let census = self
            .forwarder
            .as_ref()
            .map(|forwarder| forwarder.cache.census());
        let (positive, negative, bytes) = census.unwrap_or_default();
        metrics.forward.set_cache_size(positive, negative, bytes);
        metrics.forward.set_health(self.upstreams());
    }
}

pub struct Forwarder {
    /// Longest suffix first.
    routes: Vec<Route>,
    cache: Cache,
    node_search: ArcSwapOption<Vec<Name>>,
    searches: Option<Searches>,
    tls: Option<Arc<ClientConfig>>,
    config: Arc<Config>,
    metrics: Arc<Metrics>,
    runtime: Handle,
}

impl Forwarder {
    /// Fails if the certificates for `tls://` upstreams cannot be read.
    pub fn new(
        config: Arc<Config>,
        metrics: Arc<Metrics>,
        runtime: Handle,
    ) -> Result<Arc<Self>, String> {
        let flags = &config.forwarding;
        let mut table: Vec<(Name, &UpstreamAddress)> = Vec::new();
        for stub in &flags.stub_domain {
            table.extend(
                stub.upstreams
                    .iter()
                    .map(|address| (stub.suffix.clone(), address)),
            );
        }
        for forward in &flags.forward {
            if let Forward::Upstream(address) = forward {
                table.push((Name::root(), address));
            }
        }
        let mut suffixes: Vec<Name> = table.iter().map(|(suffix, _)| suffix.clone()).collect();
        suffixes.extend((!flags.forward.is_empty()).then(Name::root));
        suffixes.sort_by(|a, b| (b.bytes().len(), b).cmp(&(a.bytes().len(), a)));
        suffixes.dedup();
        let route = |suffix: Name| Route::new(suffix, flags.forward_max_in_flight as usize);
        let needs_tls = table.iter().any(|(_, address)| address.tls_name.is_some());
        let tls = needs_tls.then(|| tls::client_config(flags.forward_tls_ca.as_deref()));
        let search = flags
            .autopath_search
            .iter()
            .filter(|name| **name != Name::root());
        let search =
            (!flags.autopath_search.is_empty()).then(|| Arc::new(search.cloned().collect()));
        let forwarder = Arc::new(Self {
            routes: suffixes.into_iter().map(route).collect(),
            cache: Cache::new(flags, metrics.forward.cache_evictions.clone()),
            node_search: ArcSwapOption::new(search),
            searches: flags.autopath.then(Searches::new),
            tls: tls.transpose()?,
            config: Arc::clone(&config),
            metrics,
            runtime,
        });
        for route in &forwarder.routes {
            let own = table.iter().filter(|(suffix, _)| *suffix == route.suffix);
            forwarder.set_upstreams(&route.suffix, own.map(|(_, address)| *address));
        }
        Ok(forwarder)
    }

    /// Endpoints do not count as the cluster's own: any tenant can list any address.
    #[inline]
    pub fn allows(&self, client: IpAddr, snapshot: &Snapshot) -> bool {
        let is_local = match client {
            IpAddr::V4(ip) => {
                // 100.64.0.0/10 is no part of the internet, and a common pod range.
                let is_shared = ip.to_bits() >> 22 == 0x6440_0000 >> 22;
                ip.is_private() || ip.is_loopback() || ip.is_link_local() || is_shared
            }
            IpAddr::V6(ip) => {
                ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local()
            }
        };
        is_local
            || (self.config.forwarding.forward_allow.iter()).any(|network| network.contains(client))
            || snapshot.namespaces_of_pod(client).next().is_some()
    }

    /// How many sockets the queries in flight may need.
    pub fn max_sockets(&self) -> u64 {
        self.routes.len() as u64 * u64::from(self.config.forwarding.forward_max_in_flight) * 4
    }

    /// Asks each upstream once.
    pub async fn try_upstreams(&self) -> Vec<(String, Result<(), String>)> {
        let attempt = async |upstream: Arc<Upstream>| {
            (upstream.link.address.to_string(), upstream.try_once().await)
        };
        futures::future::join_all(self.upstreams().map(attempt)).await
    }

    /// Upstreams that stay keep their health and their connections.
    fn set_upstreams<'a>(
        &self,
        suffix: &Name,
        addresses: impl Iterator<Item = &'a UpstreamAddress>,
    ) {
        let Some(route) = self.routes.iter().find(|route| route.suffix == *suffix) else {
            return;
        };
        let over_tcp = self.config.forwarding.forward_protocol == Protocol::ForceTcp;
        let (old, mut new) = (route.upstreams.load_full(), Vec::<Arc<Upstream>>::new());
        for address in addresses {
            let is_it = |upstream: &&Arc<Upstream>| upstream.link.address == *address;
            if new.iter().any(|upstream| is_it(&upstream)) {
                continue;
            }
            new.push(old.iter().find(is_it).cloned().unwrap_or_else(|| {
                let link = Link::new(address.clone(), self.tls.clone());
                let metrics = self.metrics.forward.upstream(address.to_string());
                Arc::new(Upstream::new(link, suffix, over_tcp, metrics))
            }));
        }
        route.upstreams.store(Arc::new(new));
        let _context = self.runtime.enter();
        route.upstreams.load().iter().for_each(Upstream::check);
    }

    fn upstreams(&self) -> impl Iterator<Item = Arc<Upstream>> {
        self.routes
            .iter()
            .flat_map(|route| Vec::clone(&route.upstreams.load()))
    }

    fn is_own_probe(&self, name: NameRef<'_>) -> bool {
        let recognises = |route: &Route| route.upstreams.load().iter().any(|u| u.recognises(name));
        self.routes.iter().any(recognises)
    }

    /// Joins the query for `key` that is in flight, or starts one if there is room.
    fn fetch(self: &Arc<Self>, route: usize, key: &Key, protocol: Protocol) -> Option<Flight> {
        let mut flights = self.routes[route].flights();
        if let Some(flight) = flights.get(key.bytes()) {
            return Some(flight.clone());
        }
        if flights.len() >= self.config.forwarding.forward_max_in_flight as usize {
            return None;
        }
        let (landing, flight) = watch::channel(None);
        flights.insert(key.bytes().into(), flight.clone());
        drop(flights);
        let (forwarder, key) = (Arc::clone(self), key.clone());
        self.runtime.spawn(async move {
            let route = &forwarder.routes[route];
            if route.is_down() {
                forwarder.metrics.forward.all_down.inc();
            }
            let policy = forwarder.config.forwarding.forward_policy;
            let message = route.resolve(&key, protocol, policy).await.map(Arc::new);
            forwarder
                .cache
                .store(&key, message.as_ref(), Instant::now());
            route.flights().remove(key.bytes());
            landing.send_replace(message);
        });
        Some(flight)
    }
}
