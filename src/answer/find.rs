//! Finds what a name stands for: stored records, or a rule that computes them.

use std::net::IpAddr;

use super::pointers;
use super::srv::PortFilter;
use crate::record::address::{Dashed, Reverse, record_type};
use crate::record::{Derived, Protocol, RecordSet, Records, Service, Target};
use crate::snapshot::{Snapshot, Zone, is_cut};
use crate::wire::{NameBuf, NameRef, Type};

#[derive(Clone, Copy)]
pub(super) enum Found<'s> {
    Stored(&'s Records),
    /// `<endpoint>.<service>`
    Endpoint(Parent<'s>, Target<'s>),
    /// `_<port>._<protocol>.<service>`
    Port(Parent<'s>, PortFilter<'s>),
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
    /// No records, but names below.
    Empty,
}

impl Found<'_> {
    /// ANY gets one record set (RFC 8482).
    pub fn type_for_any(self) -> Type {
        match self {
            Self::Stored(records) => records.sets().next().map_or(Type::A, |set| set.rtype),
            Self::Endpoint(_, target) if target.addresses(false, 0).next().is_none() => Type::AAAA,
            Self::Pod { address, .. } => record_type(address),
            Self::Port(..) => Type::SRV,
            Self::Reverse { .. } => Type::PTR,
            Self::Endpoint(..) | Self::Empty => Type::A,
        }
    }

    pub fn least_ttl(self) -> u32 {
        match self {
            Self::Stored(records) => records.sets().map(|set| set.ttl).min().unwrap_or(0),
            Self::Endpoint(parent, _) | Self::Port(parent, _) => parent.service.ttl,
            Self::Pod { ttl, .. } | Self::Reverse { ttl, .. } => ttl,
            Self::Empty => 0,
        }
    }
}

/// The Service that a computed name lies under.
#[derive(Clone, Copy)]
pub(super) struct Parent<'s> {
    pub name: NameRef<'s>,
    pub service: &'s Service,
}

impl<'s> Parent<'s> {
    pub fn of(records: &'s Records) -> Option<Self> {
        let (name, service) = (records.name(), records.derived()?.as_service()?);
        Some(Self { name, service })
    }
}

/// Outside the zones only names with records exist, each on its own.
#[inline]
pub(super) fn find<'s>(
    snapshot: &'s Snapshot,
    zone: Option<&Zone>,
    name: NameRef<'s>,
    qtype: Type,
) -> Option<Found<'s>> {
    let stored = snapshot.get(name);
    // A file overrides a computed name type by type, with A and AAAA as one.
    let settles = |set: RecordSet<'_>| {
        set.rtype == qtype
            || set.rtype.is_address() && qtype.is_address()
            || set.rtype == Type::CNAME
            || qtype == Type::ANY
    };
    if let Some(records) = stored.filter(|records| records.sets().any(settles)) {
        return Some(Found::Stored(records));
    }
    if snapshot.is_incomplete_at(name) {
        return None;
    }
    let found = find_reverse(snapshot, name)
        .or_else(|| find_derived(snapshot, name))
        .filter(|found| stored.is_none() || !matches!(found, Found::Empty))
        .or(stored.map(|records| {
            if records.is_empty() {
                Found::Empty
            } else {
                Found::Stored(records)
            }
        }))
        .or_else(|| find_wildcard(snapshot, zone?, name));
    found.filter(|found| zone.is_some() || !matches!(found, Found::Empty))
}

/// The delegation nearest the apex that `name` lies at or below.
pub(super) fn find_cut<'s>(
    snapshot: &'s Snapshot,
    zone: &Zone,
    name: NameRef<'_>,
) -> Option<&'s Records> {
    (name.suffixes().take_while(|suffix| *suffix != zone.apex()))
        .filter_map(|suffix| snapshot.get(suffix))
        .filter(|records| is_cut(records))
        .last()
}

fn find_reverse<'s>(snapshot: &'s Snapshot, name: NameRef<'_>) -> Option<Found<'s>> {
    match Reverse::parse(name)? {
        Reverse::Address(address) => {
            let ttl = pointers::ttl(snapshot, address)?;
            Some(Found::Reverse { address, ttl })
        }
        // The index cannot say whether a network holds an address. NXDOMAIN
        // would deny every name below it (RFC 8020), so assume that it does.
        Reverse::Network => snapshot.has_reverse_names().then_some(Found::Empty),
    }
}

/// Computed names lie one or two labels below a stored one.
fn find_derived<'s>(snapshot: &'s Snapshot, name: NameRef<'s>) -> Option<Found<'s>> {
    let (label, parent) = name.split_first()?;
    if let Some(port) = label.strip_prefix(b"_") {
        let below_protocol = parent.split_first().and_then(|(protocol, service)| {
            let filter = PortFilter::Named(Protocol::from_srv_label(protocol)?, port);
            let parent = Parent::of(snapshot.get(service)?)?;
            (filter.matches_any(parent.service)).then_some(Found::Port(parent, filter))
        });
        if below_protocol.is_some() {
            return below_protocol;
        }
    }
    let records = snapshot.get(parent)?;
    match records.derived()?.as_ref() {
        Derived::Pods(pods) => {
            let address = Dashed::parse(label).filter(|address| pods.allows(*address))?;
            let ttl = pods.ttl;
            Some(Found::Pod { address, ttl })
        }
        Derived::Service(service) => match Protocol::from_srv_label(label) {
            Some(protocol) => {
                (PortFilter::AnyNamed(protocol).matches_any(service)).then_some(Found::Empty)
            }
            None => {
                let target = service.endpoints.find(label)?;
                Some(Found::Endpoint(Parent::of(records)?, target))
            }
        },
    }
}

/// Only the wildcard right below the closest name that exists applies (RFC 4592).
fn find_wildcard<'s>(snapshot: &'s Snapshot, zone: &Zone, name: NameRef<'s>) -> Option<Found<'s>> {
    if !snapshot.has_wildcards() {
        return None;
    }
    let exists =
        |n: &NameRef<'s>| snapshot.get(*n).is_some() || find_derived(snapshot, *n).is_some();
    let encloser = name.suffixes().skip(1).find(exists)?;
    if !encloser.is_within(zone.apex()) {
        return None;
    }
    let wildcard = snapshot.get(NameBuf::child(b"*", encloser)?.as_ref())?;
    Some(Found::Stored(wildcard))
}
