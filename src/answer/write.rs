//! Writes the records of a name that was found, and the SOA of a denial. It applies no
//! rule of a route.

use std::net::IpAddr;

use super::found::Found;
use super::sink::Sink;
use super::srv::SrvSet;
use super::{nearby, pointers};
use crate::policy::Viewer;
use crate::record::{RecordSet, SrvNumbers, address, srv_data};
use crate::snapshot::{Snapshot, Zone};
use crate::wire::{Full, MAX_NAME, NameRef, Owner, Section, Type, pick};

/// Turns what the snapshot holds into records.
pub(super) struct Writer<'w, S> {
    pub sink: &'w mut S,
    pub snapshot: &'w Snapshot,
    pub viewer: &'w Viewer<'w>,
    /// A random number. It picks the address that comes first.
    pub rotation: u32,
}

impl<S: Sink> Writer<'_, S> {
    /// Writes the `rtype` records of `found` to the answer section. Returns whether it has any.
    #[inline]
    pub fn answer(
        &mut self,
        owner: Owner<'_>,
        found: Found<'_>,
        rtype: Type,
    ) -> Result<bool, Full> {
        if rtype.is_address() {
            return self.addresses(Section::Answer, owner, found, rtype);
        }
        if let Some(set) = found.stored_set(rtype) {
            self.set(Section::Answer, owner, set)?;
            return Ok(true);
        }
        match (found, rtype) {
            (Found::Reverse { address, ttl }, Type::PTR) => self.pointers(owner, address, ttl),
            (_, Type::SRV) => self.srv(owner, found),
            _ => Ok(false),
        }
    }

    /// Writes the A or the AAAA records of `found`. Returns whether it has any.
    #[inline]
    pub fn addresses(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        found: Found<'_>,
        rtype: Type,
    ) -> Result<bool, Full> {
        if let Some(set) = found.stored_set(rtype) {
            match nearby::preference(self.snapshot, found)
                .and_then(|all| nearby::addresses(self.snapshot, self.viewer, all, rtype))
            {
                Some(near) => self.some_addresses(section, owner, set, near)?,
                None => self.set(section, owner, set)?,
            }
            return Ok(true);
        }

        let mut has_any = false;
        let mut push = |ip: IpAddr, ttl: u32| {
            has_any = true;
            address::with_data(ip, |data| self.sink.push(section, owner, rtype, ttl, data))
        };
        match found {
            Found::Endpoint(parent, target) => {
                for ip in target.addresses(rtype == Type::AAAA, self.rotation) {
                    push(ip, parent.service.ttl)?;
                }
            }
            Found::Zonal(parent, endpoints) => {
                for ip in endpoints.addresses(rtype == Type::AAAA, self.rotation) {
                    push(ip, parent.service.ttl)?;
                }
            }
            Found::Pod { address, ttl } if address::record_type(address) == rtype => {
                push(address, ttl)?;
            }
            _ => {}
        }
        Ok(has_any)
    }

    /// Writes stored records.
    #[inline]
    pub fn set(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        set: RecordSet<'_>,
    ) -> Result<(), Full> {
        set.rotated(self.rotation)
            .try_for_each(|data| self.sink.push(section, owner, set.rtype, set.ttl, data))
    }

    /// Writes a zone's SOA as the answer. The zone's own copy has the current serial.
    pub fn soa(&mut self, owner: Owner<'_>, zone: &Zone) -> Result<(), Full> {
        self.sink
            .push(Section::Answer, owner, Type::SOA, zone.ttl(), zone.soa())
    }

    /// Writes the SOA that lets a client cache a denial.
    #[inline]
    pub fn denial(&mut self, zone: &Zone) -> Result<(), Full> {
        let owner = Owner::Name(zone.apex());
        let ttl = zone.negative_ttl();
        self.sink
            .push(Section::Authority, owner, Type::SOA, ttl, zone.soa())
    }

    /// Writes a made-up SOA for the denial of a name that no zone here holds.
    pub fn denial_without_zone(&mut self, owner: Owner<'_>, ttl: u32) -> Result<(), Full> {
        // The names that RFC 6303 gives for zones that are served locally.
        const NAMES: &[u8] = b"\x09localhost\0\x06nobody\x07invalid\0";
        const SERIAL: u32 = 1;
        let numbers = [SERIAL, REFRESH, RETRY, EXPIRE, ttl].map(u32::to_be_bytes);

        let mut soa = [0; NAMES.len() + size_of::<[u32; 5]>()];
        soa[..NAMES.len()].copy_from_slice(NAMES);
        soa[NAMES.len()..].copy_from_slice(numbers.as_flattened());
        self.sink
            .push(Section::Authority, owner, Type::SOA, ttl, &soa)
    }

    /// Writes the SOA of a reverse zone that only a route has, in the form of the cluster's own.
    #[inline(never)]
    pub fn reverse_soa(
        &mut self,
        section: Section,
        apex: NameRef<'_>,
        ttl: u32,
    ) -> Result<(), Full> {
        const SERVER: &[u8] = b"\x02ns\x03dns";
        const CONTACT: &[u8] = b"\x0ahostmaster";
        let numbers = [self.snapshot.serial(), REFRESH, RETRY, EXPIRE, ttl].map(u32::to_be_bytes);

        let mut soa = [0; 3 * MAX_NAME];
        let mut len = 0;
        for part in [
            SERVER,
            apex.bytes(),
            CONTACT,
            apex.bytes(),
            numbers.as_flattened(),
        ] {
            soa[len..][..part.len()].copy_from_slice(part);
            len += part.len();
        }
        self.sink
            .push(section, Owner::Name(apex), Type::SOA, ttl, &soa[..len])
    }

    /// Writes `addresses` in the place of the whole `set`.
    fn some_addresses(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        set: RecordSet<'_>,
        addresses: &[IpAddr],
    ) -> Result<(), Full> {
        let (before, from_start) = addresses.split_at(pick(self.rotation, addresses.len()));
        for &ip in from_start.iter().chain(before) {
            address::with_data(ip, |data| {
                self.sink.push(section, owner, set.rtype, set.ttl, data)
            })?;
        }
        Ok(())
    }

    /// Not inlined, to keep its large stack frame off the common path.
    #[inline(never)]
    fn pointers(&mut self, owner: Owner<'_>, address: IpAddr, ttl: u32) -> Result<bool, Full> {
        let mut has_any = false;
        for name in pointers::names(self.snapshot, self.viewer, address) {
            let data = name.as_ref().bytes();
            self.sink
                .push(Section::Answer, owner, Type::PTR, ttl, data)?;
            has_any = true;
        }
        Ok(has_any)
    }

    #[inline(never)]
    fn srv(&mut self, owner: Owner<'_>, found: Found<'_>) -> Result<bool, Full> {
        let Some(set) = SrvSet::of(found) else {
            return Ok(false);
        };
        // Past this many records the weight is 1, so a large Service need not be counted.
        let count = set.len_up_to(SrvNumbers::TOTAL_WEIGHT);
        if count == 0 {
            return Ok(false);
        }

        let ttl = set.ttl();
        let mut buffer = [0; _];
        set.for_each(|target, ports| {
            for port in ports {
                let numbers = SrvNumbers::one_of(count, port);
                let data = srv_data(&mut buffer, numbers, target);
                self.sink
                    .push(Section::Answer, owner, Type::SRV, ttl, data)?;
            }
            Ok(())
        })?;
        Ok(true)
    }
}

/// The timers of a made-up SOA, in seconds.
const REFRESH: u32 = 7200;
const RETRY: u32 = 1800;
const EXPIRE: u32 = 86400;
