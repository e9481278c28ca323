//! Bounds the number of open connections. The one that has been idle longest
//! makes room, so idle clients cannot lock others out.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::Notify;

use crate::metrics::Metrics;

pub struct Connections {
    open: Mutex<HashMap<u64, Arc<Activity>>>,
    next_id: AtomicU64,
    limit: usize,
    epoch: Instant,
    metrics: Arc<Metrics>,
}

#[derive(Default)]
struct Activity {
    /// Microseconds from the epoch to the last query.
    last: AtomicU64,
    evicted: Notify,
}

/// A connection's place among the open ones.
pub struct Ticket {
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

    pub fn admit(self: &Arc<Self>) -> Ticket {
        let ticket = Ticket {
            id: self.next_id.fetch_add(1, Relaxed),
            activity: Arc::default(),
            connections: Arc::clone(self),
        };
        ticket.mark_active();
        let mut open = self.open();
        if open.len() >= self.limit {
            self.evict_from(&mut open);
        }
        open.insert(ticket.id, Arc::clone(&ticket.activity));
        self.metrics.tcp_connections.inc();
        ticket
    }

    pub fn evict_idlest(&self) {
        self.evict_from(&mut self.open());
    }

    fn evict_from(&self, open: &mut HashMap<u64, Arc<Activity>>) {
        let ages = (open.iter()).map(|(id, activity)| (activity.last.load(Relaxed), *id));
        if let Some(activity) = ages.min().and_then(|(_, id)| open.remove(&id)) {
            activity.evicted.notify_one();
            self.metrics.tcp_evictions.inc();
        }
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, Arc<Activity>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ticket {
    pub fn mark_active(&self) {
        let now = self.connections.epoch.elapsed().as_micros() as u64;
        self.activity.last.store(now, Relaxed);
    }

    pub async fn evicted(&self) {
        self.activity.evicted.notified().await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.connections.open().remove(&self.id);
        self.connections.metrics.tcp_connections.dec();
    }
}
