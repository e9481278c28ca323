//! From a query and a snapshot to a reply.
//!
//! [`resolve`] decides every answer, and [`answer`] wraps it for a packet. Neither takes a
//! lock or does I/O, and only a pattern that matches or a template allocates. Names from upstream come through the [`Outside`] that the
//! caller passes.

mod additional;
mod autopath;
mod chain;
mod chaos;
mod dname;
mod edited;
mod find;
mod found;
pub mod listing;
mod locate;
mod nearby;
mod outside;
mod packet;
mod pointers;
mod relayed;
mod renaming;
mod resolve;
mod served;
mod sink;
mod srv;
mod staged;
mod step;
#[cfg(test)]
mod tests;
mod verdict;
mod write;
mod zonal;

pub use chain::Request;
pub use found::Found;
pub use locate::NameLocation;
pub use outside::{Outside, Relay, Unavailable};
pub use packet::{Answered, Context, answer};
pub use resolve::resolve;
#[cfg(feature = "kernel")]
pub use sink::Sink;
pub use step::{Maker, Observer, Step};
pub use verdict::Stop;
