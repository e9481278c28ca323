//! What an object asks for, and what it offers to others.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::record::{Name, ObjectKey};

/// What is kept of an object that asks for names, or that others' names may lead to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AnnotatedObject {
    pub claims: Vec<Claim>,
    /// From the `ttl` annotation.
    pub ttl: Option<u32>,
    pub offer: Option<Offer>,
}

/// Names that an object wants to lead to one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub names: Vec<Name>,
    pub target: ClaimTarget,
}

/// Where the names of a claim lead. All but the first depend on other objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimTarget {
    Fixed(Destination),
    /// Those of a pod's addresses that are internal ones of its node.
    PodOnNode {
        node: ObjectKey,
        addresses: Vec<IpAddr>,
    },
    /// A node's external addresses, and its internal IPv6 ones.
    NodeFromOutside(ObjectKey),
    /// The addresses of every worker node.
    Workers(Side),
    /// A Gateway that has accepted the route. With no names, the route takes those of
    /// the listeners.
    Gateway(RouteParent),
}

/// Which of a node's addresses are meant: its InternalIPs or its ExternalIPs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Internal,
    External,
}

/// The addresses and host names that a name may lead to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Destination {
    pub addresses: BTreeSet<IpAddr>,
    pub hosts: BTreeSet<Name>,
}

impl Destination {
    pub fn of(addresses: impl IntoIterator<Item = IpAddr>) -> Self {
        Self {
            addresses: addresses.into_iter().collect(),
            hosts: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.addresses.extend(&other.addresses);
        self.hosts.extend(other.hosts.iter().cloned());
    }
}

/// A Gateway that a route attaches to, perhaps only at one listener or port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteParent {
    pub gateway: ObjectKey,
    pub listener: Option<String>,
    pub port: Option<u16>,
    /// Replaces the Gateway's addresses.
    pub destination: Option<Destination>,
}

/// What the claims of other objects may depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Offer {
    Node(NodeOffer),
    Gateway(GatewayOffer),
}

/// A node's addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeOffer {
    pub internal: Box<[IpAddr]>,
    pub external: Box<[IpAddr]>,
    /// Whether the names of NodePort Services lead here.
    pub is_worker: bool,
}

impl NodeOffer {
    pub fn addresses(&self, side: Side) -> impl Iterator<Item = IpAddr> {
        let addresses = match side {
            Side::Internal => &self.internal,
            Side::External => &self.external,
        };
        addresses.iter().copied()
    }
}

/// A Gateway's addresses, and the listeners that routes may attach to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatewayOffer {
    pub destination: Destination,
    pub listeners: Vec<GatewayListener>,
}

/// One entry of a Gateway's `spec.listeners`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatewayListener {
    pub name: String,
    pub port: u16,
    pub protocol: String,
    /// Perhaps a wildcard. Without one, the listener takes every name.
    pub hostname: Option<Name>,
}

impl AnnotatedObject {
    pub fn as_node(&self) -> Option<&NodeOffer> {
        match &self.offer {
            Some(Offer::Node(node)) => Some(node),
            _ => None,
        }
    }

    pub fn as_gateway(&self) -> Option<&GatewayOffer> {
        match &self.offer {
            Some(Offer::Gateway(gateway)) => Some(gateway),
            _ => None,
        }
    }
}
