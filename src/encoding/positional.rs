//! Values in postcard's form, where a field is known only by its position.
//!
//! Gossip's messages and all of version 1 have this form. The order and the types of
//! the fields of a struct that is written with it can never change.

use serde::{Deserialize, Serialize};

use super::error::DecodeError;

/// Appends `value` to `bytes`.
pub fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    // Only a sequence of unknown length can fail, and no message has one.
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).unwrap_or_default();
}

/// The bytes of `value`.
pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(value, &mut bytes);
    bytes
}

/// Reads a value from the front of `bytes`, and leaves them at what follows it. A
/// length that the bytes only claim is never allocated.
pub fn take<'b, T: Deserialize<'b>>(bytes: &mut &'b [u8]) -> Result<T, DecodeError> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| DecodeError::Damaged)?;
    *bytes = rest;
    Ok(value)
}
