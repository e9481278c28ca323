//! The flags of names that come from annotations and labels.

use std::net::IpAddr;

use crate::record::{Label, Name, NameError};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Annotations and labels")]
pub struct Annotations {
    /// Serve the names that objects ask for inside each --zone
    #[arg(long, default_value = "true")]
    pub watch_annotations: bool,
    /// Take those names only from this namespace, and from Nodes
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    watch_namespace: Option<String>,
    /// Serve the hosts of Ingresses
    #[arg(long, default_value = "true")]
    pub watch_ingress: bool,
    /// Serve the hosts of Gateway API routes
    #[arg(long, default_value = "true")]
    pub watch_gateways: bool,
    /// Use only the IPv4 ones of nodes' internal addresses
    #[arg(long)]
    internal_ipv4: bool,
    /// Use only the IPv6 ones
    #[arg(long)]
    internal_ipv6: bool,
    /// Make internal.NAME a zone, for the labelled Services of kube-system
    #[arg(long, value_name = "NAME")]
    pub cluster_name: Option<Name>,
}

impl Annotations {
    pub fn watch_namespace(&self) -> Option<&str> {
        (self.watch_namespace.as_deref()).filter(|name| !name.is_empty())
    }

    pub fn is_internal_family(&self, address: IpAddr) -> bool {
        self.internal_ipv4 == self.internal_ipv6 || self.internal_ipv4 == address.is_ipv4()
    }

    pub(super) fn internal_zone(&self) -> Result<Option<Name>, String> {
        let zone = (self.cluster_name.as_ref()).map(|name| name.prefixed(&["internal"]));
        (zone.transpose()).map_err(|error| format!("--cluster-name: {error}"))
    }
}

/// To dns-controller, an empty one means all.
fn namespace(text: &str) -> Result<String, NameError> {
    match text {
        "" => Ok(String::new()),
        name => Ok(name.parse::<Label>()?.to_string()),
    }
}
