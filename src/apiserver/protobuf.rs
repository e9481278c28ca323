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

#[derive(Message)]
struct Event {
    #[prost(string, tag = 1)]
    r#type: String,
    #[prost(message, required, tag = 2)]
    object: Extension,
}

#[derive(Message)]
struct Extension {
    #[prost(bytes = "bytes", tag = 1)]
    raw: Bytes,
}

#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = 2)]
    raw: Bytes,
}

pub fn open_envelope(bytes: Bytes) -> io::Result<Bytes> {
    if !bytes.starts_with(MAGIC) {
        return Err(not_protobuf());
    }
    Ok(Envelope::decode(bytes.slice(MAGIC.len()..))?.raw)
}

/// Passes each item of a list as it arrives. A list that is cut short is an error.
pub async fn read_list(
    mut body: impl AsyncBufRead + Unpin,
    mut handle_item: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<ListMetadata> {
    if body.read_u32().await?.to_be_bytes() != *MAGIC {
        return Err(not_protobuf());
    }
    let mut buffer = Vec::new();
    let list_len = loop {
        match read_field_header(&mut body).await? {
            (ENVELOPE_RAW, len) => break len,
            (_, len) => read_bytes(&mut body, len, &mut buffer).await?,
        }
    };
    let mut metadata = ListMetadata::default();
    let mut list = (&mut body).take(list_len);
    while list.limit() > 0 {
        let (field, len) = read_field_header(&mut list).await?;
        read_bytes(&mut list, len, &mut buffer).await?;
        match field {
            LIST_METADATA => metadata = ListMetadata::decode(buffer.as_slice())?,
            LIST_ITEM => handle_item(&buffer)?,
            _ => {}
        }
    }
    // Reading to the end lets the connection be used again.
    tokio::io::copy_buf(&mut body, &mut tokio::io::sink()).await?;
    Ok(metadata)
}

/// The type and object of the next event of a watch, or nothing at its clean end.
pub async fn read_event(
    mut body: impl AsyncBufRead + Unpin,
) -> io::Result<Option<(String, Bytes)>> {
    if body.fill_buf().await?.is_empty() {
        return Ok(None);
    }
    let (len, mut frame) = (body.read_u32().await?, Vec::new());
    read_bytes(&mut body, len.into(), &mut frame).await?;
    let event = Event::decode(Bytes::from(frame))?;
    Ok(Some((event.r#type, open_envelope(event.object.raw)?)))
}

/// The number and length of a field. Lists and envelopes hold no bare numbers.
async fn read_field_header(mut body: impl AsyncBufRead + Unpin) -> io::Result<(u64, u64)> {
    const LENGTH_DELIMITED: u64 = 2;
    match read_varint(&mut body).await? {
        key if key & 7 == LENGTH_DELIMITED => Ok((key >> 3, read_varint(body).await?)),
        _ => Err(not_protobuf()),
    }
}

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

async fn read_bytes(
    mut body: impl AsyncBufRead + Unpin,
    len: u64,
    buffer: &mut Vec<u8>,
) -> io::Result<()> {
    if len > MAX_OBJECT_LEN {
        return Err(not_protobuf());
    }
    buffer.resize(len as usize, 0);
    body.read_exact(buffer).await.map(drop)
}

fn not_protobuf() -> io::Error {
    let message = "the reply is not Kubernetes protobuf; check that the address is an API server";
    io::Error::new(ErrorKind::InvalidData, message)
}

const MAGIC: &[u8; 4] = b"k8s\0";
const ENVELOPE_RAW: u64 = 2;
const LIST_METADATA: u64 = 1;
const LIST_ITEM: u64 = 2;
/// etcd stores objects of 1.5 MiB at most, unless it is told otherwise.
const MAX_OBJECT_LEN: u64 = 64 << 20;

#[cfg(test)]
mod tests {
    use super::*;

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
