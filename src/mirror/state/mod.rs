//! Keeps the cluster's names on disk, for a restart while the API server is away.
//!
//! They are in two files. `state-2` is the one that this release keeps current. `state`
//! is a copy in version 1, for a rollback to the first release, which reads and writes no
//! other. A file's modification time is when its names were last known to be right, and
//! a server starts from the newer of the two.

mod folder;
mod load;
#[cfg(test)]
mod tests;
mod writer;

pub use load::load;
pub use writer::StateFile;
