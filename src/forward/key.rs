//! What makes two forwarded questions the same.

use crate::wire::{CLASS_IN, MAX_NAME, NameRef, Query, Type};

/// A lowercase name, a type, and the DO and CD bits, as bytes on the stack.
#[derive(Clone)]
pub struct Key {
    bytes: [u8; MAX_NAME + 3],
    len: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Bits {
    dnssec_ok: bool,
    checking_disabled: bool,
}

impl Bits {
    pub fn of(query: &Query<'_>) -> Self {
        Self {
            dnssec_ok: query.dnssec_ok(),
            checking_disabled: query.checking_disabled(),
        }
    }
}

impl Key {
    pub fn new(name: NameRef<'_>, qtype: Type, bits: Bits) -> Self {
        let (mut bytes, len) = ([0; _], 3 + name.bytes().len());
        bytes[0] = u8::from(bits.dnssec_ok) | u8::from(bits.checking_disabled) << 1;
        bytes[1..3].copy_from_slice(&qtype.0.to_be_bytes());
        bytes[3..len].copy_from_slice(name.bytes());
        Self { bytes, len }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// A query for it with an id that cannot be guessed, behind the length
    /// that a stream needs.
    pub fn framed_query(&self, with_edns: bool) -> Vec<u8> {
        // AD asks the upstream to say whether it validated (RFC 6840, section 5.7).
        const RD_AND_AD: u16 = 0x0120;
        let bits = u16::from(self.bytes[0]);
        let (name, qtype) = (&self.bytes()[3..], &self.bytes[1..3]);
        let head = [
            0,
            rand::random(),
            RD_AND_AD | (bits & 2) << 3,
            1,
            0,
            0,
            with_edns.into(),
        ];
        let class = CLASS_IN.to_be_bytes();
        let mut query = [
            head.map(u16::to_be_bytes).as_flattened(),
            name,
            qtype,
            &class,
        ]
        .concat();
        if with_edns {
            let opt = [Type::OPT.0, UDP_SIZE, 0, (bits & 1) << 15, 0];
            query.push(0);
            query.extend(opt.map(u16::to_be_bytes).as_flattened());
        }
        let len = query.len() as u16 - 2;
        query[..2].copy_from_slice(&len.to_be_bytes());
        query
    }

    /// Whether `packet` is a reply with the id of `query`, and this question.
    pub fn is_answered_by(&self, query: &[u8], packet: &[u8]) -> bool {
        let name_end = 12 + self.len - 3;
        let Some(reply) = packet.get(..name_end + 4) else {
            return false;
        };
        // The reply bit and the opcode, then the count of questions.
        (&reply[..2], reply[2] & 0xF8, &reply[4..6]) == (&query[..2], 0x80, &query[4..6])
            && reply[12..name_end].eq_ignore_ascii_case(&query[12..name_end])
            && reply[name_end..] == query[name_end..name_end + 4]
    }
}

/// Avoids fragments on any usual path.
const UDP_SIZE: u16 = 1232;
