//! The DNS transports. Each hands its packets to one [`Responder`].

mod bind;
mod connections;
pub mod feed;
pub mod handover;
mod https;
pub mod quic;
mod respond;
mod stream;
pub mod tcp;
pub mod transfer;
pub mod udp;

pub use bind::{Binder, Bound};
pub use respond::{QUERY_LOG_TARGET, Responder};
