//! The records that make a configured domain a zone: SOA, NS and its glue.

use std::net::IpAddr;

use crate::record::{ChangeSet, Name, NameError, Origin, OriginKind, Records, RecordsBuilder};
use crate::wire::Type;

/// `server_addresses` are those at which this server answers.
pub fn zones<'n>(
    apexes: impl IntoIterator<Item = &'n Name>,
    server_addresses: &[IpAddr],
    ttl: u32,
) -> ChangeSet {
    let zone = |apex: &Name| {
        let origin = Origin::new(OriginKind::Zone, apex.to_string());
        // The config leaves room for these labels.
        Some((origin, records(apex, server_addresses, ttl).ok()?))
    };
    apexes.into_iter().filter_map(zone).collect()
}

fn records(apex: &Name, addresses: &[IpAddr], ttl: u32) -> Result<Vec<Records>, NameError> {
    let server = apex.prefixed(&crate::record::NAME_SERVER)?;
    let contact = apex.prefixed(&["hostmaster"])?;
    // The snapshot fills in the serial.
    let numbers = [0, REFRESH, RETRY, EXPIRE, ttl].map(u32::to_be_bytes);
    let soa = [server.bytes(), contact.bytes(), numbers.as_flattened()].concat();
    let mut glue = RecordsBuilder::default();
    for &address in addresses {
        glue.add_address(ttl, address);
    }
    let top = RecordsBuilder::default()
        .add(Type::SOA, ttl, &soa)
        .add(Type::NS, ttl, server.bytes())
        .build(apex.as_ref());
    Ok(vec![top, glue.build(server.as_ref())])
}

const REFRESH: u32 = 7200;
const RETRY: u32 = 1800;
const EXPIRE: u32 = 86400;
