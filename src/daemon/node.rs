//! The addresses at which a node's own pods find this server.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use crate::config::Config;
use crate::sys::netlink;

pub fn add_addresses(addresses: &[IpAddr]) -> anyhow::Result<()> {
    addresses.iter().try_for_each(|&address| {
        netlink::lease_address(address, LIFETIME).map_err(|error| {
            anyhow::anyhow!(
                "cannot put {address} on lo: {error}; grant NET_ADMIN, or drop --node-address"
            )
        })
    })
}

pub async fn keep_addresses(addresses: Vec<IpAddr>) {
    loop {
        tokio::time::sleep(LIFETIME / 6).await;
        if let Err(error) = add_addresses(&addresses) {
            tracing::error!("{error}");
        }
    }
}

/// With no conntrack there is no DNAT either, so this is also what takes a
/// Service's address away from kube-proxy. Call it only once the server can answer.
pub fn skip_conntrack(config: &Config) -> Option<OwnedFd> {
    let all = config.listen.iter().flat_map(|listen| listen.addresses());
    let servers: Vec<SocketAddr> = all
        .filter(|at| config.operation.node_address.contains(&at.ip()))
        .collect();
    let rules = (!servers.is_empty()).then(|| netlink::skip_conntrack(&servers))?;
    let warn = |error: &std::io::Error| {
        tracing::warn!(
            "queries go through conntrack, and a Service's address stays with kube-proxy: \
             {error}; this needs NET_ADMIN, nftables and Linux 5.12"
        );
    };
    rules.inspect_err(warn).ok()
}

const LIFETIME: Duration = Duration::from_secs(60);
