//! The settings of `serve`, from flags, variables and a TOML file, checked once.

mod flags;
mod forwarding;
mod layers;
mod listeners;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;
use std::ops::Deref;
use std::time::Duration;

use crate::record::Name;
use crate::text::FileError;
pub use flags::{Flags, LogFormat, LogLevel, PodMode, with_switch_values};
pub use forwarding::{Forward, Forwarding, Policy, Protocol, UpstreamAddress};
pub use listeners::{Encryption, Transfers};
pub use values::{Listen, Selector, ZoneFile, socket_address};

/// Settings that are known to work together.
#[derive(Clone, Debug)]
pub struct Config(Flags);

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
        let mut flags = layers::resolve(matches, variable)?;
        // klog's levels below 4 are what its users run in production.
        if flags.verbose || flags.v >= 4 {
            flags.log_level = LogLevel::Debug;
        }
        remove_repeats(&mut flags.cluster_domain);
        remove_repeats(&mut flags.listen);
        remove_repeats(&mut flags.admin_listen);
        let config = Self(flags);
        config.check().map_err(ConfigError::Invalid)?;
        Ok(config)
    }

    /// The settings that these flags alone give.
    pub fn from_flags(flags: &[&str]) -> Result<Self, ConfigError> {
        use clap::Args;
        let command = with_switch_values(Flags::augment_args(clap::Command::new("serve")));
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

    pub fn has_cluster(&self) -> bool {
        self.watches_api() || !self.manifests.is_empty()
    }

    /// The zones that hold the cluster's names.
    pub fn cluster_zones(&self) -> impl Iterator<Item = &Name> {
        let domains = self.cluster_domain.iter().chain(&self.flat_domain);
        domains.filter(|_| self.has_cluster())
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
        let problem = if !flags.autopath {
            return Ok(());
        } else if flags.forward.is_empty() {
            "--forward"
        } else if !self.has_cluster() || self.pods != PodMode::Verified {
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
        ];
        let mut chosen = sources.iter().filter(|s| s.1).map(|s| s.0);
        if let (Some(first), Some(second)) = (chosen.next(), chosen.next()) {
            return Err(format!(
                "{first} and {second} both say where cluster names come from; keep one"
            ));
        }
        let has_static = !self.zone_file.is_empty() || !self.hosts_source.is_empty();
        if !self.has_cluster() && !has_static && self.zone.is_empty() && !self.forwarding.is_on() {
            return Err("nothing to serve; give --kubeconfig FILE, --in-cluster, \
                        --manifests PATH, --zone-file FILE, --hosts-source FILE or --forward ADDR"
                .to_owned());
        }
        if self.flat_domain.is_some() && !self.has_cluster() {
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
        self.encryption.check()?;
        self.transfers.check()?;
        self.check_forwarding()?;
        // Room for the labels of a Service and its namespace, and `svc`.
        const MAX_ZONE_LEN: usize = 255 - 2 * 64 - 4;
        let mut zones = self.cluster_zones().chain(&self.zone);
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
        &self.0
    }
}

fn remove_repeats<T: PartialEq>(items: &mut Vec<T>) {
    for item in std::mem::take(items) {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}
