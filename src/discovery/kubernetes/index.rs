//! Keeps the cluster's objects, and says which origins a change touched. It does
//! no I/O: watches and manifests feed it alike.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::kinds::{Key, Purpose, Table};
use super::tables::{Object, Tables};
use super::{annotations, cluster, labels};
use crate::apiserver::{Encoded, shapes};
use crate::config::Config;
use crate::record::ChangeSet;

pub struct Index {
    config: Arc<Config>,
    tables: Tables,
    cluster: cluster::Relations,
    labels: labels::Relations,
    annotations: annotations::Relations,
}

/// A list in progress. It holds only the objects that differ, and changes
/// nothing until it is complete.
pub struct Listing {
    pub table: Table,
    unchanged: HashSet<Key>,
    changed: HashMap<Key, Object>,
}

impl Listing {
    pub fn new(table: Table) -> Self {
        Self {
            table,
            unchanged: HashSet::default(),
            changed: HashMap::default(),
        }
    }
}

/// Checks an object. Returns nothing for one that gives no names, and the fault
/// and its fix for one that is not valid.
pub fn reduce(
    config: &Config,
    (kind, purpose): Table,
    metadata: &shapes::Metadata,
    encoded: Encoded<'_>,
) -> Result<Option<Object>, String> {
    if metadata.name.is_empty() {
        return Err("metadata.name is missing; add it".to_owned());
    }
    Ok(match purpose {
        Purpose::ClusterDomain => {
            cluster::reduce(config, kind, metadata, encoded)?.map(Object::Cluster)
        }
        Purpose::Labels => labels::reduce(config, kind, metadata, encoded)?
            .map(|object| Object::Labelled(Box::new(object))),
        Purpose::Annotations => annotations::reduce(config, kind, metadata, encoded)?
            .map(|object| Object::Annotated(Box::new(object))),
    })
}

impl Index {
    /// `server_addresses` become the glue of the zones' name server.
    pub fn new(config: Arc<Config>, server_addresses: &[IpAddr]) -> Self {
        Self {
            tables: Tables::default(),
            cluster: cluster::Relations::new(Arc::clone(&config), server_addresses),
            labels: labels::Relations::default(),
            annotations: annotations::Relations::default(),
            config,
        }
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// Adds, replaces or removes one object.
    pub fn set(&mut self, table: Table, key: Key, new: Option<Object>) {
        if self.tables.get(table, &key).map(|(_, known)| known) == new.as_ref() {
            return;
        }
        let (old, kind) = (self.tables.remove(table, &key), table.0);
        // Reuse the key that other tables share.
        let key = old.as_ref().map_or(key, |(known, _)| Arc::clone(known));
        match old.map(|(_, old)| old) {
            Some(Object::Cluster(old)) => self.cluster.unlink(&self.tables, kind, &key, &old),
            Some(Object::Labelled(old)) => self.labels.touch(&old),
            Some(Object::Annotated(old)) => self.annotations.unlink(kind, &key, &old),
            None => {}
        }
        let Some(new) = new else { return };
        match &new {
            Object::Cluster(new) => self.cluster.link(&self.tables, kind, &key, new),
            Object::Labelled(new) => self.labels.touch(new),
            Object::Annotated(new) => self.annotations.link(kind, &key, new),
        }
        self.tables.insert(table, key, new);
    }

    /// Adds an object to a list in progress. Each key may come once.
    pub fn stage(&self, listing: &mut Listing, key: Key, object: Object) {
        match self.tables.get(listing.table, &key) {
            Some((key, known)) if *known == object => _ = listing.unchanged.insert(key.clone()),
            _ => _ = listing.changed.insert(key, object),
        }
    }

    /// Replaces all objects of a table with those of a complete list, and
    /// returns how many differed.
    pub fn commit(&mut self, listing: Listing) -> usize {
        let is_listed =
            |key: &Key| listing.unchanged.contains(key) || listing.changed.contains_key(key);
        let known = self.tables.iter(listing.table).map(|(key, _)| key);
        let gone: Vec<Key> = known.filter(|key| !is_listed(key)).cloned().collect();
        let differences = gone.len() + listing.changed.len();
        for key in gone {
            self.set(listing.table, key, None);
        }
        for (key, object) in listing.changed {
            self.set(listing.table, key, Some(object));
        }
        differences
    }

    /// The origins whose records may have changed since the last call.
    pub fn take_changes(&mut self) -> ChangeSet {
        let mut changes = self.take_service_changes();
        changes.append(&mut self.take_annotation_changes());
        changes
    }

    /// Those of the cluster domain and of labels, which need the same objects.
    pub fn take_service_changes(&mut self) -> ChangeSet {
        let mut changes = self.cluster.take_changes(&self.tables);
        changes.extend(self.labels.take_changes(&self.config, &self.tables));
        changes
    }

    pub fn take_annotation_changes(&mut self) -> ChangeSet {
        self.annotations.take_changes(&self.config, &self.tables)
    }

    /// Nothing if there is no such Service, or it is an ExternalName.
    pub fn is_headless(&self, service: &str) -> Option<bool> {
        cluster::is_headless(&self.tables, service)
    }
}
