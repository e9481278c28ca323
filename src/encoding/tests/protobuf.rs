//! Writes protobuf by hand, for the messages of a release that does not exist yet.

use prost::encoding::encode_varint;

/// A field that holds a number, a code or a boolean.
pub fn number(field: u64, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(field << 3, &mut bytes);
    encode_varint(value, &mut bytes);
    bytes
}

/// A field that holds bytes or text.
pub fn bytes(field: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    let mut key = Vec::new();
    encode_varint(field << 3 | 2, &mut key);
    [key, counted(value.as_ref())].concat()
}

/// A field that holds a message with these fields.
pub fn message(field: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    bytes(field, fields.concat())
}

/// `value` behind its length.
pub fn counted(value: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(value.len() as u64, &mut bytes);
    bytes.extend(value);
    bytes
}

/// A field that this release does not know, in whichever message.
pub fn later_field() -> Vec<u8> {
    message(99, &[number(1, 7), bytes(2, "news")])
}
