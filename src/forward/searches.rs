//! Remembers, for autopath, which names may be a later step of a search that a client has
//! lately begun.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use crate::wire::NameRef;

/// A fixed table of notes by client and name. It holds no keys, since two names that share a
/// slot only cost one of them autopath's shortcut.
pub(super) struct Searches {
    /// The second, counted from `epoch`, at which each slot's note expires.
    slots: Box<[AtomicU32]>,
    hasher: foldhash::fast::RandomState,
    epoch: Instant,
}

impl Searches {
    pub fn new() -> Self {
        Self {
            slots: (0..SLOTS).map(|_| AtomicU32::new(0)).collect(),
            hasher: foldhash::fast::RandomState::default(),
            epoch: Instant::now(),
        }
    }

    pub fn note(&self, client: IpAddr, name: NameRef<'_>, now: Instant) {
        let expiry = self.second(now) + LIFETIME_SECONDS;
        self.slot(client, name).store(expiry, Relaxed);
    }

    /// Whether a note stands. It may be another name's.
    pub fn has(&self, client: IpAddr, name: NameRef<'_>, now: Instant) -> bool {
        self.second(now) < self.slot(client, name).load(Relaxed)
    }

    fn slot(&self, client: IpAddr, name: NameRef<'_>) -> &AtomicU32 {
        let hash = self.hasher.hash_one((client, name));
        &self.slots[hash as usize % SLOTS]
    }

    fn second(&self, now: Instant) -> u32 {
        (now - self.epoch).as_secs() as u32
    }
}

const SLOTS: usize = 1 << 15;
/// Longer than a resolver takes over a whole search, timeouts included.
const LIFETIME_SECONDS: u32 = 60;
