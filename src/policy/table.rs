//! Finds the route for a name.

use std::net::{IpAddr, SocketAddr};

use super::access::AccessList;
use super::route::{Route, RouteForwarding};
use super::suffix_map::SuffixMap;
use crate::snapshot::Snapshot;
use crate::wire::{NameRef, Type};

/// Every route of the server.
#[derive(Debug)]
pub struct Policy {
    /// The flat settings' route for the root. It takes the names that no other route does.
    pub(super) default_route: Route,
    /// The other routes. Under one suffix, those for certain listeners come first.
    pub(super) routes: SuffixMap<Vec<Route>>,
    pub(super) forwardings: Vec<RouteForwarding>,
    /// The clients that at least one route forwards for.
    pub(super) any_access: AccessList,
    pub(super) has_autopath: bool,
}

/// Who asks, and where.
#[derive(Clone, Copy, Debug)]
pub struct Requester {
    pub address: IpAddr,
    /// The address that the socket which got the query is bound to.
    pub listener: SocketAddr,
}

impl Policy {
    /// The route with the longest suffix of the lowercase `name`.
    #[inline]
    pub fn route(&self, listener: SocketAddr, name: NameRef<'_>, qtype: Type) -> &Route {
        if self.routes.is_empty() {
            return &self.default_route;
        }
        let own = self.longest_match(listener, name);

        // A zone's DS records are its parent's, so the parent's upstreams have them.
        if qtype == Type::DS
            && own.upstreams.is_some()
            && let Some(parent) = name.parent()
        {
            let above = self.longest_match(listener, parent);
            if above.upstreams.is_some() {
                return above;
            }
        }
        own
    }

    /// How each route that has upstreams forwards, in the order of their ids.
    pub fn forwardings(&self) -> &[RouteForwarding] {
        &self.forwardings
    }

    /// Whether any route has upstreams.
    pub fn forwards(&self) -> bool {
        !self.forwardings.is_empty()
    }

    /// Whether any route's access list has `client`.
    #[inline]
    pub fn may_forward(&self, client: IpAddr, snapshot: &Snapshot) -> bool {
        self.any_access.allows(client, snapshot)
    }

    /// Whether the server walks pods' search paths for them.
    pub fn has_autopath(&self) -> bool {
        self.has_autopath
    }

    fn longest_match(&self, listener: SocketAddr, name: NameRef<'_>) -> &Route {
        let found = self.routes.find_map(name, |routes| {
            routes.iter().find(|route| route.is_for(listener))
        });
        found.unwrap_or(&self.default_route)
    }
}
