//! Where the names lie in the data of each record type.

use super::codes::Type;
use super::cursor::Cursor;
use super::name::NameRef;

/// The parts of a record's data, in their order.
pub(super) struct Layout {
    /// The number of fixed bytes at the start.
    pub head_len: usize,
    /// The number of strings, each behind a length byte.
    pub strings: usize,
    /// The number of names.
    pub names: usize,
    /// The number of bytes at the end, or nothing if there may be any number.
    pub tail_len: Option<usize>,
}

impl Layout {
    /// Knows the addresses, and each type whose names a sender may have compressed
    /// (RFC 3597, section 4). The data of any other is opaque.
    pub fn of(rtype: Type) -> Self {
        match rtype {
            Type::A => Self::fixed(4),
            Type::AAAA => Self::fixed(16),
            Type::NS | Type::CNAME | Type::PTR | Type::DNAME => Self::names(1),
            MD | MF | MB | MG | MR => Self::names(1),
            MINFO | RP => Self::names(2),
            Type::SOA => Self {
                tail_len: Some(20),
                ..Self::names(2)
            },
            Type::MX | AFSDB | RT | KX => Self::names(1).after(2),
            PX => Self::names(2).after(2),
            Type::SRV => Self::names(1).after(6),
            NAPTR => Self {
                strings: 3,
                ..Self::names(1).after(4)
            },
            SIG => Self::names(1).after(18).with_any_tail(),
            NXT => Self::names(1).with_any_tail(),
            _ => Self::names(0).with_any_tail(),
        }
    }

    /// Whether the data may end in `len` bytes after its names.
    pub fn allows_tail(&self, len: usize) -> bool {
        self.tail_len.is_none_or(|wanted| wanted == len)
    }

    fn names(names: usize) -> Self {
        Self {
            head_len: 0,
            strings: 0,
            names,
            tail_len: Some(0),
        }
    }

    fn fixed(len: usize) -> Self {
        Self::names(0).after(len)
    }

    fn after(self, head_len: usize) -> Self {
        Self { head_len, ..self }
    }

    fn with_any_tail(self) -> Self {
        Self {
            tail_len: None,
            ..self
        }
    }

    /// What follows the names in `data`, if they are whole and uncompressed.
    fn tail<'d>(&self, data: &'d [u8]) -> Option<&'d [u8]> {
        let mut cursor = Cursor::new(data);
        cursor.take(self.head_len)?;
        for _ in 0..self.strings {
            let len = cursor.u8()?;
            cursor.take(len.into())?;
        }
        for _ in 0..self.names {
            let name = NameRef::read(cursor.rest())?;
            cursor.take(name.bytes().len())?;
        }
        Some(cursor.rest())
    }
}

impl Type {
    /// Whether `data` has this type's layout, with its names uncompressed. A client
    /// rejects a whole reply for one record that has not.
    pub fn is_layout_of(self, data: &[u8]) -> bool {
        let layout = Layout::of(self);
        let tail = layout.tail(data);
        tail.is_some_and(|tail| layout.allows_tail(tail.len()))
    }
}

// Rare types, which matter here only for the names in them.
const MD: Type = Type(3);
const MF: Type = Type(4);
const MB: Type = Type(7);
const MG: Type = Type(8);
const MR: Type = Type(9);
const MINFO: Type = Type(14);
const RP: Type = Type(17);
const AFSDB: Type = Type(18);
const RT: Type = Type(21);
const SIG: Type = Type(24);
const PX: Type = Type(26);
const NXT: Type = Type(30);
const NAPTR: Type = Type(35);
const KX: Type = Type(36);
