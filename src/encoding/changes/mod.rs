//! Changes in version 2, which the feed and the state file both carry.
//!
//! They are a stream of protobuf entries, each behind its length. An origin's entry
//! begins a change, and the entries of its names, faults and clients follow. The stream
//! may be cut into parts at any byte, so an origin of any size fits in messages of bounded
//! size.

mod addresses;
mod clients;
mod entry;
mod faults;
mod names;
mod origins;
mod pods;
mod reader;
mod services;
mod writer;

pub use reader::{ChangeReader, decode};
pub use writer::encode;

/// The first byte of changes that stand alone, as in a gossip member's share. The
/// feed and the state file state their version once, and leave this byte out.
pub const VERSION: u8 = 2;
