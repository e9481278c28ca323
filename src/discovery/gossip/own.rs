//! Makes this member's shares from the names that its other sources publish.

use std::collections::BTreeMap;

use tokio::sync::watch;

use super::sharing::{MAX_NAMES, MAX_SHARE_LEN, shareable};
use super::table::Part;
use crate::config::Zones;
use crate::encoding::v1;
use crate::record::{Change, Origin, Records};
use crate::registry::{Delta, RegistryBuilder, StoredChange};

/// This member's shares. A part is absent until all of its sources have listed.
pub type OwnShares = BTreeMap<Part, OwnShare>;

/// One part of what this member shares.
pub struct OwnShare {
    /// The names, as changes in version 1. Every member reads every share, and
    /// members of the first release read no other version.
    pub content: Vec<u8>,
    pub name_count: usize,
    /// The origins that have more names than there was room for.
    pub cut_short: Vec<Origin>,
}

/// Follows the registry, and holds the names that may be shared.
struct Collector {
    zones: Zones,
    names: BTreeMap<Origin, Vec<Records>>,
    listed_parts: Vec<Part>,
}

/// Keeps the returned shares up to date with what the registry publishes.
pub fn observe(registry: &mut RegistryBuilder, zones: Zones) -> watch::Receiver<OwnShares> {
    let (sender, receiver) = watch::channel(OwnShares::new());
    let mut collector = Collector {
        zones,
        names: BTreeMap::new(),
        listed_parts: Vec::new(),
    };
    registry.observe(move |delta| {
        if collector.handle(delta) {
            sender.send_replace(collector.shares());
        }
    });
    receiver
}

impl Collector {
    /// Returns whether the shares may have changed.
    fn handle(&mut self, delta: &Delta<'_>) -> bool {
        let mut listed_parts = Part::KNOWN.to_vec();
        listed_parts.retain(|part| part.rank().is_some_and(|rank| delta.has_listed(rank)));
        let mut has_changed = listed_parts != self.listed_parts;
        self.listed_parts = listed_parts;

        for change in delta.changes {
            // What came from another member or from a feeder is theirs to share.
            if change.origin.via.is_direct() && Part::of(&change.origin).is_some() {
                self.replace(change);
                has_changed = true;
            }
        }
        has_changed
    }

    fn replace(&mut self, change: &StoredChange) {
        let all = change.records.iter();
        let names: Vec<Records> = all.filter_map(|one| shareable(&self.zones, one)).collect();
        if names.is_empty() {
            self.names.remove(&*change.origin);
        } else {
            self.names.insert(Origin::clone(&change.origin), names);
        }
    }

    fn shares(&self) -> OwnShares {
        let mut shares = OwnShares::new();
        let mut names_left = MAX_NAMES;
        for &part in &self.listed_parts {
            let share = self.share(part, names_left);
            names_left -= share.name_count;
            shares.insert(part, share);
        }
        shares
    }

    fn share(&self, part: Part, max_names: usize) -> OwnShare {
        let mut share = OwnShare {
            content: v1::changes::encode([]),
            name_count: 0,
            cut_short: Vec::new(),
        };
        for (origin, names) in &self.names {
            if Part::of(origin) == Some(part) {
                let room = max_names - share.name_count;
                let added = share.add(origin, &names[..names.len().min(room)]);
                if added < names.len() {
                    share.cut_short.push(origin.clone());
                }
            }
        }
        share
    }
}

impl OwnShare {
    /// Adds all of `names`, or none if their bytes do not fit. Returns how many it added.
    fn add(&mut self, origin: &Origin, names: &[Records]) -> usize {
        if names.is_empty() {
            return 0;
        }
        let change = Change::new(origin.clone(), names.to_vec());
        let len_before = self.content.len();
        v1::changes::append(change.borrowed(), &mut self.content);
        if self.content.len() > MAX_SHARE_LEN {
            self.content.truncate(len_before);
            return 0;
        }
        self.name_count += names.len();
        names.len()
    }
}
