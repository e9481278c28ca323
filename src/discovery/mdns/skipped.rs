//! The reasons why something that mDNS could give is not served.

use std::net::{IpAddr, SocketAddr};

use crate::record::{Name, NameError};

/// Something that is being left out at present. It becomes a fault of the announcement
/// that it concerns, or else of the service as a whole.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Skipped {
    #[error("cannot use mDNS on {group}: {error}")]
    Link { group: SocketAddr, error: String },
    #[error("the instance {instance:?} is no cluster's name: {cause}")]
    BadInstance { instance: String, cause: NameError },
    #[error("there are more than {limit} instances; give --cluster-id")]
    TooManyInstances { limit: usize },
    #[error("an instance has more than {limit} hosts; the rest are skipped")]
    TooManyHosts { name: Name, limit: usize },
    #[error("{name} has more than {limit} addresses; the rest are skipped")]
    TooManyAddresses { name: Name, limit: usize },
    #[error("{address} is not served as {name}; its port {port} gave: {error}")]
    Unproven {
        name: Name,
        address: IpAddr,
        port: u16,
        error: String,
    },
    #[error("{name} would displace a wildcard's names, so it is not served")]
    BelowWildcard { name: Name },
}

impl Skipped {
    /// The `api.internal` name that this is about, if it is about one.
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Link { .. } | Self::BadInstance { .. } | Self::TooManyInstances { .. } => None,
            Self::TooManyHosts { name, .. }
            | Self::TooManyAddresses { name, .. }
            | Self::Unproven { name, .. }
            | Self::BelowWildcard { name } => Some(name),
        }
    }
}
