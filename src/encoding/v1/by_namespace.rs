//! Gathers pods and Services into their namespace's change, where version 1 expects them.
//!
//! A server of version 1 learns of a pod only from its namespace's lists (see `pod_lists`).
//! So when one pod changes, it must be sent the whole namespace again, and whoever writes
//! version 1 has to remember what else is in each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use crate::record::{
    Change, ChangeRef, ChangeSet, Client, Derived, Kind, ObjectKey, Origin, Pods, Records,
    RecordsBuilder, Role, Search, Subject,
};

/// What each namespace holds, as far as the changes so far have told.
#[derive(Default)]
pub struct ByNamespace {
    namespaces: HashMap<Origin, Namespace>,
}

#[derive(Default)]
struct Namespace {
    /// The last change to the namespace's own origin, unless that withdrew it.
    own: Option<Change>,
    /// By the pod's name.
    pods: BTreeMap<Box<str>, Box<[Client]>>,
    /// The Services that have a name. The namespace's own change lists the others.
    named_services: BTreeSet<Arc<str>>,
}

impl ByNamespace {
    /// Takes the pods out of `changes`, and adds each namespace whose lists have changed.
    ///
    /// The first call must be given every origin, and each later one the next changes.
    pub fn gather<'c>(&mut self, changes: impl IntoIterator<Item = ChangeRef<'c>>) -> ChangeSet {
        let mut gathered = ChangeSet::new();
        // Where in `gathered` each namespace goes, once all of its changes are in.
        let mut positions = BTreeMap::new();
        for change in changes {
            let Some(member) = Member::of(change.origin) else {
                gathered.push(change.to_change());
                continue;
            };
            if member.kind == Kind::Service {
                gathered.push(change.to_change());
            }
            let namespace = self.namespaces.entry(member.namespace.clone()).or_default();
            let must_resend = namespace.apply(&member, change);
            if namespace.is_empty() {
                self.namespaces.remove(&member.namespace);
            }
            if must_resend && !positions.contains_key(&member.namespace) {
                positions.insert(member.namespace.clone(), gathered.len());
                gathered.push(Change::withdrawal(member.namespace));
            }
        }

        for (origin, position) in positions {
            if let Some(whole) = self.namespaces.get(&origin).and_then(Namespace::whole) {
                gathered[position] = whole;
            }
        }
        gathered
    }
}

/// An origin that has a part in a namespace's lists.
struct Member<'o> {
    /// Namespace, Pod or Service.
    kind: Kind,
    name: &'o str,
    /// The origin of its namespace, which comes by the same way as it does.
    namespace: Origin,
}

impl<'o> Member<'o> {
    fn of(origin: &'o Origin) -> Option<Self> {
        let Subject::Object { role, kind, key } = &origin.subject else {
            return None;
        };
        let namespace = match (role, kind) {
            (Role::ClusterDomain, Kind::Namespace) => key.name(),
            (Role::ClusterDomain, Kind::Pod | Kind::Service) => key.namespace()?,
            _ => return None,
        };
        let namespace_key = ObjectKey::new(None, namespace);
        Some(Self {
            kind: *kind,
            name: key.name(),
            namespace: Origin {
                via: origin.via.clone(),
                ..Origin::object(Role::ClusterDomain, Kind::Namespace, namespace_key)
            },
        })
    }
}

impl Namespace {
    /// Returns whether the namespace must be sent again.
    fn apply(&mut self, member: &Member<'_>, change: ChangeRef<'_>) -> bool {
        match member.kind {
            Kind::Pod => {
                if change.clients.is_empty() {
                    self.pods.remove(member.name);
                } else {
                    self.pods.insert(member.name.into(), change.clients.into());
                }
                self.own.is_some()
            }
            Kind::Service => {
                let came_or_went = if change.records.is_empty() {
                    self.named_services.remove(member.name)
                } else {
                    self.named_services.insert(member.name.into())
                };
                came_or_went && self.lists_services()
            }
            _ => {
                let is_withdrawal = change.records.is_empty() && change.faults.is_empty();
                self.own = (!is_withdrawal).then(|| change.to_change());
                true
            }
        }
    }

    fn is_empty(&self) -> bool {
        self.own.is_none() && self.pods.is_empty() && self.named_services.is_empty()
    }

    /// Services are listed only for autopath.
    fn lists_services(&self) -> bool {
        let records = self.own.iter().flat_map(|own| &own.records);
        records
            .filter_map(Records::pods)
            .any(|pods| pods.search.is_some())
    }

    /// The namespace's own change, with all its clients and all its Services.
    fn whole(&self) -> Option<Change> {
        let mut change = self.own.clone()?;
        change.clients.extend(self.pods.values().flatten().cloned());
        for records in &mut change.records {
            if let Some(complete) = self.with_all_services(records) {
                *records = complete;
            }
        }
        Some(change)
    }

    /// Nothing if `records` has no list of Services.
    fn with_all_services(&self, records: &Records) -> Option<Records> {
        let pods = records.pods()?;
        let mut services = self.named_services.clone();
        services.extend(pods.search.as_ref()?.nameless_services.iter().cloned());
        let search = Search {
            nameless_services: services.into_iter().collect(),
        };

        let mut builder = RecordsBuilder::default();
        for set in records.sets() {
            builder.add_set(set);
        }
        builder.derive(Derived::Pods(Pods {
            search: Some(Arc::new(search)),
            ..*pods
        }));
        Some(builder.build(records.name()))
    }
}
