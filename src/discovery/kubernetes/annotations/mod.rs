//! Names that objects ask for inside the operator's zones.
//!
//! An object claims names for a target. The target may be what another object
//! offers, as a Node its addresses or a Gateway its listeners, so a change to
//! an offer touches all who depend on it.

mod built_in;
mod objects;
mod reader;
mod routes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use foldhash::HashMap;

use super::kinds::{Key, Kind, Purpose, object_key};
use super::tables::{self, Tables};
use crate::apiserver::{Encoded, shapes};
use crate::config::Config;
use crate::record::{
    Cause, Change, ChangeSet, Fault, Name, ObjectKey, Origin, Records, RecordsBuilder, Role,
};
use crate::wire::Type;
pub use objects::Object;
use objects::{Claim, Destination, Node, Offer, Side, Target};
use reader::Reader;

pub fn reduce(
    config: &Config,
    kind: Kind,
    metadata: &shapes::Metadata,
    encoded: Encoded<'_>,
) -> Result<Option<Object>, String> {
    let namespace = metadata.namespace_or_default();
    let is_watched = (config.annotations.watch_namespace()).is_none_or(|only| only == namespace);
    if !is_watched && kind.obeys_watch_namespace() {
        return Ok(None);
    }
    let mut annotations = encoded.decode::<shapes::Annotated>()?.metadata.annotations;
    if !is_watched && kind == Kind::Gateway {
        annotations.remove(reader::HOSTNAME);
    }
    let mut reader = Reader::new(config, annotations);
    match kind {
        Kind::Pod | Kind::Service if !reader.asks_for_names() => {}
        Kind::Pod => built_in::pod(&mut reader, &encoded.decode()?),
        Kind::Service => built_in::service(&mut reader, &encoded.decode()?),
        Kind::Node => built_in::node(&mut reader, metadata, &encoded.decode()?),
        Kind::Ingress => built_in::ingress(&mut reader, &encoded.decode()?),
        Kind::Gateway => routes::gateway(&mut reader, encoded.decode_json()?),
        _ => routes::route(&mut reader, namespace, &encoded.decode_json()?),
    }
    Ok(reader.finish())
}

type Id = (Kind, Key);

#[derive(Default)]
pub struct Relations {
    dependents: HashMap<Dependency, BTreeSet<Id>>,
    changed: BTreeSet<Id>,
}

#[derive(PartialEq, Eq, Hash)]
enum Dependency {
    On(Id),
    Workers,
}

impl Relations {
    pub fn link(&mut self, kind: Kind, key: &Key, object: &Object) {
        let id = (kind, Key::clone(key));
        for dependency in dependencies(object) {
            let dependents = self.dependents.entry(dependency).or_default();
            dependents.insert(id.clone());
        }
        self.touch(id, object);
    }

    pub fn unlink(&mut self, kind: Kind, key: &Key, object: &Object) {
        let id = (kind, Key::clone(key));
        for dependency in dependencies(object) {
            if let Some(dependents) = self.dependents.get_mut(&dependency) {
                dependents.remove(&id);
                if dependents.is_empty() {
                    self.dependents.remove(&dependency);
                }
            }
        }
        self.touch(id, object);
    }

    fn touch(&mut self, id: Id, object: &Object) {
        if !object.claims.is_empty() || !object.faults.is_empty() || !object.refused.is_empty() {
            self.changed.insert(id.clone());
        }
        let is_worker = matches!(&object.offer, Some(Offer::Node(node)) if node.is_worker);
        for offered in [Dependency::On(id)]
            .into_iter()
            .chain(is_worker.then_some(Dependency::Workers))
        {
            let dependents = self.dependents.get(&offered).into_iter().flatten();
            self.changed.extend(dependents.cloned());
        }
    }

    pub fn take_changes(&mut self, config: &Config, tables: &Tables) -> ChangeSet {
        let mut changes = ChangeSet::new();
        for id in std::mem::take(&mut self.changed) {
            let origin = Origin::object(Role::Annotation, id.0, object_key(id.0, &id.1));
            let mut faults = Vec::new();
            let records = get(tables, id.0, &id.1)
                .map(|object| records(config, tables, &id, object, &mut faults));
            changes.push(Change {
                origin,
                records: records.unwrap_or_default(),
                faults,
            });
        }
        changes
    }
}

fn dependencies(object: &Object) -> impl Iterator<Item = Dependency> {
    (object.claims.iter()).filter_map(|claim| match &claim.target {
        Target::Fixed(_) => None,
        Target::OnNode(node, _) | Target::NodeFromOutside(node) => {
            Some(Dependency::On((Kind::Node, Key::clone(node))))
        }
        Target::Workers(_) => Some(Dependency::Workers),
        Target::Gateway(parent) => Some(Dependency::On((Kind::Gateway, parent.gateway.clone()))),
    })
}

fn records(
    config: &Config,
    tables: &Tables,
    (kind, key): &Id,
    object: &Object,
    faults: &mut Vec<Fault>,
) -> Vec<Records> {
    let skipped = |text: &String| Fault::new(Cause::SkippedValue(text.as_str().into()));
    faults.extend(object.faults.iter().map(skipped));
    let refused = object
        .refused
        .iter()
        .map(|name| (name.clone(), Destination::default()));
    let mut destinations: BTreeMap<Name, Destination> = refused.collect();
    for claim in &object.claims {
        let unresolved = || (claim.names.clone(), Destination::default());
        let (names, destination) = resolve(tables, *kind, claim).unwrap_or_else(unresolved);
        for name in names {
            destinations.entry(name).or_default().add(&destination);
        }
    }
    let ttl = object.ttl.unwrap_or(config.ttl);
    let key = object_key(*kind, key);
    let build = |(name, destination): (Name, Destination)| {
        if let Some(cause) = refusal(config, &key, &name) {
            faults.push(Fault::about(name, cause));
            return None;
        }
        let mut records = RecordsBuilder::default();
        for &address in &destination.addresses {
            records.add_address(ttl, address);
        }
        // A CNAME must stand alone, so addresses win, and then the first host.
        if destination.addresses.is_empty() {
            let Some(host) = destination.hosts.iter().find(|host| **host != name) else {
                faults.push(Fault::about(name, Cause::NoAddress));
                return None;
            };
            records.add(Type::CNAME, ttl, host.bytes());
        }
        Some(records.build(name.as_ref()))
    };
    destinations.into_iter().filter_map(build).collect()
}

/// Why the object at `key` may not give `name`, if it may not.
fn refusal(config: &Config, key: &ObjectKey, name: &Name) -> Option<Cause> {
    if config.is_in_cluster_domain(name.as_ref()) {
        return Some(Cause::InClusterDomain);
    }
    if config.check_in_zones(name).is_err() {
        return Some(Cause::OutsideZones);
    }
    // Whoever holds `api.internal` receives the cluster's credentials.
    let is_internal = config
        .internal_zone()
        .is_some_and(|zone| name.as_ref().is_within(zone.as_ref()));
    let is_trusted = key.namespace() == Some("kube-system");
    (is_internal && !is_trusted).then_some(Cause::ReservedZone)
}

/// Nothing if the object that the claim depends on is missing.
fn resolve(tables: &Tables, kind: Kind, claim: &Claim) -> Option<(Vec<Name>, Destination)> {
    let node = |name: &str| as_node(get(tables, Kind::Node, name)?);
    let destination = match &claim.target {
        Target::Fixed(destination) => destination.clone(),
        Target::OnNode(name, own) => {
            let of_node = node(name)?.addresses(Side::Internal);
            Destination::of(of_node.filter(|address| own.contains(address)))
        }
        Target::NodeFromOutside(name) => {
            let node = node(name)?;
            let routable = node.addresses(Side::Internal).filter(IpAddr::is_ipv6);
            Destination::of(node.addresses(Side::External).chain(routable))
        }
        Target::Workers(side) => {
            let all = tables.iter((Kind::Node, Purpose::Annotations));
            let nodes = all.filter_map(|(_, object)| as_node(as_annotated(object)?));
            let workers = nodes.filter(|node| node.is_worker);
            Destination::of(workers.flat_map(|node| node.addresses(*side)))
        }
        Target::Gateway(parent) => {
            let Some(Offer::Gateway(gateway)) = &get(tables, Kind::Gateway, &parent.gateway)?.offer
            else {
                return None;
            };
            let names = routes::attached_names(kind, &claim.names, parent, gateway);
            let destination = parent.destination.as_ref().unwrap_or(&gateway.destination);
            return Some((names, destination.clone()));
        }
    };
    Some((claim.names.clone(), destination))
}

fn get<'t>(tables: &'t Tables, kind: Kind, key: &str) -> Option<&'t Object> {
    as_annotated(tables.get((kind, Purpose::Annotations), key)?.1)
}

fn as_annotated(object: &tables::Object) -> Option<&Object> {
    match object {
        tables::Object::Annotated(object) => Some(object),
        _ => None,
    }
}

fn as_node(object: &Object) -> Option<&Node> {
    match &object.offer {
        Some(Offer::Node(node)) => Some(node),
        _ => None,
    }
}
