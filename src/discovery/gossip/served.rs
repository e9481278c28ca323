//! Turns other members' shares into changes for the registry.

use std::collections::BTreeMap;

use super::own::{MAX_NAMES, shareable};
use super::table::{Share, ShareId, Version};
use crate::config::Config;
use crate::encoding::decode;
use crate::metrics::Refusals;
use crate::record::{ChangeSet, Origin, OriginKind, Records};
use crate::registry::Held;

pub struct Served {
    current: BTreeMap<ShareId, (Version, Vec<Origin>)>,
    /// From the state file. Each stands until its member is heard of, or the grace ends.
    saved: Vec<Held>,
}

impl Served {
    pub fn new(saved: Vec<Held>) -> Self {
        let current = BTreeMap::new();
        Self { current, saved }
    }

    /// The saved names that still stand.
    pub fn saved(&self) -> impl Iterator<Item = (Origin, Vec<Records>)> {
        (self.saved.iter()).map(|held| (held.origin.clone(), held.names.to_vec()))
    }

    /// Withdraws those of each member that `is_settled` accepts.
    pub fn settle_saved(&mut self, is_settled: impl Fn(&str) -> bool) -> ChangeSet {
        let is_due = |held: &mut Held| {
            held.origin
                .id
                .rsplit_once(AT_MEMBER)
                .is_none_or(|(_, member)| is_settled(member))
        };
        self.saved
            .extract_if(.., is_due)
            .map(|held| (held.origin, Vec::new()))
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
            let origins = accepted.iter().map(|(origin, _)| origin.clone()).collect();
            self.current.insert(id.clone(), (share.version, origins));
            changes.extend(accepted);
        }
        for origin in old.into_values().flat_map(|(_, origins)| origins) {
            changes.entry(origin).or_default();
        }
        changes.into_iter().collect()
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
    changes.retain(|(origin, _)| {
        matches!(
            origin.kind,
            OriginKind::File | OriginKind::Label | OriginKind::Annotation
        )
    });
    let mut names_left = MAX_NAMES;
    for (origin, names) in &mut changes {
        *origin = Origin {
            is_gossiped: true,
            ..Origin::new(origin.kind, format!("{}{AT_MEMBER}{member}", origin.id))
        };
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

const AT_MEMBER: &str = " at the member ";
