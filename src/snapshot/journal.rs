//! Remembers which names have changed, so that no reader has to compare two whole snapshots.
//!
//! Every edit of the snapshot raises its version. A reader keeps a bookmark at the
//! version that it last saw. The journal keeps the names edited since the oldest
//! bookmark, and so keeps nothing while there is no reader.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::record::Name;
use crate::wire::NameRef;

/// Shared by all clones of a snapshot. Queries never touch it.
#[derive(Default)]
pub(super) struct Journal(Mutex<Edits>);

/// Marks one snapshot, so that a later one can say which names have changed since.
#[derive(Clone)]
pub struct Bookmark {
    journal: Arc<Journal>,
    /// The journal holds a weak pointer to this, by which it sees the bookmark go.
    version: Arc<u64>,
}

#[derive(Default)]
struct Edits {
    /// The version before the edit of the first of `names`.
    first_version: u64,
    /// One name for each version, the oldest first.
    names: VecDeque<Name>,
    bookmarks: Vec<Weak<u64>>,
}

impl Journal {
    /// Notes an edit of `name`, and returns the version that it leads to.
    pub fn record(&self, name: NameRef<'_>) -> u64 {
        let mut edits = self.edits();
        if edits.bookmarks.is_empty() {
            edits.first_version += 1;
        } else {
            edits.names.push_back(name.into());
        }
        if edits.names.len() > MAX_EDITS {
            edits.names.pop_front();
            edits.first_version += 1;
        }
        edits.last_version()
    }

    pub fn bookmark(self: &Arc<Self>, version: u64) -> Bookmark {
        let version = Arc::new(version);
        let mut edits = self.edits();
        edits.bookmarks.push(Arc::downgrade(&version));
        edits.trim();

        Bookmark {
            journal: Arc::clone(self),
            version,
        }
    }

    /// The names edited after `bookmark`, up to `version`, if they are all still known.
    pub fn names_between(self: &Arc<Self>, bookmark: &Bookmark, version: u64) -> Option<Vec<Name>> {
        if !Arc::ptr_eq(self, &bookmark.journal) {
            return None;
        }
        let count = version.checked_sub(*bookmark.version)? as usize;
        if count == 0 {
            return Some(Vec::new());
        }

        let edits = self.edits();
        let start = bookmark.version.checked_sub(edits.first_version)? as usize;
        let mut names: Vec<Name> = edits.names.range(start..start + count).cloned().collect();
        drop(edits);

        names.sort_unstable();
        names.dedup();
        Some(names)
    }

    /// Forgets the edits that no bookmark needs any more.
    pub fn trim(&self) {
        self.edits().trim();
    }

    fn edits(&self) -> MutexGuard<'_, Edits> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Edits {
    fn last_version(&self) -> u64 {
        self.first_version + self.names.len() as u64
    }

    fn trim(&mut self) {
        let mut oldest = self.last_version();
        self.bookmarks.retain(|bookmark| {
            let Some(version) = bookmark.upgrade() else {
                return false;
            };
            oldest = oldest.min(*version);
            true
        });

        let unneeded = oldest.saturating_sub(self.first_version);
        self.names.drain(..unneeded as usize);
        self.first_version += unneeded;
        self.names.shrink_to(self.names.len() * 2);
    }
}

/// About 4 MiB of names. A reader that is further behind than this starts afresh.
const MAX_EDITS: usize = 1 << 16;

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Name {
        text.parse().unwrap()
    }

    #[test]
    fn names_are_kept_only_while_a_bookmark_needs_them() {
        let journal = Arc::new(Journal::default());
        let version = journal.record(name("unseen").as_ref());
        assert!(journal.edits().names.is_empty());

        let bookmark = journal.bookmark(version);
        let versions = ["b", "a", "b", "c"].map(|text| journal.record(name(text).as_ref()));
        journal.trim();
        let changed = journal.names_between(&bookmark, versions[2]);
        assert_eq!(changed, Some(vec![name("a"), name("b")]));

        drop(bookmark);
        journal.trim();
        assert!(journal.edits().names.is_empty());
        let too_late = journal.bookmark(version);
        assert_eq!(journal.names_between(&too_late, versions[3]), None);
    }

    #[test]
    fn a_reader_past_the_limit_starts_afresh() {
        let journal = Arc::new(Journal::default());
        let bookmark = journal.bookmark(0);
        for _ in 0..MAX_EDITS {
            journal.record(NameRef::ROOT);
        }
        let changed = journal.names_between(&bookmark, MAX_EDITS as u64);
        assert_eq!(changed, Some(vec![Name::root()]));

        let version = journal.record(NameRef::ROOT);
        assert_eq!(journal.names_between(&bookmark, version), None);
        assert_eq!(journal.edits().names.len(), MAX_EDITS);
    }
}
