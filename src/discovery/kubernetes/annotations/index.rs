//! Relates claims to the offers that they depend on, and notes which origins a change touches.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::objects::{AnnotatedObject, ClaimTarget};
use super::records;
use crate::config::KubernetesSettings;
use crate::discovery::kubernetes::table::ObjectTable;
use crate::record::{ChangeSet, Kind, ObjectKey};

/// The objects that ask for names, and those that the names may lead to.
#[derive(Default)]
pub struct AnnotationIndex {
    objects: ObjectTable<AnnotatedObject>,
    dependents: HashMap<Dependency, BTreeSet<Claimer>>,
    /// The origins that the next changes must hold.
    changed: BTreeSet<Claimer>,
}

/// An object that asks for names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claimer {
    kind: Kind,
    key: ObjectKey,
}

/// What a claim needs from other objects, which need not exist.
#[derive(PartialEq, Eq, Hash)]
enum Dependency {
    Node(ObjectKey),
    Gateway(ObjectKey),
    Workers,
}

impl AnnotationIndex {
    pub fn objects(&self) -> &ObjectTable<AnnotatedObject> {
        &self.objects
    }

    /// Adds an object that is not here yet.
    pub fn insert(&mut self, kind: Kind, key: ObjectKey, object: AnnotatedObject) {
        let claimer = Claimer { kind, key };
        for dependency in dependencies(&object) {
            let dependents = self.dependents.entry(dependency).or_default();
            dependents.insert(claimer.clone());
        }
        self.mark_affected(&claimer, &object);
        self.objects.insert(kind, claimer.key, object);
    }

    pub fn remove(&mut self, kind: Kind, key: &ObjectKey) {
        let Some(object) = self.objects.remove(kind, key) else {
            return;
        };
        let key = key.clone();
        let claimer = Claimer { kind, key };
        for dependency in dependencies(&object) {
            let Some(dependents) = self.dependents.get_mut(&dependency) else {
                continue;
            };
            dependents.remove(&claimer);
            if dependents.is_empty() {
                self.dependents.remove(&dependency);
            }
        }
        self.mark_affected(&claimer, &object);
    }

    /// Puts the object's own origin among the next changes.
    pub fn mark_changed(&mut self, kind: Kind, key: ObjectKey) {
        self.changed.insert(Claimer { kind, key });
    }

    /// The origins that may have changed since the last call.
    pub fn take_changes(&mut self, settings: &KubernetesSettings) -> ChangeSet {
        let changed = std::mem::take(&mut self.changed).into_iter();
        changed
            .map(|Claimer { kind, key }| records::change(settings, &self.objects, kind, &key))
            .collect()
    }

    /// Notes an object that has come or gone, and all that depend on its offer.
    fn mark_affected(&mut self, claimer: &Claimer, object: &AnnotatedObject) {
        if !object.claims.is_empty() {
            self.changed.insert(claimer.clone());
        }
        if let Some(node) = object.as_node() {
            self.mark_dependents(&Dependency::Node(claimer.key.clone()));
            if node.is_worker {
                self.mark_dependents(&Dependency::Workers);
            }
        }
        if object.as_gateway().is_some() {
            self.mark_dependents(&Dependency::Gateway(claimer.key.clone()));
        }
    }

    fn mark_dependents(&mut self, dependency: &Dependency) {
        if let Some(dependents) = self.dependents.get(dependency) {
            self.changed.extend(dependents.iter().cloned());
        }
    }
}

fn dependencies(object: &AnnotatedObject) -> impl Iterator<Item = Dependency> {
    let targets = object.claims.iter().map(|claim| &claim.target);
    targets.filter_map(|target| match target {
        ClaimTarget::Fixed(_) => None,
        ClaimTarget::PodOnNode { node, .. } | ClaimTarget::NodeFromOutside(node) => {
            Some(Dependency::Node(node.clone()))
        }
        ClaimTarget::Workers(_) => Some(Dependency::Workers),
        ClaimTarget::Gateway(parent) => Some(Dependency::Gateway(parent.gateway.clone())),
    })
}
