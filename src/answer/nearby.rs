//! Picks the endpoints of a headless Service that are near the client.

use std::net::IpAddr;

use super::found::Found;
use crate::policy::Viewer;
use crate::record::{Nearby, Scope};
use crate::snapshot::Snapshot;
use crate::wire::Type;

/// Present if `found` is the own name of a Service that prefers nearby endpoints.
#[inline]
pub(super) fn preference<'s>(snapshot: &Snapshot, found: Found<'s>) -> Option<&'s Nearby> {
    match found {
        Found::Stored(records) if snapshot.has_nearby_endpoints() => records.nearby(),
        _ => None,
    }
}

/// The addresses of `rtype` on the client's node, or else in its zone. Nothing if there are none.
#[inline(never)]
pub(super) fn addresses<'n>(
    snapshot: &Snapshot,
    viewer: &Viewer<'_>,
    nearby: &'n Nearby,
    rtype: Type,
) -> Option<&'n [IpAddr]> {
    let in_area = |scope: Scope, name: &str| {
        let all = nearby.addresses(scope, name);
        let (ipv4, ipv6) = all.split_at(all.partition_point(IpAddr::is_ipv4));
        let of_family = if rtype == Type::A { ipv4 } else { ipv6 };
        (!of_family.is_empty()).then_some(of_family)
    };
    let node = viewer.node()?;
    in_area(Scope::Node, node).or_else(|| in_area(Scope::Zone, snapshot.clients().zone_of(node)?))
}
