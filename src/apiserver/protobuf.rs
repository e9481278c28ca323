//! The API server's protobuf framing, read as a stream.
//!
//! The API server encodes a large cluster several times faster as protobuf
//! than as JSON, and that sets how soon rollcall is ready. An object comes as
//! `k8s\0` and an envelope; a watch puts a four-byte length before each event.

use std::io::{self, ErrorKind};

use prost::Message;
use prost::bytes::Bytes;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::shapes::ListMetadata;

/// One event of a watch.
pub struct ProtobufEvent {
    /// `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`.
    pub r#type: String,
    /// The object, out of its envelope.
    pub object: Bytes,
}

/// Passes each item of a list as it arrives, so that the list is never held whole.
/// A list that is cut short is an error.
pub async fn read_list(
    mut body: impl AsyncBufRead + Unpin,
    mut handle_item: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<ListMetadata> {
    if body.read_u32().await?.to_be_bytes() != *MAGIC {
        return Err(not_protobuf());
    }

    // Skip the envelope's fields up to the one that holds the list.
    let mut buffer = Vec::new();
    let list_len = loop {
        let field = read_field_header(&mut body).await?;
        if field.number == ENVELOPE_RAW {
            break field.len;
        }
        read_bytes(&mut body, field.len, &mut buffer).await?;
    };

    let mut metadata = ListMetadata::default();
    let mut list = AsyncReadExt::take(&mut body, list_len);
    while list.limit() > 0 {
        let field = read_field_header(&mut list).await?;
        read_bytes(&mut list, field.len, &mut buffer).await?;
        match field.number {
            LIST_METADATA => metadata = ListMetadata::decode(buffer.as_slice())?,
            LIST_ITEM => handle_item(&buffer)?,
            _ => {}
        }
    }

    // Reading to the end lets the connection be used again.
    tokio::io::copy_buf(&mut body, &mut tokio::io::sink()).await?;
    Ok(metadata)
}

/// The next event of a watch, or nothing at its clean end.
pub async fn read_event(mut body: impl AsyncBufRead + Unpin) -> io::Result<Option<ProtobufEvent>> {
    if body.fill_buf().await?.is_empty() {
        return Ok(None);
    }

    let len = body.read_u32().await?;
    let mut frame = Vec::new();
    read_bytes(&mut body, len.into(), &mut frame).await?;

    let event = WatchEvent::decode(Bytes::from(frame))?;
    Ok(Some(ProtobufEvent {
        r#type: event.r#type,
        object: open_envelope(event.object.raw)?,
    }))
}

/// The object inside a message that has been read whole.
pub fn open_envelope(bytes: Bytes) -> io::Result<Bytes> {
    if !bytes.starts_with(MAGIC) {
        return Err(not_protobuf());
    }
    Ok(Envelope::decode(bytes.slice(MAGIC.len()..))?.raw)
}

/// Kubernetes's `meta.v1.WatchEvent`.
#[derive(Message)]
struct WatchEvent {
    #[prost(string, tag = 1)]
    r#type: String,
    #[prost(message, required, tag = 2)]
    object: RawExtension,
}

/// Kubernetes's `runtime.RawExtension`.
#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "bytes", tag = 1)]
    raw: Bytes,
}

/// Kubernetes's `runtime.Unknown`.
#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = 2)]
    raw: Bytes,
}

/// What comes before the bytes of a field.
struct FieldHeader {
    number: u64,
    len: u64,
}

/// Lists and envelopes hold no bare numbers, so each of their fields has a length.
async fn read_field_header(mut body: impl AsyncBufRead + Unpin) -> io::Result<FieldHeader> {
    const LENGTH_DELIMITED: u64 = 2;

    let key = read_varint(&mut body).await?;
    let wire_type = key & 0b111;
    if wire_type != LENGTH_DELIMITED {
        return Err(not_protobuf());
    }
    Ok(FieldHeader {
        number: key >> 3,
        len: read_varint(body).await?,
    })
}

/// Seven bits to a byte, lowest first. The top bit says that another byte follows.
async fn read_varint(mut body: impl AsyncBufRead + Unpin) -> io::Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = body.read_u8().await?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(not_protobuf())
}

/// Replaces the content of `buffer` with the next `len` bytes.
async fn read_bytes(
    body: impl AsyncBufRead + Unpin,
    len: u64,
    buffer: &mut Vec<u8>,
) -> io::Result<()> {
    if len > MAX_OBJECT_LEN {
        return Err(not_protobuf());
    }
    // The buffer grows only as bytes arrive, so a length that is merely claimed takes no memory.
    buffer.clear();
    let arrived = body.take(len).read_to_end(buffer).await?;
    if (arrived as u64) < len {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

fn not_protobuf() -> io::Error {
    let message = "the reply is not Kubernetes protobuf; check that the address is an API server";
    io::Error::new(ErrorKind::InvalidData, message)
}

const MAGIC: &[u8; 4] = b"k8s\0";
/// The number of the envelope's field that holds the object.
const ENVELOPE_RAW: u64 = 2;
/// The numbers of the fields that every kind of list has.
const LIST_METADATA: u64 = 1;
const LIST_ITEM: u64 = 2;
/// etcd stores objects of 1.5 MiB at most, unless it is told otherwise.
const MAX_OBJECT_LEN: u64 = 64 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_length_that_is_only_claimed_takes_no_memory() {
        let mut buffer = Vec::new();
        let outcome = read_bytes(b"short".as_slice(), MAX_OBJECT_LEN, &mut buffer).await;
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::UnexpectedEof);
        assert!(buffer.capacity() < 1024);
    }

    #[tokio::test]
    async fn a_list_cut_at_any_byte_is_an_error() {
        let list = b"\x0a\x04\x12\x0242\x12\x03one\x12\x03two";
        let body = [b"k8s\0\x0a\x02v1\x12\x10", list.as_slice()].concat();
        let mut items = Vec::new();
        let keep = |item: &[u8]| {
            items.push(item.to_vec());
            Ok(())
        };
        let metadata = read_list(body.as_slice(), keep).await.unwrap();
        assert_eq!(metadata.resource_version, "42");
        assert_eq!(items, [b"one", b"two"]);
        for len in 0..body.len() {
            assert!(read_list(&body[..len], |_| Ok(())).await.is_err(), "{len}");
        }
    }
}
