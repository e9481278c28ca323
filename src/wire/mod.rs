//! Parses queries and writes replies, in place and without allocating. Only
//! [`Message`], which reads what other servers send, allocates.

mod compress;
mod layout;
mod message;
mod name;
mod query;
mod reply;
#[cfg(test)]
mod tests;

use std::fmt;

use hickory_proto::rr::RecordType;

pub use message::{Message, Record, Signature};
pub use name::{MAX_LABEL, MAX_NAME, NameBuf, NameRef};
pub use query::{Query, Question};
pub use reply::{Full, Owner, Reason, Reply, Section};

/// A record type, or a type that only a question can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(pub u16);

impl Type {
    pub const A: Self = Self(1);
    pub const NS: Self = Self(2);
    pub const CNAME: Self = Self(5);
    pub const SOA: Self = Self(6);
    pub const PTR: Self = Self(12);
    pub const MX: Self = Self(15);
    pub const TXT: Self = Self(16);
    pub const AAAA: Self = Self(28);
    pub const SRV: Self = Self(33);
    pub const DNAME: Self = Self(39);
    pub const OPT: Self = Self(41);
    pub const DS: Self = Self(43);
    pub const RRSIG: Self = Self(46);
    pub const HTTPS: Self = Self(65);
    pub const TKEY: Self = Self(249);
    pub const TSIG: Self = Self(250);
    pub const IXFR: Self = Self(251);
    pub const AXFR: Self = Self(252);
    pub const MAILB: Self = Self(253);
    pub const MAILA: Self = Self(254);
    pub const ANY: Self = Self(255);

    /// Reads a type's name, or `TYPE` and its number, in any letter case.
    pub fn from_text(text: &str) -> Option<Self> {
        let upper = text.to_ascii_uppercase();
        let numbered = upper.strip_prefix("TYPE").and_then(|n| n.parse().ok());
        let named = || upper.parse::<RecordType>().ok().map(u16::from);
        numbered.or_else(named).map(Self)
    }

    pub fn is_address(self) -> bool {
        matches!(self, Self::A | Self::AAAA)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match RecordType::from(self.0) {
            RecordType::Unknown(code) => write!(f, "TYPE{code}"),
            known => write!(f, "{known}"),
        }
    }
}

/// A response code, with the bits that EDNS adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rcode(pub u16);

impl Rcode {
    pub const NOERROR: Self = Self(0);
    pub const FORMERR: Self = Self(1);
    pub const SERVFAIL: Self = Self(2);
    pub const NXDOMAIN: Self = Self(3);
    pub const NOTIMP: Self = Self(4);
    pub const REFUSED: Self = Self(5);
    pub const NOTAUTH: Self = Self(9);
    pub const BADVERS: Self = Self(16);

    pub fn name(self) -> &'static str {
        match self {
            Self::NOERROR => "NOERROR",
            Self::FORMERR => "FORMERR",
            Self::SERVFAIL => "SERVFAIL",
            Self::NXDOMAIN => "NXDOMAIN",
            Self::NOTIMP => "NOTIMP",
            Self::REFUSED => "REFUSED",
            Self::NOTAUTH => "NOTAUTH",
            Self::BADVERS => "BADVERS",
            _ => "other",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Udp,
    Tcp,
    Tls,
    Https,
    Quic,
}

impl Transport {
    pub const ALL: [Self; 5] = [Self::Udp, Self::Tcp, Self::Tls, Self::Https, Self::Quic];

    pub fn name(self) -> &'static str {
        match self {
            Self::Udp => "udp",
            Self::Tcp => "tcp",
            Self::Tls => "tls",
            Self::Https => "https",
            Self::Quic => "quic",
        }
    }
}

/// Maps a random `seed` to `0..count` without dividing.
pub fn pick(seed: u32, count: usize) -> usize {
    ((u64::from(seed) * count as u64) >> 32) as usize
}

/// Appends `bytes` behind a two-byte length, as streams and TSIG need them.
pub fn push_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u16).to_be_bytes());
    out.extend(bytes);
}

pub fn counted(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(2 + bytes.len());
    push_counted(&mut out, bytes);
    out
}

/// The EDNS option of RFC 8914.
const EXTENDED_ERROR: u16 = 15;
pub const CLASS_IN: u16 = 1;
pub const HEADER_LEN: usize = 12;
/// What every client accepts over UDP (RFC 1035, section 4.2.1).
pub const MIN_UDP_SIZE: u16 = 512;
/// What the two-byte length prefix of a stream can express.
pub const MAX_MESSAGE: usize = u16::MAX as usize;

mod flag {
    pub const QR: u16 = 0x8000;
    pub const OPCODE: u16 = 0x7800;
    pub const AA: u16 = 0x0400;
    pub const TC: u16 = 0x0200;
    pub const RD: u16 = 0x0100;
    pub const RA: u16 = 0x0080;
    pub const AD: u16 = 0x0020;
    pub const CD: u16 = 0x0010;
    /// In the flags of an OPT record.
    pub const DO: u16 = 0x8000;
    /// Marks a compression pointer.
    pub const POINTER: u16 = 0xC000;
}
