//! Pods in version 1, which has no table of clients.
//!
//! There, the rule for a namespace's pod names holds lists: the addresses of all its pods,
//! and for autopath those that surely belong to one pod with the usual search path. Here
//! such a namespace is one change with all those clients, which have no pod names.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::record::{Client, ObjectKey, Pods, Search};
use crate::wire::NameRef;

/// The rule at `<namespace>.pod.<domain>`. Each cluster domain repeats the lists.
#[derive(Serialize, Deserialize)]
pub struct PodsShape<'a> {
    ttl: u32,
    is_first_domain: bool,
    /// The only addresses that have names, sorted. Without the list, any address has one.
    verified: Option<Vec<IpAddr>>,
    #[serde(borrow)]
    search: Option<SearchShape<'a>>,
}

#[derive(Serialize, Deserialize)]
struct SearchShape<'a> {
    /// The addresses of one pod each, with the usual search path. Sorted.
    certain: Vec<IpAddr>,
    /// All of the namespace's Services, sorted.
    #[serde(borrow)]
    services: Vec<&'a str>,
}

impl<'a> PodsShape<'a> {
    /// `pods` and `clients` are those of a change that has been through `ByNamespace`.
    pub fn new(pods: &'a Pods, clients: &[Client]) -> Self {
        let is_certain = certainty_by_address(clients);
        let search_shape = |search: &'a Search| SearchShape {
            certain: is_certain
                .iter()
                .filter(|(_, is_certain)| **is_certain)
                .map(|(address, _)| *address)
                .collect(),
            services: search.nameless_services.iter().map(AsRef::as_ref).collect(),
        };
        Self {
            ttl: pods.ttl,
            is_first_domain: pods.is_first_domain,
            verified: pods
                .is_verified
                .then(|| is_certain.keys().copied().collect()),
            search: pods.search.as_deref().map(search_shape),
        }
    }

    /// The rule without its pods. Version 1 does not say which Services have no name, so
    /// all are kept as such, which autopath takes just as well.
    pub fn rule(&self) -> Pods {
        let read_search = |search: &SearchShape<'_>| {
            let mut services: Vec<Arc<str>> =
                search.services.iter().copied().map(Arc::from).collect();
            services.sort_unstable();
            Arc::new(Search {
                nameless_services: services.into(),
            })
        };
        Pods {
            ttl: self.ttl,
            is_verified: self.verified.is_some(),
            is_first_domain: self.is_first_domain,
            search: self.search.as_ref().map(read_search),
        }
    }

    /// A client for each listed address of the rule at `name`. Only the first cluster
    /// domain gives any, since the others have the same.
    pub fn into_clients(self, name: NameRef<'_>) -> Vec<Client> {
        let Some(verified) = self.verified.filter(|_| self.is_first_domain) else {
            return Vec::new();
        };
        let namespace = String::from_utf8_lossy(name.labels().next().unwrap_or_default());
        let unnamed_pod = ObjectKey::new(Some(&namespace), "");
        let mut certain = self.search.map_or_else(Vec::new, |search| search.certain);
        certain.sort_unstable();

        let client = |address: IpAddr| {
            let has_usual_search = certain.binary_search(&address).is_ok();
            Client::new(unnamed_pod.clone(), vec![address], has_usual_search)
        };
        verified.into_iter().map(client).collect()
    }
}

/// Each address of `clients`, and whether just one pod has it, with the usual search path.
fn certainty_by_address(clients: &[Client]) -> BTreeMap<IpAddr, bool> {
    let mut is_certain = BTreeMap::new();
    for client in clients {
        for &address in client.addresses() {
            is_certain
                .entry(address)
                .and_modify(|is_certain| *is_certain = false)
                .or_insert(client.has_usual_search());
        }
    }
    is_certain
}
