//! What a connection's tasks share with the limits that may close it.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use tokio::sync::Notify;

/// Whose a connection is, when it was last used, and whether it must close.
pub(super) struct ConnectionState {
    pub client: IpAddr,
    /// Microseconds from its table's epoch to the last query or reply.
    last_active: AtomicU64,
    is_evicted: AtomicBool,
    eviction: Notify,
}

impl ConnectionState {
    pub fn new(client: IpAddr) -> Self {
        Self {
            // A dual-stack socket shows IPv4 clients as `::ffff:a.b.c.d`.
            client: client.to_canonical(),
            last_active: AtomicU64::new(0),
            is_evicted: AtomicBool::new(false),
            eviction: Notify::new(),
        }
    }

    pub fn last_active(&self) -> u64 {
        self.last_active.load(Relaxed)
    }

    pub fn set_last_active(&self, microseconds: u64) {
        self.last_active.store(microseconds, Relaxed);
    }

    /// Tells the connection's tasks to end. Returns false if they had been told before.
    pub fn evict(&self) -> bool {
        let was_evicted = self.is_evicted.swap(true, SeqCst);
        self.eviction.notify_waiters();
        !was_evicted
    }

    /// Runs `work` to its end, unless the connection is evicted first. It is pinned by the
    /// caller, because a future that is passed by value would be stored twice.
    pub async fn until_evicted(&self, work: Pin<&mut impl Future>) {
        tokio::select! {
            biased;
            () = self.evicted() => {}
            _ = work => {}
        }
    }

    /// Returns when the connection must close to make room.
    pub async fn evicted(&self) {
        // This hears of any eviction from here on, even before it is awaited.
        let eviction = self.eviction.notified();
        if !self.is_evicted.load(SeqCst) {
            eviction.await;
        }
    }
}
