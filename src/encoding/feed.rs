//! The messages of the feed, version 1.
//!
//! The feeder sends a heartbeat. A follower that likes it sends an empty message,
//! and gets a snapshot: parts and changes, up to an end. Changes and heartbeats
//! follow for ever.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{DecodeError, decode, take, to_bytes};
use crate::health::freshness::Progress;
use crate::record::ChangeSet;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Header {
    Heartbeat(Status),
    /// The feeder has no whole snapshot yet, and will hang up.
    NotReady,
    Part,
    End {
        serial: u32,
        status: Status,
    },
    Changes {
        serial: u32,
        status: Status,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Zero while the feeder is in touch with its own source.
    pub age: Duration,
    pub progress: Progress,
    /// The processes that the data has come through, by which a loop is seen.
    pub path: Vec<u64>,
    pub followers: u32,
}

impl Header {
    /// `changes` is an encoded change set, or empty.
    pub fn with(&self, changes: &[u8]) -> Vec<u8> {
        [&to_bytes(self), changes].concat()
    }

    pub fn read(mut message: &[u8]) -> Result<(Self, ChangeSet), DecodeError> {
        let header = take(&mut message)?;
        match header {
            Self::Heartbeat(_) | Self::NotReady | Self::End { .. } => {
                Ok((header, ChangeSet::new()))
            }
            _ => Ok((header, decode(message)?)),
        }
    }
}

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// Room for one Service with a million endpoints.
pub const MAX_MESSAGE_LEN: usize = 256 << 20;
