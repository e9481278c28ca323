//! Works out the address at which the other members can reach this one.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::config::GossipSettings;
use crate::discovery::locate::{Locator, Lookup};
use crate::health::backoff::Backoff;
use crate::sys;

/// The address that was given, or else one that is found from the routes. That is never
/// loopback by accident, and this waits for it if the network is not up yet.
pub async fn find(bound: SocketAddr, settings: &GossipSettings, locator: &Locator) -> SocketAddr {
    if let Some(advertised) = settings.gossip_advertise {
        return SocketAddr::new(advertised, bound.port());
    }
    if !bound.ip().is_unspecified() {
        return SocketAddr::new(bound.ip(), bound.port());
    }

    let mut backoff = Backoff::up_to(CHECK_INTERVAL);
    loop {
        let mut seeds = Vec::new();
        for seed in &settings.gossip_seed {
            let located = locator.locate(seed, Lookup::KnownFirst).await;
            seeds.extend(located.unwrap_or_default());
        }

        let mut candidates = candidates(&seeds).into_iter();
        if let Some(ip) = candidates.find(|ip| is_reachable(*ip, bound)) {
            return SocketAddr::new(ip, bound.port());
        }
        tracing::warn!(
            "gossip waits for this machine to have an address; or give --gossip-advertise"
        );
        backoff.pause().await;
    }
}

/// Returns when this machine has lost `address`, as after a new DHCP lease. It never
/// returns for an address that the machine does not have now, such as that of a NAT.
pub async fn lost(address: IpAddr) {
    if is_assigned(address) != Some(true) {
        return std::future::pending().await;
    }
    while is_assigned(address) != Some(false) {
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

/// In order of preference: the addresses that face the seeds, the one that faces the
/// default route, and that of any interface.
fn candidates(seeds: &[SocketAddr]) -> Vec<IpAddr> {
    let targets = seeds.iter().copied().chain([ANYWHERE]);
    let mut candidates: Vec<IpAddr> = targets.filter_map(sys::source_address_for).collect();

    // With a seed that has no route yet, some bridge's address would be the wrong guess.
    let has_remote_seed = seeds.iter().any(|seed| !seed.ip().is_loopback());
    if !has_remote_seed {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        candidates.extend(interfaces.iter().map(if_addrs::Interface::ip));
    }
    candidates
}

/// Whether other machines could reach a socket that is bound to `bound` at `ip`.
fn is_reachable(ip: IpAddr, bound: SocketAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => !ip.is_loopback() && !ip.is_link_local(),
        IpAddr::V6(ip) => bound.is_ipv6() && !ip.is_loopback() && !ip.is_unicast_link_local(),
    }
}

/// Nothing if the interfaces cannot be listed.
fn is_assigned(address: IpAddr) -> Option<bool> {
    let interfaces = if_addrs::get_if_addrs().ok()?;
    Some(interfaces.iter().any(|interface| interface.ip() == address))
}

/// Stands for the default route. Only the route to it is looked up, and nothing is sent.
const ANYWHERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 1);
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
