//! One route, and how it forwards.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use super::access::AccessList;
use super::rules::Rules;
use crate::config::{Forward, ForwardPolicy, ForwardProtocol, Listen};
use crate::record::Name;
use crate::snapshot::Snapshot;
use crate::wire::NameRef;

/// All that applies to the names under one suffix, on some listeners or on all.
#[derive(Debug)]
pub struct Route {
    pub suffix: Name,
    pub given_by: GivenBy,
    /// Shared by all the routes of one table, and by all the flat routes.
    pub rules: Arc<Rules>,
    /// Absent if the route forwards nothing.
    pub upstreams: Option<UpstreamsId>,
    /// Empty for every listener.
    pub(super) listeners: Vec<Listen>,
    pub(super) access: Arc<AccessList>,
}

impl Route {
    /// Whether this route forwards for `client`, given that it has upstreams.
    pub fn allows(&self, client: IpAddr, snapshot: &Snapshot) -> bool {
        self.access.allows(client, snapshot)
    }

    /// Whether `name` goes upstream although the zone at `apex` holds it. It does if this
    /// is a table with upstreams, and its suffix is the longer match.
    #[inline]
    pub fn overrides_zone(&self, apex: NameRef<'_>, name: NameRef<'_>) -> bool {
        self.given_by == GivenBy::Table
            && self.upstreams.is_some()
            && self.suffix.bytes().len() > apex.bytes().len()
            && name.is_within(self.suffix.as_ref())
    }

    /// Whether queries that arrive at the socket bound to `listener` may take this route.
    pub(super) fn is_for(&self, listener: SocketAddr) -> bool {
        let is_it = |listen: &Listen| match *listen {
            Listen::Address(address) => address == listener,
            Listen::Everywhere(port) => listener.ip().is_unspecified() && listener.port() == port,
        };
        self.listeners.is_empty() || self.listeners.iter().any(is_it)
    }
}

/// The kind of setting that a route was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GivenBy {
    /// `--forward`, `--stub-domain` and the rules beside them.
    FlatSettings,
    /// A `[[route]]` table.
    Table,
}

/// The place of a route's [`RouteForwarding`] in its policy's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UpstreamsId(pub u32);

impl UpstreamsId {
    /// The id as an index into [`Policy::forwardings`](super::Policy::forwardings).
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where one route sends its queries, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct RouteForwarding {
    /// The route's suffix. Probes ask for names under it.
    pub suffix: Name,
    pub upstreams: Vec<Forward>,
    /// Which upstream is asked first.
    pub order: ForwardPolicy,
    pub protocol: ForwardProtocol,
    /// The most client queries that may wait for these upstreams.
    pub max_in_flight: u32,
    pub cache_times: CacheTimes,
}

/// How long the cache keeps a route's answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheTimes {
    /// Under a second, nothing is kept and TTLs pass unchanged.
    pub max_ttl: Duration,
    /// How long after its end an answer may be served, if no upstream gives another.
    pub stale: Duration,
}
