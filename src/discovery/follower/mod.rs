//! Takes every name from a feeder, and moves to another feeder when that one fails.

mod choice;
mod connection;
mod error;
mod probe;
mod source;

pub use probe::try_feeder;
pub use source::{Follower, FollowerSettings};
