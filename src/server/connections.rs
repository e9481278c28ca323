//! Bounds the number of open connections. The one that has been idle longest
//! makes room, so idle clients cannot lock others out.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::Notify;

use crate::metrics::Metrics;

/// The table of open connections.
pub(super) struct Connections {
    open: Mutex<ActivityById>,
    next_id: AtomicU64,
    limit: usize,
    /// The time from which activity is counted.
    epoch: Instant,
    metrics: Arc<Metrics>,
}

type ActivityById = HashMap<u64, Arc<Activity>>;

/// What the table shares with a connection's task, which updates it without the lock.
#[derive(Default)]
struct Activity {
    /// Microseconds from the epoch to the last query or reply.
    last: AtomicU64,
    evicted: Notify,
}

/// A connection's place in the table, which it gives up when this is dropped.
pub(super) struct ConnectionSlot {
    id: u64,
    activity: Arc<Activity>,
    connections: Arc<Connections>,
}

impl Connections {
    pub fn new(limit: usize, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            open: Mutex::default(),
            next_id: AtomicU64::new(0),
            limit,
            epoch: Instant::now(),
            metrics,
        })
    }

    /// Enters a new connection. If the table is full, the idlest one is evicted.
    pub fn admit(self: &Arc<Self>) -> ConnectionSlot {
        let slot = ConnectionSlot {
            id: self.next_id.fetch_add(1, Relaxed),
            activity: Arc::default(),
            connections: Arc::clone(self),
        };
        slot.mark_active();

        let mut open = self.lock();
        if open.len() >= self.limit {
            self.evict_from(&mut open);
        }
        open.insert(slot.id, Arc::clone(&slot.activity));
        self.metrics.tcp_connections.inc();
        slot
    }

    /// Tells the connection that has been idle longest to close.
    pub fn evict_idlest(&self) {
        self.evict_from(&mut self.lock());
    }

    fn evict_from(&self, open: &mut ActivityById) {
        // Of two that are equally idle, the older goes.
        let idlest = open
            .iter()
            .min_by_key(|(id, activity)| (activity.last.load(Relaxed), **id))
            .map(|(id, _)| *id);
        if let Some(activity) = idlest.and_then(|id| open.remove(&id)) {
            activity.evicted.notify_one();
            self.metrics.tcp_evictions.inc();
        }
    }

    fn lock(&self) -> MutexGuard<'_, ActivityById> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ConnectionSlot {
    /// Moves the connection to the back of the queue for eviction.
    pub fn mark_active(&self) {
        let now = self.connections.epoch.elapsed().as_micros() as u64;
        self.activity.last.store(now, Relaxed);
    }

    /// Returns when the connection must close to make room for another.
    pub async fn evicted(&self) {
        self.activity.evicted.notified().await;
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        self.connections.lock().remove(&self.id);
        self.connections.metrics.tcp_connections.dec();
    }
}
