//! The settings in their former layout, for the modules that do not yet take their own topics.
#![allow(dead_code)]

use std::ffi::OsString;
use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use super::*;
use crate::apiserver::Access;
use crate::files::text::FileError;
use crate::record::{Label, Name};
use crate::wire::{NameRef, Type};

pub type Policy = ForwardPolicy;
pub type Protocol = ForwardProtocol;
pub type Encryption = EncryptionSettings;

macro_rules! extends {
    ($name:ident: $base:ty { $($field:ident: $type:ty),* }) => {
        #[derive(Clone, Debug)]
        pub struct $name { base: $base, $(pub $field: $type),* }
        impl Deref for $name {
            type Target = $base;
            fn deref(&self) -> &$base { &self.base }
        }
    };
}

extends!(Config: Zones {
    startup: Startup, reloadable: Reloadable, config: Option<PathBuf>, listen: Vec<Listen>,
    admin_listen: Vec<Listen>, max_udp_size: u16, udp_pairs: bool, tcp_max_connections: u32,
    tcp_idle_timeout: Duration, relist_interval: Duration, manifests: Vec<PathBuf>, pods: PodMode,
    namespace: Vec<Label>, namespace_selector: Option<Selector>, service_selector: Option<Selector>,
    ignore_empty_services: bool, endpoint_pod_names: bool, zone_file: Vec<ZoneFile>,
    hosts_source: Vec<PathBuf>, log_level: LogLevel, log_format: LogFormat, log_queries: bool,
    coredns_metrics: bool, annotations: AnnotationSettings, mirrors: MirrorSettings, mdns: OldMdns,
    gossip: GossipSettings, feed: FeedSettings, operation: OldOperation, forwarding: Forwarding,
    encryption: EncryptionSettings, transfers: OldTransfers
});
extends!(OldMdns: MdnsSettings { mdns_announce: Option<(String, u16)> });
extends!(OldOperation: OperationSettings { admin_allow: Vec<Network> });
extends!(OldTransfers: TransferSettings { transfer_allow: Vec<Network> });
extends!(Forwarding: UpstreamSettings {
    cache_size: u64, cache_max_ttl: Duration, cache_stale: Duration, autopath: bool,
    fallthrough: Vec<Name>, rewrite: Vec<Rewrite>, rewrite_suffix: Vec<Rewrite>, block: Vec<Name>,
    block_type: Vec<TypeBlock>
});

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    Invalid(String),
}

impl From<SettingsError> for ConfigError {
    fn from(error: SettingsError) -> Self {
        match error {
            SettingsError::File(error) => Self::File(error),
            SettingsError::Value(error) => match error.as_file_error() {
                Some(error) => Self::File(error),
                None => Self::Invalid(error.to_string()),
            },
            other => Self::Invalid(other.to_string()),
        }
    }
}

impl From<ValueError> for String {
    fn from(error: ValueError) -> Self {
        error.to_string()
    }
}

impl From<Settings> for Config {
    fn from(settings: Settings) -> Self {
        let s = settings.startup.clone();
        let r = settings.reloadable.clone();
        Self {
            base: s.zones(),
            startup: settings.startup,
            reloadable: settings.reloadable,
            config: s.operation.config.clone(),
            listen: s.listeners.listen,
            admin_listen: s.listeners.admin_listen,
            max_udp_size: s.transport.max_udp_size,
            udp_pairs: s.transport.udp_pairs,
            tcp_max_connections: s.transport.tcp_max_connections,
            tcp_idle_timeout: s.transport.tcp_idle_timeout,
            relist_interval: s.cluster.relist_interval,
            manifests: s.cluster.manifests,
            pods: s.cluster_names.pods,
            namespace: s.cluster_names.namespace,
            namespace_selector: s.cluster_names.namespace_selector,
            service_selector: s.cluster_names.service_selector,
            ignore_empty_services: s.cluster_names.ignore_empty_services,
            endpoint_pod_names: s.cluster_names.endpoint_pod_names,
            zone_file: s.files.zone_file,
            hosts_source: s.files.hosts_source,
            log_level: r.logs.log_level,
            log_format: s.output.log_format,
            log_queries: r.logs.log_queries,
            coredns_metrics: s.output.coredns_metrics,
            annotations: s.annotations,
            mirrors: s.mirrors,
            mdns: OldMdns {
                mdns_announce: s.mdns.mdns_announce.clone().map(|a| (a.cluster, a.port)),
                base: s.mdns,
            },
            gossip: s.gossip,
            feed: s.feed,
            operation: OldOperation {
                base: s.operation,
                admin_allow: r.access.admin_allow,
            },
            forwarding: Forwarding {
                base: r.upstreams,
                cache_size: r.cache.cache_size,
                cache_max_ttl: r.cache.cache_max_ttl,
                cache_stale: r.cache.cache_stale,
                autopath: s.cluster_names.autopath,
                fallthrough: r.rules.fallthrough,
                rewrite: r.rules.rewrite,
                rewrite_suffix: r.rules.rewrite_suffix,
                block: r.rules.block,
                block_type: r.rules.block_type,
            },
            encryption: s.encryption,
            transfers: OldTransfers {
                base: s.transfers,
                transfer_allow: r.access.transfer_allow,
            },
        }
    }
}

impl Config {
    pub fn load(
        matches: &clap::ArgMatches,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self, ConfigError> {
        Ok(Settings::load(matches, variable)?.into())
    }

    pub fn from_flags(flags: &[&str]) -> Result<Self, ConfigError> {
        Ok(Settings::from_flags(flags)?.into())
    }

    pub fn updated(&self, wanted: &Self) -> (Self, Vec<String>) {
        let wanted = Settings {
            startup: wanted.startup.clone(),
            reloadable: wanted.reloadable.clone(),
        };
        let reload = self.reloadable.updated(&self.startup, wanted);
        let settings = Settings {
            startup: self.startup.clone(),
            reloadable: reload.reloadable,
        };
        (settings.into(), reload.needs_restart)
    }

    pub fn differs_upstream(&self, other: &Self) -> bool {
        self.reloadable.upstreams != other.reloadable.upstreams
            || self.reloadable.cache != other.reloadable.cache
    }

    pub fn worker_count(&self) -> usize {
        self.startup.listeners.worker_count()
    }

    pub fn lame_duck_time(&self) -> Duration {
        self.startup.lame_duck_time()
    }

    pub fn watches_api(&self) -> bool {
        self.startup.cluster.watches_api()
    }

    pub fn has_cluster(&self) -> bool {
        self.startup.cluster.has_cluster()
    }

    pub fn api_access(&self) -> Access {
        self.startup.cluster.api_access()
    }

    pub fn reads_annotations(&self) -> bool {
        let has_room = |zone: &Name| !self.is_in_cluster_domain(zone.as_ref());
        self.annotations.watch_annotations && self.has_cluster() && self.zone.iter().any(has_room)
    }

    pub fn check_in_zones(&self, name: &Name) -> Result<(), String> {
        self.base.check_in_zones(name).map_err(|e| e.to_string())
    }

    pub fn check_outside_cluster(&self, name: &Name) -> Result<(), String> {
        let outcome = self.base.check_outside_cluster(name);
        outcome.map_err(|e| e.to_string())
    }
}

impl OldTransfers {
    pub fn are_on(&self) -> bool {
        !self.transfer_allow.is_empty()
    }
}

impl Forwarding {
    pub fn blocks_type(&self, name: NameRef<'_>, rtype: Type) -> bool {
        self.block_type
            .iter()
            .any(|block| block.rtype == rtype && name.is_within(block.suffix.as_ref()))
    }
}

pub struct Flags;

impl Flags {
    pub fn command(name: &'static str) -> clap::Command {
        Settings::command(name)
    }
}
