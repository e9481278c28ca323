//! Reads a whole message, such as an upstream's reply, without interpreting
//! its records. Unlike the rest of this module, it allocates.

use super::layout::{Layout, layout};
use super::{CLASS_IN, HEADER_LEN, MAX_LABEL, MAX_NAME, NameRef, Rcode, Section, Type, flag};

/// A message with its names uncompressed, so that any record can be written
/// into another. Owners are lowercase, and data is otherwise as it came.
#[derive(Debug, Default)]
pub struct Message {
    flags: u16,
    rcode: u16,
    /// The code of its first extended error.
    pub extended_error: Option<u16>,
    entries: Box<[Entry]>,
    bytes: Box<[u8]>,
    pub signature: Option<Box<Signature>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Record<'m> {
    pub section: Section,
    pub owner: NameRef<'m>,
    pub rtype: Type,
    pub ttl: u32,
    pub data: &'m [u8],
}

/// A TSIG record, which is always the last.
#[derive(Debug)]
pub struct Signature {
    /// Where it begins in the packet.
    pub offset: usize,
    pub key_name: Box<[u8]>,
    pub data: Box<[u8]>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    section: Section,
    owner_len: u8,
    rtype: Type,
    data_len: u16,
    ttl: u32,
    /// Of the owner in `bytes`. The data follows it.
    start: u32,
}

impl Message {
    /// Returns nothing unless the packet is sound. Records of other classes
    /// than IN are left out.
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let mut reader = Reader { packet, at: 2 };
        let flags = reader.u16()?;
        let counts = [reader.u16()?, reader.u16()?, reader.u16()?, reader.u16()?];
        let mut message = Self {
            flags,
            rcode: flags & 0xF,
            ..Self::default()
        };
        let (mut entries, mut bytes) = (Vec::new(), Vec::with_capacity(2 * packet.len()));
        for _ in 0..counts[0] {
            reader.name(&mut bytes)?;
            reader.take(4)?;
            bytes.clear();
        }
        let sections = [Section::Answer, Section::Authority, Section::Additional];
        let repeat =
            |(section, count): (Section, &u16)| std::iter::repeat_n(section, (*count).into());
        for section in sections.into_iter().zip(&counts[1..]).flat_map(repeat) {
            if message.signature.is_some() || bytes.len() > MAX_UNCOMPRESSED {
                return None;
            }
            let (offset, start) = (reader.at, bytes.len());
            reader.name(&mut bytes)?;
            bytes[start..].make_ascii_lowercase();
            let data_start = bytes.len();
            let (rtype, class) = (Type(reader.u16()?), reader.u16()?);
            let ttl = u32::from(reader.u16()?) << 16 | u32::from(reader.u16()?);
            reader.data(rtype, &mut bytes)?;
            let (owner, data) = bytes[start..].split_at(data_start - start);
            match rtype {
                Type::OPT => {
                    message.rcode |= (ttl >> 24 << 4) as u16;
                    message.extended_error = first_extended_error(data);
                }
                Type::TSIG if section == Section::Additional => {
                    message.signature = Some(Box::new(Signature {
                        offset,
                        key_name: owner.into(),
                        data: data.into(),
                    }));
                }
                Type::TSIG => return None,
                _ if class == CLASS_IN => {
                    entries.push(Entry {
                        section,
                        owner_len: owner.len() as u8,
                        rtype,
                        data_len: data.len().try_into().ok()?,
                        // A TTL with its top bit set counts as 0 (RFC 2181, section 8).
                        ttl: i32::try_from(ttl).map_or(0, |_| ttl),
                        start: start as u32,
                    });
                    continue;
                }
                _ => {}
            }
            bytes.truncate(start);
        }
        (message.entries, message.bytes) = (entries.as_slice().into(), bytes.as_slice().into());
        Some(message)
    }

    pub fn rcode(&self) -> Rcode {
        Rcode(self.rcode)
    }

    /// Whether it says what the name has, and not that something failed.
    pub fn is_answer(&self) -> bool {
        matches!(self.rcode(), Rcode::NOERROR | Rcode::NXDOMAIN)
    }

    pub fn is_truncated(&self) -> bool {
        self.flags & flag::TC != 0
    }

    /// Whether its sender validated it with DNSSEC.
    pub fn is_authentic(&self) -> bool {
        self.flags & flag::AD != 0
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        self.entries.iter().map(|entry| self.record(entry))
    }

    /// Like [`Self::records`], but each run of addresses starts at a place that
    /// `seed` picks.
    pub fn rotated(&self, seed: u32) -> impl Iterator<Item = Record<'_>> {
        let share_set = |a: &Entry, b: &Entry| {
            let is_alike = (a.section, a.rtype) == (b.section, b.rtype) && a.rtype.is_address();
            is_alike && self.record(a).owner == self.record(b).owner
        };
        let rotate = move |run: &'_ [Entry]| super::pick(seed, run.len());
        (self.entries.chunk_by(share_set))
            .flat_map(move |run| run[rotate(run)..].iter().chain(&run[..rotate(run)]))
            .map(|entry| self.record(entry))
    }

    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.entries) + self.bytes.len()
    }

    fn record(&self, entry: &Entry) -> Record<'_> {
        let (owner, rest) = self.bytes[entry.start as usize..].split_at(entry.owner_len.into());
        Record {
            section: entry.section,
            owner: NameRef::stored(owner),
            rtype: entry.rtype,
            ttl: entry.ttl,
            data: &rest[..entry.data_len.into()],
        }
    }
}

struct Reader<'p> {
    packet: &'p [u8],
    at: usize,
}

impl<'p> Reader<'p> {
    fn take(&mut self, len: usize) -> Option<&'p [u8]> {
        let bytes = self.packet.get(self.at..self.at + len)?;
        self.at += len;
        Some(bytes)
    }

    fn u16(&mut self) -> Option<u16> {
        self.take(2)?.try_into().ok().map(u16::from_be_bytes)
    }

    fn name(&mut self, out: &mut Vec<u8>) -> Option<()> {
        let (start, mut at, mut has_jumped) = (out.len(), self.at, false);
        // A name has no use for more pointers than it has labels.
        for _ in 0..MAX_NAME {
            let len = usize::from(*self.packet.get(at)?);
            let next = at + if len >= 0xC0 { 2 } else { 1 + len };
            let bytes = self.packet.get(at..next)?;
            if !has_jumped {
                self.at = next;
            }
            if len >= 0xC0 {
                let target = (len & 0x3F) << 8 | usize::from(bytes[1]);
                (at, has_jumped) = ((HEADER_LEN..at).contains(&target).then_some(target)?, true);
                continue;
            }
            out.extend(bytes);
            if len > MAX_LABEL || out.len() - start > MAX_NAME {
                return None;
            }
            if len == 0 {
                return Some(());
            }
            at = next;
        }
        None
    }

    fn data(&mut self, rtype: Type, out: &mut Vec<u8>) -> Option<()> {
        let end = usize::from(self.u16()?) + self.at;
        let Layout {
            skip,
            texts,
            names,
            tail,
        } = layout(rtype);
        out.extend(self.take(skip)?);
        for _ in 0..texts {
            let len = *self.packet.get(self.at)?;
            out.extend(self.take(1 + usize::from(len))?);
        }
        for _ in 0..names {
            self.name(out)?;
        }
        let rest = self.take(end.checked_sub(self.at)?)?;
        out.extend(rest);
        tail.is_none_or(|len| len == rest.len()).then_some(())
    }
}

fn first_extended_error(options: &[u8]) -> Option<u16> {
    let mut reader = Reader {
        packet: options,
        at: 0,
    };
    loop {
        let (code, len) = (reader.u16()?, reader.u16()?);
        let option = reader.take(len.into())?;
        if code == super::EXTENDED_ERROR {
            return option.first_chunk().copied().map(u16::from_be_bytes);
        }
    }
}

/// Eight times the largest message. Only a contrived one expands further.
const MAX_UNCOMPRESSED: usize = 512 << 10;
