//! Authenticated encryption between servers that share a secret: datagrams for
//! gossip's membership, and channels over TCP for everything larger.

mod channel;
mod datagram;
mod keys;
mod protocol;

pub use channel::Channel;
pub use keys::{Keys, Purpose};
