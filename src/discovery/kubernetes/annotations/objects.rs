//! What an object asks for, and what it offers to others.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::discovery::kubernetes::kinds::Key;
use crate::record::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    pub claims: Vec<Claim>,
    /// The names that it may not have.
    pub refused: Vec<Name>,
    pub ttl: Option<u32>,
    pub offer: Option<Offer>,
    /// What was skipped, and why. Held here so that it is logged once, and not
    /// at each update of the object's status.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub names: Vec<Name>,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Fixed(Destination),
    /// Those of a pod's addresses that are internal ones of its node.
    OnNode(Key, Vec<IpAddr>),
    /// A node's external addresses, and its internal IPv6 ones.
    NodeFromOutside(Key),
    Workers(Side),
    /// A Gateway that has accepted the route. With no names, the route takes
    /// those of the listeners.
    Gateway(Parent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Internal,
    External,
}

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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub gateway: Key,
    pub listener: Option<String>,
    pub port: Option<u16>,
    /// Replaces the Gateway's addresses.
    pub destination: Option<Destination>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Offer {
    Node(Node),
    Gateway(Gateway),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub internal: Box<[IpAddr]>,
    pub external: Box<[IpAddr]>,
    pub is_worker: bool,
}

impl Node {
    pub fn addresses(&self, side: Side) -> impl Iterator<Item = IpAddr> {
        let addresses = match side {
            Side::Internal => &self.internal,
            Side::External => &self.external,
        };
        addresses.iter().copied()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gateway {
    pub destination: Destination,
    pub listeners: Vec<Listener>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    pub name: String,
    pub port: u16,
    pub protocol: String,
    pub hostname: Option<Name>,
}
