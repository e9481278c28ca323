//! Turns the shares in the table into changes for the registry.

use std::collections::{BTreeMap, BTreeSet};

use super::own::OwnShares;
use super::sharing::{MAX_NAMES, shareable};
use super::table::{Part, ShareId, ShareTable, ShareVersion};
use crate::config::Zones;
use crate::encoding::{DecodeError, versioned};
use crate::record::{Cause, Change, ChangeSet, Fault, Origin, Rank, Subject, Via};

/// What gossip has told the registry so far.
pub struct Served {
    zones: Zones,
    shares: BTreeMap<ShareId, ServedShare>,
    /// Origins from the state file. Each stands until its member is heard of, or the
    /// grace ends.
    saved: ChangeSet,
    /// This member's own origins that have a fault because they are not shared whole.
    cut_short: BTreeSet<Origin>,
    has_listed: bool,
}

struct ServedShare {
    version: ShareVersion,
    origins: Vec<Origin>,
}

/// Why some names in a share are not served, or some of this member's are not shared.
#[derive(Debug, thiserror::Error)]
enum ShareFault {
    #[error("its names cannot be read: {0}")]
    Unreadable(DecodeError),
    #[error("the member shares more than {MAX_NAMES} names; the rest are skipped")]
    TooManyNames,
    #[error(
        "not all of its names are shared, as a member may share {MAX_NAMES} in 1 MiB; use \
         --follow for more"
    )]
    CutShort,
}

/// The changes of one update. A later change to an origin replaces an earlier one.
#[derive(Default)]
struct Pending(BTreeMap<Origin, Change>);

impl Served {
    /// `saved` has the other members' names from the state file.
    pub fn new(zones: Zones, saved: ChangeSet) -> Self {
        Self {
            zones,
            shares: BTreeMap::new(),
            saved,
            cut_short: BTreeSet::new(),
            has_listed: false,
        }
    }

    /// The changes after which the registry has what `table` says, or nothing if it has
    /// that already. The saved names of each member that `is_settled` accepts are withdrawn.
    pub fn update(
        &mut self,
        table: &ShareTable,
        own_name: &str,
        own_shares: &OwnShares,
        is_settled: impl Fn(&str) -> bool,
    ) -> Option<ChangeSet> {
        let mut pending = Pending::default();
        self.settle_saved(is_settled, &mut pending);
        self.update_shares(table, own_name, own_shares, &mut pending);
        self.update_own_faults(own_name, own_shares, &mut pending);

        // The registry waits for the first listing, even if that is empty.
        let is_first_listing = !self.has_listed;
        self.has_listed = true;
        let changes: ChangeSet = pending.0.into_values().collect();
        (is_first_listing || !changes.is_empty()).then_some(changes)
    }

    fn settle_saved(&mut self, is_settled: impl Fn(&str) -> bool, pending: &mut Pending) {
        let is_due = |change: &mut Change| {
            let member = change.origin.via.member.as_ref();
            member.is_none_or(|member| is_settled(member.as_str()))
        };
        for change in self.saved.extract_if(.., is_due) {
            pending.withdraw(change.origin);
        }

        // The first listing withdraws whatever it leaves out.
        if !self.has_listed {
            for change in &self.saved {
                pending.set(change.clone());
            }
        }
    }

    fn update_shares(
        &mut self,
        table: &ShareTable,
        own_name: &str,
        own_shares: &OwnShares,
        pending: &mut Pending,
    ) {
        let mut outdated = std::mem::take(&mut self.shares);
        for (id, share) in table.iter() {
            // After a restart, the group's copy of this member's own share stands in until
            // the sources behind that share have listed.
            let is_served_directly = id.member == own_name && own_shares.contains_key(&id.part);
            if is_served_directly || share.has_lapsed {
                continue;
            }
            let served_version = outdated.get(id).map(|served| served.version);
            if served_version == Some(share.version) {
                self.shares.extend(outdated.remove_entry(id));
                continue;
            }

            let changes = read_share(id, &share.content, &self.zones);
            let served = ServedShare {
                version: share.version,
                origins: changes.iter().map(|change| change.origin.clone()).collect(),
            };
            self.shares.insert(id.clone(), served);
            for change in changes {
                pending.set(change);
            }
        }

        for origin in outdated.into_values().flat_map(|served| served.origins) {
            pending.withdraw(origin);
        }
    }

    fn update_own_faults(&mut self, own_name: &str, own_shares: &OwnShares, pending: &mut Pending) {
        // A change for the origin itself would replace the records that its own source
        // gave. So the fault goes on the origin as others see it, with this member's name.
        let origins = own_shares.values().flat_map(|share| &share.cut_short);
        let cut_short: BTreeSet<Origin> = origins
            .map(|origin| at_member(origin.subject.clone(), own_name))
            .collect();

        for origin in self.cut_short.difference(&cut_short) {
            pending.withdraw(origin.clone());
        }
        for origin in cut_short.difference(&self.cut_short) {
            pending.set(with_fault_alone(origin.clone(), ShareFault::CutShort));
        }
        self.cut_short = cut_short;
    }
}

impl Pending {
    fn set(&mut self, change: Change) {
        self.0.insert(change.origin.clone(), change);
    }

    /// Withdraws `origin`, unless this update has something new for it.
    fn withdraw(&mut self, origin: Origin) {
        if !self.0.contains_key(&origin) {
            self.set(Change::withdrawal(origin));
        }
    }
}

impl From<ShareFault> for Fault {
    fn from(fault: ShareFault) -> Self {
        Self::new(Cause::SkippedValue(fault.to_string().into()))
    }
}

/// The origins in a share, each with the names that may be served, and with faults for
/// the others. An origin keeps its rank, so what several members say of a name is united.
fn read_share(id: &ShareId, content: &[u8], zones: &Zones) -> ChangeSet {
    // A part of a later release is passed on to other members, but not served.
    let Some(rank) = id.part.rank() else {
        return ChangeSet::new();
    };
    let shared = match versioned::read_changes(content) {
        Ok(shared) => shared,
        Err(error) => return vec![unreadable(rank, &id.member, error)],
    };

    let mut accepted = ChangeSet::new();
    let mut names_left = MAX_NAMES;
    for change in shared {
        if Part::of(&change.origin).is_some() {
            let change = accept(change, &id.member, zones, names_left);
            names_left -= change.records.len();
            accepted.push(change);
        }
    }
    accepted
}

fn accept(shared: Change, member: &str, zones: &Zones, max_names: usize) -> Change {
    let mut accepted = Change::withdrawal(at_member(shared.origin.subject, member));
    let mut outside_count = 0;
    for records in &shared.records {
        if zones.is_in_further_zone(records.name()) {
            accepted.records.extend(shareable(zones, records));
            continue;
        }
        outside_count += 1;
        if outside_count <= MAX_NAMED_FAULTS {
            let fault = Fault::about(records.name().into(), Cause::OutsideZones);
            accepted.faults.push(fault);
        }
    }

    if outside_count > MAX_NAMED_FAULTS {
        let more = Cause::More(outside_count - MAX_NAMED_FAULTS);
        accepted.faults.push(Fault::new(more));
    }
    if accepted.records.len() > max_names {
        accepted.records.truncate(max_names);
        accepted.faults.push(ShareFault::TooManyNames.into());
    }
    accepted
}

/// Nothing is known of the origins in such a share, so the fault is on the share itself.
fn unreadable(rank: Rank, member: &str, error: DecodeError) -> Change {
    let subject = Subject::Described {
        rank,
        text: "a share".into(),
    };
    with_fault_alone(at_member(subject, member), ShareFault::Unreadable(error))
}

fn with_fault_alone(origin: Origin, fault: ShareFault) -> Change {
    let mut change = Change::withdrawal(origin);
    change.faults.push(fault.into());
    change
}

fn at_member(subject: Subject, member: &str) -> Origin {
    let via = Via {
        member: Some(member.into()),
        hops: 0,
    };
    Origin { subject, via }
}

/// How many of an origin's names outside the zones get a fault each. The rest are only
/// counted, since each fault is logged, and every member may share the same stray names.
const MAX_NAMED_FAULTS: usize = 3;
