//! The peers that have been found, in the form that a script is given.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::record::Name;

/// A set of peers that includes this pod, either all as names or all as addresses.
pub struct Group {
    /// Sorted as text.
    pub peers: BTreeSet<String>,
    /// How this pod appears among `peers`.
    pub own: String,
    /// This pod's address, if the peers are addresses.
    pub own_address: Option<IpAddr>,
}

impl Group {
    /// Leaves out any name that would not be safe in a script.
    pub fn of_names(peers: impl IntoIterator<Item = Name>, own: &Name) -> Self {
        Self {
            peers: peers
                .into_iter()
                .filter_map(|name| name.host_text())
                .collect(),
            own: own.host_text().unwrap_or_default(),
            own_address: None,
        }
    }

    pub fn of_addresses(peers: impl Iterator<Item = IpAddr>, own: IpAddr) -> Self {
        Self {
            peers: peers.map(|address| address.to_string()).collect(),
            own: own.to_string(),
            own_address: Some(own),
        }
    }
}
