//! A Service's ready endpoints, packed for size and for look-up by name.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::sync::Arc;

use super::Port;
use super::address::Dashed;
use crate::wire::{NameBuf, NameRef, pick};

/// Endpoints grouped by their name. Equal contents give equal values.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Endpoints {
    /// An IPv4 address, or an index into `v6`, for each member. Members are sorted by
    /// label and address, with no repeats. Unlabelled ones come first.
    addresses: Box<[u32]>,
    /// Those of the first member.
    ports: Arc<[Port]>,
    /// Absent if every member is [`PLAIN`], as in most Services.
    extras: Option<Box<Extras>>,
}

#[derive(Debug, PartialEq, Eq)]
struct Extras {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Member {
    /// One past the label's offset in `labels`, or 0 for none.
    label: u32,
    /// Members with one label have one list: the union of their own.
    port_list: u16,
    is_v6: bool,
    naming: Naming,
}

const PLAIN: Member = Member {
    label: 0,
    port_list: 0,
    is_v6: false,
    naming: Naming::Generated,
};

impl Endpoints {
    pub fn new(endpoints: Vec<Endpoint<'_>>) -> Self {
        let mut endpoints = label_namesakes(endpoints);
        endpoints.sort_unstable_by_key(|e| (e.label, e.address, e.naming));
        let (mut addresses, mut members) = (Vec::new(), Vec::new());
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
                addresses.push(address);
                members.push(Member {
                    label,
                    port_list,
                    is_v6: repeats[0].address.is_ipv6(),
                    naming: repeats[0].naming,
                });
            }
        }
        let extras = || Extras {
            members: members.as_slice().into(),
            v6: v6.as_slice().into(),
            labels: labels.as_slice().into(),
            port_lists: port_lists.as_slice().into(),
        };
        Self {
            addresses: addresses.as_slice().into(),
            ports: port_lists.first().cloned().unwrap_or_default(),
            extras: members
                .iter()
                .any(|member| *member != PLAIN)
                .then(extras)
                .map(Box::new),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.addresses.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Endpoint<'_>> {
        self.places().map(|place| Endpoint {
            label: self.label(place),
            naming: self.member(place).naming,
            address: self.address(place),
            ports: self.ports_at(place),
        })
    }

    /// Every address. One that has two names comes twice.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.places().map(|place| self.address(place))
    }

    /// Every port that some endpoint has, perhaps with repeats.
    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.port_lists().iter().flat_map(|list| list.iter())
    }

    pub fn targets(&self) -> impl Iterator<Item = Target<'_>> + Clone {
        let starting_at = |start: usize| {
            let label = self
                .addresses
                .get(start)
                .map(|_| self.member(start).label)?;
            let is_alike = |place: &usize| label != 0 && self.member(*place).label == label;
            let others = (start + 1..self.addresses.len())
                .take_while(is_alike)
                .count();
            Some(self.target(start..start + 1 + others))
        };
        std::iter::successors(starting_at(0), move |last| starting_at(last.end))
    }

    /// The target that a lowercase `label` names.
    pub fn find(&self, label: &[u8]) -> Option<Target<'_>> {
        let start = partition_point(self.places(), |place| self.label(place) < label);
        let end = partition_point(self.places(), |place| self.label(place) <= label);
        if start < end {
            return Some(self.target(start..end));
        }
        let wanted = (false, Dashed::parse_canonical(label)?);
        let key = |place: usize| (self.member(place).label != 0, self.address(place));
        let place = partition_point(self.places(), |place| key(place) < wanted);
        (self.places().contains(&place) && key(place) == wanted)
            .then(|| self.target(place..place + 1))
    }

    /// Each name of `address`, with how it came about.
    pub fn names_of(&self, address: IpAddr) -> impl Iterator<Item = (Naming, Target<'_>)> {
        let matches = self
            .places()
            .filter(move |place| self.address(*place) == address);
        matches.map(|place| (self.member(place).naming, self.target(place..place + 1)))
    }

    fn places(&self) -> Range<usize> {
        0..self.addresses.len()
    }

    fn target(&self, Range { start, end }: Range<usize>) -> Target<'_> {
        Target {
            all: self,
            start,
            end,
        }
    }

    fn member(&self, place: usize) -> Member {
        self.extras
            .as_ref()
            .map_or(PLAIN, |extras| extras.members[place])
    }

    fn port_lists(&self) -> &[Arc<[Port]>] {
        let first = std::slice::from_ref(&self.ports);
        self.extras
            .as_ref()
            .map_or(first, |extras| &extras.port_lists)
    }

    fn ports_at(&self, place: usize) -> &Arc<[Port]> {
        &self.port_lists()[usize::from(self.member(place).port_list)]
    }

    fn label(&self, place: usize) -> &[u8] {
        match (&self.extras, self.member(place).label as usize) {
            (None, _) | (_, 0) => &[],
            (Some(extras), start) => {
                &extras.labels[start..start + usize::from(extras.labels[start - 1])]
            }
        }
    }

    fn address(&self, place: usize) -> IpAddr {
        match &self.extras {
            Some(extras) if extras.members[place].is_v6 => {
                extras.v6[self.addresses[place] as usize].into()
            }
            _ => Ipv4Addr::from_bits(self.addresses[place]).into(),
        }
    }
}

/// The endpoints that share one name: a run of members, never empty.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    all: &'a Endpoints,
    start: usize,
    end: usize,
}

impl<'a> Target<'a> {
    /// The full name, unless it would be too long.
    pub fn name(self, service: NameRef<'_>) -> Option<NameBuf> {
        match self.all.label(self.start) {
            [] => NameBuf::child(Dashed::new(self.all.address(self.start)).bytes(), service),
            label => NameBuf::child(label, service),
        }
    }

    /// The addresses of one family, from a place that `seed` picks.
    pub fn addresses(self, v6: bool, seed: u32) -> impl Iterator<Item = IpAddr> {
        let first_v6 = partition_point(self.start..self.end, |place| !self.all.member(place).is_v6);
        let family = if v6 {
            first_v6..self.end
        } else {
            self.start..first_v6
        };
        let first = family.start + pick(seed, family.len());
        (first..family.end)
            .chain(family.start..first)
            .map(|place| self.all.address(place))
    }

    pub fn ports(self) -> &'a [Port] {
        self.all.ports_at(self.start)
    }
}

/// As for a slice: the first place that is not before the point.
fn partition_point(mut places: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !places.is_empty() {
        match places.start.midpoint(places.end) {
            middle if is_before(middle) => places.start = middle + 1,
            middle => places.end = middle,
        }
    }
    places.start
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
