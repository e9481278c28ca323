//! Feeds followers: each gets a snapshot of this server's names, and then every change.

mod encoded;
mod feeder;
mod log;

pub use feeder::Feeder;
