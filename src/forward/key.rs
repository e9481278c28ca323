//! A question for an upstream: what makes two of them the same, and its form on the wire.

use crate::policy::UpstreamsId;
use crate::wire::{CLASS_IN, HEADER_LEN, Header, MAX_NAME, NameRef, Query, Rcode, Type, flag};

/// A question and the upstreams that it is for, as bytes on the stack. Queries with equal
/// keys share a flight and a cache entry, so the answers of two routes never mix.
#[derive(Clone)]
pub(super) struct QueryKey {
    /// The upstreams' id, the type, the DNSSEC bits, and from [`NAME_AT`] the name.
    bytes: [u8; NAME_AT + MAX_NAME],
    len: usize,
    upstreams: UpstreamsId,
    qtype: Type,
    bits: DnssecBits,
}

impl QueryKey {
    #[inline]
    pub fn new(upstreams: UpstreamsId, question: UpstreamQuestion<'_>) -> Self {
        let UpstreamQuestion { name, qtype, bits } = question;
        let len = NAME_AT + name.bytes().len();
        let mut bytes = [0; _];
        bytes[..4].copy_from_slice(&upstreams.0.to_be_bytes());
        bytes[4..6].copy_from_slice(&qtype.0.to_be_bytes());
        bytes[6] = u8::from(bits.dnssec_ok) | u8::from(bits.checking_disabled) << 1;
        bytes[NAME_AT..len].copy_from_slice(name.bytes());
        Self {
            bytes,
            len,
            upstreams,
            qtype,
            bits,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn upstreams(&self) -> UpstreamsId {
        self.upstreams
    }

    pub fn question(&self) -> UpstreamQuestion<'_> {
        UpstreamQuestion {
            name: NameRef::stored(&self.bytes[NAME_AT..self.len]),
            qtype: self.qtype,
            bits: self.bits,
        }
    }
}

/// All of a client's query that goes upstream.
#[derive(Clone, Copy)]
pub(super) struct UpstreamQuestion<'n> {
    /// Lowercase.
    pub name: NameRef<'n>,
    pub qtype: Type,
    pub bits: DnssecBits,
}

/// The DO and CD bits, which change what an upstream replies.
#[derive(Clone, Copy, Default)]
pub(super) struct DnssecBits {
    dnssec_ok: bool,
    checking_disabled: bool,
}

impl DnssecBits {
    pub fn of(query: &Query<'_>) -> Self {
        Self {
            dnssec_ok: query.dnssec_ok(),
            checking_disabled: query.checking_disabled(),
        }
    }
}

/// The packet of one attempt, with an id that cannot be guessed.
pub(super) struct OutgoingQuery {
    /// The packet behind the two-byte length that a stream needs.
    framed: Vec<u8>,
    id: u16,
    name_len: usize,
    has_edns: bool,
}

impl OutgoingQuery {
    pub fn new(question: UpstreamQuestion<'_>, has_edns: bool) -> Self {
        let UpstreamQuestion { name, qtype, bits } = question;
        let name_len = name.bytes().len();
        let opt_len = if has_edns { OPT_LEN } else { 0 };
        let packet_len = HEADER_LEN + name_len + TYPE_AND_CLASS_LEN + opt_len;

        // AD asks the upstream to say whether it validated (RFC 6840, section 5.7).
        let mut header = Header {
            id: rand::random(),
            flags: flag::RD | flag::AD,
            questions: 1,
            additionals: has_edns.into(),
            ..Header::default()
        };
        if bits.checking_disabled {
            header.flags |= flag::CD;
        }

        let mut framed = Vec::with_capacity(LENGTH_LEN + packet_len);
        push_words(&mut framed, &[packet_len as u16]);
        framed.extend([0; HEADER_LEN]);
        header.write(&mut framed[LENGTH_LEN..]);
        framed.extend(name.bytes());
        push_words(&mut framed, &[qtype.0, CLASS_IN]);
        if has_edns {
            let edns_flags = if bits.dnssec_ok { DNSSEC_OK } else { 0 };
            framed.extend(NameRef::ROOT.bytes());
            // The OPT record: type, UDP size, extended code and version, flags, options' length.
            push_words(&mut framed, &[Type::OPT.0, UDP_SIZE, 0, edns_flags, 0]);
        }

        Self {
            framed,
            id: header.id,
            name_len,
            has_edns,
        }
    }

    /// The bytes for a stream.
    pub fn framed(&self) -> &[u8] {
        &self.framed
    }

    /// The bytes for a datagram.
    pub fn packet(&self) -> &[u8] {
        &self.framed[LENGTH_LEN..]
    }

    /// Whether `reply` is a reply with this query's id and question.
    pub fn is_answered_by(&self, reply: &[u8]) -> bool {
        let Some((header, body)) = Header::split(reply) else {
            return false;
        };
        let is_ordinary_reply = header.flags & (flag::QR | flag::OPCODE) == flag::QR;
        if header.id != self.id || !is_ordinary_reply {
            return false;
        }

        // A server from before EDNS may give up on the query, and send back only a header.
        // Taking that costs no more than a second query, without EDNS.
        let is_formerr = Rcode(header.flags & flag::RCODE) == Rcode::FORMERR;
        if self.has_edns && is_formerr && body.is_empty() {
            return true;
        }
        header.questions == 1 && self.is_question_of(body)
    }

    /// Whether `body` begins with this query's question, in any letter case.
    fn is_question_of(&self, body: &[u8]) -> bool {
        let question = &self.packet()[HEADER_LEN..][..self.name_len + TYPE_AND_CLASS_LEN];
        let Some(echoed) = body.get(..question.len()) else {
            return false;
        };
        let (name, type_and_class) = question.split_at(self.name_len);
        echoed[..self.name_len].eq_ignore_ascii_case(name) && echoed.ends_with(type_and_class)
    }
}

fn push_words(packet: &mut Vec<u8>, words: &[u16]) {
    for word in words {
        packet.extend(word.to_be_bytes());
    }
}

const NAME_AT: usize = 7;
const LENGTH_LEN: usize = 2;
const TYPE_AND_CLASS_LEN: usize = 4;
const OPT_LEN: usize = 11;
/// Avoids fragments on any usual path.
const UDP_SIZE: u16 = 1232;
/// In the flags of the OPT record.
const DNSSEC_OK: u16 = 0x8000;
