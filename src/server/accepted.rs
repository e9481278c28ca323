//! What DNS over TCP, TLS and HTTPS know about a connection, beside its bytes.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::budget::Charge;
use super::connections::ConnectionSlot;
use super::respond::{Listener, Responder};

/// A connection that a TCP listener has accepted.
pub(super) struct Accepted {
    pub client: SocketAddr,
    pub listener: Listener,
    pub responder: Arc<Responder>,
    pub slot: ConnectionSlot,
    /// Cancelled when the server begins to stop.
    pub stopping: CancellationToken,
}

impl Accepted {
    /// Counts `bytes` against this connection in the server's budget.
    pub fn charge(&self, bytes: usize) -> Charge {
        self.responder.budget.charge(&self.slot.state, bytes)
    }
}
