//! The rule for a namespace's pod names in version 2.

use std::sync::Arc;

use prost::Message;

use crate::record::{Pods, Search};

/// The rule that gives a name for each dashed address below `<namespace>.pod`.
#[derive(Message)]
pub struct PodsRule {
    #[prost(uint32, tag = 1)]
    ttl: u32,
    #[prost(bool, tag = 2)]
    is_verified: bool,
    #[prost(bool, tag = 3)]
    is_first_domain: bool,
    #[prost(message, optional, tag = 4)]
    search: Option<SearchFields>,
}

#[derive(Message)]
struct SearchFields {
    #[prost(string, repeated, tag = 1)]
    nameless_services: Vec<String>,
}

impl PodsRule {
    pub fn new(pods: &Pods) -> Self {
        Self {
            ttl: pods.ttl,
            is_verified: pods.is_verified,
            is_first_domain: pods.is_first_domain,
            search: pods.search.as_deref().map(SearchFields::new),
        }
    }

    pub fn into_pods(self) -> Pods {
        Pods {
            ttl: self.ttl,
            is_verified: self.is_verified,
            is_first_domain: self.is_first_domain,
            search: self.search.map(|search| Arc::new(search.into_search())),
        }
    }
}

impl SearchFields {
    fn new(search: &Search) -> Self {
        let services = search.nameless_services.iter();
        Self {
            nameless_services: services.map(ToString::to_string).collect(),
        }
    }

    fn into_search(self) -> Search {
        let mut services = self.nameless_services;
        services.sort_unstable();
        Search {
            nameless_services: services.into_iter().map(Arc::from).collect(),
        }
    }
}
