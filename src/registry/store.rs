//! Keeps each origin's claims and faults, and the snapshot that follows from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::claims::Claims;
use super::current_faults::CurrentFaults;
use super::faults::OriginFault;
use super::merge::merge;
use crate::record::{
    Cause, Change, ChangeRef, ChangeSet, Client, Fault, Name, Origin, Records, Source,
};
use crate::snapshot::{Serial, Snapshot};
use crate::wire::{NameRef, Type};

/// All that the sources have said. It does no I/O and starts no task.
///
/// Changes are staged, and then committed together. The snapshot is fit to
/// publish only after a commit.
#[derive(Default)]
pub struct Store {
    pub snapshot: Snapshot,
    /// Whether every zone gets the live serial, whatever its SOA says.
    overrides_serials: bool,
    /// Every origin that has records, faults or clients.
    origins: HashMap<Arc<Origin>, Entry>,
    claims: Claims,
    /// How many names lie right below each name. A name exists while it is
    /// claimed or has such children (RFC 8020).
    child_counts: HashMap<Name, usize>,
    faults: CurrentFaults,
    /// Staged names with several claims. Each is merged once, by the commit.
    unmerged: HashSet<Name>,
    staged: Committed,
}

struct Entry {
    source: Source,
    /// Sorted by name.
    records: Arc<[Records]>,
    clients: Arc<[Client]>,
}

/// The last change to an origin, as the store shares it. One with no records,
/// faults or clients is a withdrawal.
#[derive(Clone)]
pub struct StoredChange {
    pub source: Source,
    pub origin: Arc<Origin>,
    /// Sorted by name.
    pub records: Arc<[Records]>,
    /// Those that the source sent. Lost conflicts are not among them, since each
    /// server merges for itself.
    pub faults: Arc<[Fault]>,
    pub clients: Arc<[Client]>,
}

/// An origin that gives a name, or would but for a fault.
pub struct Claimant {
    pub source: Source,
    pub origin: Arc<Origin>,
    /// Whether it has records for the name, though they may have lost a conflict.
    pub has_records: bool,
    /// Its faults that concern the name.
    pub faults: Vec<Fault>,
}

/// What a commit did.
#[derive(Default)]
pub(super) struct Committed {
    pub has_changed_snapshot: bool,
    /// The changes that said something new.
    pub changes: Vec<StoredChange>,
    /// The warnings and errors that were not there before.
    pub new_faults: Vec<OriginFault>,
}

impl Claimant {
    /// A sentence for each of its faults, as `explain` shows them.
    pub fn reasons(&self) -> impl Iterator<Item = String> {
        self.faults.iter().map(|fault| {
            let is_conflict = matches!(fault.cause, Cause::LostConflict(_) | Cause::Outranked(_));
            let gives_name_anyway = self.has_records && !is_conflict;
            if gives_name_anyway {
                fault.describe(&self.origin)
            } else {
                fault.explain(&self.origin)
            }
        })
    }
}

impl StoredChange {
    /// The form that the encoders take.
    pub fn borrowed(&self) -> ChangeRef<'_> {
        ChangeRef {
            origin: &self.origin,
            records: &self.records,
            faults: &self.faults,
            clients: &self.clients,
        }
    }
}

/// Reading.
impl Store {
    /// Every origin, in no particular order.
    pub fn all(&self) -> impl Iterator<Item = StoredChange> {
        self.origins.iter().map(|(origin, entry)| StoredChange {
            source: entry.source,
            origin: Arc::clone(origin),
            records: Arc::clone(&entry.records),
            faults: self.faults.lock().sent_with(origin),
            clients: Arc::clone(&entry.clients),
        })
    }

    /// The warnings and errors that there are now.
    pub fn faults(&self) -> Vec<OriginFault> {
        self.faults.list()
    }

    /// The origins behind `name`, the one of the highest precedence first.
    pub fn claims_to(&self, name: NameRef<'_>) -> Vec<Claimant> {
        let mut faults_of: BTreeMap<Arc<Origin>, Vec<Fault>> = BTreeMap::new();
        for claim in self.claims.to(name) {
            faults_of.insert(Arc::clone(claim.origin), Vec::new());
        }
        for found in self.faults.lock().about(name) {
            faults_of.entry(found.origin).or_default().push(found.fault);
        }

        let claimant = |(origin, faults)| {
            let entry = self.origins.get(&origin)?;
            Some(Claimant {
                source: entry.source,
                origin,
                has_records: find(&entry.records, name).is_some(),
                faults,
            })
        };
        faults_of.into_iter().filter_map(claimant).collect()
    }
}

/// Writing.
impl Store {
    pub(super) fn new(faults: CurrentFaults, overrides_serials: bool) -> Self {
        Self {
            faults,
            overrides_serials,
            ..Self::default()
        }
    }

    /// Like [`Self::apply_from`], where it does not matter which source speaks.
    pub fn apply(&mut self, changes: ChangeSet) -> bool {
        self.apply_from(Source::named("unnamed"), changes)
    }

    /// Stages and commits `changes`. Returns whether the snapshot changed.
    pub fn apply_from(&mut self, source: Source, changes: ChangeSet) -> bool {
        self.stage(source, changes);
        self.commit().has_changed_snapshot
    }

    /// Adds a withdrawal for each origin of `source` that `changes` leaves out.
    pub(super) fn withdraw_others(&self, source: Source, changes: &mut ChangeSet) {
        let mut gone: HashSet<&Origin> = self
            .origins
            .iter()
            .filter(|(_, entry)| entry.source == source)
            .map(|(origin, _)| &**origin)
            .collect();
        for change in changes.iter() {
            gone.remove(&change.origin);
        }
        changes.extend(gone.into_iter().cloned().map(Change::withdrawal));
    }

    /// Returns whether any of `changes` said something new.
    pub(super) fn stage(&mut self, source: Source, changes: ChangeSet) -> bool {
        let count_before = self.staged.changes.len();
        // Growing step by step would copy a whole listing, and raise the peak of memory.
        self.staged.changes.reserve(changes.len());
        self.origins
            .reserve(changes.len().saturating_sub(self.origins.len()));
        for change in changes {
            self.replace(source, change);
        }
        self.staged.changes.len() > count_before
    }

    /// Brings the snapshot in line with all that has been staged.
    pub(super) fn commit(&mut self) -> Committed {
        for name in std::mem::take(&mut self.unmerged) {
            self.merge_into_snapshot(name.as_ref());
        }
        self.snapshot.settle();
        std::mem::take(&mut self.staged)
    }

    fn replace(&mut self, source: Source, change: Change) {
        let mut records = change.records;
        records.sort_unstable_by(|a, b| a.name().cmp(&b.name()));

        let known = self.origins.get_key_value(&change.origin);
        let origin = match known {
            Some((origin, _)) => Arc::clone(origin),
            None => Arc::new(change.origin),
        };
        let old_records = known.map_or_else(Arc::default, |(_, old)| Arc::clone(&old.records));
        let mut clients = known.map_or_else(Arc::default, |(_, old)| Arc::clone(&old.clients));
        let mut faults = self.faults.lock().sent_with(&origin);
        if *old_records == *records && *faults == *change.faults && *clients == *change.clients {
            return;
        }
        if *faults != *change.faults {
            faults = change.faults.into();
            let new = self
                .faults
                .lock()
                .set_sent(source, &origin, Arc::clone(&faults));
            self.staged.new_faults.extend(new);
        }

        for new in &mut records {
            match find(&old_records, new.name()) {
                // Keep the copy that the snapshot shares, and let the new one go.
                Some(old) if old == new => *new = old.clone(),
                _ => self.add_claim(&origin, new),
            }
        }
        for old in old_records.iter() {
            if find(&records, old.name()).is_none() {
                self.remove_claim(&origin, old.name());
            }
        }

        if *clients != *change.clients {
            self.snapshot.replace_clients(&clients, &change.clients);
            self.staged.has_changed_snapshot = true;
            clients = share(change.clients);
        }

        let records = share(records);
        if records.is_empty() && faults.is_empty() && clients.is_empty() {
            self.origins.remove(&origin);
        } else {
            let entry = Entry {
                source,
                records: Arc::clone(&records),
                clients: Arc::clone(&clients),
            };
            self.origins.insert(Arc::clone(&origin), entry);
        }
        self.staged.changes.push(StoredChange {
            source,
            origin,
            records,
            faults,
            clients,
        });
    }

    fn add_claim(&mut self, origin: &Arc<Origin>, records: &Records) {
        let name = records.name();
        if !self.exists(name) {
            self.link_ancestors(name);
        }
        self.claims.insert(Arc::clone(origin), records.clone());
        self.refresh(name);
    }

    fn remove_claim(&mut self, origin: &Origin, name: NameRef<'_>) {
        self.claims.remove(origin, name);
        self.refresh(name);
        if !self.exists(name) {
            self.unlink_ancestors(name);
        }
    }

    fn exists(&self, name: NameRef<'_>) -> bool {
        self.claims.count(name) > 0 || self.child_counts.contains_key(name.bytes())
    }

    /// Makes the names above a new `name` exist.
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

    /// Removes the names that existed only because `name` lay below them.
    fn unlink_ancestors(&mut self, name: NameRef<'_>) {
        for ancestor in name.suffixes().skip(1) {
            match self.child_counts.get_mut(ancestor.bytes()) {
                Some(count) if *count > 1 => *count -= 1,
                _ => {
                    self.child_counts.remove(ancestor.bytes());
                }
            }
            if self.exists(ancestor) {
                return;
            }
            self.refresh(ancestor);
        }
    }

    /// Has the snapshot follow the claims to `name`: at once if that is cheap, and
    /// else at the commit, since merging takes time for each claim.
    fn refresh(&mut self, name: NameRef<'_>) {
        if self.unmerged.contains(name.bytes()) {
            return;
        }
        // A name that has just lost its last rival waits too. The rival may be back
        // before the commit, and then its fault is not new.
        if self.claims.count(name) > 1 || self.faults.lock().has_losses(name) {
            self.unmerged.insert(name.into());
        } else {
            self.merge_into_snapshot(name);
        }
    }

    fn merge_into_snapshot(&mut self, name: NameRef<'_>) {
        let claims = self.claims.to(name);
        let merged = merge(name, &claims);

        let losses = merged.losers.into_iter().filter_map(|loser| {
            Some(OriginFault {
                source: self.origins.get(&loser.origin)?.source,
                origin: loser.origin,
                fault: Fault::about(name.into(), loser.cause),
            })
        });
        let losses = losses.collect();
        let new = self.faults.lock().set_losses(name, losses);
        self.staged.new_faults.extend(new);

        let soa = claims.iter().find(|claim| claim.records.has(Type::SOA));
        let has_written_serial = soa.is_some_and(|claim| claim.origin.has_written_serial());
        let serial = if has_written_serial && !self.overrides_serials {
            Serial::AsWritten
        } else {
            Serial::Live
        };
        let records = self.exists(name).then_some(merged.records);
        self.staged.has_changed_snapshot |= self.snapshot.set(name, records, serial);
    }
}

/// An empty list, such as the records of each pod, takes no allocation.
fn share<T>(items: Vec<T>) -> Arc<[T]> {
    if items.is_empty() {
        Arc::default()
    } else {
        items.into()
    }
}

fn find<'r>(sorted: &'r [Records], name: NameRef<'_>) -> Option<&'r Records> {
    let index = sorted.binary_search_by(|records| records.name().cmp(&name));
    sorted.get(index.ok()?)
}
