//! Keeps the index in step with the API server, with one watch for each kind.
//!
//! Each watch reports to an `indexer` of its own. The indexers share one index, and
//! `shared` publishes its changes.

mod indexer;
mod shared;
mod watches;

pub use shared::Publishers;
pub use watches::Watches;
