//! The rule for a namespace's pod names in version 2.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use super::addresses;
use crate::encoding::error::DecodeError;
use crate::record::{Pods, Search};

/// The rule that gives a name for each dashed address below `<namespace>.pod`.
#[derive(Message)]
pub struct PodsRule {
    #[prost(uint32, tag = 1)]
    ttl: u32,
    #[prost(bool, tag = 2)]
    is_verified: bool,
    #[prost(bool, tag = 3)]
    is_indexed: bool,
    #[prost(message, optional, tag = 4)]
    search: Option<SearchFields>,
    #[prost(bytes = "bytes", repeated, tag = 5)]
    verified: Vec<Bytes>,
}

#[derive(Message)]
struct SearchFields {
    #[prost(string, repeated, tag = 1)]
    services: Vec<String>,
    #[prost(bytes = "bytes", repeated, tag = 2)]
    clients: Vec<Bytes>,
}

impl PodsRule {
    pub fn new(pods: &Pods) -> Self {
        Self {
            ttl: pods.ttl,
            is_verified: pods.verified.is_some(),
            is_indexed: pods.is_indexed,
            search: pods.search.as_deref().map(SearchFields::new),
            verified: addresses::write_all(pods.verified.as_deref().unwrap_or_default()),
        }
    }

    pub fn into_pods(self) -> Result<Pods, DecodeError> {
        let mut verified = addresses::read_all(&self.verified)?;
        verified.sort_unstable();
        Ok(Pods {
            ttl: self.ttl,
            verified: self.is_verified.then(|| verified.into()),
            is_indexed: self.is_indexed,
            search: match self.search {
                Some(search) => Some(Arc::new(search.into_search()?)),
                None => None,
            },
        })
    }
}

impl SearchFields {
    fn new(search: &Search) -> Self {
        Self {
            services: search.services.iter().map(ToString::to_string).collect(),
            clients: addresses::write_all(&search.clients),
        }
    }

    fn into_search(mut self) -> Result<Search, DecodeError> {
        let mut clients = addresses::read_all(&self.clients)?;
        clients.sort_unstable();
        self.services.sort_unstable();
        Ok(Search {
            clients: clients.into(),
            services: self.services.into_iter().map(Arc::from).collect(),
        })
    }
}
