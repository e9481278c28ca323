//! The DNS transports. Each hands its packets to one [`Responder`].

mod bind;
mod connections;
pub mod feed;
mod https;
pub mod quic;
mod respond;
pub mod tcp;
pub mod transfer;
pub mod udp;

pub use bind::{Bound, bind, bind_datagrams, bind_pair, bind_streams};
pub use respond::{QUERY_LOG_TARGET, Responder};
