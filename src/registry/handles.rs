//! How other threads reach the registry.

use std::time::Instant;

use tokio::sync::{mpsc, oneshot};

use super::{Held, Store};
use crate::record::{ChangeSet, Source};

/// A source's way in.
#[derive(Clone)]
pub struct Publisher {
    pub(super) source: Source,
    /// Whether saved names stand in for the first listing.
    pub is_restored: bool,
    pub(super) sender: mpsc::UnboundedSender<Update>,
}

pub(super) struct Update {
    pub source: Source,
    pub changes: ChangeSet,
    /// Whether the source has no origins but these.
    pub is_whole: bool,
    /// A feeder's.
    pub serial: Option<u32>,
    pub observed: Instant,
}

impl Publisher {
    /// Queues changes that the source learned of at `observed`. The first call
    /// must carry the source's whole first listing.
    pub fn publish(&self, changes: ChangeSet, observed: Instant) {
        self.send(changes, false, None, observed);
    }

    pub fn relay(&self, changes: ChangeSet, serial: u32) {
        self.send(changes, false, Some(serial), Instant::now());
    }

    /// Also withdraws each origin of this source that `changes` leaves out.
    pub fn replace_all(&self, changes: ChangeSet, serial: Option<u32>) {
        self.send(changes, true, serial, Instant::now());
    }

    fn send(&self, changes: ChangeSet, is_whole: bool, serial: Option<u32>, observed: Instant) {
        let source = self.source;
        // The registry is only gone during shutdown.
        let _ = self.sender.send(Update {
            source,
            changes,
            is_whole,
            serial,
            observed,
        });
    }
}

/// A way to read the origins, which the snapshot does not have.
#[derive(Clone)]
pub struct Inspector(pub(super) mpsc::UnboundedSender<Inspection>);

pub(super) type Inspection = Box<dyn FnOnce(&Store) + Send>;

impl Inspector {
    /// `read` runs between two publishes, and holds up the next.
    pub async fn inspect<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, outcome) = oneshot::channel();
        self.0
            .send(Box::new(move |store| _ = reply.send(read(store))))
            .ok()?;
        outcome.await.ok()
    }
}

/// What one publish changed.
pub struct Delta<'d> {
    pub changes: &'d [Held],
    pub serial: u32,
    /// The sources that have yet to finish their first listing.
    pub listing: &'d [Source],
    /// Those of them that have no saved names either.
    pub missing: &'d [Source],
    /// Whether the snapshot before had every source's names.
    pub was_complete: bool,
}
