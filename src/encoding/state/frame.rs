//! What every version of the state file has around its contents: a signature and a
//! version byte before them, and a CRC-32 of all that after them.

use crate::encoding::checks;
use crate::encoding::error::DecodeError;

/// The start of a file, to which its contents are then appended.
pub fn begin(version: u8) -> Vec<u8> {
    [SIGNATURE, &[version]].concat()
}

/// The whole file, once its contents have been appended.
pub fn end(mut file: Vec<u8>) -> Vec<u8> {
    let checksum = crc32fast::hash(&file);
    file.extend(checksum.to_be_bytes());
    file
}

/// The version that a file claims. Ask before checking it, since a later release may
/// have another checksum.
pub fn version_of(file: &[u8]) -> Result<u8, DecodeError> {
    let version = file.strip_prefix(SIGNATURE).and_then(<[u8]>::first);
    version.copied().ok_or(DecodeError::Damaged)
}

/// The contents of a file whose checksum is right.
pub fn contents(file: &[u8]) -> Result<&[u8], DecodeError> {
    let (checked, checksum) = file.split_last_chunk().ok_or(DecodeError::Damaged)?;
    checks::require(crc32fast::hash(checked).to_be_bytes() == *checksum)?;

    let contents = checked.get(SIGNATURE.len() + 1..);
    contents.ok_or(DecodeError::Damaged)
}

const SIGNATURE: &[u8] = b"rollcall state\n";
