//! Reads a query. Any bytes are safe to pass.

use super::{HEADER_LEN, MAX_LABEL, MIN_UDP_SIZE, NameRef, Rcode, Type, flag};

/// As much of a query as could be read: enough to reply, if only with an error.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub(super) id: u16,
    pub(super) flags: u16,
    pub question: Option<Question<'a>>,
    pub(super) edns: Option<Edns>,
    is_signed: bool,
    well_formed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question<'a> {
    /// In the client's letter case.
    pub name: NameRef<'a>,
    pub qtype: Type,
    pub class: u16,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edns {
    pub udp_size: u16,
    pub version: u8,
    pub dnssec_ok: bool,
}

impl<'a> Query<'a> {
    /// Returns nothing for a packet that must get no reply: one shorter than
    /// a header, or itself a reply.
    #[inline]
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (header, body) = packet.split_first_chunk::<HEADER_LEN>()?;
        let [id, flags, counts @ ..]: [u16; 6] =
            std::array::from_fn(|i| u16::from_be_bytes([header[2 * i], header[2 * i + 1]]));
        if flags & flag::QR != 0 {
            return None;
        }
        let mut query = Self {
            id,
            flags,
            question: None,
            edns: None,
            is_signed: false,
            well_formed: false,
        };
        query.well_formed = query.read_sections(Cursor(body), counts).is_some();
        Some(query)
    }

    /// The question, or the error that this query must get instead of an answer.
    pub fn checked_question(&self) -> Result<Question<'a>, Rcode> {
        if self.flags & flag::OPCODE != 0 {
            Err(Rcode::NOTIMP)
        } else if !self.well_formed {
            Err(Rcode::FORMERR)
        } else if self.edns.is_some_and(|edns| edns.version > 0) {
            Err(Rcode::BADVERS)
        } else {
            self.question.ok_or(Rcode::FORMERR)
        }
    }

    /// Whether it asks for a transfer, or is signed.
    #[inline]
    pub fn is_for_primary(&self) -> bool {
        let is_transfer = |q: Question<'_>| matches!(q.qtype, Type::AXFR | Type::IXFR);
        (self.is_signed || self.question.is_some_and(is_transfer))
            && self.checked_question().is_ok()
    }

    pub fn wants_recursion(&self) -> bool {
        self.flags & flag::RD != 0
    }

    pub fn dnssec_ok(&self) -> bool {
        self.edns.is_some_and(|edns| edns.dnssec_ok)
    }

    pub fn checking_disabled(&self) -> bool {
        self.flags & flag::CD != 0
    }

    /// The largest datagram that the client accepts.
    pub fn udp_size(&self) -> u16 {
        self.edns.map_or(0, |edns| edns.udp_size).max(MIN_UDP_SIZE)
    }

    #[inline]
    fn read_sections(&mut self, mut cursor: Cursor<'a>, counts: [u16; 4]) -> Option<()> {
        let [questions, answers, authorities, additionals] = counts.map(u32::from);
        if questions == 1 {
            // Nothing precedes the question, so a pointer in it is a fault.
            let name = NameRef::read(cursor.0)?;
            cursor.take(name.bytes().len())?;
            let (qtype, class) = (Type(cursor.u16()?), cursor.u16()?);
            self.question = Some(Question { name, qtype, class });
        } else {
            // Read on: the FORMERR must carry an OPT if the query did.
            for _ in 0..questions {
                cursor.skip_name()?;
                cursor.take(4)?;
            }
        }
        let first_additional = answers + authorities;
        for index in 0..first_additional + additionals {
            let at_root = cursor.0.first() == Some(&0);
            cursor.skip_name()?;
            let (rtype, class) = (Type(cursor.u16()?), cursor.u16()?);
            let (rcode_and_version, flags) = (cursor.u16()?, cursor.u16()?);
            let data = cursor.counted()?;
            self.is_signed |= rtype == Type::TSIG;
            if rtype != Type::OPT {
                continue;
            }
            let edns = Edns {
                udp_size: class,
                version: rcode_and_version as u8,
                dnssec_ok: flags & flag::DO != 0,
            };
            if self.edns.replace(edns).is_some() || !at_root || index < first_additional {
                return None;
            }
            // A later version may lay its options out differently.
            if edns.version == 0 {
                Cursor(data).skip_options()?;
            }
        }
        Some(())
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn u16(&mut self) -> Option<u16> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u16::from_be_bytes(*bytes))
    }

    /// Bytes behind a two-byte length.
    fn counted(&mut self) -> Option<&'a [u8]> {
        let len = self.u16()?;
        self.take(len.into())
    }

    fn skip_name(&mut self) -> Option<()> {
        loop {
            match usize::from(*self.0.split_off_first()?) {
                0 => return Some(()),
                len @ ..=MAX_LABEL => self.take(len)?,
                0xC0.. => return self.take(1).map(drop),
                _ => return None,
            };
        }
    }

    fn skip_options(mut self) -> Option<()> {
        while !self.0.is_empty() {
            self.u16()?;
            self.counted()?;
        }
        Some(())
    }
}
