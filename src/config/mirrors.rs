//! The flags of the hosts file and the hosts ConfigMap.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::Config;
use super::values::duration;
use crate::record::{Label, Name};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Mirrors")]
pub struct Mirrors {
    /// Keep a marked block of names in this hosts file
    #[arg(long, value_name = "FILE")]
    pub hosts_file: Option<PathBuf>,
    /// Keep them in the key `hosts` of this ConfigMap
    #[arg(long, value_name = "NS/NAME")]
    pub hosts_configmap: Option<ObjectName>,
    /// Mirror the names in this domain [default: all outside the cluster domain] [repeats]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub hosts_suffix: Vec<Name>,
    /// The least time between two writes of a mirror
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    pub update_interval: Duration,
}

impl Mirrors {
    pub(super) fn check(&self, config: &Config) -> Result<(), &'static str> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_source = |path: &Path| config.hosts_source.iter().any(|s| real(s) == real(path));
        if self.hosts_file.as_deref().is_some_and(is_source) {
            Err(
                "--hosts-file is also a --hosts-source, so no name could ever leave it; \
                 keep the static names in another file",
            )
        } else if self.hosts_configmap.is_some() && !config.watches_api() {
            Err("--hosts-configmap needs --kubeconfig or --in-cluster")
        } else if !self.hosts_suffix.is_empty()
            && self.hosts_file.is_none()
            && self.hosts_configmap.is_none()
        {
            Err("--hosts-suffix needs --hosts-file or --hosts-configmap")
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Debug)]
pub struct ObjectName {
    pub namespace: Label,
    pub name: String,
}

impl FromStr for ObjectName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().split_once('/').and_then(|(namespace, name)| {
            let name = name.parse::<Name>().ok()?.host_text()?;
            let namespace = namespace.parse().ok()?;
            Some(Self { namespace, name })
        });
        parts.ok_or("write a namespace and a name, such as kube-system/coredns")
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
