//! The settings of `serve`, from flags, variables and a TOML file, checked once.

mod annotations;
mod discovery;
mod flags;
mod forwarding;
mod holding;
mod layers;
mod listeners;
mod mirrors;
mod replaced;
#[cfg(test)]
mod tests;
mod update;
mod values;

use std::ffi::OsString;
use std::ops::Deref;
use std::time::Duration;

use crate::apiserver::Access;
use crate::record::Name;
use crate::text::FileError;
use crate::wire::NameRef;
pub use annotations::Annotations;
pub use discovery::{Feed, Gossip, HostPort, Mdns};
pub use flags::{Flags, LogFormat, LogLevel, PodMode, with_switch_values};
pub use forwarding::{Forward, Forwarding, Policy, Protocol, UpstreamAddress};
pub use holding::Holding;
pub use listeners::{Encryption, Transfers};
pub use mirrors::{Mirrors, ObjectName};
pub use replaced::Klog;
use replaced::Replaced;
pub use values::{Listen, Selector, ZoneFile, socket_address};

/// Settings that are known to work together.
#[derive(Clone, Debug)]
pub struct Config {
    flags: Flags,
    internal_zone: Option<Name>,
    /// As given, to tell what a reload has changed.
    settings: layers::Layer,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    Invalid(String),
}

impl Config {
    /// `matches` are those of a command built from [`Flags`].
    pub fn load(
        matches: &clap::ArgMatches,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self, ConfigError> {
        Self::from_settings(layers::resolve(matches, variable)?)
    }

    fn from_settings(settings: layers::Layer) -> Result<Self, ConfigError> {
        let mut flags = layers::parse(&settings)?;
        if !flags.holding.node_address.is_empty() && !settings.contains_key("listen") {
            flags.listen.clear();
        }
        for &address in &flags.holding.node_address {
            if !flags
                .listen
                .iter()
                .flat_map(|l| l.addresses())
                .any(|at| at.ip() == address)
            {
                flags.listen.push(Listen::Address((address, 53).into()));
            }
        }
        if flags.replaced.asks_for_debug_logs() {
            flags.log_level = LogLevel::Debug;
        }
        remove_repeats(&mut flags.cluster_domain);
        let internal_zone = flags
            .annotations
            .internal_zone()
            .map_err(ConfigError::Invalid)?;
        if flags.replaced.containerized {
            flags
                .mirrors
                .hosts_file
                .get_or_insert("/rootfs/etc/hosts".into());
        }
        remove_repeats(&mut flags.zone);
        remove_repeats(&mut flags.listen);
        remove_repeats(&mut flags.admin_listen);
        let config = Self {
            flags,
            internal_zone,
            settings,
        };
        config.check().map_err(ConfigError::Invalid)?;
        Ok(config)
    }

    /// The settings that these flags alone give.
    pub fn from_flags(flags: &[&str]) -> Result<Self, ConfigError> {
        let command = Flags::command("serve");
        let matches = command.no_binary_name(true).try_get_matches_from(flags);
        let matches = matches.map_err(|error| ConfigError::Invalid(error.to_string()))?;
        Self::load(&matches, |_| None)
    }

    pub fn worker_count(&self) -> usize {
        // This honours the cgroup's quota and the affinity mask.
        let allowed = || std::thread::available_parallelism().map_or(1, |n| n.get().min(4));
        self.workers.map_or_else(allowed, usize::from)
    }

    /// Nodes keep sending to a pod for a moment after it is told to stop.
    pub fn lame_duck_time(&self) -> Duration {
        let default = Duration::from_secs(if self.in_cluster { 5 } else { 0 });
        self.shutdown_delay.unwrap_or(default)
    }

    pub fn watches_api(&self) -> bool {
        self.kubeconfig.is_some() || self.in_cluster
    }

    /// Whether this server reads the cluster's objects itself.
    pub fn has_cluster(&self) -> bool {
        self.watches_api() || !self.manifests.is_empty()
    }

    /// The zones that hold the cluster's names.
    pub fn cluster_zones(&self) -> impl Iterator<Item = &Name> {
        let domains = self.cluster_domain.iter().chain(&self.flat_domain);
        domains.filter(|_| self.has_cluster() || self.feed.is_follower())
    }

    pub fn api_access(&self) -> Access {
        Access {
            kubeconfig: self.kubeconfig.clone(),
            server: None,
        }
    }

    /// The zones that the operator named, but for the cluster's own.
    pub fn further_zones(&self) -> impl Iterator<Item = &Name> {
        let all = self.zone.iter().chain(&self.internal_zone);
        all.filter(|zone| self.cluster_zones().all(|own| own != *zone))
    }

    pub fn is_in_further_zone(&self, name: NameRef<'_>) -> bool {
        self.further_zones()
            .any(|zone| name.is_within(zone.as_ref()))
    }

    /// `internal.<cluster-name>`.
    pub fn internal_zone(&self) -> Option<Name> {
        self.internal_zone.clone()
    }

    pub fn reads_annotations(&self) -> bool {
        let has_room = |zone: &Name| self.check_outside_cluster(zone).is_ok();
        self.annotations.watch_annotations && self.has_cluster() && self.zone.iter().any(has_room)
    }

    /// Whether an annotation may give `name`.
    pub fn check_in_zones(&self, name: &Name) -> Result<(), String> {
        self.check_outside_cluster(name)?;
        match self
            .zone
            .iter()
            .any(|zone| name.as_ref().is_within(zone.as_ref()))
        {
            true => Ok(()),
            false => Err(format!(
                "{name} is outside every zone; add a --zone that holds it"
            )),
        }
    }

    /// The cluster domain holds only what Kubernetes and the operator's files say.
    pub fn check_outside_cluster(&self, name: &Name) -> Result<(), String> {
        match self.is_in_cluster_domain(name.as_ref()) {
            true => Err(format!(
                "{name} is in the cluster domain; choose a name outside it"
            )),
            false => Ok(()),
        }
    }

    pub fn is_in_cluster_domain(&self, name: NameRef<'_>) -> bool {
        let mut domains = self.cluster_domain.iter().chain(&self.flat_domain);
        domains.any(|domain| name.is_within(domain.as_ref()))
    }

    fn check_forwarding(&self) -> Result<(), String> {
        let flags = &self.forwarding;
        let is_inside = |name: &&Name| {
            self.cluster_zones()
                .any(|zone| name.as_ref().is_within(zone.as_ref()))
        };
        if let Some(name) = flags
            .stub_domain
            .iter()
            .map(|stub| &stub.suffix)
            .find(is_inside)
        {
            return Err(format!(
                "the stub domain {name} is inside the cluster's zone, whose names never go \
                 upstream; choose another name"
            ));
        }
        for zone in &flags.fallthrough {
            let problem = if is_inside(&zone) {
                "the cluster's names never go upstream; choose another zone"
            } else if self.zone_file.is_empty()
                && !self.feed.is_follower()
                && self.further_zones().all(|z| z != zone)
            {
                "that is no zone here; add it as --zone"
            } else if !flags.covers(zone.as_ref()) {
                "it has no upstream; add --forward or --stub-domain"
            } else {
                continue;
            };
            return Err(format!("--fallthrough {zone}: {problem}"));
        }
        let problem = if !flags.autopath {
            return Ok(());
        } else if flags.forward.is_empty() {
            "--forward"
        } else if !self.feed.is_follower()
            && (!self.has_cluster() || self.pods != PodMode::Verified)
        {
            "a cluster and --pods verified, to know each client's namespace"
        } else if flags.autopath_search.is_empty() && flags.resolv_confs().next().is_none() {
            "the nodes' search domains; give --autopath-search, with `.` for none"
        } else {
            return Ok(());
        };
        Err(format!("--autopath needs {problem}"))
    }

    fn check(&self) -> Result<(), String> {
        let sources = [
            ("--kubeconfig", self.kubeconfig.is_some()),
            ("--in-cluster", self.in_cluster),
            ("--manifests", !self.manifests.is_empty()),
            ("--follow", self.feed.is_follower()),
        ];
        let mut chosen = sources.iter().filter(|s| s.1).map(|s| s.0);
        if let (Some(first), Some(second)) = (chosen.next(), chosen.next()) {
            return Err(format!(
                "{first} and {second} both say where cluster names come from; keep one"
            ));
        }
        let has_static = !self.zone_file.is_empty() || !self.hosts_source.is_empty();
        let has_zones = self
            .cluster_zones()
            .chain(self.further_zones())
            .next()
            .is_some();
        if !(has_zones || has_static || self.forwarding.is_on() || self.mdns.is_on()) {
            return Err("nothing to serve; give --kubeconfig FILE, --in-cluster, \
                        --manifests PATH, --zone-file FILE, --hosts-source FILE or --forward ADDR"
                .to_owned());
        }
        if self.flat_domain.is_some() && self.cluster_zones().next().is_none() {
            return Err("--flat-domain names Services, so it needs --kubeconfig, \
                        --in-cluster or --manifests"
                .to_owned());
        }
        if self.relist_interval.as_secs() == 0 {
            return Err("--relist-interval under 1s would list without a pause; try 1h".to_owned());
        }
        if self.tcp_idle_timeout.is_zero() {
            return Err("--tcp-idle-timeout 0 would close every connection; try 10s".to_owned());
        }
        self.holding.check()?;
        self.mdns.check()?;
        self.gossip.check()?;
        self.feed.check()?;
        self.mirrors.check(self)?;
        self.encryption.check()?;
        self.transfers.check()?;
        self.check_forwarding()?;
        // Room for the labels of a Service and its namespace, and `svc`.
        const MAX_ZONE_LEN: usize = 255 - 2 * 64 - 4;
        let mut zones = self.cluster_zones().chain(self.further_zones());
        match zones.find(|zone| zone.bytes().len() > MAX_ZONE_LEN) {
            Some(zone) => Err(format!(
                "the zone {zone} leaves no room for names; shorten it to {} characters",
                MAX_ZONE_LEN - 2
            )),
            None => Ok(()),
        }
    }
}

impl Deref for Config {
    type Target = Flags;

    fn deref(&self) -> &Flags {
        &self.flags
    }
}

fn remove_repeats<T: PartialEq>(items: &mut Vec<T>) {
    for item in std::mem::take(items) {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}
