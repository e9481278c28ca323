//! Which names a member may share. Members apply this both to what they send and to
//! what they receive.

use crate::config::Zones;
use crate::record::address::{self, IN_ADDR_ARPA, IP6_ARPA};
use crate::record::{Records, RecordsBuilder};
use crate::wire::Type;

/// The records of a name that may be shared, if it has any.
pub fn shareable(zones: &Zones, records: &Records) -> Option<Records> {
    let name = records.name();
    let is_reverse = name.is_within(IN_ADDR_ARPA) || name.is_within(IP6_ARPA);
    let is_unnamed_reverse = is_reverse && !zones.is_in_further_zone(name);
    if zones.is_in_cluster_domain(name) || is_unnamed_reverse {
        return None;
    }

    let mut builder = RecordsBuilder::default();
    for set in records.sets() {
        for data in set.iter().filter(|data| !is_local(set.rtype, data)) {
            builder.add(set.rtype, set.ttl, data);
        }
    }
    Some(builder.build(name)).filter(|kept| !kept.is_empty())
}

/// Zones stay with their servers, and loopback means another machine to another member.
fn is_local(rtype: Type, data: &[u8]) -> bool {
    match rtype {
        Type::SOA | Type::NS => true,
        Type::A | Type::AAAA => address::from_data(data).is_some_and(|ip| ip.is_loopback()),
        _ => false,
    }
}

/// The most names that one member may share.
pub const MAX_NAMES: usize = 1000;
/// The most bytes in one share.
pub const MAX_SHARE_LEN: usize = 1 << 20;
