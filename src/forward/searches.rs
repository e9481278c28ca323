//! Which names each client has lately searched for, as far as autopath must know.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use crate::wire::NameRef;

/// Holds no keys: two names that share a slot only cost a shortcut.
pub struct Searches {
    /// The second at which each slot's note expires.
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
        self.slot(client, name)
            .store(self.second(now) + LIFETIME_SECONDS, Relaxed);
    }

    pub fn has(&self, client: IpAddr, name: NameRef<'_>, now: Instant) -> bool {
        self.second(now) < self.slot(client, name).load(Relaxed)
    }

    fn slot(&self, client: IpAddr, name: NameRef<'_>) -> &AtomicU32 {
        &self.slots[self.hasher.hash_one((client, name)) as usize % SLOTS]
    }

    fn second(&self, now: Instant) -> u32 {
        (now - self.epoch).as_secs() as u32
    }
}

const SLOTS: usize = 1 << 15;
/// Longer than a resolver takes over a whole search, timeouts included.
const LIFETIME_SECONDS: u32 = 60;
