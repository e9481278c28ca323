//! Reads a query. Any bytes are safe to pass.

use super::codes::{Rcode, Type};
use super::compress::starts_pointer;
use super::cursor::Cursor;
use super::edns::{Edns, MIN_UDP_SIZE, TCP_KEEPALIVE, are_options_whole, find_option};
use super::header::{Header, flag};
use super::name::{MAX_LABEL, NameRef};

/// As much of a query as could be read: enough to reply, if only with an error.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub id: u16,
    pub(super) flags: u16,
    /// Absent unless the query has exactly one question, and that is whole.
    pub question: Option<Question<'a>>,
    pub(super) edns: Option<Edns>,
    /// The data of its OPT record.
    options: &'a [u8],
    /// Whether it has a TSIG record.
    is_signed: bool,
    is_well_formed: bool,
}

/// What a query asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question<'a> {
    /// In the client's letter case.
    pub name: NameRef<'a>,
    pub qtype: Type,
    pub class: u16,
}

impl<'a> Query<'a> {
    /// Returns nothing for a packet that must get no reply: one shorter than
    /// a header, or itself a reply.
    #[inline]
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (header, body) = Header::split(packet)?;
        if header.flags & flag::QR != 0 {
            return None;
        }

        let mut query = Self {
            id: header.id,
            flags: header.flags,
            question: None,
            edns: None,
            options: &[],
            is_signed: false,
            is_well_formed: false,
        };
        query.is_well_formed = query.read_body(&header, Cursor::new(body)).is_some();
        Some(query)
    }

    /// The question, or the error that this query must get instead of an answer.
    pub fn checked_question(&self) -> Result<Question<'a>, Rcode> {
        if self.flags & flag::OPCODE != 0 {
            Err(Rcode::NOTIMP)
        } else if !self.is_well_formed {
            Err(Rcode::FORMERR)
        } else if self.edns.is_some_and(|edns| edns.version > 0) {
            Err(Rcode::BADVERS)
        } else {
            self.question.ok_or(Rcode::FORMERR)
        }
    }

    /// Whether it is a valid query that asks for a transfer, or is signed. Those are
    /// what a secondary sends to its primary.
    #[inline]
    pub fn is_for_primary(&self) -> bool {
        let qtype = self.question.map(|question| question.qtype);
        let is_transfer = matches!(qtype, Some(Type::AXFR | Type::IXFR));
        (is_transfer || self.is_signed) && self.checked_question().is_ok()
    }

    /// The RD flag.
    pub fn wants_recursion(&self) -> bool {
        self.flags & flag::RD != 0
    }

    /// The DO flag, by which a client asks for DNSSEC records.
    pub fn dnssec_ok(&self) -> bool {
        self.edns.is_some_and(|edns| edns.dnssec_ok)
    }

    /// The CD flag, by which a client asks that DNSSEC not be validated for it.
    pub fn checking_disabled(&self) -> bool {
        self.flags & flag::CD != 0
    }

    /// Whether it has the EDNS option that asks to keep a TCP connection open.
    pub fn has_tcp_keepalive(&self) -> bool {
        find_option(self.options, TCP_KEEPALIVE).is_some()
    }

    /// The largest datagram that the client accepts.
    pub fn udp_size(&self) -> u16 {
        self.edns.map_or(0, |edns| edns.udp_size).max(MIN_UDP_SIZE)
    }

    /// Returns nothing at the first fault, and keeps what it has read until then.
    #[inline]
    fn read_body(&mut self, header: &Header, mut body: Cursor<'a>) -> Option<()> {
        if header.questions == 1 {
            self.question = Some(read_question(&mut body)?);
        } else {
            // The reply will be FORMERR, but it must carry an OPT if the query did.
            for _ in 0..header.questions {
                skip_name(&mut body)?;
                body.take(TYPE_AND_CLASS_LEN)?;
            }
        }

        let first_additional = u32::from(header.answers) + u32::from(header.authorities);
        for index in 0..first_additional + u32::from(header.additionals) {
            self.read_record(&mut body, index >= first_additional)?;
        }
        Some(())
    }

    /// Takes note of an OPT or TSIG record, and skips any other.
    #[inline]
    fn read_record(&mut self, body: &mut Cursor<'a>, is_additional: bool) -> Option<()> {
        let is_at_root = body.rest().first() == Some(&0);
        skip_name(body)?;
        let rtype = Type(body.u16()?);
        let class = body.u16()?;
        let ttl = body.u32()?;
        let data = body.counted()?;

        self.is_signed |= rtype == Type::TSIG;
        if rtype != Type::OPT {
            return Some(());
        }

        let edns = Edns::from_record(class, ttl);
        let is_only_opt = self.edns.replace(edns).is_none();
        self.options = data;

        // A later version may lay its options out differently.
        let has_valid_options = edns.version > 0 || are_options_whole(data);
        let is_valid = is_only_opt && is_at_root && is_additional && has_valid_options;
        is_valid.then_some(())
    }
}

#[inline]
fn read_question<'a>(body: &mut Cursor<'a>) -> Option<Question<'a>> {
    // No name precedes the question, so a compression pointer in it is a fault.
    let name = NameRef::read(body.rest())?;
    body.take(name.bytes().len())?;
    let qtype = Type(body.u16()?);
    let class = body.u16()?;
    Some(Question { name, qtype, class })
}

/// Steps over a name, without following the pointer that it may end in.
#[inline]
fn skip_name(body: &mut Cursor<'_>) -> Option<()> {
    loop {
        let first = body.u8()?;
        match usize::from(first) {
            0 => return Some(()),
            len @ ..=MAX_LABEL => body.take(len)?,
            _ if starts_pointer(first) => return body.u8().map(drop),
            _ => return None,
        };
    }
}

/// The length of what follows the name in a question.
pub(super) const TYPE_AND_CLASS_LEN: usize = 4;
