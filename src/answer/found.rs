//! What a name that exists stands for.

use std::net::IpAddr;

use crate::record::address::record_type;
use crate::record::{Port, Protocol, RecordSet, Records, Service, Target, ZoneEndpoints};
use crate::wire::{NameRef, Type};

/// Stored records, or what it takes to compute a name's records.
#[derive(Clone, Copy)]
pub enum Found<'s> {
    Stored(&'s Records),
    /// `<endpoint>.<service>`
    Endpoint(NamedService<'s>, Target<'s>),
    /// `_<port>._<protocol>.<service>`
    Port(NamedService<'s>, PortFilter<'s>),
    /// `<zone>.pin._zone.<service>` or `<zone>.prefer._zone.<service>`
    Zonal(NamedService<'s>, ZoneEndpoints<'s>),
    /// `<zone>.pin._zone.<service>`, where the zone has no endpoint. It has no records.
    EmptyZone(NamedService<'s>),
    /// `<dashed address>.<namespace>.pod`
    Pod {
        address: IpAddr,
        ttl: u32,
    },
    /// The reverse name of a Service's or an endpoint's address.
    Reverse {
        address: IpAddr,
        ttl: u32,
    },
    /// A name with no records, which exists because others lie below it.
    Empty,
}

impl<'s> Found<'s> {
    /// The records of `rtype`, if they are stored and not computed.
    #[inline]
    pub(super) fn stored_set(self, rtype: Type) -> Option<RecordSet<'s>> {
        match self {
            Self::Stored(records) => records.get(rtype),
            _ => None,
        }
    }

    /// The one type that answers a query for ANY (RFC 8482).
    pub(super) fn type_for_any(self) -> Type {
        match self {
            Self::Stored(records) => records.sets().next().map_or(Type::A, |set| set.rtype),
            Self::Endpoint(_, target) => {
                let has_ipv4 = target.addresses(false, 0).next().is_some();
                if has_ipv4 { Type::A } else { Type::AAAA }
            }
            Self::Zonal(_, endpoints) => {
                let has_ipv4 = endpoints.addresses(false, 0).next().is_some();
                if has_ipv4 { Type::A } else { Type::AAAA }
            }
            Self::Port(..) => Type::SRV,
            Self::Pod { address, .. } => record_type(address),
            Self::Reverse { .. } => Type::PTR,
            Self::Empty | Self::EmptyZone(_) => Type::A,
        }
    }

    /// The lowest TTL among the name's records.
    pub(super) fn least_ttl(self) -> u32 {
        match self {
            Self::Stored(records) => records.sets().map(|set| set.ttl).min().unwrap_or(0),
            Self::Endpoint(parent, _) | Self::Port(parent, _) | Self::Zonal(parent, _) => {
                parent.service.ttl
            }
            Self::Pod { ttl, .. } | Self::Reverse { ttl, .. } => ttl,
            Self::Empty | Self::EmptyZone(_) => 0,
        }
    }
}

/// A Service, with the name that it is stored under.
#[derive(Clone, Copy)]
pub struct NamedService<'s> {
    pub name: NameRef<'s>,
    pub service: &'s Service,
}

impl<'s> NamedService<'s> {
    /// Nothing if `records` are not those of a Service.
    pub(super) fn of(records: &'s Records) -> Option<Self> {
        Some(Self {
            name: records.name(),
            service: records.service()?,
        })
    }
}

/// Which ports an SRV name asks for.
#[derive(Clone, Copy)]
pub enum PortFilter<'q> {
    /// `<service>`
    All,
    /// `_<protocol>.<service>`
    AnyNamed(Protocol),
    /// `_<port>._<protocol>.<service>`
    Named(Protocol, &'q [u8]),
}

impl PortFilter<'_> {
    /// Whether the Service, or for a headless one an endpoint, has such a port.
    pub(super) fn matches_any(self, service: &Service) -> bool {
        if service.is_headless() {
            service.endpoints.ports().any(|port| self.matches(port))
        } else {
            service.ports.iter().any(|port| self.matches(port))
        }
    }

    /// The numbers of the matching ports. One that serves two protocols comes once.
    pub(super) fn numbers(self, sorted: &[Port]) -> impl Iterator<Item = u16> {
        sorted
            .chunk_by(|a, b| a.number == b.number)
            .filter(move |same_number| same_number.iter().any(|port| self.matches(port)))
            .map(|same_number| same_number[0].number)
    }

    fn matches(self, port: &Port) -> bool {
        let name = port.name.as_ref().map(|name| name.as_str().as_bytes());
        match self {
            Self::All => true,
            Self::AnyNamed(protocol) => port.protocol == protocol && name.is_some(),
            Self::Named(protocol, wanted) => port.protocol == protocol && name == Some(wanted),
        }
    }
}
