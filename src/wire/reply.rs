//! Writes a reply that never outgrows its buffer and never holds half a record.

use super::compress::Suffixes;
use super::query::Edns;
use super::{CLASS_IN, EXTENDED_ERROR, HEADER_LEN, NameRef, Query, Rcode, Type, flag};

/// A reply being written. Sections must be filled in order.
pub struct Reply<'a> {
    buffer: &'a mut [u8],
    len: usize,
    /// Where records must end. Room for the OPT record lies beyond it.
    limit: usize,
    flags: u16,
    counts: [u16; 3],
    edns: Option<Edns>,
    understands_ad: bool,
    question_end: usize,
    additional_start: usize,
    /// The question's name, until it is first needed for compression.
    unindexed: Option<NameRef<'a>>,
    suffixes: Suffixes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Answer,
    Authority,
    Additional,
}

#[derive(Clone, Copy)]
pub enum Owner<'n> {
    /// The name that was asked for, in the client's letter case.
    Question,
    Name(NameRef<'n>),
}

/// The record did not fit, and the reply is as it was.
#[derive(Debug, PartialEq, Eq)]
pub struct Full;

/// An extended error (RFC 8914).
#[derive(Clone, Copy, Debug)]
pub struct Reason {
    pub code: u16,
    pub text: &'static str,
}

impl Reason {
    pub const fn new(code: u16, text: &'static str) -> Self {
        Self { code, text }
    }
}

impl<'a> Reply<'a> {
    /// Starts a reply to `query` that may fill all of `buffer`.
    ///
    /// # Panics
    /// If `buffer` is shorter than 512 bytes.
    #[inline]
    pub fn new(buffer: &'a mut [u8], query: &Query<'a>) -> Self {
        buffer[..2].copy_from_slice(&query.id.to_be_bytes());
        let mut len = HEADER_LEN;
        if let Some(question) = query.question {
            let name = question.name.bytes();
            buffer[len..len + name.len()].copy_from_slice(name);
            len += name.len();
            let tail = u32::from(question.qtype.0) << 16 | u32::from(question.class);
            buffer[len..len + 4].copy_from_slice(&tail.to_be_bytes());
            len += 4;
        }
        Self {
            limit: buffer.len() - query.edns.map_or(0, |_| OPT_LEN),
            buffer,
            len,
            flags: flag::QR | query.flags & (flag::OPCODE | flag::RD | flag::CD),
            counts: [0; 3],
            edns: query.edns,
            understands_ad: query.flags & flag::AD != 0 || query.dnssec_ok(),
            question_end: len,
            additional_start: len,
            unindexed: query.question.map(|question| question.name),
            suffixes: Suffixes::new(),
        }
    }

    pub fn set_authoritative(&mut self) {
        self.flags |= flag::AA;
    }

    pub fn set_recursion_available(&mut self) {
        self.flags |= flag::RA;
    }

    /// Sets AD, if the client asked to be told (RFC 6840, section 5.8).
    pub fn set_authentic(&mut self) {
        if self.understands_ad {
            self.flags |= flag::AD;
        }
    }

    pub fn asks_for(&self, name: NameRef<'_>) -> bool {
        let question = NameRef::read(&self.buffer[HEADER_LEN..self.question_end]);
        question.is_some_and(|question| question.bytes().eq_ignore_ascii_case(name.bytes()))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn set_truncated(&mut self) {
        self.flags |= flag::TC;
    }

    pub fn is_truncated(&self) -> bool {
        self.flags & flag::TC != 0
    }

    /// Adds a record. Names in `data` are uncompressed.
    #[inline]
    pub fn push(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        rtype: Type,
        ttl: u32,
        data: &[u8],
    ) -> Result<(), Full> {
        let start = self.len;
        if self.write_record(owner, rtype, ttl, data).is_err() {
            self.rewind(start);
            return Err(Full);
        }
        self.counts[section as usize] += 1;
        if section != Section::Additional {
            self.additional_start = self.len;
        }
        Ok(())
    }

    pub fn drop_additional(&mut self) {
        self.rewind(self.additional_start);
        self.counts[Section::Additional as usize] = 0;
    }

    /// Goes back to the bare question.
    pub fn clear(&mut self) {
        self.rewind(self.question_end);
        self.additional_start = self.question_end;
        self.counts = [0; 3];
        self.flags &= !(flag::AA | flag::TC | flag::AD);
    }

    /// Completes the reply and returns its length. `udp_size` is the largest
    /// datagram that this server accepts.
    #[inline]
    pub fn finish(&mut self, rcode: Rcode, reason: Option<Reason>, udp_size: u16) -> usize {
        if let Some(edns) = self.edns {
            self.limit = self.buffer.len();
            let start = self.len;
            if self.write_opt(edns, rcode, reason, udp_size).is_err() {
                self.len = start;
                // Room for an OPT with no options was kept from the start.
                let _ = self.write_opt(edns, rcode, None, udp_size);
            }
            self.counts[Section::Additional as usize] += 1;
        }
        let [answers, authorities, additionals] = self.counts;
        let questions = u16::from(self.question_end > HEADER_LEN);
        let flags = self.flags | rcode.0 & 0xF;
        let header = [flags, questions, answers, authorities, additionals].map(u16::to_be_bytes);
        self.buffer[2..HEADER_LEN].copy_from_slice(header.as_flattened());
        self.len
    }

    #[inline]
    fn write_record(
        &mut self,
        owner: Owner<'_>,
        rtype: Type,
        ttl: u32,
        data: &[u8],
    ) -> Result<(), Full> {
        // Three replies in four are denials. Their SOA's names all end in the apex,
        // which ends the question, so nothing need be searched for.
        let apex = match (owner, self.unindexed) {
            (Owner::Name(apex), Some(question))
                if rtype == Type::SOA && question.is_within(apex) =>
            {
                let offset = HEADER_LEN + question.bytes().len() - apex.bytes().len();
                Some((apex, (flag::POINTER | offset as u16).to_be_bytes()))
                    .filter(|_| apex != NameRef::ROOT)
            }
            _ => None,
        };
        match owner {
            _ if let Some((_, pointer)) = apex => self.write(&pointer)?,
            Owner::Question => self.write(&(flag::POINTER | HEADER_LEN as u16).to_be_bytes())?,
            Owner::Name(name) => self.write_name(name)?,
        }
        let fixed = u64::from(rtype.0) << 48 | u64::from(CLASS_IN) << 32 | u64::from(ttl);
        self.write(&fixed.to_be_bytes())?;
        self.write(&[0; 2])?;
        let start = self.len;
        // Only the types of RFC 1035 may hold compressed names (RFC 3597).
        match rtype {
            _ if let Some((apex, pointer)) = apex => self.write_soa(data, apex, pointer)?,
            Type::NS | Type::CNAME | Type::PTR => self.write_names(data, 0, 1)?,
            Type::MX => self.write_names(data, 2, 1)?,
            Type::SOA => self.write_names(data, 0, 2)?,
            Type::SRV => self.write_srv(data)?,
            _ => self.write(data)?,
        }
        let data_len = (self.len - start) as u16;
        self.buffer[start - 2..start].copy_from_slice(&data_len.to_be_bytes());
        Ok(())
    }

    /// Writes data that holds `count` names after `skip` bytes.
    fn write_names(&mut self, data: &[u8], skip: usize, count: usize) -> Result<(), Full> {
        let (head, mut rest) = data.split_at(skip.min(data.len()));
        self.write(head)?;
        for _ in 0..count {
            let Some(name) = NameRef::read(rest) else {
                break;
            };
            self.write_name(name)?;
            rest = &rest[name.bytes().len()..];
        }
        self.write(rest)
    }

    #[inline]
    fn write_soa(
        &mut self,
        mut data: &[u8],
        apex: NameRef<'_>,
        pointer: [u8; 2],
    ) -> Result<(), Full> {
        for _ in 0..2 {
            let Some(name) = NameRef::read(data).filter(|name| name.is_within(apex)) else {
                break;
            };
            self.write(&data[..name.bytes().len() - apex.bytes().len()])?;
            self.write(&pointer)?;
            data = &data[name.bytes().len()..];
        }
        self.write(data)
    }

    /// An SRV target stays whole (RFC 2782), but its glue may point at it.
    fn write_srv(&mut self, data: &[u8]) -> Result<(), Full> {
        let target_at = self.len + SRV_FIXED_LEN;
        self.write(data)?;
        if let Some(target) = data.get(SRV_FIXED_LEN..).and_then(NameRef::read) {
            let (new_labels, _) = self.split(target);
            self.suffixes.remember(target, target_at, new_labels.len());
        }
        Ok(())
    }

    fn write_name(&mut self, name: NameRef<'_>) -> Result<(), Full> {
        let (literal, pointer) = self.split(name);
        let start = self.len;
        self.write(literal)?;
        if let Some(pointer) = pointer {
            self.write(&pointer.to_be_bytes())?;
        }
        self.suffixes.remember(name, start, literal.len());
        Ok(())
    }

    fn split<'n>(&mut self, name: NameRef<'n>) -> (&'n [u8], Option<u16>) {
        if let Some(question) = self.unindexed.take() {
            self.suffixes
                .remember(question, HEADER_LEN, question.bytes().len());
        }
        self.suffixes.split(&self.buffer[..self.len], name)
    }

    fn write_opt(
        &mut self,
        edns: Edns,
        rcode: Rcode,
        reason: Option<Reason>,
        udp_size: u16,
    ) -> Result<(), Full> {
        let rcode_and_version = rcode.0 >> 4 << 8;
        let flags = if edns.dnssec_ok { flag::DO } else { 0 };
        let option_len = reason.map_or(0, |reason| 2 + reason.text.len() as u16);
        let data_len = reason.map_or(0, |_| 4 + option_len);
        let fields = [Type::OPT.0, udp_size, rcode_and_version, flags, data_len];
        self.write(NameRef::ROOT.bytes())?;
        self.write(fields.map(u16::to_be_bytes).as_flattened())?;
        if let Some(reason) = reason {
            let option = [EXTENDED_ERROR, option_len, reason.code];
            self.write(option.map(u16::to_be_bytes).as_flattened())?;
            self.write(reason.text.as_bytes())?;
        }
        Ok(())
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), Full> {
        let end = self.len + bytes.len();
        if end > self.limit {
            return Err(Full);
        }
        self.buffer[self.len..end].copy_from_slice(bytes);
        self.len = end;
        Ok(())
    }

    fn rewind(&mut self, len: usize) {
        self.len = len;
        self.suffixes.forget_from(len);
    }
}

const OPT_LEN: usize = 11;
const SRV_FIXED_LEN: usize = 6;
