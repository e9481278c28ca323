//! Name compression (RFC 1035, section 4.1.4): a name may end in a pointer to an
//! earlier place in the message, where the rest of it stands.

use super::name::NameRef;

/// The places in a message where a name, or a suffix of one, begins.
///
/// Matching is exact in letter case, so a name in a record's data never takes
/// on the case of the client's question.
pub(super) struct Suffixes {
    /// In rising order.
    offsets: [u16; CAPACITY],
    /// The uncompressed length of each, which rules most out without reading them.
    lengths: [u8; CAPACITY],
    count: usize,
}

/// A name as it is to be written.
pub(super) struct Compressed<'n> {
    /// The labels that the message does not have yet.
    pub literal: &'n [u8],
    /// Leads to the other labels. Without it, `literal` is the whole name.
    pub pointer: Option<Pointer>,
}

/// A compression pointer, as it stands in a message.
pub(super) type Pointer = [u8; 2];

impl Suffixes {
    #[inline]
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
        let mut label_start = 0;
        while label_start < literal_len {
            let label_len = usize::from(bytes[label_start]);
            let is_root = label_len == 0;
            let is_out_of_reach = offset + label_start > MAX_OFFSET;
            if is_root || is_out_of_reach || self.count >= CAPACITY {
                return;
            }

            self.offsets[self.count] = (offset + label_start) as u16;
            self.lengths[self.count] = (bytes.len() - label_start) as u8;
            self.count += 1;
            label_start += 1 + label_len;
        }
    }

    /// Forgets what stood at or after `offset`.
    pub fn forget_from(&mut self, offset: usize) {
        self.count = self.offsets[..self.count].partition_point(|&at| usize::from(at) < offset);
    }

    /// Replaces the longest suffix of `name` that `message` already has by a pointer.
    pub fn compress<'n>(&self, message: &[u8], name: NameRef<'n>) -> Compressed<'n> {
        let bytes = name.bytes();
        for suffix in name.suffixes().map(NameRef::bytes) {
            for (&len, &offset) in self.lengths[..self.count].iter().zip(&self.offsets) {
                let offset = usize::from(offset);
                if usize::from(len) == suffix.len() && stands_at(message, offset, suffix) {
                    return Compressed {
                        literal: &bytes[..bytes.len() - suffix.len()],
                        pointer: Some(pointer_to(offset)),
                    };
                }
            }
        }
        Compressed {
            literal: bytes,
            pointer: None,
        }
    }
}

/// The pointer to `offset`, which must be below 16 KiB.
#[inline]
pub(super) fn pointer_to(offset: usize) -> Pointer {
    let [high, low] = (offset as u16).to_be_bytes();
    [POINTER_MARK | high, low]
}

/// Whether a pointer begins with `byte`, in the place of a label's length.
#[inline]
pub(super) fn starts_pointer(byte: u8) -> bool {
    byte >= POINTER_MARK
}

/// The offset that `pointer` leads to.
#[inline]
pub(super) fn target_of(pointer: Pointer) -> usize {
    usize::from(u16::from_be_bytes(pointer)) & MAX_OFFSET
}

/// Whether the name at `offset` is `name`. `message` is the writer's own, so its
/// labels and pointers need no checks.
fn stands_at(message: &[u8], mut offset: usize, mut name: &[u8]) -> bool {
    loop {
        if message[offset..].starts_with(name) {
            return true;
        }

        let first = message[offset];
        if starts_pointer(first) {
            offset = target_of([first, message[offset + 1]]);
            continue;
        }
        let label = &message[offset..=offset + usize::from(first)];
        let Some(rest) = name.strip_prefix(label) else {
            return false;
        };
        name = rest;
        offset += label.len();
    }
}

/// Enough for any datagram. In a larger reply, later names still share the
/// suffixes of the first ones.
const CAPACITY: usize = 48;
/// The two top bits mark a pointer, and the other fourteen are its offset.
const POINTER_MARK: u8 = 0xC0;
const MAX_OFFSET: usize = 0x3FFF;
