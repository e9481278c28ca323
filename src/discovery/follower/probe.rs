//! Tries a feeder without following it, for `rollcall check`.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use super::connection::FeederConnection;
use super::error::FeederError;
use crate::config::{HostPort, Zones};
use crate::discovery::locate::{LocateError, Locator, Lookup};
use crate::net::secure::Keys;
use crate::snapshot::Current;

/// Why a feeder would not do, and what to look at.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Unresolved(#[from] LocateError),
    #[error("it has no address")]
    NoAddress,
    #[error("{0} has not finished its own first listing; see its /ready")]
    NotReady(SocketAddr),
    #[error("{0}; check that it runs with --feed-listen, and the firewall")]
    Unreachable(io::Error),
    /// It answered, and its answer says what is wrong.
    #[error(transparent)]
    Unusable(FeederError),
}

/// Succeeds if some address of `host` takes these keys, and has names to give.
pub async fn try_feeder(host: &HostPort, keys: &Keys, zones: Zones) -> Result<(), ProbeError> {
    let locator = Locator {
        current: Current::default(),
        zones,
    };
    let own_id = rand::random();

    let mut last_error = ProbeError::NoAddress;
    for address in locator.locate(host, Lookup::KnownFirst).await? {
        last_error = match FeederConnection::open(address, keys, own_id).await {
            Ok(_) => return Ok(()),
            Err(FeederError::NotReady) => ProbeError::NotReady(address),
            Err(FeederError::Connection(error)) if error.kind() != ErrorKind::PermissionDenied => {
                ProbeError::Unreachable(error)
            }
            Err(error) => ProbeError::Unusable(error),
        };
    }
    Err(last_error)
}
