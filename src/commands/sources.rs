//! Starts the registry and the sources that the config names.
//!
//! The watches and the registry share one thread. A change then reaches the
//! snapshot with no further wake-up, and a large listing delays no query.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use tokio::sync::watch;

use super::Failure;
use crate::config::Config;
use crate::discovery::files::{Format, Published};
use crate::discovery::hosts::Hosts;
use crate::discovery::kubernetes::{Index, Manifests, Publishers, Watches};
use crate::discovery::{apex, zone_file::ZoneFiles};
use crate::freshness::Freshness;
use crate::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::record::Name;
use crate::record::address::{IN_ADDR_ARPA, IP6_ARPA};
use crate::registry::Registry;
use crate::reload::Followed;
use crate::snapshot::Current;

pub struct Sources {
    pub current: Current,
    pub freshness: Freshness,
    /// Not yet loaded, since that may take long.
    pub files: Vec<Followed>,
    /// Present if there are secondaries to tell.
    pub serials: Option<watch::Receiver<u32>>,
}

pub fn start(
    config: &Arc<Config>,
    server_addresses: &[IpAddr],
    lifecycle: &Lifecycle,
    metrics: &Arc<Metrics>,
) -> Result<Sources, Failure> {
    let runtime = (tokio::runtime::Builder::new_current_thread().enable_all()).build()?;
    let mut registry = Registry::new(lifecycle.clone(), Arc::clone(metrics));
    let serials = config
        .transfers
        .are_on()
        .then(|| registry.take_over_serials());
    let reverse_domains = [IN_ADDR_ARPA, IP6_ARPA].map(Name::from);
    let cluster_domains = config.cluster_zones().cloned().chain(reverse_domains);
    let cluster_domains: Vec<Name> = cluster_domains.chain(config.internal_zone()).collect();
    let annotated_domains = config.reads_annotations().then(|| config.zone.clone());
    let index = || Index::new(Arc::clone(config), server_addresses);
    let freshness = Freshness::default();

    // The cluster's source makes its own zones, once it can answer for them.
    let zones: Vec<Name> = config.further_zones().cloned().collect();
    let zone_records = apex::zones(&zones, server_addresses, config.ttl);
    (registry.add_source("zones", zones)).publish(zone_records, Instant::now());

    if config.watches_api() {
        let publishers = Publishers {
            services: registry.add_source("the cluster", cluster_domains.clone()),
            annotations: (annotated_domains.clone()).map(|d| registry.add_source("annotations", d)),
        };
        let watches = Watches::new(index(), publishers, lifecycle, &freshness, metrics);
        let watches = runtime.block_on(watches).map_err(Failure::usage)?;
        let _context = runtime.enter();
        watches.spawn();
    }

    let mut files = Vec::new();
    let mut add =
        |name: &'static str, paths: Vec<PathBuf>, domains: Vec<Name>, format: Box<dyn Format>| {
            if !paths.is_empty() {
                let publisher = registry.add_source(name, domains);
                files.push(Followed::new(
                    paths,
                    Box::new(Published(format, publisher)),
                    metrics.source(name),
                ));
            }
        };
    // Until a static file is read, any name may be in it.
    let anywhere = || vec![Name::root()];
    let paths = config.zone_file.iter().map(|f| f.path.clone()).collect();
    let zone_files = ZoneFiles::new(config.zone_file.clone(), config.ttl);
    add("zone-files", paths, anywhere(), Box::new(zone_files));
    let hosts = Box::new(Hosts::new(config.ttl));
    add(
        "hosts-files",
        config.hosts_source.clone(),
        anywhere(),
        hosts,
    );
    let manifests = Box::new(Manifests::new(index()));
    add(
        "manifests",
        config.manifests.clone(),
        [cluster_domains, annotated_domains.unwrap_or_default()].concat(),
        manifests,
    );

    let current = registry.current();
    let discover = move || runtime.block_on(registry.run());
    thread::Builder::new()
        .name("discovery".into())
        .spawn(discover)?;
    Ok(Sources {
        current,
        freshness,
        files,
        serials,
    })
}
