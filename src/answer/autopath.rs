//! Recognises the first step of a pod's search, so that `resolve` can walk the rest of the
//! search path and an outside name takes one round trip.
//!
//! A pod that looks up `example.com` asks for it under `<namespace>.svc.<domain>`,
//! `svc.<domain>`, `<domain>` and its node's search domains, and only then for the bare name.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::outside::Outside;
use crate::record::Name;
use crate::snapshot::Snapshot;
use crate::wire::{NameBuf, NameRef};

/// A search that a pod has surely just begun.
pub(super) struct PodSearch {
    bare_name: NameBuf,
    /// `<namespace>.svc.<domain>`
    first_domain: NameBuf,
    node_domains: Arc<Vec<Name>>,
}

impl PodSearch {
    /// Reads `name` as `<bare name>.<namespace>.svc.<domain>`, if `client` is surely a pod
    /// there with the usual search path, and the name is surely from a search.
    pub fn recognise(
        snapshot: &Snapshot,
        outside: &dyn Outside,
        client: IpAddr,
        name: NameRef<'_>,
    ) -> Option<Self> {
        let pod = SearchingPod::at(snapshot, client)?;
        let first_domain = pod.first_domain.as_ref();
        let bare_name = NameBuf::moved(name, first_domain, NameRef::ROOT)?;
        let bare = bare_name.as_ref();

        note_lookalikes(outside, client, bare, first_domain);
        if outside.was_search_noted(client, bare) {
            return None;
        }

        let has_searched = SEARCHED_LABELS.contains(&bare.labels().count());
        // `db-0.db.<namespace>.svc.<domain>` was asked in full, and must not become `db-0.db.`.
        let is_under_service = pod.has_service(snapshot, bare.labels().last()?);
        if !has_searched || is_under_service {
            return None;
        }

        Some(Self {
            bare_name,
            first_domain: pod.first_domain,
            node_domains: outside.node_search()?,
        })
    }

    /// The name that the pod's program asked for.
    pub fn bare_name(&self) -> NameRef<'_> {
        self.bare_name.as_ref()
    }

    /// The domains that the pod would try before the bare name, in its order.
    pub fn domains(&self) -> impl Iterator<Item = NameRef<'_>> {
        let of_cluster = self.first_domain.as_ref().suffixes().take(CLUSTER_DOMAINS);
        of_cluster.chain(self.node_domains.iter().map(|domain| domain.as_ref()))
    }
}

/// The one pod that has a client's address, if it has the usual search path.
struct SearchingPod<'s> {
    /// `<namespace>.svc.<domain>`
    first_domain: NameBuf,
    nameless_services: &'s [Arc<str>],
}

impl<'s> SearchingPod<'s> {
    fn at(snapshot: &'s Snapshot, client: IpAddr) -> Option<Self> {
        let pod = snapshot.clients().only_one_at(client)?;
        if !pod.has_usual_search() {
            return None;
        }
        let mut rules = snapshot.pod_rules(pod.namespace());
        let (pods_name, rule) = rules.find(|(_, rule)| rule.is_first_domain)?;

        let (namespace, pod_branch) = pods_name.split_first()?;
        let service_branch = NameBuf::child(b"svc", pod_branch.parent()?)?;
        Some(Self {
            first_domain: NameBuf::child(namespace, service_branch.as_ref())?,
            nameless_services: &rule.search.as_ref()?.nameless_services,
        })
    }

    /// Whether the pod's namespace has a Service of this name, be it served now or not.
    fn has_service(&self, snapshot: &Snapshot, label: &[u8]) -> bool {
        let has_name = NameBuf::child(label, self.first_domain.as_ref())
            .and_then(|name| snapshot.get(name.as_ref()))
            .is_some_and(|records| !records.is_empty());
        let is_nameless = self
            .nameless_services
            .binary_search_by(|service| service.as_bytes().cmp(label))
            .is_ok();
        has_name || is_nameless
    }
}

/// A later step of the search for `x.<namespace>` looks just like the first step of a search
/// for `x`. This notes each such `x`, so that the later step is answered plainly.
fn note_lookalikes(
    outside: &dyn Outside,
    client: IpAddr,
    bare: NameRef<'_>,
    first_domain: NameRef<'_>,
) {
    for domain in first_domain.suffixes().skip(1) {
        if let Some(later_step) = NameBuf::moved(bare, NameRef::ROOT, domain)
            && let Some(lookalike) =
                NameBuf::moved(later_step.as_ref(), first_domain, NameRef::ROOT)
        {
            outside.note_search(client, lookalike.as_ref());
        }
    }
}

/// One label is a Service's name. With five dots or more, the pod asks for the bare name first.
const SEARCHED_LABELS: RangeInclusive<usize> = 2..=5;
/// `<namespace>.svc.<domain>`, `svc.<domain>` and `<domain>`.
const CLUSTER_DOMAINS: usize = 3;
