//! What the readers of every version check, because the rest of the server takes it
//! for granted of a name, a record, a port and an endpoint.

use super::error::DecodeError;
use crate::record::Label;
use crate::wire::{MAX_LABEL, NameRef, Type};

/// A name must be lowercase and uncompressed, with nothing after it.
pub fn name(bytes: &[u8]) -> Result<NameRef<'_>, DecodeError> {
    let name = NameRef::read(bytes).ok_or(DecodeError::Damaged)?;
    require(name.bytes() == bytes && is_lowercase(bytes))?;
    Ok(name)
}

/// A record must be of a type that a zone can hold, and have that type's layout.
pub fn record(rtype: Type, data: &[u8]) -> Result<(), DecodeError> {
    let is_meta_type = matches!(rtype, Type::OPT | Type(128..=255));
    let fits = data.len() <= usize::from(u16::MAX);
    require(!is_meta_type && fits && rtype.is_layout_of(data))
}

/// An endpoint's label must be lowercase, and fit in a name. It may be empty.
pub fn endpoint_label(label: &[u8]) -> Result<(), DecodeError> {
    require(label.len() <= MAX_LABEL && is_lowercase(label))
}

/// A port's name must be a label. Empty text stands for a port with no name.
pub fn port_name(text: &str) -> Result<Option<Label>, DecodeError> {
    if text.is_empty() {
        return Ok(None);
    }
    text.parse().map(Some).map_err(|_| DecodeError::Damaged)
}

/// An origin must list each of its names once.
pub fn distinct_names<'n>(names: impl Iterator<Item = &'n [u8]>) -> Result<(), DecodeError> {
    let mut sorted: Vec<&[u8]> = names.collect();
    sorted.sort_unstable();
    require(sorted.array_windows().all(|[first, next]| first != next))
}

/// A number that was written as 32 bits must fit the narrower type that it stands for.
pub fn narrow<T: TryFrom<u32>>(number: u32) -> Result<T, DecodeError> {
    T::try_from(number).map_err(|_| DecodeError::Damaged)
}

/// Input that breaks a condition of its format is damaged.
pub fn require(condition: bool) -> Result<(), DecodeError> {
    if condition {
        Ok(())
    } else {
        Err(DecodeError::Damaged)
    }
}

fn is_lowercase(bytes: &[u8]) -> bool {
    !bytes.iter().any(u8::is_ascii_uppercase)
}
