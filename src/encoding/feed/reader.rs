//! Reads the feed's messages in version 2.

use bytes::Bytes;
use prost::Message;

use super::message::{FeedMessage, Update};
use super::schema::{Body, Envelope, UpdateFields};
use crate::encoding::changes::ChangeReader;
use crate::encoding::error::DecodeError;

/// Reads the messages of one connection, in order.
#[derive(Default)]
pub struct FeedReader {
    /// Holds the parts that have come since the last update.
    changes: ChangeReader,
}

impl FeedReader {
    /// Takes the next message.
    pub fn read(&mut self, message: Vec<u8>) -> Result<FeedMessage, DecodeError> {
        match Envelope::decode(Bytes::from(message))?.body {
            None => Ok(FeedMessage::Unknown),
            Some(Body::Heartbeat(status)) => Ok(FeedMessage::Heartbeat(status.into())),
            Some(Body::Part(part)) => {
                self.changes.read(&part)?;
                Ok(FeedMessage::Part)
            }
            Some(Body::Update(fields)) => self.finish(fields).map(FeedMessage::Update),
            Some(Body::SnapshotEnd(fields)) => self.finish(fields).map(FeedMessage::SnapshotEnd),
        }
    }

    fn finish(&mut self, fields: UpdateFields) -> Result<Update, DecodeError> {
        let mut changes = std::mem::take(&mut self.changes);
        changes.read(&fields.last_part)?;
        Ok(Update {
            changes: changes.finish()?,
            serial: fields.serial,
            status: fields.status.into(),
        })
    }
}
