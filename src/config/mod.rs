//! The settings of `serve`, from flags, variables and a TOML file, checked once.

mod annotations;
mod check;
mod discovery;
mod flags;
mod forwarding;
mod layers;
mod listeners;
mod mirrors;
mod operation;
mod replaced;
mod selector;
#[cfg(test)]
mod tests;
mod update;
mod values;

use std::ffi::OsString;
use std::ops::Deref;
use std::time::Duration;

use crate::apiserver::Access;
use crate::files::text::FileError;
use crate::record::Name;
use crate::wire::NameRef;
pub use annotations::Annotations;
pub use discovery::{Feed, Gossip, HostPort, Mdns};
pub use flags::{Flags, LogFormat, LogLevel, PodMode, with_switch_values};
pub use forwarding::{Forward, Forwarding, Policy, Protocol, UpstreamAddress};
pub use listeners::{Encryption, Transfers};
pub use mirrors::{Mirrors, ObjectName};
pub use operation::Operation;
pub use replaced::Klog;
use replaced::Replaced;
pub use selector::Selector;
pub use values::{Listen, ZoneFile, socket_address};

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
        if !flags.operation.node_address.is_empty() && !settings.contains_key("listen") {
            flags.listen.clear();
        }
        for &address in &flags.operation.node_address {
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
