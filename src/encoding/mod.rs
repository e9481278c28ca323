//! The bytes that names are stored and exchanged as: in the feed, in gossip and in the
//! state file. `docs/development/formats.md` describes each format, and how it may grow.
//!
//! `changes`, `feed` and `state` are version 2, whose fields are numbered. `v1` is all
//! of version 1, which is kept for older peers and older state files. `negotiation`
//! picks the version of a connection, and `versioned` then reads and writes that one.

pub mod changes;
mod checks;
mod error;
pub mod feed;
#[cfg(any(test, rollcall_fuzz))]
pub mod fuzz;
mod hash;
pub mod negotiation;
pub mod positional;
mod progress;
mod sharing;
pub mod state;
#[cfg(test)]
mod tests;
pub mod v1;
pub mod versioned;

pub use error::DecodeError;
pub use hash::stable_hash;
