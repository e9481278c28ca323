//! Rules for names that are computed when asked for. Stored, they would take
//! most of the memory.

use std::net::IpAddr;
use std::sync::Arc;

use super::{Endpoints, Port};

/// The names that a stored name gives rise to.
#[derive(Debug, PartialEq, Eq)]
pub enum Derived {
    Service(Service),
    Pods(Pods),
}

impl Derived {
    pub fn as_service(&self) -> Option<&Service> {
        match self {
            Self::Service(service) => Some(service),
            Self::Pods(_) => None,
        }
    }

    /// The addresses by which this can be found, perhaps with repeats.
    pub fn indexed_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let pods = match self {
            Self::Pods(pods) if pods.is_indexed => pods.verified.as_deref(),
            _ => None,
        };
        let of_service = self
            .as_service()
            .into_iter()
            .flat_map(Service::reverse_addresses);
        of_service.chain(pods.into_iter().flatten().copied())
    }
}

/// Gives a Service's SRV records, endpoint names and reverse names.
#[derive(Debug, PartialEq, Eq)]
pub struct Service {
    pub ttl: u32,
    /// Empty for a headless Service.
    pub cluster_ips: Arc<[IpAddr]>,
    /// Sorted.
    pub ports: Arc<[Port]>,
    pub endpoints: Arc<Endpoints>,
    /// Whether reverse names lead here. They do for the first cluster domain.
    pub has_reverse: bool,
}

impl Service {
    pub fn is_headless(&self) -> bool {
        self.cluster_ips.is_empty()
    }

    /// The addresses whose reverse names lead here, perhaps with repeats.
    pub fn reverse_addresses(&self) -> impl Iterator<Item = IpAddr> {
        let all = self.cluster_ips.iter().copied();
        all.chain(self.endpoints.addresses())
            .take_while(|_| self.has_reverse)
    }
}

/// Gives a name for each dashed address below `<namespace>.pod`.
#[derive(Debug, PartialEq, Eq)]
pub struct Pods {
    pub ttl: u32,
    /// The only addresses that have names, sorted. `None` allows any.
    pub verified: Option<Arc<[IpAddr]>>,
    /// Whether those addresses lead here. They do for the first cluster domain.
    pub is_indexed: bool,
    /// Present with autopath.
    pub search: Option<Arc<Search>>,
}

/// What it takes to walk the search path for a namespace's pods.
#[derive(Debug, PartialEq, Eq)]
pub struct Search {
    /// The addresses that belong to one pod here, with the usual search path. Sorted.
    pub clients: Box<[IpAddr]>,
    /// All Services here, those with no name at present too. Sorted.
    pub services: Box<[Arc<str>]>,
}

impl Pods {
    pub fn allows(&self, address: IpAddr) -> bool {
        let verified = self.verified.as_ref();
        verified.is_none_or(|known| known.binary_search(&address).is_ok())
    }
}
