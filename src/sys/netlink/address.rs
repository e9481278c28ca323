//! Adds an address to `lo` for a limited time, through rtnetlink(7).

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use rustix::net::Protocol;

use super::request::{Attributes, Request, octets};

/// Adds `address` to `lo`, or renews it. The kernel removes it again unless this is
/// called once more within `lifetime`.
pub fn lease_address(address: IpAddr, lifetime: Duration) -> io::Result<()> {
    let attributes = Attributes::new()
        .bytes(libc::IFA_LOCAL, &octets(address))
        .bytes(libc::IFA_CACHEINFO, &cache_info(lifetime));
    let flags = libc::NLM_F_ACK | libc::NLM_F_CREATE | libc::NLM_F_REPLACE;

    let mut request = Request::default();
    request.push(libc::RTM_NEWADDR, flags, &header(address), &attributes);
    request.send(NETLINK_ROUTE)?;
    Ok(())
}

/// A `struct ifaddrmsg` for a single address on `lo`.
fn header(address: IpAddr) -> Vec<u8> {
    let (family, prefix_len) = match address {
        IpAddr::V4(_) => (libc::AF_INET, 32),
        IpAddr::V6(_) => (libc::AF_INET6, 128),
    };
    // An IPv6 address cannot be bound until duplicate address detection has ended.
    let flags = libc::IFA_F_NODAD;

    let mut header = vec![family as u8, prefix_len, flags as u8, libc::RT_SCOPE_HOST];
    header.extend(LOOPBACK_INDEX.to_ne_bytes());
    header
}

/// A `struct ifa_cacheinfo`.
fn cache_info(lifetime: Duration) -> Vec<u8> {
    let preferred_seconds = lifetime.as_secs() as u32;
    let valid_seconds = preferred_seconds;
    // The kernel sets these two itself.
    let created = 0;
    let updated = 0;

    let fields = [preferred_seconds, valid_seconds, created, updated];
    fields.map(u32::to_ne_bytes).concat()
}

/// `lo` has this index in every network namespace.
const LOOPBACK_INDEX: u32 = 1;
/// This protocol has the number 0, which rustix writes as `None`.
const NETLINK_ROUTE: Option<Protocol> = None;
