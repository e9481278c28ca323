//! What each member shares, and the rule by which two tables become one.
//!
//! A share is replaced whole, only by its owner, under a higher version. So a
//! deletion is just a newer share, and the merge is "the higher version wins",
//! which gives one result in any order and with any repeats.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::encoding::{stable_hash as hash, to_bytes};

#[derive(Default)]
pub struct Table {
    shares: BTreeMap<ShareId, Share>,
    digest: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShareId {
    pub member: String,
    pub part: Part,
}

/// Shared apart, so that a member that restarts while the API server is away
/// updates its files' names and leaves the others standing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Files,
    Labels,
    Annotations,
}

/// The hash settles a tie between a member and its earlier self.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    counter: u64,
    hash: u64,
}

pub struct Share {
    pub version: Version,
    /// An encoded change set.
    pub content: Arc<[u8]>,
    /// For how long the owner had been silent, and when.
    silence: (Duration, Instant),
    /// Its grace has ended. A datagram may be a recording, so only an exchange with
    /// the owner undoes this.
    pub has_lapsed: bool,
}

/// A share on its way to another member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    pub id: ShareId,
    counter: u64,
    silent_for: Duration,
    content: Vec<u8>,
}

impl Share {
    fn new(version: Version, content: &[u8], silent_for: Duration, now: Instant) -> Self {
        Self {
            version,
            content: content.into(),
            silence: (silent_for, now),
            has_lapsed: false,
        }
    }

    pub fn silent_for(&self, now: Instant) -> Duration {
        self.silence
            .0
            .saturating_add(now.saturating_duration_since(self.silence.1))
    }
}

impl Table {
    /// The same for two tables that have the same versions.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ShareId, &Share)> {
        self.shares.iter()
    }

    pub fn versions(&self) -> BTreeMap<ShareId, Version> {
        (self.iter().map(|(id, share)| (id.clone(), share.version))).collect()
    }

    /// The shares that a table with these versions lacks.
    pub fn newer_than(&self, versions: &BTreeMap<ShareId, Version>) -> Vec<ShareId> {
        let newer = self
            .iter()
            .filter(|(id, share)| versions.get(id) < Some(&share.version));
        newer.map(|(id, _)| id.clone()).collect()
    }

    pub fn parcel(&self, id: ShareId, now: Instant) -> Option<Parcel> {
        let share = self.shares.get(&id)?;
        Some(Parcel {
            counter: share.version.counter,
            silent_for: share.silent_for(now),
            content: share.content.to_vec(),
            id,
        })
    }

    pub fn merge(&mut self, parcel: Parcel, now: Instant) -> Result<(), Full> {
        let Parcel {
            id,
            counter,
            silent_for,
            content,
        } = parcel;
        let version = Version {
            counter,
            hash: hash(&content),
        };
        match self.shares.get(&id) {
            None if self.is_full_for(&id) => return Err(Full),
            None if silent_for >= MEMORY => return Ok(()),
            Some(known) if known.version >= version => return Ok(()),
            _ => {}
        }
        self.replace(id, Some(Share::new(version, &content, silent_for, now)));
        Ok(())
    }

    /// Makes `content` the newest version of one's own share. Call it again after
    /// each merge, which may bring in what an earlier self said.
    pub fn assert_own(&mut self, id: ShareId, content: &[u8], is_empty: bool, now: Instant) {
        let counter = match self.shares.get(&id) {
            None if is_empty => return,
            None => 1,
            Some(known) if *known.content == *content => return,
            Some(known) => known.version.counter.saturating_add(1),
        };
        let version = Version {
            counter,
            hash: hash(content),
        };
        self.replace(id, Some(Share::new(version, content, Duration::ZERO, now)));
    }

    /// `member` has just been spoken to.
    pub fn confirm(&mut self, member: &str, now: Instant) {
        for (_, share) in self.shares.iter_mut().filter(|(id, _)| id.member == member) {
            (share.silence, share.has_lapsed) = ((Duration::ZERO, now), false);
        }
    }

    pub fn knows(&self, member: &str) -> bool {
        self.shares.keys().any(|id| id.member == member)
    }

    /// Notes who is alive, and forgets those who have long been silent.
    pub fn age(&mut self, is_alive: impl Fn(&str) -> bool, grace: Duration, now: Instant) {
        let mut forgotten = Vec::new();
        for (id, share) in &mut self.shares {
            let is_alive = is_alive(&id.member);
            share.has_lapsed |= grace
                < if is_alive {
                    share.silence.0
                } else {
                    share.silent_for(now)
                };
            if is_alive && !share.has_lapsed {
                share.silence = (Duration::ZERO, now);
            } else if share.silent_for(now) >= MEMORY {
                forgotten.push(id.clone());
            }
        }
        forgotten.into_iter().for_each(|id| self.replace(id, None));
    }

    fn is_full_for(&self, id: &ShareId) -> bool {
        let count = || {
            let mut members: Vec<&str> = self.shares.keys().map(|id| &*id.member).collect();
            members.dedup();
            members
                .iter()
                .filter(|member| **member != id.member)
                .count()
        };
        self.shares.len() >= MAX_MEMBERS && count() >= MAX_MEMBERS
    }

    fn replace(&mut self, id: ShareId, new: Option<Share>) {
        for share in self.shares.remove(&id).iter().chain(&new) {
            self.digest ^= hash(&to_bytes(&(&id, share.version)));
        }
        self.shares.extend(new.map(|share| (id, share)));
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Full;

pub const MAX_MEMBERS: usize = 10_000;
/// A share outlasts its names, so that a straggler's older one cannot take its place.
const MEMORY: Duration = Duration::from_hours(48);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn id(member: usize) -> ShareId {
        let (member, part) = (member.to_string(), Part::Files);
        ShareId { member, part }
    }

    fn parcels(from: &Table, to: &Table, now: Instant) -> Vec<Parcel> {
        let ids = from.newer_than(&to.versions()).into_iter();
        ids.filter_map(|id| from.parcel(id, now)).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        /// Members change, restart and exchange, and old parcels turn up again.
        #[test]
        fn tables_never_go_back_and_end_with_what_each_owner_has(
            steps in prop::collection::vec((0..4u8, 0..3usize, 0..3usize, any::<u8>()), 0..60),
        ) {
            let (now, mut recorded) = (Instant::now(), Vec::<Parcel>::new());
            let (mut tables, mut own): ([Table; 3], [u8; 3]) = Default::default();
            let rounds = (0..3).flat_map(|_| (0..9).map(|pair| (2, pair / 3, pair % 3, 0)));
            for (action, member, other, value) in steps.into_iter().chain(rounds) {
                let before = tables[member].versions();
                let arriving = match action {
                    0 | 1 => Vec::new(),
                    2 => parcels(&tables[other], &tables[member], now),
                    _ => recorded.iter().step_by(usize::from(value) % 4 + 1).cloned().collect(),
                };
                if action < 2 {
                    own[member] = value % 4;
                }
                if action == 1 {
                    tables[member] = Table::default();
                }
                for parcel in arriving {
                    tables[member].merge(parcel.clone(), now).unwrap();
                    recorded.extend((action == 2).then_some(parcel));
                }
                tables[member].assert_own(id(member), &[own[member]], false, now);
                let after = tables[member].versions();
                prop_assert!(action == 1 || before.iter().all(|(id, old)| after[id] >= *old));
            }
            for table in &tables {
                let contents = Vec::from_iter(table.iter().map(|(_, share)| share.content[0]));
                prop_assert_eq!(contents, own);
                prop_assert_eq!(table.digest(), tables[0].digest());
            }
        }
    }

    #[test]
    fn a_lapsed_share_comes_back_only_by_an_exchange() {
        let (mut table, now, grace) = (Table::default(), Instant::now(), Duration::from_secs(9));
        table.assert_own(id(0), b"names", false, now);
        let age = |table: &mut Table, is_alive: bool, graces: u32| {
            table.age(|_| is_alive, grace, now + grace * graces);
            table.iter().all(|(_, share)| share.has_lapsed)
        };
        let lapses = [(false, 1), (false, 2), (true, 3)]
            .map(|(is_alive, time)| age(&mut table, is_alive, time));
        assert_eq!(lapses, [false, true, true]);
        table.confirm("0", now + grace * 3);
        assert!(!age(&mut table, true, 9));
    }

    #[test]
    fn the_silent_are_forgotten_and_members_are_limited() {
        let (mut table, now) = (Table::default(), Instant::now());
        let parcel = |id: ShareId, silent_for: Duration| Parcel {
            id,
            counter: 1,
            silent_for,
            content: vec![],
        };
        for member in 0..MAX_MEMBERS {
            table
                .merge(parcel(id(member), Duration::ZERO), now)
                .unwrap();
        }
        assert_eq!(
            table.merge(parcel(id(MAX_MEMBERS), Duration::ZERO), now),
            Err(Full)
        );
        let second_part = ShareId {
            part: Part::Labels,
            ..id(0)
        };
        assert_eq!(
            table.merge(parcel(second_part, Duration::ZERO), now),
            Ok(())
        );
        table.age(|member| member == "7", Duration::ZERO, now + MEMORY);
        table.merge(parcel(id(8), MEMORY), now).unwrap();
        assert_eq!(Vec::from_iter(table.versions().into_keys()), [id(7)]);
    }
}
