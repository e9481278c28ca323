//! Starts the registry and the sources that the config names.
//!
//! The watches and the registry share one thread. A change then reaches the
//! snapshot with no further wake-up, and a large listing delays no query.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::Failure;
use crate::config::Config;
use crate::discovery::files::{Format, Published};
use crate::discovery::follower::Follower;
use crate::discovery::gossip::Gossip;
use crate::discovery::hosts::Hosts;
use crate::discovery::kubernetes::{Index, Manifests, Publishers, Watches};
use crate::discovery::mdns::Browser;
use crate::discovery::{apex, zone_file::ZoneFiles};
use crate::freshness::Freshness;
use crate::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::record::address::{IN_ADDR_ARPA, IP6_ARPA};
use crate::record::{Name, Source};
use crate::registry::Registry;
use crate::reload::Followed;
use crate::secure::{Keys, Purpose};
use crate::server::feed::Feeder;
use crate::snapshot::Current;

pub struct Sources {
    pub current: Current,
    pub freshness: Freshness,
    /// Present if there are secondaries to tell.
    pub serials: Option<watch::Receiver<u32>>,
    /// These two still need their sockets.
    pub gossip: Option<Arc<Gossip>>,
    pub feeder: Option<Arc<Feeder>>,
}

struct Assembly<'a> {
    config: &'a Arc<Config>,
    server_addresses: &'a [IpAddr],
    lifecycle: &'a Lifecycle,
    metrics: &'a Arc<Metrics>,
    runtime: Runtime,
    registry: Registry,
    freshness: Freshness,
    files: Vec<Followed>,
}

/// Also returns the files, which are not yet loaded since that may take long.
pub fn start(
    config: &Arc<Config>,
    server_addresses: &[IpAddr],
    lifecycle: &Lifecycle,
    metrics: &Arc<Metrics>,
) -> Result<(Sources, Vec<Followed>), Failure> {
    let mut assembly = Assembly {
        config,
        server_addresses,
        lifecycle,
        metrics,
        runtime: (tokio::runtime::Builder::new_current_thread().enable_all()).build()?,
        registry: Registry::new(lifecycle.clone(), Arc::clone(metrics)),
        freshness: Freshness::default(),
        files: Vec::new(),
    };
    let serials = (config.transfers.are_on()).then(|| assembly.registry.take_over_serials());
    assembly.add_zones();
    assembly.add_watches().map_err(Failure::usage)?;
    assembly.add_mdns().map_err(Failure::usage)?;
    let gossip = assembly.add_gossip().map_err(Failure::usage)?;
    let feeder = assembly.add_feed();
    assembly.add_files();

    let Assembly {
        runtime,
        registry,
        freshness,
        files,
        ..
    } = assembly;
    let current = registry.current();
    let discover = move || runtime.block_on(registry.run());
    thread::Builder::new()
        .name("discovery".into())
        .spawn(discover)?;
    Ok((
        Sources {
            current,
            freshness,
            serials,
            gossip,
            feeder,
        },
        files,
    ))
}

impl Assembly<'_> {
    /// The cluster's source makes its own zones, once it can answer for them.
    fn add_zones(&mut self) {
        let zones: Vec<Name> = self.config.further_zones().cloned().collect();
        let records = apex::zones(&zones, self.server_addresses, self.config.ttl);
        (self.registry.add_source(Source::Zones, zones)).publish(records, Instant::now());
    }

    fn add_watches(&mut self) -> Result<(), String> {
        if !self.config.watches_api() {
            return Ok(());
        }
        let zones = (self.config.reads_annotations()).then(|| self.config.zone.clone());
        let publishers = Publishers {
            services: self
                .registry
                .add_source(Source::Cluster, self.cluster_domains()),
            annotations: zones.map(|zones| self.registry.add_source(Source::Annotations, zones)),
        };
        let watches = Watches::new(
            self.index(),
            publishers,
            self.lifecycle,
            &self.freshness,
            self.metrics,
        );
        self.runtime
            .block_on(async { watches.await.map(Watches::spawn) })
    }

    fn add_mdns(&mut self) -> Result<(), String> {
        if self.config.mdns.mdns {
            let browser = Browser::new(&mut self.registry, self.config, self.metrics)?;
            (self.runtime).spawn(
                self.lifecycle
                    .vital("the mDNS browser")
                    .guard(browser.run()),
            );
        }
        Ok(())
    }

    fn add_gossip(&mut self) -> Result<Option<Arc<Gossip>>, String> {
        let flags = &self.config.gossip;
        if flags.listen().is_none() {
            return Ok(None);
        }
        let keys = self.keys(
            Purpose::Gossip,
            flags.gossip_secret_file.clone(),
            "gossip-secret",
        );
        if let Some(secret) = &flags.gossip_secret {
            keys.set(&[&secret.0])?;
        }
        Ok(Some(Gossip::new(
            &mut self.registry,
            keys,
            self.config,
            self.metrics,
        )))
    }

    fn add_feed(&mut self) -> Option<Arc<Feeder>> {
        let flags = &self.config.feed;
        let keys = self.keys(Purpose::Feed, flags.feed_secret_file.clone(), "feed-secret");
        if flags.is_follower() {
            let follower = Follower {
                config: Arc::clone(self.config),
                current: self.registry.current(),
                keys: keys.clone(),
                publisher: self.registry.add_source(Source::Feed, self.all_domains()),
                freshness: self.freshness.clone(),
                metrics: self.metrics.source(Source::Feed.name()),
                first_snapshot: Some(self.lifecycle.wait_for("a feeder")),
            };
            (self.runtime).spawn(self.lifecycle.vital("the follower").guard(follower.run()));
        }
        let feeds = !flags.feed_listen.is_empty();
        feeds.then(|| Feeder::new(&mut self.registry, keys, &self.freshness, self.metrics))
    }

    fn add_files(&mut self) {
        // Until a static file is read, any name may be in it.
        let (config, anywhere) = (self.config, || vec![Name::root()]);
        let paths = config.zone_file.iter().map(|f| f.path.clone()).collect();
        let zone_files = ZoneFiles::new(config.zone_file.clone(), config.ttl);
        self.add_format(Source::ZoneFiles, paths, anywhere(), zone_files);
        let paths = config.hosts_source.clone();
        self.add_format(
            Source::HostsFiles,
            paths,
            anywhere(),
            Hosts::new(config.ttl),
        );
        let (paths, manifests) = (config.manifests.clone(), Manifests::new(self.index()));
        self.add_format(Source::Manifests, paths, self.all_domains(), manifests);
    }

    fn add_format(
        &mut self,
        source: Source,
        paths: Vec<PathBuf>,
        domains: Vec<Name>,
        format: impl Format + 'static,
    ) {
        if !paths.is_empty() {
            let published = Published(Box::new(format), self.registry.add_source(source, domains));
            self.files
                .extend(Followed::of(source.name(), paths, published, self.metrics));
        }
    }

    fn keys(&mut self, purpose: Purpose, file: Option<PathBuf>, name: &'static str) -> Keys {
        let keys = Keys::new(purpose);
        self.files.extend(Followed::of(
            name,
            Vec::from_iter(file),
            keys.clone(),
            self.metrics,
        ));
        keys
    }

    fn index(&self) -> Index {
        Index::new(Arc::clone(self.config), self.server_addresses)
    }

    /// Where Services and their slices give names.
    fn cluster_domains(&self) -> Vec<Name> {
        let reverse = [IN_ADDR_ARPA, IP6_ARPA].map(Name::from);
        let domains = self.config.cluster_zones().cloned().chain(reverse);
        domains.chain(self.config.internal_zone()).collect()
    }

    fn all_domains(&self) -> Vec<Name> {
        [self.cluster_domains(), self.config.zone.clone()].concat()
    }
}
