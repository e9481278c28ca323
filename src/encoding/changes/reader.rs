//! Reads a stream of entries back into changes, however it was cut into parts.

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;

use super::entry::{Content, Entry};
use crate::encoding::checks;
use crate::encoding::error::DecodeError;
use crate::encoding::sharing::SharedValues;
use crate::record::{Change, ChangeSet};

/// Gathers changes from the parts of one stream. It gives out none until the stream has
/// ended, so that they are applied in one step.
#[derive(Default)]
pub struct ChangeReader {
    /// The start of an entry whose end is in a part yet to come. This holds only bytes
    /// that have arrived, whatever length the entry claims.
    unread: BytesMut,
    position: Position,
    changes: ChangeSet,
    shared: SharedValues,
}

/// Whose entries come next.
#[derive(Default)]
enum Position {
    #[default]
    BeforeFirstOrigin,
    In(Change),
    /// An origin of a later release, which is skipped with all that it has.
    InUnknownOrigin,
}

/// Reads a whole stream.
pub fn decode(stream: &[u8]) -> Result<ChangeSet, DecodeError> {
    let mut reader = ChangeReader::default();
    // The reader copies what it is given, so it is given a little at a time.
    for part in stream.chunks(64 << 10) {
        reader.read(part)?;
    }
    reader.finish()
}

impl ChangeReader {
    /// Takes the next part of the stream.
    pub fn read(&mut self, part: &[u8]) -> Result<(), DecodeError> {
        self.unread.extend_from_slice(part);
        while let Some(bytes) = self.take_whole_entry()? {
            if let Some(content) = Entry::decode(bytes)?.content {
                self.handle(content)?;
            }
        }
        Ok(())
    }

    /// Ends the stream, which must not be in the middle of an entry.
    pub fn finish(mut self) -> Result<ChangeSet, DecodeError> {
        checks::require(self.unread.is_empty())?;
        self.end_change()?;
        Ok(self.changes)
    }

    fn take_whole_entry(&mut self) -> Result<Option<Bytes>, DecodeError> {
        let mut after_length = &self.unread[..];
        let Ok(len) = prost::decode_length_delimiter(&mut after_length) else {
            // A part may end in the middle of the length itself.
            checks::require(self.unread.len() < MAX_LENGTH_BYTES)?;
            return Ok(None);
        };
        if after_length.len() < len {
            return Ok(None);
        }

        let length_bytes = self.unread.len() - after_length.len();
        self.unread.advance(length_bytes);
        Ok(Some(self.unread.split_to(len).freeze()))
    }

    fn handle(&mut self, content: Content) -> Result<(), DecodeError> {
        match (content, &mut self.position) {
            (Content::Origin(entry), _) => {
                self.end_change()?;
                self.position = match entry.into_origin()? {
                    Some(origin) => Position::In(Change::withdrawal(origin)),
                    None => Position::InUnknownOrigin,
                };
            }
            (_, Position::BeforeFirstOrigin) => return Err(DecodeError::Damaged),
            (_, Position::InUnknownOrigin) => {}
            (Content::Name(entry), Position::In(change)) => {
                change.records.push(entry.into_records(&mut self.shared)?);
            }
            (Content::Fault(entry), Position::In(change)) => {
                change.faults.extend(entry.into_fault()?);
            }
            (Content::Client(entry), Position::In(change)) => {
                change.clients.push(entry.into_client(&change.origin)?);
            }
        }
        Ok(())
    }

    fn end_change(&mut self) -> Result<(), DecodeError> {
        if let Position::In(mut change) = std::mem::take(&mut self.position) {
            checks::distinct_names(change.records.iter().map(|records| records.name().bytes()))?;
            // A snapshot is held whole before it is applied, and most origins have one name.
            change.records.shrink_to_fit();
            change.clients.shrink_to_fit();
            self.changes.push(change);
        }
        Ok(())
    }
}

/// The longest that a protobuf varint can be.
const MAX_LENGTH_BYTES: usize = 10;
