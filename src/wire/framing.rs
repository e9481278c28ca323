//! The two-byte length that goes before each message on a stream (RFC 1035, section
//! 4.2.2). TSIG puts the same kind of length before some of its fields.

/// Appends the length of `bytes`, and then `bytes`.
pub fn push_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u16).to_be_bytes());
    out.extend(bytes);
}

/// A copy of `bytes` behind their length.
pub fn counted(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(size_of::<u16>() + bytes.len());
    push_counted(&mut out, bytes);
    out
}

/// The first message in `bytes` and what follows it, if that message is complete.
#[inline]
pub fn split_counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*len).into())
}

/// The longest message that the length can express.
pub const MAX_MESSAGE: usize = u16::MAX as usize;
