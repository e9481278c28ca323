//! The numbered fields of the feed's messages in version 2.

use std::time::Duration;

use bytes::Bytes;
use prost::{Message, Oneof};

use super::message::Status;
use crate::encoding::progress::{self, MarkFields};

/// One message. That of a later release reads as one with no body.
#[derive(Message)]
pub struct Envelope {
    #[prost(oneof = "Body", tags = "1, 2, 3, 4")]
    pub body: Option<Body>,
}

/// The kinds of message.
#[derive(Oneof)]
pub enum Body {
    #[prost(message, tag = 1)]
    Heartbeat(StatusFields),
    /// The next bytes of a stream of changes.
    #[prost(bytes = "bytes", tag = 2)]
    Part(Bytes),
    #[prost(message, tag = 3)]
    Update(UpdateFields),
    #[prost(message, tag = 4)]
    SnapshotEnd(UpdateFields),
}

/// The message that ends a stream of changes.
#[derive(Message)]
pub struct UpdateFields {
    /// The last bytes of the stream, which for most updates are all of it.
    #[prost(bytes = "bytes", tag = 1)]
    pub last_part: Bytes,
    #[prost(fixed32, tag = 2)]
    pub serial: u32,
    #[prost(message, required, tag = 3)]
    pub status: StatusFields,
}

/// A [`Status`] in version 2.
#[derive(Message)]
pub struct StatusFields {
    #[prost(uint64, tag = 1)]
    age_nanoseconds: u64,
    #[prost(message, repeated, tag = 2)]
    progress: Vec<MarkFields>,
    #[prost(fixed64, repeated, tag = 3)]
    path: Vec<u64>,
    #[prost(uint32, tag = 4)]
    followers: u32,
}

impl From<&Status> for StatusFields {
    fn from(status: &Status) -> Self {
        Self {
            age_nanoseconds: u64::try_from(status.age.as_nanos()).unwrap_or(u64::MAX),
            progress: progress::write(&status.progress),
            path: status.path.clone(),
            followers: status.followers,
        }
    }
}

impl From<StatusFields> for Status {
    fn from(fields: StatusFields) -> Self {
        Self {
            age: Duration::from_nanos(fields.age_nanoseconds),
            progress: progress::read(fields.progress),
            path: fields.path,
            followers: fields.followers,
        }
    }
}

/// A follower refuses a longer message.
pub const MAX_MESSAGE_LEN: usize = 1 << 20;
