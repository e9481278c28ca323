//! Starts the registry and the sources that the config names.
//!
//! The watches and the registry share one thread. A change then reaches the
//! snapshot with no further wake-up, and a large listing delays no query.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::restore::{ClusterIdentity, restore};
use crate::apiserver::ApiClient;
use crate::config::Config;
use crate::daemon::Failure;
use crate::discovery::apex;
use crate::discovery::follower::{Follower, FollowerSettings};
use crate::discovery::gossip::{self, Gossip};
use crate::discovery::kubernetes::{self, Index, Publishers, Watches};
use crate::discovery::mdns::Browser;
use crate::discovery::name_files::NameFiles;
use crate::files::reload::Followed;
use crate::files::text::FileError;
use crate::health::freshness::Freshness;
use crate::health::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::mirror::state::StateFile;
use crate::net::secure::{Keys, Purpose};
use crate::record::Name;
use crate::record::address::{IN_ADDR_ARPA, IP6_ARPA};
use crate::registry::{Inspector, Listing, RegistryBuilder, Setup};
use crate::server::feed::Feeder;
use crate::server::handover::Predecessor;
use crate::snapshot::Current;

pub struct Sources {
    pub current: Current,
    pub inspector: Inspector,
    pub freshness: Freshness,
    pub state: Option<Arc<StateFile>>,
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
    registry: RegistryBuilder,
    freshness: Freshness,
    files: Vec<Followed>,
}

/// Also returns the files. Those with names are not yet loaded, since that may take long.
pub fn start(
    config: &Arc<Config>,
    server_addresses: &[IpAddr],
    predecessor: Option<&Predecessor>,
    lifecycle: &Lifecycle,
    metrics: &Arc<Metrics>,
) -> Result<(Sources, Vec<Followed>), Failure> {
    let runtime = crate::daemon::small_runtime()?;
    let freshness = Freshness::default();
    let mut files = Vec::new();
    let connect = || runtime.block_on(config.api_access().client());
    let client = config
        .watches_api()
        .then(connect)
        .transpose()
        .map_err(Failure::usage)?;
    let [feed_keys, gossip_keys] =
        load_secrets(config, metrics, &mut files).map_err(Failure::usage)?;
    let identity = ClusterIdentity {
        config: Arc::clone(config),
        authority: client.as_ref().map(|client| client.authority.to_vec()),
        keys: if config.feed.is_follower() {
            &feed_keys
        } else {
            &gossip_keys
        }
        .clone(),
    };
    let registry = RegistryBuilder::new(Setup {
        lifecycle: lifecycle.clone(),
        metrics: Arc::clone(metrics),
        saved: restore(&identity, predecessor, &freshness),
        overrides_serials: config.transfers.are_on(),
    });
    let serials = config.transfers.are_on().then(|| registry.serials());
    let mut assembly = Assembly {
        config,
        server_addresses,
        lifecycle,
        metrics,
        runtime,
        registry,
        freshness,
        files,
    };

    assembly.add_zones();
    if let Some(client) = &client {
        assembly.add_watches(client);
    }
    assembly.add_mdns().map_err(Failure::usage)?;
    let gossip = (config.gossip.listen()).map(|_| {
        Gossip::new(
            &mut assembly.registry,
            gossip_keys,
            config.startup.gossip.clone(),
            config.startup.zones(),
            metrics,
        )
    });
    let feeder = assembly.add_feed(feed_keys);
    assembly.add_files();
    let state = assembly.add_state(identity);
    assembly.watch_for_stall();

    let Assembly {
        runtime,
        registry,
        freshness,
        files,
        ..
    } = assembly;
    let (current, inspector) = (registry.current(), registry.inspector());
    let registry = registry.build();
    let discover = move || runtime.block_on(registry.run());
    thread::Builder::new()
        .name("discovery".into())
        .spawn(discover)?;
    Ok((
        Sources {
            current,
            inspector,
            freshness,
            state,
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
        let publisher = self.registry.add_source(apex::declaration(zones));
        publisher.publish(records, Instant::now());
    }

    fn add_watches(&mut self, client: &ApiClient) {
        let zones = (self.config.reads_annotations()).then(|| self.config.zone.clone());
        let publishers = Publishers {
            services: self
                .registry
                .add_source(kubernetes::sources::cluster(self.cluster_domains())),
            annotations: zones.map(|zones| {
                self.registry
                    .add_source(kubernetes::sources::annotations(zones))
            }),
        };
        let watches = Watches::new(
            client,
            self.index(),
            publishers,
            self.lifecycle,
            &self.freshness,
            self.metrics,
        );
        watches.spawn(&self.runtime);
    }

    fn add_mdns(&mut self) -> Result<(), String> {
        if self.config.mdns.mdns {
            let browser = Browser::new(
                &mut self.registry,
                self.config.startup.mdns.clone(),
                self.config.startup.zones(),
                self.metrics,
            )?;
            (self.runtime).spawn(self.lifecycle.guard("the mDNS browser", browser.run()));
        }
        Ok(())
    }

    fn add_feed(&mut self, keys: Keys) -> Option<Arc<Feeder>> {
        let flags = &self.config.feed;
        if flags.is_follower() {
            let settings = FollowerSettings {
                feeders: flags.follow.clone(),
                zones: self.config.startup.zones(),
                fed_domains: self.all_domains(),
                has_own_gossip: self.config.gossip.listen().is_some(),
                has_own_mdns: self.config.mdns.mdns,
            };
            let follower = Follower::new(
                &mut self.registry,
                settings,
                keys.clone(),
                &self.freshness,
                self.lifecycle,
                self.metrics,
            );
            (self.runtime).spawn(self.lifecycle.guard("the follower", follower.run()));
        }
        let feeds = !flags.feed_listen.is_empty();
        feeds.then(|| Feeder::new(&mut self.registry, keys, &self.freshness, self.metrics))
    }

    fn add_files(&mut self) {
        let startup = &self.config.startup;
        let manifests = startup.cluster.manifests.clone();
        for files in NameFiles::all(
            &startup.files,
            manifests,
            startup.zones.ttl,
            self.index(),
            self.all_domains(),
        ) {
            self.files
                .extend(files.follow(&mut self.registry, self.metrics));
        }
    }

    fn add_state(&mut self, identity: ClusterIdentity) -> Option<Arc<StateFile>> {
        let (folder, freshness) = (
            self.config.operation.state_dir.clone()?,
            self.freshness.clone(),
        );
        self.registry.observe(move |delta| {
            // Gossip's saved names say nothing of the age of the cluster's.
            let has_relisted = delta
                .sources
                .iter()
                .filter(|state| state.is_saved && state.source != gossip::SOURCE)
                .all(|state| state.listing == Listing::Done);
            if has_relisted {
                freshness.set_relisted();
            }
        });
        let identity = move || identity.all()[0];
        Some(StateFile::new(
            folder,
            identity,
            &mut self.registry,
            &self.freshness,
            self.metrics,
        ))
    }

    /// A thread that is stuck here would serve old names for ever, and look well.
    fn watch_for_stall(&self) {
        let beats = Arc::new(AtomicU64::new(0));
        let heard = Arc::clone(&beats);
        self.runtime.spawn(async move {
            loop {
                beats.fetch_add(1, Ordering::Relaxed);
                tokio::time::sleep(STALL_TIME / 10).await;
            }
        });
        let progress = move || Some(heard.load(Ordering::Relaxed));
        tokio::spawn((self.lifecycle.clone()).watch_for_stall(
            "discovery".to_owned(),
            STALL_TIME,
            progress,
        ));
    }

    fn index(&self) -> Index {
        let settings = Arc::new(self.config.startup.kubernetes());
        Index::new(settings, self.server_addresses)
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

/// The keys of the feed, and of gossip.
fn load_secrets(
    config: &Config,
    metrics: &Metrics,
    followed: &mut Vec<Followed>,
) -> Result<[Keys; 2], String> {
    let keys = [Purpose::Feed, Purpose::Gossip].map(Keys::new);
    let files = [
        ("feed-secret", &config.feed.feed_secret_file),
        ("gossip-secret", &config.gossip.gossip_secret_file),
    ];
    for ((name, path), keys) in files.into_iter().zip(&keys) {
        followed.extend(Followed::of(
            name,
            Vec::from_iter(path.clone()),
            keys.clone(),
            metrics,
        ));
    }
    (followed.iter_mut().try_for_each(Followed::load_first))
        .map_err(|error: FileError| error.to_string())?;
    if let Some(secret) = &config.gossip.gossip_secret {
        keys[1].set(&[&secret.0])?;
    }
    Ok(keys)
}

/// Far longer than the largest listing takes to apply.
const STALL_TIME: Duration = Duration::from_secs(120);
