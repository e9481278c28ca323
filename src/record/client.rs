//! A client: a pod, as known by the addresses from which it asks.

use std::net::IpAddr;
use std::sync::Arc;

use super::object::ObjectKey;

/// One entry of the table of clients.
///
/// It is a single pointer, and the source, the registry and every snapshot share what
/// lies behind it. A cluster may have 150,000.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Client(Arc<Pod>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pod {
    key: ObjectKey,
    addresses: Addresses,
    has_usual_search: bool,
}

/// Most pods have one address, which then needs no allocation of its own.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Addresses {
    One(IpAddr),
    Several(Box<[IpAddr]>),
}

impl Client {
    /// The pod with this namespace and name. `addresses` may repeat, and be in any order.
    pub fn new(key: ObjectKey, mut addresses: Vec<IpAddr>, has_usual_search: bool) -> Self {
        addresses.sort_unstable();
        addresses.dedup();
        let addresses = match addresses[..] {
            [only] => Addresses::One(only),
            _ => Addresses::Several(addresses.into()),
        };
        Self(Arc::new(Pod {
            key,
            addresses,
            has_usual_search,
        }))
    }

    /// The pod's namespace.
    pub fn namespace(&self) -> &str {
        self.0.key.namespace().unwrap_or_default()
    }

    /// The pod's name. It is empty if the entry came in version 1 of the formats, which
    /// has only addresses.
    pub fn name(&self) -> &str {
        self.0.key.name()
    }

    /// Sorted. A pod on the host's network shares its addresses with others.
    pub fn addresses(&self) -> &[IpAddr] {
        match &self.0.addresses {
            Addresses::One(address) => std::slice::from_ref(address),
            Addresses::Several(addresses) => addresses,
        }
    }

    /// Whether the addresses are the pod's alone, and its resolv.conf is the one that the
    /// kubelet writes by default.
    pub fn has_usual_search(&self) -> bool {
        self.0.has_usual_search
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_with_one_address_takes_one_small_allocation() {
        let key = ObjectKey::new(Some("shop"), "web-0");
        let address = IpAddr::from([10, 1, 0, 1]);

        let mut client = None;
        let held = allocation_counter::measure(|| {
            client = Some(Client::new(key.clone(), vec![address, address], true));
        });

        assert_eq!(client.unwrap().addresses(), [address]);
        assert_eq!(held.count_current, 1);
        assert!(held.bytes_current <= 80, "{}", held.bytes_current);
    }
}
