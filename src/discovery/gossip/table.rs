//! What each member shares, and the rule by which two tables become one.
//!
//! A share is replaced whole, only by its owner, under a higher version. So a deletion
//! is just a newer share, and the merge is "the higher version wins", which gives one
//! result in any order and with any repeats.
//!
//! Members send each other the types here that derive `Serialize`, so the fields of
//! those can never change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::encoding::positional::to_bytes;
use crate::encoding::stable_hash;
use crate::record::{Origin, Rank};

/// The newest share that is known of each part of each member.
#[derive(Default)]
pub struct ShareTable {
    shares: BTreeMap<ShareId, Share>,
    digest: u64,
}

/// Whose share it is, and which of theirs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShareId {
    pub member: String,
    pub part: Part,
}

/// A member's names of one rank. Each part is a share of its own, so that a member that
/// restarts while the API server is away updates its files' names and leaves the others
/// standing. It is a number and not an enum, so that a later release's can be passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part(pub(super) u8);

/// Orders the shares that have one id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShareVersion {
    counter: u64,
    /// That of the content. It settles a tie between a member and its earlier self.
    hash: u64,
}

/// One part of one member's names.
pub struct Share {
    pub version: ShareVersion,
    /// The names, as encoded changes. The table never looks inside.
    pub content: Arc<[u8]>,
    /// Its owner has been silent for longer than the grace. A datagram may be a
    /// recording, so only an exchange with the owner undoes this.
    pub has_lapsed: bool,
    silence: Silence,
}

/// For how long a share's owner had been silent, and when that was so. An `Instant`
/// alone could not reach back to before this machine started.
#[derive(Clone, Copy)]
struct Silence {
    length: Duration,
    measured: Instant,
}

/// A share on its way to another member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    pub id: ShareId,
    counter: u64,
    silent_for: Duration,
    content: Vec<u8>,
}

/// The table has no room for another member's shares.
#[derive(Debug, PartialEq, Eq)]
pub struct TableFull;

impl ShareTable {
    /// The same for two tables that have the same versions.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ShareId, &Share)> {
        self.shares.iter()
    }

    pub fn contains(&self, id: &ShareId) -> bool {
        self.shares.contains_key(id)
    }

    /// The parts that `member` has shares of.
    pub fn parts_of(&self, member: &str) -> impl Iterator<Item = Part> {
        let ids = self.shares.keys().filter(move |id| id.member == member);
        ids.map(|id| id.part)
    }

    /// Whether `member` has any share.
    pub fn knows(&self, member: &str) -> bool {
        self.parts_of(member).next().is_some()
    }

    /// The version of every share.
    pub fn versions(&self) -> BTreeMap<ShareId, ShareVersion> {
        let shares = self.iter();
        shares
            .map(|(id, share)| (id.clone(), share.version))
            .collect()
    }

    /// The shares that a table with these versions lacks.
    pub fn newer_than(&self, versions: &BTreeMap<ShareId, ShareVersion>) -> Vec<ShareId> {
        let mut newer = Vec::new();
        for (id, share) in self.iter() {
            if versions.get(id).is_none_or(|other| *other < share.version) {
                newer.push(id.clone());
            }
        }
        newer
    }

    /// A share in the form in which it is sent.
    pub fn parcel(&self, id: ShareId, now: Instant) -> Option<Parcel> {
        let share = self.shares.get(&id)?;
        Some(Parcel {
            id,
            counter: share.version.counter,
            silent_for: share.silence.length_at(now),
            content: share.content.to_vec(),
        })
    }

    /// Takes in a share from another member, if it is newer than the one that is here.
    pub fn merge(&mut self, parcel: Parcel, now: Instant) -> Result<(), TableFull> {
        let silence = Silence {
            length: parcel.silent_for,
            measured: now,
        };
        let share = Share::new(parcel.counter, &parcel.content, silence);
        let is_wanted = match self.shares.get(&parcel.id) {
            Some(known) => share.version > known.version,
            None if self.is_full_for(&parcel.id.member) => return Err(TableFull),
            None => parcel.silent_for < FORGET_AFTER,
        };
        if is_wanted {
            self.insert(parcel.id, share);
        }
        Ok(())
    }

    /// Makes `content` the newest version of one's own share. Call it again after each
    /// merge, which may bring in what an earlier self said.
    pub fn assert_own(&mut self, id: ShareId, content: &[u8], now: Instant) {
        let counter = match self.shares.get(&id) {
            None => 1,
            Some(known) if *known.content == *content => return,
            Some(known) => known.version.counter.saturating_add(1),
        };
        self.insert(id, Share::new(counter, content, Silence::none(now)));
    }

    /// Notes that `member` has just been spoken to.
    pub fn confirm(&mut self, member: &str, now: Instant) {
        for (id, share) in &mut self.shares {
            if id.member == member {
                share.silence = Silence::none(now);
                share.has_lapsed = false;
            }
        }
    }

    /// Lets the shares lapse whose owners have been silent for `grace`, and forgets those
    /// whose owners have been silent for days.
    pub fn age(&mut self, is_alive: impl Fn(&str) -> bool, grace: Duration, now: Instant) {
        let mut forgotten = Vec::new();
        for (id, share) in &mut self.shares {
            let is_alive = is_alive(&id.member);
            // A live owner's silence does not grow, but a share may arrive with a long one.
            let silent_for = if is_alive {
                share.silence.length
            } else {
                share.silence.length_at(now)
            };
            share.has_lapsed |= silent_for > grace;

            if is_alive && !share.has_lapsed {
                share.silence = Silence::none(now);
            } else if share.silence.length_at(now) >= FORGET_AFTER {
                forgotten.push(id.clone());
            }
        }
        for id in forgotten {
            self.remove(&id);
        }
    }

    fn is_full_for(&self, member: &str) -> bool {
        // There are no more members than shares, so they are seldom worth counting.
        if self.shares.len() < MAX_MEMBERS {
            return false;
        }
        let mut others: Vec<&str> = self.shares.keys().map(|id| id.member.as_str()).collect();
        others.dedup();
        others.retain(|other| *other != member);
        others.len() >= MAX_MEMBERS
    }

    fn insert(&mut self, id: ShareId, share: Share) {
        self.remove(&id);
        self.digest ^= digest_of(&id, share.version);
        self.shares.insert(id, share);
    }

    fn remove(&mut self, id: &ShareId) {
        if let Some(share) = self.shares.remove(id) {
            self.digest ^= digest_of(id, share.version);
        }
    }
}

impl Parcel {
    /// Whether the sender, or one shortly before it, took the owner to be alive.
    pub fn has_live_owner(&self) -> bool {
        self.silent_for < Duration::from_secs(5)
    }
}

impl Part {
    pub const FILES: Self = Self(0);
    pub const LABELS: Self = Self(1);
    pub const ANNOTATIONS: Self = Self(2);
    /// The parts that this release shares and serves.
    pub const KNOWN: [Self; 3] = [Self::FILES, Self::LABELS, Self::ANNOTATIONS];

    /// The part that the names of `origin` belong in, if they are ever shared.
    pub fn of(origin: &Origin) -> Option<Self> {
        let rank = Some(origin.rank());
        Self::KNOWN.into_iter().find(|part| part.rank() == rank)
    }

    /// The rank of this part's origins. Nothing for a part of a later release.
    pub fn rank(self) -> Option<Rank> {
        match self {
            Self::FILES => Some(Rank::File),
            Self::LABELS => Some(Rank::Label),
            Self::ANNOTATIONS => Some(Rank::Annotation),
            _ => None,
        }
    }
}

impl Share {
    fn new(counter: u64, content: &[u8], silence: Silence) -> Self {
        Self {
            version: ShareVersion {
                counter,
                hash: stable_hash(content),
            },
            content: content.into(),
            has_lapsed: false,
            silence,
        }
    }
}

impl Silence {
    fn none(now: Instant) -> Self {
        Self {
            length: Duration::ZERO,
            measured: now,
        }
    }

    fn length_at(self, now: Instant) -> Duration {
        let since = now.saturating_duration_since(self.measured);
        self.length.saturating_add(since)
    }
}

/// A table's digest is the XOR of these, so it can follow each change without a pass
/// over all shares.
fn digest_of(id: &ShareId, version: ShareVersion) -> u64 {
    stable_hash(&to_bytes(&(id, version)))
}

/// The most members that a group may have.
pub const MAX_MEMBERS: usize = 10_000;
/// How long a silent member's share is remembered. It outlasts its names, so that an
/// older share from a member that was away cannot take its place.
const FORGET_AFTER: Duration = Duration::from_hours(48);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MEMBERS: usize = 3;

    fn id(member: usize) -> ShareId {
        ShareId {
            member: member.to_string(),
            part: Part::FILES,
        }
    }

    /// What happens to one member.
    #[derive(Clone, Debug)]
    enum Step {
        Change {
            content: u8,
        },
        Restart {
            content: u8,
        },
        HearFrom {
            other: usize,
        },
        /// Some of the parcels that were ever sent turn up again.
        Replay {
            stride: usize,
        },
    }

    fn step() -> impl Strategy<Value = Step> {
        prop_oneof![
            (0..4u8).prop_map(|content| Step::Change { content }),
            (0..4u8).prop_map(|content| Step::Restart { content }),
            (0..MEMBERS).prop_map(|other| Step::HearFrom { other }),
            (1..5usize).prop_map(|stride| Step::Replay { stride }),
        ]
    }

    #[derive(Default)]
    struct Group {
        tables: [ShareTable; MEMBERS],
        contents: [u8; MEMBERS],
        sent: Vec<Parcel>,
    }

    impl Group {
        fn take_step(&mut self, member: usize, step: &Step, now: Instant) {
            let mut arriving = Vec::new();
            match *step {
                Step::Change { content } => self.contents[member] = content,
                Step::Restart { content } => {
                    self.contents[member] = content;
                    self.tables[member] = ShareTable::default();
                }
                Step::HearFrom { other } => {
                    let ids = self.tables[other].newer_than(&self.tables[member].versions());
                    for id in ids {
                        arriving.extend(self.tables[other].parcel(id, now));
                    }
                    self.sent.extend(arriving.clone());
                }
                Step::Replay { stride } => {
                    arriving.extend(self.sent.iter().step_by(stride).cloned());
                }
            }
            for parcel in arriving {
                self.tables[member].merge(parcel, now).unwrap();
            }
            self.tables[member].assert_own(id(member), &[self.contents[member]], now);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn tables_never_go_back_and_end_with_what_each_owner_has(
            mut steps in prop::collection::vec((0..MEMBERS, step()), 0..60),
        ) {
            // At the end, everyone hears from everyone a few times.
            for _ in 0..3 {
                for member in 0..MEMBERS {
                    steps.extend((0..MEMBERS).map(|other| (member, Step::HearFrom { other })));
                }
            }

            let mut group = Group::default();
            let now = Instant::now();
            for (member, step) in steps {
                let before = group.tables[member].versions();
                group.take_step(member, &step, now);
                let after = group.tables[member].versions();
                if !matches!(step, Step::Restart { .. }) {
                    prop_assert!(before.iter().all(|(id, old)| after[id] >= *old));
                }
            }

            for table in &group.tables {
                let contents = Vec::from_iter(table.iter().map(|(_, share)| share.content[0]));
                prop_assert_eq!(contents, group.contents);
                prop_assert_eq!(table.digest(), group.tables[0].digest());
            }
        }
    }

    #[test]
    fn a_lapsed_share_comes_back_only_by_an_exchange() {
        let mut table = ShareTable::default();
        let now = Instant::now();
        let grace = Duration::from_secs(9);
        let has_lapsed = |table: &ShareTable| table.shares[&id(0)].has_lapsed;
        table.assert_own(id(0), b"names", now);

        table.age(|_| false, grace, now + grace);
        assert!(!has_lapsed(&table));
        table.age(|_| false, grace, now + grace * 2);
        assert!(has_lapsed(&table));
        table.age(|_| true, grace, now + grace * 3);
        assert!(has_lapsed(&table));

        table.confirm("0", now + grace * 3);
        table.age(|_| true, grace, now + grace * 9);
        assert!(!has_lapsed(&table));
    }

    #[test]
    fn the_silent_are_forgotten_and_members_are_limited() {
        let mut table = ShareTable::default();
        let now = Instant::now();
        let parcel = |id: ShareId| Parcel {
            id,
            counter: 1,
            silent_for: Duration::ZERO,
            content: vec![],
        };
        for member in 0..MAX_MEMBERS {
            table.merge(parcel(id(member)), now).unwrap();
        }
        assert_eq!(table.merge(parcel(id(MAX_MEMBERS)), now), Err(TableFull));
        let second_part = ShareId {
            part: Part::LABELS,
            ..id(0)
        };
        assert_eq!(table.merge(parcel(second_part), now), Ok(()));

        table.age(|member| member == "7", Duration::ZERO, now + FORGET_AFTER);
        let long_silent = Parcel {
            silent_for: FORGET_AFTER,
            ..parcel(id(8))
        };
        table.merge(long_silent, now).unwrap();
        assert_eq!(Vec::from_iter(table.versions().into_keys()), [id(7)]);
    }
}
