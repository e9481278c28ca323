//! The messages that a feeder sends once a version is agreed, and their form in version 2.
//!
//! A snapshot comes first: parts, perhaps some updates, and then its end. Updates and
//! heartbeats follow for ever. Each update may have parts before it too.

mod message;
mod reader;
mod schema;
mod writer;

pub use message::{FeedMessage, HEARTBEAT_INTERVAL, Status, Update};
pub use reader::FeedReader;
pub use schema::MAX_MESSAGE_LEN;
pub(super) use schema::StatusFields;
pub use writer::{heartbeat, snapshot_end, snapshot_parts, update};
