//! Which clients may have their queries forwarded.

use std::net::IpAddr;

use crate::config::Network;
use crate::snapshot::Snapshot;

/// The clients that may forward: local ones, the cluster's pods, and those that the
/// operator has added.
#[derive(Debug, Default)]
pub(super) struct AccessList {
    added: Vec<Network>,
}

impl AccessList {
    pub fn new(added: Vec<Network>) -> Self {
        Self { added }
    }

    /// An endpoint's address does not count as a pod's, since any tenant can list any
    /// address as an endpoint.
    #[inline]
    pub fn allows(&self, client: IpAddr, snapshot: &Snapshot) -> bool {
        is_local(client)
            || self.added.iter().any(|network| network.contains(client))
            || snapshot.clients().has(client)
    }
}

/// Whether the address cannot be that of a stranger on the internet.
#[inline]
fn is_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(ip) => {
            // 100.64.0.0/10 (RFC 6598) is a common pod range.
            let is_shared = matches!(ip.octets(), [100, 64..=127, ..]);
            ip.is_private() || ip.is_loopback() || ip.is_link_local() || is_shared
        }
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local(),
    }
}
