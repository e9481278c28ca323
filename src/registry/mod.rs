//! The one writer. It takes changes from all sources and publishes snapshots.

mod claims;
mod handles;
mod merge;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use crate::health::lifecycle::{Awaited, Lifecycle};
use crate::metrics::Metrics;
use crate::record::{ChangeSet, Name, Source};
use crate::snapshot::{Current, Snapshot};
use crate::sys;
pub use handles::{Delta, Inspector, Publisher};
use handles::{Inspection, Update};
pub use store::{Held, Store};

pub struct Registry {
    store: Store,
    current: Current,
    /// Old snapshots are held until their readers let go, since freeing one on
    /// a query thread would stall answers.
    retired: Vec<Arc<Snapshot>>,
    /// The sources that have not yet published, and the domains they may fill. One
    /// whose names were restored keeps nothing waiting.
    listing: BTreeMap<Source, Option<(Vec<Name>, Awaited)>>,
    saved: BTreeMap<Source, ChangeSet>,
    sender: mpsc::UnboundedSender<Update>,
    updates: mpsc::UnboundedReceiver<Update>,
    inspector: Inspector,
    inspections: mpsc::UnboundedReceiver<Inspection>,
    observers: Vec<Observer>,
    serials: watch::Sender<u32>,
    /// A follower's serial is its feeder's, unless secondaries need it to rise.
    has_own_serial: bool,
    /// Set while a change bears a serial that was published before it.
    serial_due: Option<tokio::time::Instant>,
    lifecycle: Lifecycle,
    metrics: Arc<Metrics>,
}

type Observer = Box<dyn FnMut(&Delta<'_>) + Send>;

impl Registry {
    pub fn new(lifecycle: Lifecycle, metrics: Arc<Metrics>) -> Self {
        let (sender, updates) = mpsc::unbounded_channel();
        let (inspector, inspections) = mpsc::unbounded_channel();
        Self {
            inspector: Inspector(inspector),
            inspections,
            observers: Vec::new(),
            has_own_serial: true,
            store: Store::default(),
            current: Current::default(),
            retired: Vec::new(),
            listing: BTreeMap::new(),
            saved: BTreeMap::new(),
            sender,
            updates,
            serials: watch::Sender::new(0),
            serial_due: None,
            lifecycle,
            metrics,
        }
    }

    pub fn current(&self) -> Current {
        Arc::clone(&self.current)
    }

    pub fn inspector(&self) -> Inspector {
        self.inspector.clone()
    }

    /// `observer` is called after each publish, and holds up the next.
    pub fn observe(&mut self, observer: impl FnMut(&Delta<'_>) + Send + 'static) {
        self.observers.push(Box::new(observer));
    }

    /// Gives every zone the live serial, and returns where to watch that.
    pub fn take_over_serials(&mut self) -> watch::Receiver<u32> {
        self.store.overrides_serials = true;
        self.serials.subscribe()
    }

    /// Names to serve until their source's first listing. Call it before adding sources.
    pub fn set_saved(&mut self, sections: Vec<(Source, ChangeSet)>) {
        self.saved = sections.into_iter().collect();
    }

    pub fn set_saved_serial(&mut self, serial: u32) {
        self.store.snapshot.set_serial(serial);
    }

    /// Before the registry runs, these are the restored origins, which no observer is told of.
    pub fn held(&self) -> impl Iterator<Item = Held> {
        self.store.all()
    }

    pub fn unlisted(&self) -> impl Iterator<Item = Source> {
        self.listing.keys().copied()
    }

    /// Adds a source. Until it has published, the server is not ready, and
    /// does not deny any name in `domains`.
    pub fn add_source(&mut self, source: Source, domains: Vec<Name>) -> Publisher {
        let saved = self.saved.remove(&source);
        let is_restored = saved.is_some();
        let awaited = || {
            self.lifecycle
                .wait_for(format!("the source `{}`", source.name()))
        };
        self.has_own_serial &= source != Source::Feed || self.store.overrides_serials;
        self.listing
            .insert(source, (!is_restored).then(|| (domains, awaited())));
        self.store
            .apply_from(source, saved.unwrap_or_default(), &mut Vec::new());
        self.mark_incomplete();
        self.publish(&[]);
        let sender = self.sender.clone();
        Publisher {
            source,
            is_restored,
            sender,
        }
    }

    pub async fn run(mut self) {
        self.saved.clear();
        let (mut updates, mut retire_pause) = (Vec::new(), RETIRE_PAUSES.start);
        loop {
            let serial_due = self.serial_due.unwrap_or_else(tokio::time::Instant::now);
            tokio::select! {
                () = tokio::time::sleep_until(serial_due), if self.serial_due.is_some() => {
                    self.settle_serial(sys::unix_time());
                }
                _ = self.updates.recv_many(&mut updates, usize::MAX) => {
                    self.handle(&mut updates);
                    retire_pause = RETIRE_PAUSES.start;
                }
                Some(inspect) = self.inspections.recv() => inspect(&self.store),
                () = tokio::time::sleep(retire_pause), if !self.retired.is_empty() => {
                    retire_pause = (retire_pause * 2).min(RETIRE_PAUSES.end);
                }
            }
            self.free_retired();
        }
    }

    fn free_retired(&mut self) {
        self.retired.retain(|old| Arc::strong_count(old) > 1);
    }

    /// Applies all that was queued, and publishes once.
    fn handle(&mut self, updates: &mut Vec<Update>) {
        let (mut observed, mut listed, mut touched) = (Vec::new(), Vec::new(), Vec::new());
        let (old_serial, mut has_whole) = (self.store.snapshot.serial(), false);
        for mut update in updates.drain(..) {
            let first_listing = self.listing.remove(&update.source);
            if update.is_whole || first_listing.is_some() {
                self.store
                    .withdraw_others(update.source, &mut update.changes);
                has_whole = true;
            }
            let changed = self
                .store
                .apply_from(update.source, update.changes, &mut touched);
            observed.extend((changed && first_listing.is_none()).then_some(update.observed));
            listed.extend(first_listing);
            if let Some(serial) = update.serial.filter(|_| !self.has_own_serial) {
                self.store.snapshot.set_serial(serial);
            }
        }
        if touched.is_empty() && listed.is_empty() && self.store.snapshot.serial() == old_serial {
            return;
        }
        self.mark_incomplete();
        if self.has_own_serial && !(observed.is_empty() && listed.is_empty()) {
            self.advance_serial(sys::unix_time(), !listed.is_empty());
        }
        self.publish(&std::mem::take(&mut touched));
        for start in observed {
            let delay = start.elapsed().as_secs_f64();
            self.metrics.publish_delay.observe(delay);
        }
        if has_whole {
            sys::release_free_memory();
        }
        // Dropping `listed` only now keeps "ready" from running ahead of the answers.
    }

    /// The serial is the time, so that it rises across restarts with nothing
    /// stored. A second change within a second gets the next second's. So does a
    /// first listing, as the process before may have used this one's.
    fn advance_serial(&mut self, now: Duration, is_first_listing: bool) {
        let is_used = now.as_secs() as u32 <= self.store.snapshot.serial() || is_first_listing;
        self.store.snapshot.raise_serial(now.as_secs() as u32);
        let rest_of_second = Duration::from_nanos((1_000_000_000 - now.subsec_nanos()).into());
        self.serial_due = is_used.then(|| tokio::time::Instant::now() + rest_of_second);
    }

    fn settle_serial(&mut self, now: Duration) {
        let snapshot = &mut self.store.snapshot;
        snapshot.raise_serial((now.as_secs() as u32).max(snapshot.serial().saturating_add(1)));
        self.serial_due = None;
        self.publish(&[]);
    }

    fn mark_incomplete(&mut self) {
        let domains = self
            .listing
            .values()
            .flatten()
            .flat_map(|(domains, _)| domains);
        let domains = domains.cloned().collect();
        self.store.snapshot.set_incomplete(domains);
    }

    fn publish(&mut self, changes: &[Held]) {
        let was_complete = self.current.load().is_complete();
        let snapshot = Arc::new(self.store.snapshot.clone());
        self.metrics.names.set(snapshot.name_count() as i64);
        self.metrics.publishes.inc();
        let serial = snapshot.serial();
        self.retired.push(self.current.swap(snapshot));
        self.serials
            .send_if_modified(|last| std::mem::replace(last, serial) != serial);
        let listing = &Vec::from_iter(self.unlisted());
        let missing = &Vec::from_iter(
            self.unlisted()
                .filter(|source| self.listing[source].is_some()),
        );
        for observe in &mut self.observers {
            observe(&Delta {
                changes,
                serial,
                listing,
                missing,
                was_complete,
            });
        }
    }
}

/// How soon to look again for a snapshot that a reader still held. Transfers hold theirs for long.
const RETIRE_PAUSES: std::ops::Range<Duration> =
    Duration::from_millis(100)..Duration::from_secs(30);
