//! Puts addresses on `lo`, and keeps their DNS traffic out of conntrack. Both undo
//! themselves when the process is gone, however it ended.
//!
//! These few messages are written here: the crates for nftables bind C libraries,
//! and the `nft` program cannot make a table that dies with this process.

mod address;
mod conntrack;
mod request;

pub use address::lease_address;
pub use conntrack::skip_conntrack;
