//! Keeps each origin's claims, and the snapshot that follows from them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::claims::Claims;
use super::merge::merge;
use crate::record::{ChangeSet, Name, Origin, OriginKind, Records, Source};
use crate::snapshot::{Serial, Snapshot};
use crate::wire::{NameRef, Type};

#[derive(Default)]
pub struct Store {
    pub snapshot: Snapshot,
    /// Secondaries need a serial that rises with every change, which one that is
    /// written in a zone file does not.
    pub overrides_serials: bool,
    /// Each origin's records, sorted by name.
    origins: HashMap<Origin, (Source, Arc<[Records]>)>,
    /// A name exists while it is claimed, or has names right below it.
    claims: Claims,
    child_counts: HashMap<Name, usize>,
}

/// An origin and all its names. With none, it has been withdrawn.
#[derive(Clone)]
pub struct Held {
    pub source: Source,
    pub origin: Origin,
    pub names: Arc<[Records]>,
}

impl Held {
    pub fn as_change(&self) -> (&Origin, &[Records]) {
        (&self.origin, &self.names)
    }
}

impl Store {
    /// Returns whether the snapshot changed.
    pub fn apply(&mut self, changes: ChangeSet) -> bool {
        self.apply_from(Source::Manifests, changes, &mut Vec::new())
    }

    /// Also adds the origins that changed to `touched`. One may change and leave
    /// the snapshot as it was, if another outranks it.
    pub fn apply_from(
        &mut self,
        source: Source,
        changes: ChangeSet,
        touched: &mut Vec<Held>,
    ) -> bool {
        let mut changed = false;
        for (origin, records) in changes {
            changed |= self.replace(source, origin, records, touched);
        }
        self.snapshot.settle();
        changed
    }

    /// Adds a withdrawal for each origin of `source` that `changes` leaves out.
    pub fn withdraw_others(&self, source: Source, changes: &mut ChangeSet) {
        let mut known = self
            .origins
            .iter()
            .filter(|(_, held)| held.0 == source)
            .peekable();
        if known.peek().is_some() {
            let kept: HashSet<&Origin> = changes.iter().map(|(origin, _)| origin).collect();
            let gone = known.filter(|(origin, _)| !kept.contains(origin));
            let gone: ChangeSet = gone
                .map(|(origin, _)| (origin.clone(), Vec::new()))
                .collect();
            changes.extend(gone);
        }
    }

    /// What each origin says of `name`, notes included.
    pub fn claims_to(&self, name: NameRef<'_>) -> Vec<(Source, Origin, Records)> {
        let all = self.origins.iter();
        let claims = all.filter_map(|(origin, (source, names))| {
            Some((*source, origin.clone(), find(names, name)?.clone()))
        });
        let mut claims: Vec<_> = claims.collect();
        claims.sort_by(|a, b| a.1.cmp(&b.1));
        claims
    }

    pub fn all(&self) -> impl Iterator<Item = Held> {
        self.origins.iter().map(|(origin, (source, names))| Held {
            source: *source,
            origin: origin.clone(),
            names: Arc::clone(names),
        })
    }

    fn replace(
        &mut self,
        source: Source,
        origin: Origin,
        mut new: Vec<Records>,
        touched: &mut Vec<Held>,
    ) -> bool {
        new.sort_unstable_by(|a, b| a.name().cmp(&b.name()));
        let known = self.origins.get_key_value(&origin);
        let (origin, old) = known.map_or((origin, Arc::default()), |(known, held)| {
            (known.clone(), Arc::clone(&held.1))
        });
        if *old == *new {
            return false;
        }
        let mut changed = false;
        for records in &mut new {
            match find(&old, records.name()) {
                // Keep the copy that the snapshot shares.
                Some(same) if same == records => *records = same.clone(),
                _ => changed |= self.claim(&origin, records.name(), Some(records)),
            }
        }
        for gone in old.iter().filter(|old| find(&new, old.name()).is_none()) {
            changed |= self.claim(&origin, gone.name(), None);
        }
        let names: Arc<[Records]> = new.into();
        match names.is_empty() {
            true => self.origins.remove(&origin),
            false => self
                .origins
                .insert(origin.clone(), (source, Arc::clone(&names))),
        };
        touched.push(Held {
            source,
            origin,
            names,
        });
        changed
    }

    /// Sets or withdraws what `origin` says of `name`.
    fn claim(&mut self, origin: &Origin, name: NameRef<'_>, records: Option<&Records>) -> bool {
        let records = records.filter(|records| records.note().is_none());
        let did_exist = self.exists(name);
        if !did_exist && records.is_none() {
            return false;
        }
        self.claims.set(origin, name, records);
        if !did_exist {
            self.link_ancestors(name);
        }
        let changed = self.refresh(name);
        if !self.exists(name) {
            self.unlink_ancestors(name);
        }
        changed
    }

    fn exists(&self, name: NameRef<'_>) -> bool {
        !self.claims.to(name).is_empty() || self.child_counts.contains_key(name.bytes())
    }

    fn link_ancestors(&mut self, name: NameRef<'_>) {
        for ancestor in name.suffixes().skip(1) {
            let did_exist = self.exists(ancestor);
            *self.child_counts.entry(ancestor.into()).or_default() += 1;
            if did_exist {
                return;
            }
            self.refresh(ancestor);
        }
    }

    fn unlink_ancestors(&mut self, name: NameRef<'_>) {
        for ancestor in name.suffixes().skip(1) {
            match self.child_counts.get_mut(ancestor.bytes()) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.child_counts.remove(ancestor.bytes()),
            }
            if self.exists(ancestor) {
                return;
            }
            self.refresh(ancestor);
        }
    }

    /// Brings the snapshot in line with the claims to `name`.
    fn refresh(&mut self, name: NameRef<'_>) -> bool {
        if !self.exists(name) {
            return self.snapshot.set(name, None, Serial::AsWritten);
        }
        let claims = self.claims.to(name);
        let merged = merge(name, claims);
        for loser in merged.losers {
            tracing::warn!(
                "{name} is claimed twice, and a CNAME must stand alone: the records from \
                 {loser} are not served; remove one of the claims"
            );
        }
        let serial = match claims.iter().find(|claim| claim.1.has(Type::SOA)) {
            Some((origin, _)) if origin.kind == OriginKind::Zone => Serial::Live,
            _ if self.overrides_serials => Serial::Live,
            _ => Serial::AsWritten,
        };
        self.snapshot.set(name, Some(merged.records), serial)
    }
}

fn find<'r>(sorted: &'r [Records], name: NameRef<'_>) -> Option<&'r Records> {
    let index = sorted.binary_search_by(|records| records.name().cmp(&name));
    index.ok().map(|index| &sorted[index])
}
