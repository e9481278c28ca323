//! The snapshots that secondaries were last given, from which an IXFR is computed.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::snapshot::{Bookmark, Snapshot};

/// One snapshot for each serial that was handed out lately, oldest first.
///
/// The serial rises at most once a second, so several snapshots may bear the same one.
/// The first of them that a secondary gets is that serial's edition, and every other
/// secondary gets it too. The later changes go out under the next serial, which always
/// follows.
#[derive(Default)]
pub(super) struct Editions(VecDeque<Edition>);

/// A snapshot that was handed out, and the means to learn what has changed since.
#[derive(Clone)]
pub(super) struct Edition {
    pub snapshot: Arc<Snapshot>,
    pub bookmark: Bookmark,
}

impl Editions {
    /// What a secondary with this serial has, if that is still known.
    pub fn with_serial(&self, serial: u32) -> Option<Edition> {
        let edition = self
            .0
            .iter()
            .find(|edition| edition.snapshot.serial() == serial);
        edition.cloned()
    }

    /// The edition to hand out while `current` is being served.
    pub fn latest(&mut self, current: &Arc<Snapshot>) -> Arc<Snapshot> {
        if let Some(last) = self.0.back()
            && last.snapshot.serial() >= current.serial()
        {
            return Arc::clone(&last.snapshot);
        }

        if self.0.len() == MAX_EDITIONS {
            self.0.pop_front();
        }
        self.0.push_back(Edition {
            snapshot: Arc::clone(current),
            bookmark: current.bookmark(),
        });
        Arc::clone(current)
    }
}

/// A secondary that is further behind gets the whole zone.
const MAX_EDITIONS: usize = 8;
