//! Relates the cluster's objects, and says which origins a change touched.
//! It does no I/O: watches and manifests feed it alike.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::names;
use super::objects::{Key, Kind, Object, Service};
use crate::config::Config;
use crate::discovery::apex;
use crate::record::{ChangeSet, Endpoints, Origin, OriginKind, Records, Search};

pub struct Index {
    config: Arc<Config>,
    objects: [HashMap<Key, Object>; Kind::ALL.len()],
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

/// A list in progress. It holds only the objects that differ, and changes
/// nothing until it is complete.
pub struct Listing {
    kind: Kind,
    unchanged: HashSet<Key>,
    changed: HashMap<Key, Object>,
}

impl Listing {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            unchanged: HashSet::default(),
            changed: HashMap::default(),
        }
    }
}

impl Index {
    /// `server_addresses` become the glue of the zones' name server.
    pub fn new(config: Arc<Config>, server_addresses: &[IpAddr]) -> Self {
        let mut first_changes = apex::zones(config.cluster_zones(), server_addresses, config.ttl);
        let origin = Origin::new(OriginKind::Zone, "of the cluster");
        first_changes.push((origin, names::fixed(&config)));
        Self {
            config,
            objects: Default::default(),
            slices: HashMap::default(),
            namespaces: HashMap::default(),
            changed_services: HashSet::default(),
            changed_namespaces: HashSet::default(),
            first_changes,
        }
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// Adds, replaces or removes one object.
    pub fn set(&mut self, kind: Kind, key: Key, new: Option<Object>) {
        if self.get(kind, &key) == new.as_ref() {
            return;
        }
        let old = self.objects[kind as usize].remove_entry(&key);
        // Reuse the key that other tables share.
        let key = old.as_ref().map_or(key, |(known, _)| Arc::clone(known));
        if let Some((_, old)) = &old {
            self.unlink(kind, &key, old);
        }
        if let Some(new) = new {
            self.link(kind, &key, &new);
            self.objects[kind as usize].insert(key, new);
        }
    }

    /// Adds an object to a list in progress. Each key may come once.
    pub fn stage(&self, listing: &mut Listing, key: Key, object: Object) {
        match self.objects[listing.kind as usize].get_key_value(&key) {
            Some((key, known)) if *known == object => _ = listing.unchanged.insert(key.clone()),
            _ => _ = listing.changed.insert(key, object),
        }
    }

    /// Replaces all objects of a kind with those of a complete list, and
    /// returns how many differed.
    pub fn commit(&mut self, listing: Listing) -> usize {
        let is_listed =
            |key: &Key| listing.unchanged.contains(key) || listing.changed.contains_key(key);
        let known = self.objects[listing.kind as usize].keys();
        let gone: Vec<Key> = known.filter(|key| !is_listed(key)).cloned().collect();
        let differences = gone.len() + listing.changed.len();
        for key in gone {
            self.set(listing.kind, key, None);
        }
        for (key, object) in listing.changed {
            self.set(listing.kind, key, Some(object));
        }
        differences
    }

    /// The origins whose records may have changed since the last call.
    pub fn take_changes(&mut self) -> ChangeSet {
        let mut changes = std::mem::take(&mut self.first_changes);
        for name in std::mem::take(&mut self.changed_namespaces) {
            let records = self.namespace_records(&name);
            changes.push((Origin::new(OriginKind::Namespace, name), records));
        }
        for key in std::mem::take(&mut self.changed_services) {
            let records = self.service_records(&key);
            changes.push((Origin::new(OriginKind::Service, key), records));
        }
        changes
    }

    /// Nothing if there is no such Service, or it is an ExternalName.
    pub fn is_headless(&self, service: &str) -> Option<bool> {
        match self.get(Kind::Service, service)? {
            Object::Service(Service::Internal { cluster_ips, .. }) => Some(cluster_ips.is_empty()),
            _ => None,
        }
    }

    fn get(&self, kind: Kind, key: &str) -> Option<&Object> {
        self.objects[kind as usize].get(key)
    }

    fn link(&mut self, kind: Kind, key: &Key, object: &Object) {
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
        self.touch(key, object, is_new_namespace);
    }

    fn unlink(&mut self, kind: Kind, key: &Key, object: &Object) {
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
        self.touch(key, object, is_last);
    }

    /// Notes the origins that depend on an object.
    fn touch(&mut self, key: &Key, object: &Object, namespace_came_or_went: bool) {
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
                let services = self.objects[Kind::Service as usize].keys();
                let inside = services.filter(|service| split(service).0 == namespace);
                self.changed_services.extend(inside.cloned());
            }
            Object::Namespace | Object::Pod { .. } => {}
        }
    }

    /// Only a namespace's own object can show that its labels match.
    fn is_served(&self, namespace: &str) -> bool {
        self.config.namespace_selector.is_none() || self.get(Kind::Namespace, namespace).is_some()
    }

    fn namespace_records(&self, name: &str) -> Vec<Records> {
        match self.namespaces.get(name).filter(|_| self.is_served(name)) {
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

    fn service_records(&self, key: &str) -> Vec<Records> {
        let (namespace, name) = split(key);
        match self.get(Kind::Service, key) {
            Some(Object::Service(service)) if self.is_served(namespace) => names::service(
                &self.config,
                [name, namespace],
                service,
                &self.endpoints(key),
            ),
            _ => Vec::new(),
        }
    }

    fn endpoints(&self, service: &str) -> Arc<Endpoints> {
        let slices = self.slices.get(service).map_or(&[][..], Vec::as_slice);
        // An Endpoints object counts only where there are no slices.
        let best_kind = slices.iter().map(|slice| slice.0).min();
        let chosen = slices.iter().filter(|slice| Some(slice.0) == best_kind);
        let parts = chosen.filter_map(|(kind, key)| match self.get(*kind, key)? {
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

/// The namespace and the name. A Namespace's key is its own namespace.
fn split(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or((key, ""))
}
