//! How other tasks and threads reach the registry: each handle sends it a message.

use std::time::Instant;

use tokio::sync::{mpsc, oneshot};

use super::store::Store;
use crate::record::{ChangeSet, Fault, Origin, Rank, Source};

/// Takes one source's changes to the registry.
#[derive(Clone)]
pub struct Publisher {
    pub(super) source: Source,
    pub(super) ranks: &'static [Rank],
    /// Whether saved names stand in for the first listing.
    pub is_restored: bool,
    pub(super) sender: mpsc::UnboundedSender<Message>,
}

/// Takes the faults that are met in reading files to the registry.
#[derive(Clone)]
pub struct FaultReporter(pub(super) mpsc::UnboundedSender<Message>);

/// Reads the origins and their faults, which the snapshot does not have.
#[derive(Clone)]
pub struct Inspector(pub(super) mpsc::UnboundedSender<Inspection>);

pub(super) type Inspection = Box<dyn FnOnce(&Store) + Send>;

pub(super) enum Message {
    Update(Update),
    ReadingFaults {
        source: Source,
        origin: Origin,
        faults: Vec<Fault>,
    },
}

pub(super) struct Update {
    pub source: Source,
    pub changes: ChangeSet,
    /// Whether the source has no origins but these.
    pub is_whole: bool,
    /// The serial that goes with the changes, from a source that gives one.
    pub serial: Option<u32>,
    /// When the source learned of the changes.
    pub observed: Instant,
}

impl Publisher {
    /// Queues changes that the source learned of at `observed`. The first call
    /// must carry the source's whole first listing.
    pub fn publish(&self, changes: ChangeSet, observed: Instant) {
        self.send(Update {
            observed,
            ..self.update(changes)
        });
    }

    /// Queues another server's changes, with the serial that they have there.
    pub fn relay(&self, changes: ChangeSet, serial: u32) {
        self.send(Update {
            serial: Some(serial),
            ..self.update(changes)
        });
    }

    /// Queues changes, and withdraws each origin of this source that they leave out.
    pub fn replace_all(&self, changes: ChangeSet, serial: Option<u32>) {
        self.send(Update {
            is_whole: true,
            serial,
            ..self.update(changes)
        });
    }

    fn update(&self, changes: ChangeSet) -> Update {
        Update {
            source: self.source,
            changes,
            is_whole: false,
            serial: None,
            observed: Instant::now(),
        }
    }

    fn send(&self, update: Update) {
        debug_assert!(
            self.has_declared_ranks(&update.changes),
            "the source `{}` gives names at a rank that it has not declared",
            self.source
        );
        // Sending fails only during shutdown, when the registry is gone.
        let _ = self.sender.send(Message::Update(update));
    }

    fn has_declared_ranks(&self, changes: &ChangeSet) -> bool {
        changes
            .iter()
            .filter(|change| change.origin.via.is_direct() && !change.records.is_empty())
            .all(|change| self.ranks.contains(&change.origin.rank()))
    }
}

impl FaultReporter {
    /// Replaces the faults that `source` met in reading `origin`. The origin's
    /// records stay as they are.
    pub fn report(&self, source: Source, origin: Origin, faults: Vec<Fault>) {
        // Sending fails only during shutdown, when the registry is gone.
        let _ = self.0.send(Message::ReadingFaults {
            source,
            origin,
            faults,
        });
    }
}

impl Inspector {
    /// Runs `read` between two publishes, so it holds up the next. Returns nothing
    /// if the registry has stopped.
    pub async fn inspect<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, outcome) = oneshot::channel();
        let inspection = move |store: &Store| {
            // The caller may have stopped waiting.
            let _ = reply.send(read(store));
        };
        self.0.send(Box::new(inspection)).ok()?;
        outcome.await.ok()
    }
}
