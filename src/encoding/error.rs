//! Why bytes from a peer or from the state file cannot be used.

use std::io;

/// Why a message or a file cannot be read. A field or a kind that this release does
/// not know is no error: the reader skips it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("it has format {0}, which is a later release's; upgrade this server")]
    Version(u8),
    #[error("it is damaged")]
    Damaged,
}

impl From<prost::DecodeError> for DecodeError {
    fn from(_: prost::DecodeError) -> Self {
        Self::Damaged
    }
}

impl From<DecodeError> for io::Error {
    fn from(error: DecodeError) -> Self {
        let message = format!("a message cannot be read: {error}");
        Self::new(io::ErrorKind::InvalidData, message)
    }
}
