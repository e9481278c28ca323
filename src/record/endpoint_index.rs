//! Lets a query on a large Service find its few endpoints without reading all the others.
//! A place is the position of a member among the Service's packed endpoints.

use std::net::IpAddr;
use std::ops::Range;

/// The index of one Service. It takes a little over four bytes for each labelled member.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct EndpointIndex {
    /// The places of the labelled members, sorted by address and then by place.
    labelled_by_address: Box<[u32]>,
    /// The port lists that occur in each run of [`BLOCK_LEN`] places.
    lists_in_block: Box<[PortLists]>,
}

/// A set of a Service's port lists, by their numbers. Past 64 lists, several share a bit, so
/// the set may seem to hold more than it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PortLists(u64);

impl EndpointIndex {
    /// Indexes the members up to `labelled.end`, which is the last place of all. Returns
    /// nothing if they are few enough to be read one by one.
    pub fn new(
        labelled: Range<usize>,
        address_at: impl Fn(usize) -> IpAddr,
        port_list_at: impl Fn(usize) -> usize,
    ) -> Option<Self> {
        let len = labelled.end;
        if len < MIN_MEMBERS {
            return None;
        }

        let mut labelled_by_address: Box<[u32]> = labelled.map(|place| place as u32).collect();
        labelled_by_address.sort_unstable_by_key(|&place| (address_at(place as usize), place));

        let lists_from = |start: usize| {
            let block = start..len.min(start + BLOCK_LEN);
            PortLists::of(block.map(&port_list_at))
        };
        Some(Self {
            labelled_by_address,
            lists_in_block: (0..len).step_by(BLOCK_LEN).map(lists_from).collect(),
        })
    }

    /// The places of the labelled members that have `address`, in order.
    pub fn labelled_with(&self, address: IpAddr, address_at: impl Fn(usize) -> IpAddr) -> &[u32] {
        let places = &self.labelled_by_address;
        let start = places.partition_point(|&place| address_at(place as usize) < address);
        let end = places.partition_point(|&place| address_at(place as usize) <= address);
        &places[start..end]
    }

    /// The first place from `start` on that lies in a block with one of `wanted`.
    pub fn skip_to(&self, wanted: PortLists, start: usize) -> Option<usize> {
        let first_block = start / BLOCK_LEN;
        let mut blocks = self.lists_in_block.get(first_block..)?.iter();
        let skipped = blocks.position(|lists| lists.overlaps(wanted))?;
        Some(start.max((first_block + skipped) * BLOCK_LEN))
    }
}

impl PortLists {
    pub fn of(numbers: impl IntoIterator<Item = usize>) -> Self {
        let bits = numbers.into_iter().map(|number| 1_u64 << (number % 64));
        Self(bits.fold(0, |all, bit| all | bit))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// Reading fewer members than this costs about as much as sending the reply.
const MIN_MEMBERS: usize = 256;
const BLOCK_LEN: usize = 64;
