//! Authenticated encryption between servers that share a secret.

mod channel;
mod datagram;
mod keys;

pub use channel::Channel;
pub use keys::{Keys, Purpose};

/// The first byte of each datagram and connection. It covers the messages inside too.
const VERSION: u8 = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it has the wrong secret; give both servers the same one")]
    WrongSecret,
    #[error("it speaks another protocol, or a later release's; check the port")]
    WrongProtocol,
}

impl From<Refusal> for std::io::Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(std::io::ErrorKind::PermissionDenied, refusal)
    }
}
