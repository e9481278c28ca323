//! Joins through the seeds, and works out this member's own address.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use super::Gossip;
use super::exchange::Call;
use super::membership::Identity;
use crate::config::{Config, HostPort};
use crate::discovery::locate::{Lookup, locate};
use crate::health::backoff::Backoff;
use crate::snapshot::Current;
use crate::sys;

impl Gossip {
    /// Calls each address of a seed for as long as it is no live member's, for
    /// ever. So a group that is whole leaves its seeds in peace.
    pub(super) async fn keep_joined(&self, seed: &HostPort) {
        let (mut backoff, mut said) = (Backoff::up_to(MAX_BACKOFF), Vec::new());
        let mut answered: BTreeMap<SocketAddr, Identity> = BTreeMap::new();
        loop {
            let located = locate(seed, &self.current, &self.config, Lookup::Everywhere).await;
            let mut faults = Vec::from_iter(located.clone().err());
            let addresses = located.unwrap_or_default();
            answered.retain(|address, member| {
                addresses.contains(address) && self.state().membership.knows(member)
            });
            let strangers = addresses
                .iter()
                .filter(|address| !answered.contains_key(address));
            let calls =
                strangers.map(async |&address| (address, self.call(address, Call::Join).await));
            for (address, outcome) in futures::future::join_all(Vec::from_iter(calls)).await {
                match outcome {
                    Ok(member) => _ = answered.insert(address, member),
                    Err(error) => faults.push(format!("at {address}: {error}")),
                }
            }
            self.metrics.errors.inc_by(faults.len() as u64);
            for fault in faults.iter().filter(|fault| !said.contains(*fault)) {
                tracing::warn!("cannot join through {seed}, and will keep trying: {fault}");
            }
            said = faults;
            backoff.pause().await;
        }
    }
}

/// The address that faces the seeds, or the default route, or any. It is never
/// loopback by accident, and the network may not be up yet.
pub async fn own_address(bound: SocketAddr, current: &Current, config: &Config) -> SocketAddr {
    let given =
        (config.gossip.gossip_advertise).or(Some(bound.ip()).filter(|ip| !ip.is_unspecified()));
    if let Some(ip) = given {
        return (ip, bound.port()).into();
    }
    let is_usable = |ip: &IpAddr| match ip {
        IpAddr::V4(ip) => !ip.is_loopback() && !ip.is_link_local(),
        IpAddr::V6(ip) => bound.is_ipv6() && !ip.is_loopback() && !ip.is_unicast_link_local(),
    };
    let mut backoff = Backoff::up_to(MAX_BACKOFF);
    loop {
        let mut targets = Vec::new();
        for seed in &config.gossip.gossip_seed {
            targets.extend(
                locate(seed, current, config, Lookup::KnownFirst)
                    .await
                    .unwrap_or_default(),
            );
        }
        // With a seed that has no route yet, some bridge's address would be the wrong guess.
        let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        interfaces.retain(|_| targets.iter().all(|seed| seed.ip().is_loopback()));
        targets.push(ANYWHERE);
        let routed = targets.into_iter().filter_map(sys::source_address_for);
        if let Some(ip) = routed
            .chain(interfaces.iter().map(|i| i.ip()))
            .find(is_usable)
        {
            return (ip, bound.port()).into();
        }
        tracing::warn!(
            "gossip waits for this machine to have an address; or give --gossip-advertise"
        );
        backoff.pause().await;
    }
}

/// Returns when an address that this machine has had is gone, as after a new DHCP lease.
pub async fn lost(address: IpAddr) {
    let has_it = || if_addrs::get_if_addrs().map(|all| all.iter().any(|own| own.ip() == address));
    let had_it = has_it().unwrap_or(false);
    while !had_it || has_it().unwrap_or(true) {
        tokio::time::sleep(MAX_BACKOFF).await;
    }
}

/// Only the route to it is looked up.
const ANYWHERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 1);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
