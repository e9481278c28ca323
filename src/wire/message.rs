//! Reads a whole message, such as an upstream's reply, without interpreting
//! its records. Unlike the rest of this module, it allocates.

use super::codes::{CLASS_IN, Rcode, Type};
use super::compress::{Pointer, starts_pointer, target_of};
use super::cursor::Cursor;
use super::edns::{EXTENDED_ERROR, Edns, find_option};
use super::header::{HEADER_LEN, Header, Section, flag};
use super::layout::Layout;
use super::name::{MAX_LABEL, MAX_NAME, NameRef};
use super::query::TYPE_AND_CLASS_LEN;
use super::rotation::pick;

/// A message with its names uncompressed, so that any record can be written
/// into another. Owners are lowercase, and data is otherwise as it came.
#[derive(Debug, Default)]
pub struct Message {
    flags: u16,
    rcode: u16,
    /// The code of its first extended error.
    pub extended_error: Option<u16>,
    entries: Box<[Entry]>,
    /// The owner and the data of each entry, end to end.
    bytes: Box<[u8]>,
    pub signature: Option<Box<Signature>>,
}

/// A record of a [`Message`], in class IN.
#[derive(Clone, Copy, Debug)]
pub struct Record<'m> {
    pub section: Section,
    pub owner: NameRef<'m>,
    pub rtype: Type,
    pub ttl: u32,
    pub data: &'m [u8],
}

/// A TSIG record, which is always the last of its message.
#[derive(Debug)]
pub struct Signature {
    /// Where the record begins in the packet.
    pub offset: usize,
    pub key_name: Box<[u8]>,
    pub data: Box<[u8]>,
}

/// A [`Record`] as it is stored, in few bytes, because the cache holds many.
#[derive(Clone, Copy, Debug)]
struct Entry {
    section: Section,
    owner_len: u8,
    rtype: Type,
    data_len: u16,
    ttl: u32,
    /// Where the owner begins in [`Message::bytes`]. The data follows it.
    start: u32,
}

impl Message {
    /// Returns nothing unless the packet is well formed. Records of other classes
    /// than IN are left out.
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let (header, body) = Header::split(packet)?;
        let mut parser = Parser {
            packet,
            unread: Cursor::new(body),
            entries: Vec::new(),
            bytes: Vec::with_capacity(2 * packet.len()),
            message: Self {
                flags: header.flags,
                rcode: header.flags & flag::RCODE,
                ..Self::default()
            },
        };

        for _ in 0..header.questions {
            parser.skip_question()?;
        }
        parser.read_section(Section::Answer, header.answers)?;
        parser.read_section(Section::Authority, header.authorities)?;
        parser.read_section(Section::Additional, header.additionals)?;

        // Copies, because a vector that shrinks in place may keep its larger allocation.
        Some(Self {
            entries: parser.entries.as_slice().into(),
            bytes: parser.bytes.as_slice().into(),
            ..parser.message
        })
    }

    /// The response code, with the bits that its OPT record adds.
    pub fn rcode(&self) -> Rcode {
        Rcode(self.rcode)
    }

    /// Whether it says what the name has, and not that something failed.
    pub fn is_answer(&self) -> bool {
        matches!(self.rcode(), Rcode::NOERROR | Rcode::NXDOMAIN)
    }

    /// The TC flag.
    pub fn is_truncated(&self) -> bool {
        self.flags & flag::TC != 0
    }

    /// Whether its sender validated it with DNSSEC.
    pub fn is_authentic(&self) -> bool {
        self.flags & flag::AD != 0
    }

    /// The records of all sections, in their order, without OPT and TSIG.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        self.entries.iter().map(|entry| self.record(entry))
    }

    /// Like [`Self::records`], but each set of addresses starts at a place that
    /// `seed` picks.
    pub fn rotated(&self, seed: u32) -> impl Iterator<Item = Record<'_>> {
        self.entries
            .chunk_by(|a, b| self.are_in_one_address_set(a, b))
            .flat_map(move |set| {
                let (skipped, first) = set.split_at(pick(seed, set.len()));
                first.iter().chain(skipped)
            })
            .map(|entry| self.record(entry))
    }

    /// The bytes that its records take on the heap.
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.entries) + self.bytes.len()
    }

    fn are_in_one_address_set(&self, a: &Entry, b: &Entry) -> bool {
        a.rtype.is_address()
            && a.rtype == b.rtype
            && a.section == b.section
            && self.record(a).owner == self.record(b).owner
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

/// A message that is being read. Each method returns nothing at a fault in the packet.
struct Parser<'p> {
    packet: &'p [u8],
    unread: Cursor<'p>,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    /// All but the entries and their bytes.
    message: Message,
}

impl Parser<'_> {
    fn skip_question(&mut self) -> Option<()> {
        self.copy_name()?;
        self.bytes.clear();
        self.unread.take(TYPE_AND_CLASS_LEN)?;
        Some(())
    }

    fn read_section(&mut self, section: Section, count: u16) -> Option<()> {
        for _ in 0..count {
            let follows_signature = self.message.signature.is_some();
            if follows_signature || self.bytes.len() > MAX_UNCOMPRESSED {
                return None;
            }
            self.read_record(section)?;
        }
        Some(())
    }

    fn read_record(&mut self, section: Section) -> Option<()> {
        let offset = self.position();
        let start = self.bytes.len();
        self.copy_name()?;
        self.bytes[start..].make_ascii_lowercase();
        let owner_len = self.bytes.len() - start;

        let rtype = Type(self.unread.u16()?);
        let class = self.unread.u16()?;
        let ttl = self.unread.u32()?;
        self.copy_data(rtype)?;

        let (owner, data) = self.bytes[start..].split_at(owner_len);
        match rtype {
            Type::OPT => {
                self.message.rcode |= Edns::from_record(class, ttl).rcode_bits();
                let error = find_option(data, EXTENDED_ERROR);
                self.message.extended_error = error.and_then(|value| Cursor::new(value).u16());
            }
            Type::TSIG if section == Section::Additional => {
                self.message.signature = Some(Box::new(Signature {
                    offset,
                    key_name: owner.into(),
                    data: data.into(),
                }));
            }
            Type::TSIG => return None,
            _ if class == CLASS_IN => {
                self.entries.push(Entry {
                    section,
                    owner_len: owner_len as u8,
                    rtype,
                    data_len: data.len().try_into().ok()?,
                    ttl: if ttl > MAX_TTL { 0 } else { ttl },
                    start: start as u32,
                });
                return Some(());
            }
            _ => {}
        }

        // The record got no entry, so its bytes are not needed.
        self.bytes.truncate(start);
        Some(())
    }

    /// Reads a record's length and data, and appends the data with its names uncompressed.
    fn copy_data(&mut self, rtype: Type) -> Option<()> {
        let len = self.unread.u16()?;
        let end = self.position() + usize::from(len);
        let layout = Layout::of(rtype);

        self.copy(layout.head_len)?;
        for _ in 0..layout.strings {
            let len = *self.unread.rest().first()?;
            self.copy(1 + usize::from(len))?;
        }
        for _ in 0..layout.names {
            self.copy_name()?;
        }

        let tail_len = end.checked_sub(self.position())?;
        if !layout.allows_tail(tail_len) {
            return None;
        }
        self.copy(tail_len)
    }

    /// Reads a name, and appends it uncompressed.
    fn copy_name(&mut self) -> Option<()> {
        let start = self.bytes.len();
        let mut offset = self.position();
        // The name's own bytes end with its first pointer. The rest belong to others.
        let mut has_jumped = false;

        // A name has no use for more pointers than it has labels.
        for _ in 0..MAX_NAME {
            let first = *self.packet.get(offset)?;
            if starts_pointer(first) {
                let pointer: Pointer = [first, *self.packet.get(offset + 1)?];
                if !has_jumped {
                    self.unread.take(pointer.len())?;
                }
                let target = target_of(pointer);
                let leads_to_earlier_name = (HEADER_LEN..offset).contains(&target);
                if !leads_to_earlier_name {
                    return None;
                }
                offset = target;
                has_jumped = true;
                continue;
            }

            let len = usize::from(first);
            let label = self.packet.get(offset..=offset + len)?;
            if !has_jumped {
                self.unread.take(label.len())?;
            }
            self.bytes.extend(label);
            if len > MAX_LABEL || self.bytes.len() - start > MAX_NAME {
                return None;
            }
            if len == 0 {
                return Some(());
            }
            offset += label.len();
        }
        None
    }

    fn copy(&mut self, len: usize) -> Option<()> {
        self.bytes.extend(self.unread.take(len)?);
        Some(())
    }

    /// The offset of the first unread byte.
    fn position(&self) -> usize {
        self.packet.len() - self.unread.rest().len()
    }
}

/// Eight times the largest message. Only a contrived one expands further.
const MAX_UNCOMPRESSED: usize = 512 << 10;
/// A TTL with its top bit set counts as 0 (RFC 2181, section 8).
const MAX_TTL: u32 = i32::MAX as u32;
