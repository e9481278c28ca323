//! An IP address in version 2: its 4 or 16 bytes.

use std::net::IpAddr;

use bytes::Bytes;

use crate::encoding::error::DecodeError;
use crate::record::address;

/// The bytes of each address.
pub fn write_all(addresses: &[IpAddr]) -> Vec<Bytes> {
    let write = |ip: &IpAddr| address::with_data(*ip, Bytes::copy_from_slice);
    addresses.iter().map(write).collect()
}

/// The addresses that [`write_all`] wrote.
pub fn read_all(fields: &[Bytes]) -> Result<Vec<IpAddr>, DecodeError> {
    fields.iter().map(|bytes| read(bytes)).collect()
}

/// The length tells the family.
pub fn read(bytes: &[u8]) -> Result<IpAddr, DecodeError> {
    address::from_data(bytes).ok_or(DecodeError::Damaged)
}
