//! Gossip: the members of a group share their own names, and serve each other's.
//!
//! Each member has a table with every member's shares, which are its names, encoded.
//! Datagrams carry SWIM's probes and a digest of the sender's table. A member that sees
//! a digest other than its own calls the sender over TCP, and the two exchange the shares
//! that either lacks. One whose table has changed sends its digest to a few others at once.

mod datagrams;
mod exchange;
#[cfg(any(test, rollcall_fuzz))]
pub mod fuzz;
mod local;
mod membership;
mod messages;
mod own;
mod own_address;
mod seeds;
mod served;
mod sharing;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod upkeep;

pub use source::{Gossip, SOURCE};
