//! Joins the group through a seed, and joins again whenever the seed drops out of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use super::exchange::{self, Call};
use super::local::LocalMember;
use super::membership::MemberId;
use crate::config::HostPort;
use crate::discovery::locate::{LocateError, Locator, Lookup};
use crate::health::backoff::Backoff;

#[derive(Debug, thiserror::Error)]
enum JoinError {
    #[error(transparent)]
    Unresolved(LocateError),
    #[error("at {address}: {error}")]
    Call {
        address: SocketAddr,
        error: io::Error,
    },
}

/// Calls each address of `seed` for as long as it is no live member's, for ever. So a
/// group that is whole leaves its seeds in peace.
pub async fn keep_joined(local: &LocalMember, locator: &Locator, seed: &HostPort) {
    let mut backoff = Backoff::up_to(MAX_BACKOFF);
    let mut joined = BTreeMap::new();
    let mut logged = BTreeSet::new();
    loop {
        let errors = match locator.locate(seed, Lookup::Everywhere).await {
            Ok(addresses) => join(local, &addresses, &mut joined).await,
            Err(error) => vec![JoinError::Unresolved(error)],
        };
        local.metrics.errors.inc_by(errors.len() as u64);

        // An error is logged when it begins, and not at each attempt.
        let messages: BTreeSet<String> = errors.iter().map(ToString::to_string).collect();
        for message in messages.difference(&logged) {
            tracing::warn!("cannot join through {seed}, and will keep trying: {message}");
        }
        logged = messages;
        backoff.pause().await;
    }
}

/// Calls those of `addresses` at which no live member is known to be. `joined` has the
/// member that last answered at each.
async fn join(
    local: &LocalMember,
    addresses: &[SocketAddr],
    joined: &mut BTreeMap<SocketAddr, MemberId>,
) -> Vec<JoinError> {
    joined.retain(|address, member| {
        addresses.contains(address) && local.view().membership.knows(member)
    });

    let mut calls = Vec::new();
    for &address in addresses {
        if !joined.contains_key(&address) {
            calls.push(async move { (address, exchange::call(local, address, Call::Join).await) });
        }
    }

    let mut errors = Vec::new();
    for (address, outcome) in futures::future::join_all(calls).await {
        match outcome {
            Ok(member) => _ = joined.insert(address, member),
            Err(error) => errors.push(JoinError::Call { address, error }),
        }
    }
    errors
}

const MAX_BACKOFF: Duration = Duration::from_secs(10);
