//! What datagrams and channels have in common: a version, and two ways to be refused.

use std::io;

/// Why the bytes of a peer were not accepted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it has the wrong secret; give both servers the same one")]
    WrongSecret,
    #[error("it speaks another protocol, or a later release's; check the port")]
    WrongProtocol,
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(io::ErrorKind::PermissionDenied, refusal)
    }
}

/// The first byte of each datagram and connection. A peer refuses any other value, so
/// raising it would cut this release off from the ones before it.
pub(super) const VERSION: u8 = 1;
