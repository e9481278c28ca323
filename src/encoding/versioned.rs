//! Reads and writes in whichever version applies, so that the feeder, the follower,
//! gossip and the state file need not know the versions apart.

use super::error::DecodeError;
use super::feed::{self, FeedMessage, FeedReader, Status};
use super::negotiation::FeedVersion;
use super::state::{self, SavedState};
use super::{changes, v1};
use crate::record::{ChangeRef, ChangeSet};

/// Reads the messages of one connection of the feed, in order.
pub enum FeedDecoder {
    V1(v1::feed::Reader),
    V2(Box<FeedReader>),
}

impl FeedDecoder {
    pub fn new(version: FeedVersion) -> Self {
        match version {
            FeedVersion::V1 => Self::V1(v1::feed::Reader::default()),
            FeedVersion::V2 => Self::V2(Box::default()),
        }
    }

    /// A longer message is refused before it is held whole.
    pub fn max_message_len(&self) -> usize {
        match self {
            Self::V1(_) => v1::feed::MAX_MESSAGE_LEN,
            Self::V2(_) => feed::MAX_MESSAGE_LEN,
        }
    }

    /// Takes the next message.
    pub fn read(&mut self, message: Vec<u8>) -> Result<FeedMessage, DecodeError> {
        match self {
            Self::V1(reader) => reader.read(&message),
            Self::V2(reader) => reader.read(message),
        }
    }
}

/// Writes a feeder's publishes, in order, for all of its followers of one version.
pub enum UpdateEncoder {
    V1(v1::feed::Writer),
    V2,
}

impl UpdateEncoder {
    pub fn new(version: FeedVersion) -> Self {
        match version {
            FeedVersion::V1 => Self::V1(v1::feed::Writer::default()),
            FeedVersion::V2 => Self::V2,
        }
    }

    /// Takes all of the feeder's origins, as they are between two publishes. Call it before
    /// any update that a follower will be sent.
    pub fn start_from<'c>(&mut self, origins: impl IntoIterator<Item = ChangeRef<'c>>) {
        if let Self::V1(writer) = self {
            writer.start_from(origins);
        }
    }

    /// The messages that carry the changes of the next publish.
    pub fn update(
        &mut self,
        changes: &[ChangeRef<'_>],
        serial: u32,
        status: &Status,
    ) -> Vec<Vec<u8>> {
        match self {
            Self::V1(writer) => writer.update(changes, serial, status),
            Self::V2 => feed::update(changes, serial, status),
        }
    }
}

/// The message that a feeder sends when it has nothing else to say.
pub fn heartbeat(version: FeedVersion, status: &Status) -> Vec<u8> {
    match version {
        FeedVersion::V1 => v1::feed::heartbeat(status),
        FeedVersion::V2 => feed::heartbeat(status),
    }
}

/// The messages that carry all of a feeder's origins.
pub fn snapshot_parts(version: FeedVersion, origins: &[ChangeRef<'_>]) -> Vec<Vec<u8>> {
    match version {
        FeedVersion::V1 => v1::feed::Writer::default().snapshot_parts(origins),
        FeedVersion::V2 => feed::snapshot_parts(origins),
    }
}

/// The message after which a follower may publish its snapshot.
pub fn snapshot_end(version: FeedVersion, serial: u32, status: &Status) -> Vec<u8> {
    match version {
        FeedVersion::V1 => v1::feed::snapshot_end(serial, status),
        FeedVersion::V2 => feed::snapshot_end(serial, status),
    }
}

/// Reads changes that begin with their version, as a gossip member's share does.
pub fn read_changes(bytes: &[u8]) -> Result<ChangeSet, DecodeError> {
    match bytes.split_first() {
        Some((&changes::VERSION, stream)) => changes::decode(stream),
        Some((&later, _)) if later > changes::VERSION => Err(DecodeError::Version(later)),
        _ => v1::changes::decode(bytes),
    }
}

/// Reads a state file of this release or an earlier one.
pub fn read_state(file: &[u8]) -> Result<SavedState, DecodeError> {
    match state::frame::version_of(file)? {
        v1::state::VERSION => v1::state::read(state::frame::contents(file)?),
        state::VERSION => state::read(state::frame::contents(file)?),
        0 => Err(DecodeError::Damaged),
        later => Err(DecodeError::Version(later)),
    }
}
