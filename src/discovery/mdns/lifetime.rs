//! How long a record heard by mDNS is believed (RFC 6762, sections 5.2 and 10).

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// When one record was heard, when to ask for it again, and when to forget it.
#[derive(Clone, Copy)]
pub struct Lifetime {
    heard_at: Instant,
    ttl: Duration,
    refresh_at: Instant,
    ends_at: Instant,
}

impl Lifetime {
    /// A record outlives its TTL by `grace`, since silence may be the network's fault.
    /// A TTL of zero is a goodbye, which gets no grace.
    pub fn new(ttl: u32, grace: Duration, now: Instant) -> Self {
        let ttl = Duration::from_secs(ttl.into()).min(MAX_TTL);
        if ttl.is_zero() {
            return Self {
                heard_at: now,
                ttl,
                refresh_at: now + LAST_SECOND,
                ends_at: now + LAST_SECOND,
            };
        }
        // From 80% to 82% of the TTL, so that machines do not all ask at once.
        let refresh_after = ttl.mul_f64(0.8 + 0.02 * fastrand::f64());
        Self {
            heard_at: now,
            ttl,
            refresh_at: now + refresh_after,
            ends_at: now + ttl + grace,
        }
    }

    pub fn is_goodbye(&self) -> bool {
        self.ttl.is_zero()
    }

    pub fn has_ended(&self, now: Instant) -> bool {
        now >= self.ends_at
    }

    /// Whether the record is near the end of its TTL, or past it.
    pub fn needs_refresh(&self, now: Instant) -> bool {
        now >= self.refresh_at
    }

    /// What is left of the TTL, if that is over half. Only then may a query list the
    /// record as a known answer (section 7.1).
    pub fn known_answer_ttl(&self, now: Instant) -> Option<Duration> {
        let left = self.ttl.checked_sub(now - self.heard_at)?;
        (left > self.ttl / 2).then_some(left)
    }

    /// Ends the record soon, as `newer` has the cache-flush bit. Records that came
    /// within a second of each other belong together, so those are spared.
    fn flush(&mut self, newer: &Self) {
        if newer.heard_at - self.heard_at > LAST_SECOND {
            self.ends_at = self.ends_at.min(newer.heard_at + LAST_SECOND);
        }
    }
}

/// A bounded set of records, each known by a key and kept for its own lifetime.
pub struct ExpiringSet<K> {
    records: BTreeMap<K, Lifetime>,
    limit: usize,
    /// The lifetime of the last record for which there was no room.
    overflow: Option<Lifetime>,
}

impl<K: Ord> ExpiringSet<K> {
    pub fn with_limit(limit: usize) -> Self {
        Self {
            records: BTreeMap::new(),
            limit,
            overflow: None,
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.records.keys()
    }

    /// Whether a record has been left out for lack of room, and there still is none.
    pub fn has_overflowed(&self) -> bool {
        self.overflow.is_some()
    }

    /// Whether it is time to ask for these records, because there are none or one is old.
    pub fn needs_refresh(&self, now: Instant) -> bool {
        let mut lifetimes = self.records.values();
        self.records.is_empty() || lifetimes.any(|lifetime| lifetime.needs_refresh(now))
    }

    /// Renews a record, or adds it if there is room.
    pub fn insert(&mut self, key: K, lifetime: Lifetime) {
        if let Some(known) = self.records.get_mut(&key) {
            *known = lifetime;
        } else if lifetime.is_goodbye() {
            // There is nothing to withdraw.
        } else if self.records.len() < self.limit {
            self.records.insert(key, lifetime);
        } else {
            self.overflow = Some(lifetime);
        }
    }

    /// Obeys the cache-flush bit of a record with the lifetime `newer`: the older
    /// records that `is_replaced` picks end in a second.
    pub fn flush(&mut self, newer: &Lifetime, is_replaced: impl Fn(&K) -> bool) {
        for (key, lifetime) in &mut self.records {
            if is_replaced(key) {
                lifetime.flush(newer);
            }
        }
    }

    pub fn expire(&mut self, now: Instant) {
        self.records.retain(|_, lifetime| !lifetime.has_ended(now));
        let has_room = self.records.len() < self.limit;
        self.overflow
            .take_if(|lifetime| has_room || lifetime.has_ended(now));
    }
}

/// How long a record stays after a goodbye or a flush.
const LAST_SECOND: Duration = Duration::from_secs(1);
/// The longest that the RFC recommends.
const MAX_TTL: Duration = Duration::from_mins(75);
