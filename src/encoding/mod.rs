//! The bytes that change sets are stored and exchanged as. The feed, gossip and
//! the state file all use them, so what is released here can never change.

mod changes;
pub mod feed;
mod released_text;
pub mod state;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use changes::{decode, encode};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it has format {0}, which is a later release's; upgrade this server")]
    Version(u8),
    #[error("it is damaged")]
    Damaged,
}

/// Appends `value` in postcard's form.
pub fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    // Only a sequence of unknown length can fail, and no message has one.
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).unwrap_or_default();
}

pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(value, &mut bytes);
    bytes
}

/// Reads a value from the front of `bytes`. A length that they only claim is never allocated.
pub fn take<'b, T: Deserialize<'b>>(bytes: &mut &'b [u8]) -> Result<T, DecodeError> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| DecodeError::Damaged)?;
    *bytes = rest;
    Ok(value)
}

/// The same in every process and release.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    u64::from_be_bytes(digest.as_ref().first_chunk().copied().unwrap_or_default())
}

impl From<DecodeError> for std::io::Error {
    fn from(error: DecodeError) -> Self {
        Self::new(
            std::io::ErrorKind::InvalidData,
            format!("a message cannot be read: {error}"),
        )
    }
}
