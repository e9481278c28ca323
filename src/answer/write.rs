//! Writes the records of a name that was found, and the glue that goes with them.

use std::net::IpAddr;

use super::find::{Found, Parent, find};
use super::pointers;
use super::srv::{PortFilter, SrvSet};
use crate::record::{RecordSet, Records, address, srv_data};
use crate::snapshot::{Snapshot, Zone};
use crate::wire::{Full, NameRef, Owner, Reply, Section, Type};

pub(super) struct Writer<'w, S> {
    pub reply: &'w mut S,
    pub snapshot: &'w Snapshot,
    pub rotation: u32,
}

/// Whether a name had records of the type that was asked for.
pub(super) type Written = Result<bool, Full>;

/// Where records go: into a reply, or a listing of the zone.
pub(super) trait Sink {
    fn push(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        rtype: Type,
        ttl: u32,
        data: &[u8],
    ) -> Result<(), Full>;

    fn drop_additional(&mut self);
}

impl Sink for Reply<'_> {
    #[inline]
    fn push(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        rtype: Type,
        ttl: u32,
        data: &[u8],
    ) -> Result<(), Full> {
        Reply::push(self, section, owner, rtype, ttl, data)
    }

    fn drop_additional(&mut self) {
        Reply::drop_additional(self);
    }
}

impl<S: Sink> Writer<'_, S> {
    /// Fills the answer section, and adds glue if all of it fits.
    #[inline]
    pub fn answer(&mut self, owner: Owner<'_>, found: Found<'_>, qtype: Type) -> Written {
        if qtype.is_address() {
            return self.addresses(Section::Answer, owner, found, qtype);
        }
        if let Found::Stored(records) = found
            && let Some(set) = records.get(qtype)
        {
            self.set(Section::Answer, owner, set)?;
            if qtype != Type::CNAME && self.glue_for(set).is_err() {
                self.reply.drop_additional();
            }
            return Ok(true);
        }
        let (parent, only, filter) = match (found, qtype) {
            (Found::Reverse { address, ttl }, Type::PTR) => {
                return self.pointers(owner, address, ttl);
            }
            (Found::Stored(records), Type::SRV) => (Parent::of(records), None, PortFilter::All),
            (Found::Endpoint(parent, one), Type::SRV) => (Some(parent), Some(one), PortFilter::All),
            (Found::Port(parent, filter), Type::SRV) => (Some(parent), None, filter),
            _ => return Ok(false),
        };
        parent.map_or(Ok(false), |parent| {
            let set = SrvSet {
                parent,
                only,
                filter,
            };
            self.srv(owner, set)
        })
    }

    #[inline]
    pub fn set(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        set: RecordSet<'_>,
    ) -> Result<(), Full> {
        set.rotated(self.rotation)
            .try_for_each(|data| self.reply.push(section, owner, set.rtype, set.ttl, data))
    }

    /// Points to the servers of a delegated name. Glue is a must here (RFC 9471).
    pub fn referral(&mut self, cut: &Records) -> Result<(), Full> {
        cut.get(Type::NS).map_or(Ok(()), |servers| {
            self.set(Section::Authority, Owner::Name(cut.name()), servers)?;
            self.glue_for(servers)
        })
    }

    /// The SOA that lets a negative answer be cached.
    #[inline]
    pub fn negative(&mut self, zone: &Zone) -> Result<(), Full> {
        let (owner, ttl) = (Owner::Name(zone.apex()), zone.negative_ttl());
        (self.reply).push(Section::Authority, owner, Type::SOA, ttl, zone.soa())
    }

    /// The same for a name outside the zones, which is a zone to itself.
    pub fn lone_negative(&mut self, owner: Owner<'_>, ttl: u32) -> Result<(), Full> {
        // The names that RFC 6303 gives for zones that are served locally.
        const NAMES: &[u8] = b"\x09localhost\0\x06nobody\x07invalid\0";
        let mut soa = [0; NAMES.len() + 20];
        let (names, numbers) = soa.split_at_mut(NAMES.len());
        names.copy_from_slice(NAMES);
        numbers.copy_from_slice(
            [1, 7200, 1800, 86400, ttl]
                .map(u32::to_be_bytes)
                .as_flattened(),
        );
        (self.reply).push(Section::Authority, owner, Type::SOA, ttl, &soa)
    }

    #[inline]
    fn addresses(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        found: Found<'_>,
        rtype: Type,
    ) -> Written {
        let rotation = self.rotation;
        let mut push = |ip: IpAddr, ttl: u32| -> Written {
            address::with_data(ip, |data| self.reply.push(section, owner, rtype, ttl, data))?;
            Ok(true)
        };
        match found {
            Found::Stored(records) => match records.get(rtype) {
                Some(set) => self.set(section, owner, set).map(|()| true),
                None => Ok(false),
            },
            Found::Endpoint(parent, target) => (target.addresses(rtype == Type::AAAA, rotation))
                .try_fold(false, |_, ip| push(ip, parent.service.ttl)),
            Found::Pod { address, ttl } if address::record_type(address) == rtype => {
                push(address, ttl)
            }
            _ => Ok(false),
        }
    }

    /// Not inlined, to keep its large stack frame off the common path.
    #[inline(never)]
    fn pointers(&mut self, owner: Owner<'_>, address: IpAddr, ttl: u32) -> Written {
        pointers::names(self.snapshot, address).try_fold(false, |_, name| {
            let data = name.as_ref().bytes();
            (self.reply).push(Section::Answer, owner, Type::PTR, ttl, data)?;
            Ok(true)
        })
    }

    #[inline(never)]
    fn srv(&mut self, owner: Owner<'_>, set: SrvSet<'_>) -> Written {
        let Some(share) = 100usize.checked_div(set.len()) else {
            return Ok(false);
        };
        let (weight, ttl) = (share.max(1) as u16, set.parent.service.ttl);
        let mut buffer = [0; _];
        set.for_each(|target, ports| {
            for port in ports {
                let data = srv_data(&mut buffer, [0, weight, port], target);
                (self.reply).push(Section::Answer, owner, Type::SRV, ttl, data)?;
            }
            Ok(())
        })?;
        if set.for_each(|target, _| self.glue(target)).is_err() {
            self.reply.drop_additional();
        }
        Ok(true)
    }

    fn glue_for(&mut self, set: RecordSet<'_>) -> Result<(), Full> {
        for (index, target) in set.targets().enumerate() {
            if !set.targets().take(index).any(|earlier| earlier == target) {
                self.glue(target)?;
            }
        }
        Ok(())
    }

    fn glue(&mut self, target: NameRef<'_>) -> Result<(), Full> {
        if let Some(found) = find(
            self.snapshot,
            self.snapshot.zone_of(target),
            target,
            Type::A,
        ) {
            for rtype in [Type::A, Type::AAAA] {
                self.addresses(Section::Additional, Owner::Name(target), found, rtype)?;
            }
        }
        Ok(())
    }
}
