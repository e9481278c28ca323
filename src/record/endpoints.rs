//! A Service's ready endpoints, packed for size and for look-up by name.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use super::Label;
use super::address::Dashed;
use crate::wire::{NameBuf, NameRef, pick};

/// Endpoints grouped by their name. Equal contents give equal values.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Endpoints {
    /// Sorted by label and address, with no repeats. Unlabelled ones come first.
    members: Box<[Member]>,
    v6: Box<[Ipv6Addr]>,
    /// Length-prefixed labels.
    labels: Box<[u8]>,
    port_lists: Box<[Arc<[Port]>]>,
}

/// One address, as it goes into [`Endpoints`].
#[derive(Clone, Copy, Debug)]
pub struct Endpoint<'a> {
    /// Empty if the endpoint goes by its dashed address.
    pub label: &'a [u8],
    pub naming: Naming,
    pub address: IpAddr,
    /// Sorted.
    pub ports: &'a Arc<[Port]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Hostname,
    /// From the address or the pod's name.
    Generated,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Port {
    pub number: u16,
    pub protocol: Protocol,
    pub name: Option<Label>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    /// Reads the second label of an SRV name.
    pub fn from_srv_label(label: &[u8]) -> Option<Self> {
        let all = [Self::Tcp, Self::Udp, Self::Sctp];
        all.into_iter().find(|known| known.srv_label() == label)
    }

    pub fn srv_label(self) -> &'static [u8] {
        match self {
            Self::Tcp => b"_tcp",
            Self::Udp => b"_udp",
            Self::Sctp => b"_sctp",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Member {
    /// An IPv4 address, or an index into `v6`.
    address: u32,
    /// One past the label's offset in `labels`, or 0 for none.
    label: u32,
    /// Members with one label have one list: the union of their own.
    port_list: u16,
    is_v6: bool,
    naming: Naming,
}

impl Endpoints {
    pub fn new(endpoints: Vec<Endpoint<'_>>) -> Self {
        let mut endpoints = label_namesakes(endpoints);
        endpoints.sort_unstable_by_key(|e| (e.label, e.address, e.naming));
        let mut members = Vec::with_capacity(endpoints.len());
        let (mut v6, mut labels, mut port_lists) = (Vec::new(), Vec::new(), Vec::new());
        let share_name = |a: &Endpoint<'_>, b: &Endpoint<'_>| {
            a.label == b.label && (!a.label.is_empty() || a.address == b.address)
        };
        for group in endpoints.chunk_by(share_name) {
            let mut label = 0;
            if !group[0].label.is_empty() {
                labels.push(group[0].label.len() as u8);
                label = labels.len() as u32;
                labels.extend(group[0].label);
            }
            let port_list = intern(&mut port_lists, united_ports(group));
            for repeats in group.chunk_by(|a, b| a.address == b.address) {
                let address = match repeats[0].address {
                    IpAddr::V4(address) => address.to_bits(),
                    IpAddr::V6(address) => {
                        v6.push(address);
                        v6.len() as u32 - 1
                    }
                };
                members.push(Member {
                    address,
                    label,
                    port_list,
                    is_v6: repeats[0].address.is_ipv6(),
                    naming: repeats[0].naming,
                });
            }
        }
        Self {
            members: members.into(),
            v6: v6.into(),
            labels: labels.as_slice().into(),
            port_lists: port_lists.as_slice().into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Endpoint<'_>> {
        self.members.iter().map(|member| Endpoint {
            label: self.label(member),
            naming: member.naming,
            address: self.address(member),
            ports: &self.port_lists[usize::from(member.port_list)],
        })
    }

    /// Every address. One that has two names comes twice.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.members.iter().map(|member| self.address(member))
    }

    /// Every port that some endpoint has, perhaps with repeats.
    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.port_lists.iter().flat_map(|list| list.iter())
    }

    pub fn targets(&self) -> impl Iterator<Item = Target<'_>> + Clone {
        self.members
            .chunk_by(|a, b| a.label != 0 && a.label == b.label)
            .map(|members| Target { all: self, members })
    }

    /// The target that a lowercase `label` names.
    pub fn find(&self, label: &[u8]) -> Option<Target<'_>> {
        let start = self.members.partition_point(|m| self.label(m) < label);
        let end = self.members.partition_point(|m| self.label(m) <= label);
        if start < end {
            let members = &self.members[start..end];
            return Some(Target { all: self, members });
        }
        self.find_unlabelled(Dashed::parse_canonical(label)?)
    }

    /// Each name of `address`, with how it came about.
    pub fn names_of(&self, address: IpAddr) -> impl Iterator<Item = (Naming, Target<'_>)> {
        let has_address = move |members: &&[Member]| self.address(&members[0]) == address;
        let matches = self.members.chunks(1).filter(has_address);
        matches.map(|members| (members[0].naming, Target { all: self, members }))
    }

    fn find_unlabelled(&self, address: IpAddr) -> Option<Target<'_>> {
        let key = |member: &Member| (member.label != 0, self.address(member));
        let index = self.members.binary_search_by_key(&(false, address), key);
        let members = std::slice::from_ref(&self.members[index.ok()?]);
        Some(Target { all: self, members })
    }

    fn label(&self, member: &Member) -> &[u8] {
        match member.label as usize {
            0 => &[],
            start => &self.labels[start..start + usize::from(self.labels[start - 1])],
        }
    }

    fn address(&self, member: &Member) -> IpAddr {
        if member.is_v6 {
            self.v6[member.address as usize].into()
        } else {
            Ipv4Addr::from_bits(member.address).into()
        }
    }
}

/// The endpoints that share one name.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    all: &'a Endpoints,
    /// Never empty.
    members: &'a [Member],
}

impl<'a> Target<'a> {
    /// The full name, unless it would be too long.
    pub fn name(self, service: NameRef<'_>) -> Option<NameBuf> {
        let member = &self.members[0];
        match self.all.label(member) {
            [] => NameBuf::child(Dashed::new(self.all.address(member)).bytes(), service),
            label => NameBuf::child(label, service),
        }
    }

    /// The addresses of one family, from a place that `seed` picks.
    pub fn addresses(self, v6: bool, seed: u32) -> impl Iterator<Item = IpAddr> {
        let first_v6 = self.members.partition_point(|member| !member.is_v6);
        let (of_v4, of_v6) = self.members.split_at(first_v6);
        let members = if v6 { of_v6 } else { of_v4 };
        let (last, first) = members.split_at(pick(seed, members.len()));
        first.iter().chain(last).map(|m| self.all.address(m))
    }

    pub fn ports(self) -> &'a [Port] {
        &self.all.port_lists[usize::from(self.members[0].port_list)]
    }
}

/// A hostname may spell another endpoint's dashed address. That endpoint then
/// gets the same label, so that the name has one group.
fn label_namesakes(mut endpoints: Vec<Endpoint<'_>>) -> Vec<Endpoint<'_>> {
    let spelled: std::collections::BTreeMap<IpAddr, &[u8]> = (endpoints.iter())
        .filter(|endpoint| !endpoint.label.is_empty())
        .filter_map(|e| Some((Dashed::parse_canonical(e.label)?, e.label)))
        .collect();
    for endpoint in endpoints.iter_mut().filter(|e| e.label.is_empty()) {
        endpoint.label = spelled.get(&endpoint.address).copied().unwrap_or_default();
    }
    endpoints
}

fn united_ports(group: &[Endpoint<'_>]) -> Arc<[Port]> {
    if group[1..].iter().all(|other| other.ports == group[0].ports) {
        return Arc::clone(group[0].ports);
    }
    let union: BTreeSet<&Port> = group.iter().flat_map(|e| e.ports.iter()).collect();
    union.into_iter().cloned().collect()
}

fn intern(lists: &mut Vec<Arc<[Port]>>, list: Arc<[Port]>) -> u16 {
    let index = lists.iter().rposition(|known| *known == list);
    let index = index.unwrap_or_else(|| {
        lists.push(list);
        lists.len() - 1
    });
    // More lists than this would take 65,536 slices with different ports.
    u16::try_from(index).unwrap_or(u16::MAX)
}
