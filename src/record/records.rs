//! All the records of one name, in one immutable allocation.

use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;

use triomphe::ThinArc;

use super::address;
use super::derived::{Derived, Pods, Service};
use super::nearby::Nearby;
use crate::wire::{NameRef, Type, pick};

/// A name and its record sets. Clones share their memory.
///
/// The blob holds the name's length and the name, then for each set its type
/// (2 bytes), TTL (4), size (4), and each record's data behind a length (2).
/// Sets and records are sorted, so equal contents give equal bytes.
///
/// Each name is held in several tables, so this is a single pointer. The blob's length and
/// the rule for derived names lie in front of the blob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Records(ThinArc<Option<Arc<Derived>>, u8>);

impl Records {
    /// The name that owns the records.
    #[inline]
    pub fn name(&self) -> NameRef<'_> {
        NameRef::stored(&self.blob()[1..self.sets_start()])
    }

    /// Each stored set, in the order of their types.
    #[inline]
    pub fn sets(&self) -> impl Iterator<Item = RecordSet<'_>> {
        let mut rest = &self.blob()[self.sets_start()..];
        std::iter::from_fn(move || {
            let rtype = Type(u16::from_le_bytes(take(&mut rest)?));
            let ttl = u32::from_le_bytes(take(&mut rest)?);
            let size = u32::from_le_bytes(take(&mut rest)?);
            let data = rest.split_off(..size as usize)?;
            Some(RecordSet { rtype, ttl, data })
        })
    }

    /// The stored set of `rtype`.
    #[inline]
    pub fn get(&self, rtype: Type) -> Option<RecordSet<'_>> {
        self.sets().find(|set| set.rtype == rtype)
    }

    /// Whether a set of `rtype` is stored.
    pub fn has(&self, rtype: Type) -> bool {
        self.get(rtype).is_some()
    }

    /// Whether the name has no stored records, and only lies above others.
    pub fn is_empty(&self) -> bool {
        self.blob().len() == self.sets_start()
    }

    /// The rule for the names that are computed from this one.
    pub fn derived(&self) -> Option<&Arc<Derived>> {
        self.0.header.header.as_ref()
    }

    /// The rule for the pod names below this name, if it is `<namespace>.pod`.
    pub fn pods(&self) -> Option<&Pods> {
        match self.derived()?.as_ref() {
            Derived::Pods(pods) => Some(pods),
            Derived::Service(_) => None,
        }
    }

    /// The rule for a Service's computed names, if this is its own name.
    #[inline]
    pub fn service(&self) -> Option<&Service> {
        self.derived()?.as_service()
    }

    /// Present if this is the name of a Service that prefers the endpoints near its client.
    pub fn nearby(&self) -> Option<&Nearby> {
        self.service()?.nearby.as_deref()
    }

    #[inline]
    fn blob(&self) -> &[u8] {
        &self.0.slice
    }

    fn sets_start(&self) -> usize {
        1 + usize::from(self.blob()[0])
    }
}

/// The records of one name and type. Never empty.
#[derive(Clone, Copy, Debug)]
pub struct RecordSet<'a> {
    pub rtype: Type,
    pub ttl: u32,
    data: &'a [u8],
}

impl<'a> RecordSet<'a> {
    /// Each record's data, with any names in it uncompressed.
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        each_record(self.data)
    }

    /// Like [`Self::iter`], but an address set starts at a place that `seed` picks.
    #[inline]
    pub fn rotated(self, seed: u32) -> impl Iterator<Item = &'a [u8]> {
        // An address record has a fixed size, with its two bytes of length.
        const A_SIZE: usize = 2 + 4;
        const AAAA_SIZE: usize = 2 + 16;

        let start = match self.rtype {
            Type::A => pick(seed, self.data.len() / A_SIZE) * A_SIZE,
            Type::AAAA => pick(seed, self.data.len() / AAAA_SIZE) * AAAA_SIZE,
            _ => 0,
        };
        let (before, from_start) = self.data.split_at(start);
        each_record(from_start).chain(each_record(before))
    }

    /// The name that each record of a CNAME, DNAME, NS, MX or SRV set points to.
    pub fn targets(self) -> impl Iterator<Item = NameRef<'a>> {
        let target_offset = match self.rtype {
            Type::CNAME | Type::DNAME | Type::NS => Some(0),
            Type::MX => Some(2),
            Type::SRV => Some(6),
            _ => None,
        };
        self.iter()
            .map_while(move |data| NameRef::read(data.get(target_offset?..)?))
    }
}

/// Collects records in any order. Repeats count once, and a set takes its
/// lowest TTL (RFC 2181, section 5.2).
#[derive(Clone, Default)]
pub struct RecordsBuilder {
    records: Vec<Added>,
    /// The data of all the records, end to end.
    data: Vec<u8>,
    derived: Option<Arc<Derived>>,
}

#[derive(Clone)]
struct Added {
    rtype: Type,
    ttl: u32,
    /// Where the record's data lies in the builder's.
    range: Range<usize>,
}

impl RecordsBuilder {
    /// Adds one record. `data` must be valid for `rtype`, with lowercase, uncompressed names.
    pub fn add(&mut self, rtype: Type, ttl: u32, data: &[u8]) -> &mut Self {
        let start = self.data.len();
        self.data.extend(data);
        self.records.push(Added {
            rtype,
            ttl,
            range: start..self.data.len(),
        });
        self
    }

    /// Adds an A or AAAA record, whichever fits `ip`.
    pub fn add_address(&mut self, ttl: u32, ip: IpAddr) -> &mut Self {
        address::with_data(ip, |data| self.add(address::record_type(ip), ttl, data))
    }

    /// Adds each record of `set`.
    pub fn add_set(&mut self, set: RecordSet<'_>) {
        for data in set.iter() {
            self.add(set.rtype, set.ttl, data);
        }
    }

    /// Sets the rule for the names that are computed from this one.
    pub fn derive(&mut self, derived: impl Into<Arc<Derived>>) -> &mut Self {
        self.derived = Some(derived.into());
        self
    }

    /// Gives the records to `name`, which must be lowercase. The builder keeps them,
    /// so it can give them to another name too.
    pub fn build(&mut self, name: NameRef<'_>) -> Records {
        let data_of = |record: &Added| &self.data[record.range.clone()];
        self.records
            .sort_unstable_by_key(|record| (record.rtype, data_of(record)));

        let mut blob = Vec::with_capacity(128 + self.data.len() + 2 * self.records.len());
        blob.push(name.bytes().len() as u8);
        blob.extend(name.bytes());

        for set in self.records.chunk_by(|a, b| a.rtype == b.rtype) {
            let rtype = set[0].rtype;
            let ttl = set.iter().map(|record| record.ttl).fold(u32::MAX, u32::min);
            let distinct = || {
                let repeats = set.chunk_by(|a, b| data_of(a) == data_of(b));
                repeats.map(|same| data_of(&same[0]))
            };
            let size: usize = distinct().map(|data| 2 + data.len()).sum();

            blob.extend(rtype.0.to_le_bytes());
            blob.extend(ttl.to_le_bytes());
            blob.extend((size as u32).to_le_bytes());
            for data in distinct() {
                blob.extend((data.len() as u16).to_le_bytes());
                blob.extend(data);
            }
        }

        Records(ThinArc::from_header_and_slice(self.derived.clone(), &blob))
    }
}

/// The numbers of an SRV record.
#[derive(Clone, Copy)]
pub struct SrvNumbers {
    pub priority: u16,
    pub weight: u16,
    pub port: u16,
}

impl SrvNumbers {
    /// What the weights of one set add up to, unless it has more records than that.
    pub const TOTAL_WEIGHT: usize = 100;

    /// For one of `count` records that are to be chosen alike.
    pub fn one_of(count: usize, port: u16) -> Self {
        Self {
            priority: 0,
            weight: (Self::TOTAL_WEIGHT / count.clamp(1, Self::TOTAL_WEIGHT)) as u16,
            port,
        }
    }
}

/// Lays out the data of an SRV record in `buffer`, which has room for the three
/// numbers and the longest name.
pub fn srv_data<'b>(
    buffer: &'b mut [u8; 261],
    numbers: SrvNumbers,
    target: NameRef<'_>,
) -> &'b [u8] {
    let end = 6 + target.bytes().len();
    let numbers = [numbers.priority, numbers.weight, numbers.port].map(u16::to_be_bytes);
    buffer[..6].copy_from_slice(numbers.as_flattened());
    buffer[6..end].copy_from_slice(target.bytes());
    &buffer[..end]
}

fn each_record(mut data: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let len = u16::from_le_bytes(take(&mut data)?);
        data.split_off(..usize::from(len))
    })
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}
