//! Computes the PTR records of Services' and endpoints' addresses.

use std::net::IpAddr;

use crate::record::{Naming, Service, Target};
use crate::snapshot::Snapshot;
use crate::wire::{NameBuf, NameRef};

/// The TTL of the PTR records of `address`, if it has any.
pub(super) fn ttl(snapshot: &Snapshot, address: IpAddr) -> Option<u32> {
    let mut services = snapshot.services_near(address);
    let (_, service) = services.find(|(name, service)| {
        candidates(name.to_owned(), service, address)
            .next()
            .is_some()
    })?;
    Some(service.ttl)
}

/// The names of `address` that have the best rank, in an order that is the
/// same on every server.
pub(super) fn names(snapshot: &Snapshot, address: IpAddr) -> impl Iterator<Item = NameBuf> {
    let mut best: [Option<NameBuf>; MAX_NAMES] = [const { None }; MAX_NAMES];
    let mut best_rank = Rank::Endpoint(Naming::Generated);
    let services = snapshot.services_near(address);
    for (rank, name) in services.flat_map(|(name, service)| candidates(name, service, address)) {
        if rank < best_rank {
            best_rank = rank;
            best.fill(None);
        }
        let place = best
            .iter()
            .position(|known| (known.as_ref()).is_none_or(|known| known.as_ref() >= name.as_ref()));
        if let Some(place) = place.filter(|_| rank == best_rank)
            && (best[place].as_ref()).is_none_or(|known| known.as_ref() != name.as_ref())
        {
            best[place..].rotate_right(1);
            best[place] = Some(name);
        }
    }
    best.into_iter().flatten()
}

/// Best first. Mixing generated names in with a hostname would make a check
/// of the reverse name fail at random.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    ClusterIp,
    Endpoint(Naming),
}

fn candidates(
    name: NameRef<'_>,
    service: &Service,
    address: IpAddr,
) -> impl Iterator<Item = (Rank, NameBuf)> {
    let own = (service.cluster_ips.contains(&address))
        .then(|| (Rank::ClusterIp, NameBuf::lowercase(name)));
    let endpoint = move |(naming, target): (Naming, Target<'_>)| {
        Some((Rank::Endpoint(naming), target.name(name)?))
    };
    let endpoints = service.endpoints.names_of(address).filter_map(endpoint);
    own.into_iter().chain(endpoints)
}

/// The names are sorted on the stack. Clients use only the first.
const MAX_NAMES: usize = 16;
