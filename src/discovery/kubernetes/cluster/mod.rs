//! The names in the cluster domain.
//!
//! A Service gives a name. EndpointSlices add its endpoints, and find it by a
//! label, so either may come first. Namespaces give the names above Services
//! and pods, and Pods say which pod names exist.

mod names;
mod objects;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::kinds::{Key, Kind, Purpose, object_key, split};
use super::tables::{self, Tables};
use crate::config::Config;
use crate::discovery::apex;
use crate::record::{Change, ChangeSet, Endpoints, Origin, Records, Role, Search, Subject};
use objects::Service;
pub use objects::{Object, reduce, slice};

pub struct Relations {
    config: Arc<Config>,
    /// By the key of the Service, which need not exist.
    slices: HashMap<Key, Vec<(Kind, Key)>>,
    namespaces: HashMap<Key, Namespace>,
    changed_services: HashSet<Key>,
    changed_namespaces: HashSet<Key>,
    /// The zones' own records, which go out with the first changes.
    first_changes: ChangeSet,
}

/// A namespace exists while anything is in it, since manifests may leave out
/// the object, and a Service's event may overtake its namespace's.
#[derive(Default)]
struct Namespace {
    /// Its own object counts too.
    members: usize,
    /// Those on the host's network share an address.
    pod_addresses: BTreeMap<IpAddr, Holders>,
    /// Kept only for autopath.
    services: BTreeSet<Arc<str>>,
}

#[derive(Default)]
struct Holders {
    pods: u32,
    with_usual_search: u32,
}

impl Relations {
    pub fn new(config: Arc<Config>, server_addresses: &[IpAddr]) -> Self {
        let mut first_changes = apex::zones(config.cluster_zones(), server_addresses, config.ttl);
        let origin = Origin::new(Subject::ClusterDomain);
        first_changes.push(Change::new(origin, names::fixed(&config)));
        Self {
            config,
            slices: HashMap::default(),
            namespaces: HashMap::default(),
            changed_services: HashSet::default(),
            changed_namespaces: HashSet::default(),
            first_changes,
        }
    }

    pub fn take_changes(&mut self, tables: &Tables) -> ChangeSet {
        let mut changes = std::mem::take(&mut self.first_changes);
        for name in std::mem::take(&mut self.changed_namespaces) {
            let records = self.namespace_records(tables, &name);
            changes.push(Change::new(origin(Kind::Namespace, &name), records));
        }
        for key in std::mem::take(&mut self.changed_services) {
            changes.push(self.service_change(tables, &key));
        }
        changes
    }

    pub fn link(&mut self, tables: &Tables, kind: Kind, key: &Key, object: &Object) {
        let name = split(key).0;
        let namespace = self.namespaces.entry(name.into()).or_default();
        namespace.members += 1;
        let is_new_namespace = namespace.members == 1;
        match object {
            Object::Slice { service, .. } => {
                let slices = self.slices.entry(Arc::clone(service)).or_default();
                slices.reserve_exact(1);
                slices.push((kind, Arc::clone(key)));
            }
            Object::Pod {
                addresses,
                has_usual_search,
            } => {
                for address in addresses {
                    let holders = namespace.pod_addresses.entry(*address).or_default();
                    holders.pods += 1;
                    holders.with_usual_search += u32::from(*has_usual_search);
                }
            }
            Object::Service(_) if self.config.forwarding.autopath => {
                namespace.services.insert(split(key).1.into());
            }
            Object::Namespace | Object::Service(_) => {}
        }
        self.touch(tables, key, object, is_new_namespace);
    }

    pub fn unlink(&mut self, tables: &Tables, kind: Kind, key: &Key, object: &Object) {
        let name = split(key).0;
        let Some(namespace) = self.namespaces.get_mut(name) else {
            return;
        };
        match object {
            Object::Slice { service, .. } => {
                let slices = self.slices.entry(Arc::clone(service)).or_default();
                slices.retain(|slice| (slice.0, &slice.1) != (kind, key));
                if slices.is_empty() {
                    self.slices.remove(service);
                }
            }
            Object::Pod {
                addresses,
                has_usual_search,
            } => {
                for address in addresses {
                    match namespace.pod_addresses.get_mut(address) {
                        Some(holders) if holders.pods > 1 => {
                            holders.pods -= 1;
                            holders.with_usual_search -= u32::from(*has_usual_search);
                        }
                        _ => _ = namespace.pod_addresses.remove(address),
                    }
                }
            }
            Object::Service(_) => _ = namespace.services.remove(split(key).1),
            Object::Namespace => {}
        }
        namespace.members -= 1;
        let is_last = namespace.members == 0;
        if is_last {
            self.namespaces.remove(name);
        }
        self.touch(tables, key, object, is_last);
    }

    /// Notes the origins that depend on an object.
    fn touch(&mut self, tables: &Tables, key: &Key, object: &Object, namespace_came_or_went: bool) {
        let namespace = split(key).0;
        let concerns_namespace = match object {
            Object::Namespace | Object::Pod { .. } => true,
            Object::Service(_) => self.config.forwarding.autopath,
            Object::Slice { .. } => false,
        };
        if namespace_came_or_went || concerns_namespace {
            self.changed_namespaces.insert(namespace.into());
        }
        match object {
            Object::Service(_) => _ = self.changed_services.replace(Arc::clone(key)),
            Object::Slice { service, .. } => _ = self.changed_services.insert(Arc::clone(service)),
            Object::Namespace if self.config.namespace_selector.is_some() => {
                let services = tables
                    .iter((Kind::Service, Purpose::ClusterDomain))
                    .map(|(key, _)| key);
                let inside = services.filter(|service| split(service).0 == namespace);
                self.changed_services.extend(inside.cloned());
            }
            Object::Namespace | Object::Pod { .. } => {}
        }
    }

    /// Only a namespace's own object can show that its labels match.
    fn is_served(&self, tables: &Tables, namespace: &str) -> bool {
        self.config.namespace_selector.is_none()
            || get(tables, Kind::Namespace, namespace).is_some()
    }

    fn namespace_records(&self, tables: &Tables, name: &str) -> Vec<Records> {
        match self
            .namespaces
            .get(name)
            .filter(|_| self.is_served(tables, name))
        {
            Some(namespace) => {
                let addresses = namespace.pod_addresses.keys().copied().collect();
                let is_certain =
                    |holders: &Holders| (holders.pods, holders.with_usual_search) == (1, 1);
                let clients = namespace
                    .pod_addresses
                    .iter()
                    .filter(|pod| is_certain(pod.1));
                let search = self.config.forwarding.autopath.then(|| Search {
                    clients: clients.map(|(address, _)| *address).collect(),
                    services: namespace.services.iter().cloned().collect(),
                });
                names::namespace(&self.config, name, addresses, search)
            }
            None => Vec::new(),
        }
    }

    fn service_change(&self, tables: &Tables, key: &str) -> Change {
        let origin = origin(Kind::Service, key);
        let (namespace, name) = split(key);
        match get(tables, Kind::Service, key) {
            Some(Object::Service(service)) if self.is_served(tables, namespace) => names::service(
                &self.config,
                origin,
                [name, namespace],
                service,
                &self.endpoints(tables, key),
            ),
            _ => Change::withdrawal(origin),
        }
    }

    fn endpoints(&self, tables: &Tables, service: &str) -> Arc<Endpoints> {
        let slices = self.slices.get(service).map_or(&[][..], Vec::as_slice);
        // An Endpoints object counts only where there are no slices.
        let best_kind = slices.iter().map(|slice| slice.0).min();
        let chosen = slices.iter().filter(|slice| Some(slice.0) == best_kind);
        let parts = chosen.filter_map(|(kind, key)| match get(tables, *kind, key)? {
            Object::Slice { endpoints, .. } => Some(endpoints),
            _ => None,
        });
        match parts.collect::<Vec<_>>().as_slice() {
            // The usual case: the index and the snapshot hold one copy.
            [only] => Arc::clone(only),
            parts => Arc::new(Endpoints::new(
                parts.iter().flat_map(|p| p.iter()).collect(),
            )),
        }
    }
}

fn origin(kind: Kind, key: &str) -> Origin {
    Origin::object(Role::ClusterDomain, kind, object_key(kind, key))
}

pub fn is_headless(tables: &Tables, service: &str) -> Option<bool> {
    match get(tables, Kind::Service, service)? {
        Object::Service(Service::Internal { cluster_ips, .. }) => Some(cluster_ips.is_empty()),
        _ => None,
    }
}

fn get<'t>(tables: &'t Tables, kind: Kind, key: &str) -> Option<&'t Object> {
    match tables.get((kind, Purpose::ClusterDomain), key)? {
        (_, tables::Object::Cluster(object)) => Some(object),
        _ => None,
    }
}
