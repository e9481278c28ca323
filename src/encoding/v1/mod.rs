//! Version 1 of the formats, which is all that the first release reads and writes.
//!
//! Its fields go by position, so nothing here can ever change. It is read from older
//! feeders and older state files, and written for older followers, for a rollback, and
//! in gossip's shares. What it has no way to say is left out when writing.

mod by_namespace;
pub mod changes;
pub mod feed;
mod pod_lists;
mod progress;
mod released_text;
mod services;
pub mod state;

#[cfg(test)]
pub use by_namespace::ByNamespace;
