//! The records that make a configured domain a zone: SOA, NS and its glue.

use std::net::IpAddr;

use crate::record::{
    Change, ChangeSet, NAME_SERVER, Name, NameError, Origin, Rank, Records, RecordsBuilder, Source,
    Subject,
};
use crate::registry::Declaration;
use crate::wire::Type;

/// The source of the zones that the settings name outside the cluster domain.
pub fn declaration(zones: Vec<Name>) -> Declaration {
    Declaration::new(Source::named("zones"), &[Rank::Zone], zones)
}

/// Makes each of `apexes` a zone, whose name server has `server_addresses`.
pub fn zones<'n>(
    apexes: impl IntoIterator<Item = &'n Name>,
    server_addresses: &[IpAddr],
    ttl: u32,
) -> ChangeSet {
    let zone = |apex: &Name| {
        // This cannot fail: the settings refuse a zone with no room for our labels.
        let records = records(apex, server_addresses, ttl).ok()?;
        Some(Change::new(
            Origin::new(Subject::Zone(apex.clone())),
            records,
        ))
    };
    apexes.into_iter().filter_map(zone).collect()
}

fn records(apex: &Name, addresses: &[IpAddr], ttl: u32) -> Result<Vec<Records>, NameError> {
    let server = apex.prefixed(&NAME_SERVER)?;
    let contact = apex.prefixed(&["hostmaster"])?;
    let numbers = [BLANK_SERIAL, REFRESH, RETRY, EXPIRE, ttl].map(u32::to_be_bytes);
    let soa = [server.bytes(), contact.bytes(), numbers.as_flattened()].concat();
    let at_apex = RecordsBuilder::default()
        .add(Type::SOA, ttl, &soa)
        .add(Type::NS, ttl, server.bytes())
        .build(apex.as_ref());

    let mut glue = RecordsBuilder::default();
    for &address in addresses {
        glue.add_address(ttl, address);
    }
    Ok(vec![at_apex, glue.build(server.as_ref())])
}

/// The snapshot fills in the live serial.
const BLANK_SERIAL: u32 = 0;
/// The SOA's timers for secondaries, in seconds (RFC 1035, section 3.3.13).
const REFRESH: u32 = 7200;
const RETRY: u32 = 1800;
const EXPIRE: u32 = 86400;
