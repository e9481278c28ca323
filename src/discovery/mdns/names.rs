//! Turns the addresses that mDNS has found, and what it has skipped, into changes for
//! the registry. Each `api.internal` name is an origin of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;

use super::cache::Candidate;
use super::service::service_name;
use super::skipped::Skipped;
use crate::config::Zones;
use crate::record::{Cause, Change, ChangeSet, Fault, Name, Origin, RecordsBuilder, Subject};
use crate::snapshot::Snapshot;
use crate::wire::NameBuf;

/// What has been published for each name, so that only differences are sent.
pub struct AnnouncedNames {
    zones: Zones,
    published: BTreeMap<Name, Announcement>,
    fault_limit: FaultLimit,
    /// Counts each fault when it is first published.
    rejected: Counter,
}

/// What one origin gives.
#[derive(Default, PartialEq)]
struct Announcement {
    addresses: BTreeSet<IpAddr>,
    faults: Vec<Fault>,
}

impl AnnouncedNames {
    pub fn new(zones: Zones, rejected: Counter, now: Instant) -> Self {
        Self {
            zones,
            published: BTreeMap::new(),
            fault_limit: FaultLimit::new(now),
            rejected,
        }
    }

    /// Takes all that mDNS knows now, and returns what differs from the last call.
    /// `snapshot` shows which names other sources have.
    pub fn update(
        &mut self,
        candidates: BTreeSet<Candidate>,
        skipped: Vec<Skipped>,
        snapshot: &Snapshot,
        now: Instant,
    ) -> ChangeSet {
        let mut wanted = self.announcements(candidates, skipped, snapshot);
        self.hold_back_new_faults(&mut wanted, now);

        let mut changes = ChangeSet::new();
        for name in self.published.keys() {
            if !wanted.contains_key(name) {
                changes.push(Change::withdrawal(origin(name)));
            }
        }
        for (name, announcement) in &wanted {
            if self.published.get(name) != Some(announcement) {
                changes.push(announcement.to_change(name, self.zones.ttl));
            }
        }
        self.published = wanted;
        changes
    }

    fn announcements(
        &self,
        candidates: BTreeSet<Candidate>,
        skipped: Vec<Skipped>,
        snapshot: &Snapshot,
    ) -> BTreeMap<Name, Announcement> {
        let mut by_name: BTreeMap<Name, Announcement> = BTreeMap::new();
        for Candidate { name, address, .. } in candidates {
            by_name.entry(name).or_default().addresses.insert(address);
        }

        for (name, announcement) in &mut by_name {
            if let Some(cause) = self.reason_to_refuse(name, snapshot) {
                announcement.addresses.clear();
                announcement.faults.push(Fault::about(name.clone(), cause));
            }
        }

        for reason in skipped {
            let owner = reason.name().cloned().unwrap_or_else(service_name);
            let announcement = by_name.entry(owner).or_default();
            let mut fault = Fault::new(cause_of(&reason));
            // A name that is left with no address is one that `explain` has to account for.
            if announcement.addresses.is_empty() {
                fault.name = reason.name().cloned();
            }
            if !announcement.faults.contains(&fault) {
                announcement.faults.push(fault);
            }
        }
        by_name
    }

    /// Anyone on the link can announce, so mDNS never displaces another source's names.
    fn reason_to_refuse(&self, name: &Name, snapshot: &Snapshot) -> Option<Cause> {
        if self.zones.is_in_cluster_domain(name.as_ref()) {
            return Some(Cause::InClusterDomain);
        }
        if is_below_wildcard(snapshot, name) {
            return Some(cause_of(&Skipped::BelowWildcard { name: name.clone() }));
        }
        None
    }

    /// Each new fault is a line in the log, which a neighbour must not be able to flood.
    /// A fault that is held back is published by a later call, if it lasts.
    fn hold_back_new_faults(&mut self, wanted: &mut BTreeMap<Name, Announcement>, now: Instant) {
        for (name, announcement) in wanted.iter_mut() {
            let published = self.published.get(name);
            announcement.faults.retain(|fault| {
                if published.is_some_and(|published| published.faults.contains(fault)) {
                    return true;
                }
                let is_admitted = self.fault_limit.admit(now);
                self.rejected.inc_by(is_admitted.into());
                is_admitted
            });
        }
        wanted.retain(|_, announcement| *announcement != Announcement::default());
    }
}

impl Announcement {
    fn to_change(&self, name: &Name, ttl: u32) -> Change {
        let mut change = Change::withdrawal(origin(name));
        change.faults = self.faults.clone();
        if !self.addresses.is_empty() {
            let mut records = RecordsBuilder::default();
            for address in &self.addresses {
                records.add_address(ttl, *address);
            }
            change.records.push(records.build(name.as_ref()));
        }
        change
    }
}

/// Admits [`NEW_FAULTS_IN_PERIOD`] new faults in each [`FAULT_PERIOD`].
struct FaultLimit {
    period_ends_at: Instant,
    admitted: usize,
}

impl FaultLimit {
    fn new(now: Instant) -> Self {
        Self {
            period_ends_at: now + FAULT_PERIOD,
            admitted: 0,
        }
    }

    fn admit(&mut self, now: Instant) -> bool {
        if now >= self.period_ends_at {
            *self = Self::new(now);
        }
        if self.admitted == NEW_FAULTS_IN_PERIOD {
            return false;
        }
        self.admitted += 1;
        true
    }
}

fn origin(name: &Name) -> Origin {
    Origin::new(Subject::Mdns(name.clone()))
}

fn cause_of(reason: &Skipped) -> Cause {
    Cause::SkippedValue(reason.to_string().into())
}

/// A new name takes itself, and the names beside its parents, away from a wildcard.
fn is_below_wildcard(snapshot: &Snapshot, name: &Name) -> bool {
    let parents = name.as_ref().suffixes().skip(1);
    parents
        .filter_map(|parent| NameBuf::child(b"*", parent))
        .any(|wildcard| snapshot.get(wildcard.as_ref()).is_some())
}

pub const NEW_FAULTS_IN_PERIOD: usize = 8;
pub const FAULT_PERIOD: Duration = Duration::from_secs(10);
