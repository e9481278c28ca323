//! A zone: a name that has an SOA record.

use crate::record::{Name, Records};
use crate::wire::{NameRef, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    apex: Name,
    soa: Box<[u8]>,
    ttl: u32,
    serial: Serial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serial {
    /// As an operator wrote it.
    AsWritten,
    /// The time of the snapshot's last change.
    Live,
}

impl Zone {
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

    pub fn apex(&self) -> NameRef<'_> {
        self.apex.as_ref()
    }

    /// The data of the SOA record.
    pub fn soa(&self) -> &[u8] {
        &self.soa
    }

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
            let at = self.soa.len() - SOA_NUMBERS_LEN;
            self.soa[at..at + 4].copy_from_slice(&serial.to_be_bytes());
        }
    }
}

const SOA_NUMBERS_LEN: usize = 20;
