//! The header of a message (RFC 1035, section 4.1.1), and the sections that it counts.

/// The fixed part at the start of every message.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub id: u16,
    /// The bits that [`flag`] names.
    pub flags: u16,
    pub questions: u16,
    pub answers: u16,
    pub authorities: u16,
    pub additionals: u16,
}

/// One of the three lists of records in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Answer,
    Authority,
    Additional,
}

impl Header {
    /// The header of `packet` and what follows it, unless the packet is too short.
    #[inline]
    pub fn split(packet: &[u8]) -> Option<(Self, &[u8])> {
        let (bytes, body) = packet.split_first_chunk::<HEADER_LEN>()?;
        let field = |offset: usize| u16::from_be_bytes([bytes[offset], bytes[offset + 1]]);
        let header = Self {
            id: field(0),
            flags: field(2),
            questions: field(4),
            answers: field(6),
            authorities: field(8),
            additionals: field(10),
        };
        Some((header, body))
    }

    /// Overwrites the header of `message`.
    ///
    /// # Panics
    /// If `message` is shorter than a header.
    #[inline]
    pub fn write(&self, message: &mut [u8]) {
        let fields = [
            self.id,
            self.flags,
            self.questions,
            self.answers,
            self.authorities,
            self.additionals,
        ];
        message[..HEADER_LEN].copy_from_slice(fields.map(u16::to_be_bytes).as_flattened());
    }

    /// The number of records in `section`.
    #[inline]
    pub(super) fn count_mut(&mut self, section: Section) -> &mut u16 {
        match section {
            Section::Answer => &mut self.answers,
            Section::Authority => &mut self.authorities,
            Section::Additional => &mut self.additionals,
        }
    }
}

/// The length of a [`Header`] on the wire.
pub const HEADER_LEN: usize = 12;

/// The bits of [`Header::flags`].
pub mod flag {
    /// The message is a reply.
    pub const QR: u16 = 0x8000;
    /// The kind of request. In an ordinary query these bits are 0.
    pub const OPCODE: u16 = 0x7800;
    /// The answer is authoritative.
    pub const AA: u16 = 0x0400;
    /// The reply is truncated.
    pub const TC: u16 = 0x0200;
    /// The client desires recursion.
    pub const RD: u16 = 0x0100;
    /// Recursion is available.
    pub const RA: u16 = 0x0080;
    /// DNSSEC has shown the data to be authentic.
    pub const AD: u16 = 0x0020;
    /// The client has disabled DNSSEC checking.
    pub const CD: u16 = 0x0010;
    /// The low four bits of the response code. EDNS carries the rest.
    pub const RCODE: u16 = 0x000F;
}
