//! The OPT record of EDNS (RFC 6891), which keeps its fields in the places of a
//! record's class and TTL, and a list of options in its data.

use super::codes::Rcode;
use super::cursor::Cursor;
use super::header::flag;

/// The fixed fields of an OPT record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edns {
    /// The largest datagram that the sender accepts.
    pub udp_size: u16,
    /// The bits of the response code above the four in the header.
    pub upper_rcode: u8,
    pub version: u8,
    pub dnssec_ok: bool,
}

/// An extended error (RFC 8914), which tells a client why it got its response code.
#[derive(Clone, Copy, Debug)]
pub struct Reason {
    pub code: u16,
    pub text: &'static str,
}

impl Edns {
    /// Reads the fields from the class and the TTL of an OPT record.
    #[inline]
    pub fn from_record(class: u16, ttl: u32) -> Self {
        let [upper_rcode, version, flags, _] = ttl.to_be_bytes();
        Self {
            udp_size: class,
            upper_rcode,
            version,
            dnssec_ok: flags & DNSSEC_OK != 0,
        }
    }

    /// The fields for the reply to a query that had these.
    #[inline]
    pub fn for_reply(self, rcode: Rcode, udp_size: u16) -> Self {
        Self {
            udp_size,
            upper_rcode: (rcode.0 >> HEADER_RCODE_BITS) as u8,
            version: 0,
            dnssec_ok: self.dnssec_ok,
        }
    }

    /// The bytes that stand in the place of the record's TTL.
    #[inline]
    pub fn ttl(self) -> [u8; 4] {
        let flags = if self.dnssec_ok { DNSSEC_OK } else { 0 };
        [self.upper_rcode, self.version, flags, 0]
    }

    /// The bits that this record adds to the header's response code.
    pub fn rcode_bits(self) -> u16 {
        u16::from(self.upper_rcode) << HEADER_RCODE_BITS
    }
}

impl Reason {
    /// The code for a cause that has no code of its own.
    pub const OTHER: u16 = 0;
    /// The code for a server that cannot answer yet.
    pub const NOT_READY: u16 = 14;
    /// The code for a name that this server has no authority over.
    pub const NOT_AUTHORITATIVE: u16 = 20;

    /// `code` is the INFO-CODE of RFC 8914, section 4.
    pub const fn new(code: u16, text: &'static str) -> Self {
        Self { code, text }
    }
}

/// Whether the data of an OPT record is a list of whole options.
#[inline]
pub(super) fn are_options_whole(data: &[u8]) -> bool {
    let mut options = Cursor::new(data);
    while !options.rest().is_empty() {
        let value = options.u16().and_then(|_code| options.counted());
        if value.is_none() {
            return false;
        }
    }
    true
}

/// The value of the first option with this code in the data of an OPT record.
pub(super) fn find_option(data: &[u8], wanted: u16) -> Option<&[u8]> {
    let mut options = Cursor::new(data);
    loop {
        let code = options.u16()?;
        let value = options.counted()?;
        if code == wanted {
            return Some(value);
        }
    }
}

/// What every client accepts over UDP, with or without EDNS (RFC 1035, section 4.2.1).
pub(super) const MIN_UDP_SIZE: u16 = 512;
/// The length of an OPT record with no options.
pub(super) const OPT_LEN: usize = 11;
/// The code of the option edns-tcp-keepalive (RFC 7828).
pub(super) const TCP_KEEPALIVE: u16 = 11;
/// The code of the option that carries a [`Reason`].
pub(super) const EXTENDED_ERROR: u16 = 15;

/// The DO bit, in the first byte of the flags.
const DNSSEC_OK: u8 = 0x80;
const HEADER_RCODE_BITS: u32 = flag::RCODE.count_ones();
