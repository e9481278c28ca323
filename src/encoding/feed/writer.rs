//! Writes the feed's messages in version 2.

use bytes::Bytes;
use prost::Message;

use super::message::Status;
use super::schema::{Body, Envelope, UpdateFields};
use crate::encoding::changes;
use crate::record::ChangeRef;

/// The message that a feeder sends when it has nothing else to say.
pub fn heartbeat(status: &Status) -> Vec<u8> {
    encode_message(Body::Heartbeat(status.into()))
}

/// The messages that carry a snapshot's origins. Its end is sent apart.
pub fn snapshot_parts(origins: &[ChangeRef<'_>]) -> Vec<Vec<u8>> {
    let mut messages = Vec::new();
    // A few origins at a time, so that the snapshot is never in memory twice.
    for some in origins.chunks(ORIGINS_AT_ONCE) {
        let last_part = push_parts(changes::encode(some.iter().copied()), &mut messages);
        messages.push(encode_message(Body::Part(last_part)));
    }
    messages
}

/// The message after which a follower may publish its snapshot.
pub fn snapshot_end(serial: u32, status: &Status) -> Vec<u8> {
    encode_message(Body::SnapshotEnd(UpdateFields {
        last_part: Bytes::new(),
        serial,
        status: status.into(),
    }))
}

/// The messages that carry the changes of one publish. Usually there is one.
pub fn update(changes: &[ChangeRef<'_>], serial: u32, status: &Status) -> Vec<Vec<u8>> {
    let mut messages = Vec::new();
    let last_part = push_parts(changes::encode(changes.iter().copied()), &mut messages);
    messages.push(encode_message(Body::Update(UpdateFields {
        last_part,
        serial,
        status: status.into(),
    })));
    messages
}

/// Adds a message for each part of `stream` but the last, and returns the last.
fn push_parts(stream: Vec<u8>, messages: &mut Vec<Vec<u8>>) -> Bytes {
    let mut rest = Bytes::from(stream);
    while rest.len() > PART_LEN {
        messages.push(encode_message(Body::Part(rest.split_to(PART_LEN))));
    }
    rest
}

fn encode_message(body: Body) -> Vec<u8> {
    Envelope { body: Some(body) }.encode_to_vec()
}

/// Well below the limit of a message. A follower holds each part while it reads it, and
/// larger ones would save it nothing.
const PART_LEN: usize = 64 << 10;
const ORIGINS_AT_ONCE: usize = 256;
