//! Remembers where names were written, so that later ones can point at them.

use super::{NameRef, flag};

/// The places in a message where a name, or a suffix of one, begins.
///
/// Matching is exact in letter case, so a name in a record's data never takes
/// on the case of the client's question.
pub(super) struct Suffixes {
    offsets: [u16; CAPACITY],
    /// The uncompressed length of each: a cheap first test.
    lengths: [u8; CAPACITY],
    count: usize,
}

impl Suffixes {
    pub fn new() -> Self {
        Self {
            offsets: [0; CAPACITY],
            lengths: [0; CAPACITY],
            count: 0,
        }
    }

    /// Notes that the first `literal_len` bytes of `name` stand at `offset`.
    pub fn remember(&mut self, name: NameRef<'_>, offset: usize, literal_len: usize) {
        let bytes = name.bytes();
        let mut start = 0;
        while start < literal_len
            && bytes[start] != 0
            && self.count < CAPACITY
            && offset + start <= MAX_OFFSET
        {
            self.offsets[self.count] = (offset + start) as u16;
            self.lengths[self.count] = (bytes.len() - start) as u8;
            self.count += 1;
            start += 1 + usize::from(bytes[start]);
        }
    }

    /// Forgets what stood at or after `offset`.
    pub fn forget_from(&mut self, offset: usize) {
        self.count = self.offsets[..self.count].partition_point(|&at| usize::from(at) < offset);
    }

    /// Splits `name` into bytes that must be written and a pointer to the rest.
    pub fn split<'n>(&self, message: &[u8], name: NameRef<'n>) -> (&'n [u8], Option<u16>) {
        let bytes = name.bytes();
        for suffix in name.suffixes().map(NameRef::bytes) {
            for (&len, &offset) in self.lengths[..self.count].iter().zip(&self.offsets) {
                if usize::from(len) == suffix.len() && stands_at(message, offset.into(), suffix) {
                    let literal = &bytes[..bytes.len() - suffix.len()];
                    return (literal, Some(flag::POINTER | offset));
                }
            }
        }
        (bytes, None)
    }
}

/// `message` is the writer's own, so its pointers are sound.
fn stands_at(message: &[u8], mut at: usize, mut name: &[u8]) -> bool {
    loop {
        if message[at..].starts_with(name) {
            return true;
        }
        let len = usize::from(message[at]);
        if len >= 0xC0 {
            at = (len & 0x3F) << 8 | usize::from(message[at + 1]);
        } else if let Some(rest) = name.strip_prefix(&message[at..=at + len]) {
            name = rest;
            at += 1 + len;
        } else {
            return false;
        }
    }
}

/// Enough for any datagram. In a larger reply, later names still share the
/// suffixes of the first ones.
const CAPACITY: usize = 48;
const MAX_OFFSET: usize = 0x3FFF;
