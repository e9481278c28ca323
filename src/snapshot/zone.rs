//! A zone: a name that has an SOA record.

use crate::record::{Name, Records};
use crate::wire::{NameRef, Type};

/// A zone's apex and its SOA, as that is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    apex: Name,
    soa: Box<[u8]>,
    ttl: u32,
    serial: Serial,
}

/// Which serial a zone's SOA shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serial {
    /// As an operator wrote it.
    AsWritten,
    /// The time of the snapshot's last change.
    Live,
}

impl Zone {
    /// Nothing if `records` have no SOA.
    pub(super) fn of(records: &Records, serial: Serial) -> Option<Self> {
        let set = records.get(Type::SOA)?;
        let soa = set.iter().find(|soa| soa.len() > SOA_NUMBERS_LEN)?;
        Some(Self {
            apex: records.name().into(),
            soa: soa.into(),
            ttl: set.ttl,
            serial,
        })
    }

    /// The name at the top of the zone.
    pub fn apex(&self) -> NameRef<'_> {
        self.apex.as_ref()
    }

    /// The data of the SOA record.
    pub fn soa(&self) -> &[u8] {
        &self.soa
    }

    /// The TTL of the SOA record.
    pub fn ttl(&self) -> u32 {
        self.ttl
    }

    /// How long a negative answer may be cached (RFC 2308, section 3).
    pub fn negative_ttl(&self) -> u32 {
        let minimum = self.soa.last_chunk().copied().map(u32::from_be_bytes);
        self.ttl.min(minimum.unwrap_or_default())
    }

    pub(super) fn set_live_serial(&mut self, serial: u32) {
        if self.serial == Serial::Live {
            let start = self.soa.len() - SOA_NUMBERS_LEN;
            self.soa[start..start + 4].copy_from_slice(&serial.to_be_bytes());
        }
    }
}

/// An SOA's data ends in five numbers of four bytes, of which the serial is the first.
const SOA_NUMBERS_LEN: usize = 20;
