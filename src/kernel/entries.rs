//! Decides, through `resolve`, what the program may say of each name.
//!
//! The table has the cluster domain, the names right below it, and the two levels below `svc`:
//! namespaces and Services. The program takes the closest entry, so an entry that says nothing leaves
//! to the socket its own name, and those below it that have no entry.

use std::net::{Ipv4Addr, SocketAddr};
use std::ptr;

use super::layout::{AddressSet, Entry, TYPES, key};
use crate::answer::{NameLocation, Observer, Request, Sink, Step, resolve};
use crate::policy::{Policy, Reports, Requester, Route, Viewer};
use crate::record::Records;
use crate::snapshot::Snapshot;
use crate::wire::{Full, NameBuf, NameRef, Owner, Rcode, Section, Transport, Type};

/// One snapshot under one policy.
pub struct Entries<'s> {
    pub snapshot: &'s Snapshot,
    pub policy: &'s Policy,
    pub reports: &'s Reports,
    pub domain: NameRef<'s>,
    /// The TTL that the program gives to the SOA of each denial.
    pub denial_ttl: u32,
    /// An answer must be the same at each of these sockets.
    pub listeners: &'s [SocketAddr],
}

impl Entries<'_> {
    /// The name in the table that stands for `name`: itself, or one above it.
    pub fn covering<'n>(&self, name: NameRef<'n>) -> Option<NameRef<'n>> {
        name.suffixes()
            .find(|suffix| self.level(*suffix).is_some() && key(*suffix).is_some())
    }

    /// How far `name` is below the domain, if it belongs in the table.
    pub fn level(&self, name: NameRef<'_>) -> Option<usize> {
        let mut suffixes = name.suffixes().take(SERVICE_LEVEL + 1);
        let level = suffixes.position(|suffix| suffix == self.domain)?;
        (level <= 1 || name.labels().nth(level - 1) == Some(b"svc")).then_some(level)
    }

    /// Whether these records have a say in other names' entries.
    pub fn shapes_others(&self, records: &Records) -> bool {
        let name = records.name();
        let computes_entries =
            records.derived().is_some() && self.level(name) < Some(SERVICE_LEVEL);
        name.is_wildcard() || records.has(Type::NS) || records.has(Type::DNAME) || computes_entries
    }

    /// The entry of a stored name that belongs in the table.
    pub fn of(&self, records: &Records) -> Entry {
        let name = records.name();
        let level = self.level(name);
        let is_in_services = level != Some(1) || name.labels().next() == Some(b"svc");
        if !is_in_services {
            return Entry::default();
        }
        let has_listed_children = level < Some(SERVICE_LEVEL) && records.derived().is_none();
        Entry {
            sets: TYPES.map(|qtype| self.everyones_answer(name, qtype, Rcode::NOERROR)),
            denies_below: has_listed_children && self.denies_below(name),
        }
    }

    /// This resolves a made-up child, which stands for every child that is not stored. It can, since
    /// each name with a rule of its own gets an entry, and the table denies nothing under stages
    /// that tell such names apart. With autopath, a denial depends on the pod.
    fn denies_below(&self, parent: NameRef<'_>) -> bool {
        let Some(child) = NameBuf::child(b"\0", parent) else {
            return false;
        };
        let is_denied = |qtype| {
            self.everyones_answer(child.as_ref(), qtype, Rcode::NXDOMAIN)
                .is_some()
        };
        !self.policy.has_autopath() && TYPES.into_iter().all(is_denied)
    }

    fn everyones_answer(&self, name: NameRef<'_>, qtype: Type, rcode: Rcode) -> Option<AddressSet> {
        let mut listeners = self.listeners.iter();
        let first = self.plain_answer(*listeners.next()?, name, qtype, rcode)?;
        let agrees = |other: &SocketAddr| {
            self.plain_answer(*other, name, qtype, rcode).as_ref() == Some(&first)
        };
        listeners.all(agrees).then_some(first)
    }

    /// The program logs nothing, and counts all its answers in the domain's server block.
    fn is_reported_as_domain(&self, listener: SocketAddr, name: NameRef<'_>) -> bool {
        let report = |name| self.reports.find(Transport::Udp, listener, Some(name));
        report(name).map(ptr::from_ref) == report(self.domain).map(ptr::from_ref)
    }

    /// Nothing unless the answer has `rcode`, comes straight from the domain's own records, and
    /// does not depend on the client.
    fn plain_answer(
        &self,
        listener: SocketAddr,
        name: NameRef<'_>,
        qtype: Type,
        rcode: Rcode,
    ) -> Option<AddressSet> {
        if !self.is_reported_as_domain(listener, name) {
            return None;
        }
        let nobody = Requester {
            address: Ipv4Addr::UNSPECIFIED.into(),
            port: 0,
            listener,
        };
        let viewer = Viewer::new(self.snapshot, self.policy, nobody);
        let request = Request {
            name,
            qtype,
            transport: Transport::Udp,
            wants_recursion: true,
            rotation: 0,
        };
        let own_route = self.policy.route(listener, self.domain, qtype);
        let mut written = Written::default();
        let mut path = Path {
            domain: self.domain,
            own_route,
            is_plain: true,
        };
        let outcome = resolve(
            self.snapshot,
            self.policy,
            &viewer,
            request,
            None,
            &mut written,
            &mut path,
        );

        let has_rcode =
            outcome.is_ok_and(|verdict| verdict.rcode == rcode && verdict.reason.is_none());
        let is_everyones = path.is_plain && !viewer.notes().wants_identity;
        // The program always rotates, and has one SOA for all denials.
        let rotates = own_route
            .stages
            .as_ref()
            .is_none_or(|stages| stages.rotates);
        let can_be_written = match written.set.addresses.len() {
            0 => written.denial_ttl == Some(self.denial_ttl),
            1 => true,
            _ => rotates,
        };
        (has_rcode && is_everyones && can_be_written).then_some(written.set)
    }
}

/// The records of a plain answer: addresses, or the SOA of a denial.
#[derive(Default)]
struct Written {
    set: AddressSet,
    denial_ttl: Option<u32>,
}

impl Sink for Written {
    fn push(
        &mut self,
        section: Section,
        _: Owner<'_>,
        _: Type,
        ttl: u32,
        data: &[u8],
    ) -> Result<(), Full> {
        if section == Section::Answer {
            self.set.ttl = ttl;
            self.set.addresses.push(data.to_vec());
        } else {
            self.denial_ttl = Some(ttl);
        }
        Ok(())
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

/// Notes whether a resolution did anything but look in the domain.
struct Path<'d> {
    domain: NameRef<'d>,
    /// The domain's. `Limits` has looked at its stages, and at no others.
    own_route: &'d Route,
    is_plain: bool,
}

impl Path<'_> {
    /// The program applies some of the domain's stages to all its replies, such as the UDP size.
    fn may_take(&self, route: &Route) -> bool {
        let neither_has_stages = route.stages.is_none() && self.own_route.stages.is_none();
        neither_has_stages || ptr::eq(route, self.own_route)
    }
}

impl Observer for Path<'_> {
    fn observe(&mut self, step: Step<'_>) {
        self.is_plain &= match step {
            Step::Routed { route, .. } => self.may_take(route),
            Step::Located {
                location:
                    NameLocation::Here {
                        zone: Some(zone), ..
                    }
                    | NameLocation::Missing(zone),
                ..
            } => zone.apex() == self.domain,
            _ => false,
        };
    }
}

/// `<service>.<namespace>.svc`
const SERVICE_LEVEL: usize = 3;
