//! Turns other members' shares into changes for the registry.

use std::collections::BTreeMap;

use super::own::{MAX_NAMES, shareable};
use super::table::{Share, ShareId, Version};
use crate::config::Config;
use crate::encoding::decode;
use crate::metrics::Refusals;
use crate::record::{Change, ChangeSet, MemberName, Origin, Rank, Via};

pub struct Served {
    current: BTreeMap<ShareId, (Version, Vec<Origin>)>,
    /// From the state file. Each stands until its member is heard of, or the grace ends.
    saved: ChangeSet,
}

impl Served {
    pub fn new(saved: ChangeSet) -> Self {
        let current = BTreeMap::new();
        Self { current, saved }
    }

    /// The saved names that still stand.
    pub fn saved(&self) -> impl Iterator<Item = Change> {
        self.saved.iter().cloned()
    }

    /// Withdraws those of each member that `is_settled` accepts.
    pub fn settle_saved(&mut self, is_settled: impl Fn(&str) -> bool) -> ChangeSet {
        let is_due = |change: &mut Change| {
            let member = change.origin.via.member.as_ref();
            member.is_none_or(|member| is_settled(member.as_str()))
        };
        self.saved
            .extract_if(.., is_due)
            .map(|change| Change::withdrawal(change.origin))
            .collect()
    }

    /// The changes after which `shares`, and no others, are served.
    pub fn update<'s>(
        &mut self,
        shares: impl Iterator<Item = (&'s ShareId, &'s Share)>,
        config: &Config,
        refusals: &Refusals,
    ) -> ChangeSet {
        let (mut old, mut changes) = (std::mem::take(&mut self.current), BTreeMap::new());
        for (id, share) in shares {
            if old
                .get(id)
                .is_some_and(|(version, _)| *version == share.version)
            {
                self.current.extend(old.remove_entry(id));
                continue;
            }
            let accepted = accept(id, share, config, refusals);
            let origins = accepted
                .iter()
                .map(|change| change.origin.clone())
                .collect();
            self.current.insert(id.clone(), (share.version, origins));
            changes.extend(
                accepted
                    .into_iter()
                    .map(|change| (change.origin, change.records)),
            );
        }
        for origin in old.into_values().flat_map(|(_, origins)| origins) {
            changes.entry(origin).or_default();
        }
        changes
            .into_iter()
            .map(|(origin, records)| Change::new(origin, records))
            .collect()
    }
}

/// A name keeps its rank, so that what several members say of it is united.
fn accept(id: &ShareId, share: &Share, config: &Config, refusals: &Refusals) -> ChangeSet {
    let member = &id.member;
    let mut changes = decode(&share.content).unwrap_or_else(|error| {
        refusals.note(format_args!(
            "the names of the member {member} cannot be read: {error}"
        ));
        ChangeSet::new()
    });
    changes.retain(|change| {
        matches!(
            change.origin.rank(),
            Rank::File | Rank::Label | Rank::Annotation
        )
    });
    let mut names_left = MAX_NAMES;
    let via = Via {
        member: Some(MemberName::from(&**member)),
        hops: 0,
    };
    for Change {
        origin,
        records: names,
        faults,
    } in &mut changes
    {
        origin.via = via.clone();
        faults.clear();
        names.retain(|records| {
            let (name, is_inside) = (records.name(), config.is_in_further_zone(records.name()));
            if !is_inside {
                refusals.note(format_args!(
                    "{origin}: {name} is outside every zone; add a --zone that holds it"
                ));
            }
            is_inside
        });
        *names = names
            .iter()
            .filter_map(|records| shareable(config, records))
            .collect();
        if names.len() > names_left {
            refusals.note(format_args!(
                "the member {member} shares more than {MAX_NAMES} names; the rest are skipped"
            ));
            names.truncate(names_left);
        }
        names_left -= names.len();
    }
    changes
}
