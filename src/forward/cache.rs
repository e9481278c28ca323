//! Upstream replies, bounded in bytes. The caller supplies the time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use quick_cache::{DefaultHashBuilder, Lifecycle, OptionsBuilder, Weighter};

use super::key::Key;
use crate::answer::Relay;
use crate::config::Forwarding;
use crate::wire::{Message, Rcode, Record, Section, Type};

pub struct Cache {
    /// Absent if the cache is off.
    entries: Option<Entries>,
    max_ttl: u32,
    stale_time: Duration,
    evictions: Counter,
}

type Entries =
    quick_cache::sync::Cache<Box<[u8]>, Arc<Entry>, Bytes, DefaultHashBuilder, Displaced>;

#[derive(Clone)]
struct Displaced;

impl Lifecycle<Box<[u8]>, Arc<Entry>> for Displaced {
    /// Freed after the shard's lock is released.
    type RequestState = Vec<(Box<[u8]>, Arc<Entry>)>;

    fn on_evict(&self, evicted: &mut Self::RequestState, key: Box<[u8]>, entry: Arc<Entry>) {
        evicted.push((key, entry));
    }
}

struct Entry {
    /// Nothing if no upstream answered.
    message: Option<Arc<Message>>,
    stored: Instant,
    ttl: u32,
    /// Worked out once, to keep a hit short.
    max_ttl: u32,
    is_positive: bool,
    hits: AtomicU8,
    is_prefetched: AtomicBool,
    /// The age in seconds until which a refresh that failed is not tried again.
    failed_until: AtomicU32,
}

pub enum Cached {
    Fresh {
        relay: Relay,
        is_positive: bool,
        wants_prefetch: bool,
    },
    /// `has_just_failed` if asking again is no use yet.
    Stale {
        relay: Relay,
        has_just_failed: bool,
    },
    /// No upstream answered a moment ago.
    Unreachable,
    Absent,
}

impl Cache {
    pub fn new(config: &Forwarding, evictions: Counter) -> Self {
        let options = OptionsBuilder::new()
            .weight_capacity(config.cache_size)
            .estimated_items_capacity((config.cache_size / TYPICAL_ENTRY_SIZE).max(1) as usize)
            .shards(SHARDS)
            .build();
        let is_on = config.cache_size > 0 && config.cache_max_ttl.as_secs() > 0;
        let entries = options
            .ok()
            .filter(|_| is_on)
            .map(|options| Entries::with_options(options, Bytes, Default::default(), Displaced));
        Self {
            max_ttl: match config.cache_max_ttl.as_secs() {
                0 => u32::MAX,
                seconds => seconds as u32,
            },
            stale_time: config.cache_stale,
            evictions,
            entries,
        }
    }

    pub fn get(&self, key: &Key, now: Instant) -> Cached {
        let Some(entry) = self.entries.as_ref().and_then(|all| all.get(key.bytes())) else {
            return Cached::Absent;
        };
        let (age, ttl) = (now - entry.stored, Duration::from_secs(entry.ttl.into()));
        let seconds = age.as_secs() as u32;
        match &entry.message {
            None if age < ttl => Cached::Unreachable,
            Some(message) if age < ttl => Cached::Fresh {
                wants_prefetch: message.is_answer() && entry.count_hit(ttl - age, ttl),
                is_positive: entry.is_positive,
                relay: Relay {
                    message: Arc::clone(message),
                    max_ttl: entry.max_ttl,
                    age: seconds,
                    is_stale: false,
                },
            },
            Some(message) if self.may_serve_stale(&entry, now) => Cached::Stale {
                relay: Relay {
                    message: Arc::clone(message),
                    max_ttl: STALE_TTL.min(self.max_ttl),
                    age: 0,
                    is_stale: true,
                },
                has_just_failed: seconds < entry.failed_until.load(Relaxed),
            },
            _ => Cached::Absent,
        }
    }

    /// A failure never displaces an answer that could still be served.
    pub fn store(&self, key: &Key, message: Option<&Arc<Message>>, now: Instant) {
        let Some(entries) = &self.entries else {
            return;
        };
        let ttl = match message.filter(|message| message.is_answer()) {
            Some(message) => lifetime(message).min(self.max_ttl),
            None => match entries
                .peek(key.bytes())
                .filter(|old| self.may_serve_stale(old, now))
            {
                Some(old) => {
                    let age = (now - old.stored).as_secs() as u32;
                    return old.failed_until.store(age + FAILURE_TTL, Relaxed);
                }
                None => FAILURE_TTL,
            },
        };
        if ttl == 0 {
            entries.remove(key.bytes());
            return;
        }
        let entry = Entry {
            message: message.cloned(),
            max_ttl: message.map_or(0, |message| self.max_ttl_of(message)),
            is_positive: message.is_some_and(|message| is_positive(message)),
            stored: now,
            ttl,
            hits: AtomicU8::new(0),
            is_prefetched: AtomicBool::new(false),
            failed_until: AtomicU32::new(0),
        };
        let mut displaced = Vec::new();
        entries.insert_with_lifecycle(key.bytes().into(), Arc::new(entry), &mut displaced);
        let others = displaced
            .iter()
            .filter(|(other, _)| **other != *key.bytes());
        self.evictions.inc_by(others.count() as u64);
    }

    /// A reply that has just come.
    pub fn relay(&self, message: Arc<Message>) -> Relay {
        Relay {
            max_ttl: self.max_ttl_of(&message),
            message,
            age: 0,
            is_stale: false,
        }
    }

    /// A denial counts down from its SOA's minimum, if that is the lower.
    fn max_ttl_of(&self, message: &Message) -> u32 {
        self.max_ttl.min(denial_ttl(message).unwrap_or(u32::MAX))
    }

    /// How many entries are positive, how many are not, and their bytes.
    pub fn census(&self) -> (usize, usize, u64) {
        self.entries.as_ref().map_or((0, 0, 0), |entries| {
            let positive = entries.iter().filter(|(_, e)| e.is_positive).count();
            (
                positive,
                entries.len().saturating_sub(positive),
                entries.weight(),
            )
        })
    }

    fn may_serve_stale(&self, entry: &Entry, now: Instant) -> bool {
        let limit = Duration::from_secs(entry.ttl.into()) + self.stale_time;
        entry.message.as_deref().is_some_and(Message::is_answer) && now - entry.stored < limit
    }
}

impl Entry {
    /// Returns true once, when an entry that is in demand nears its end.
    fn count_hit(&self, remaining: Duration, ttl: Duration) -> bool {
        // Popular entries are only read, so that cores do not fight over them.
        let hits = self.hits.load(Relaxed);
        if hits < POPULAR_HITS {
            self.hits.store(hits + 1, Relaxed);
            return false;
        }
        remaining <= ttl / PREFETCH_SHARE
            && !self.is_prefetched.load(Relaxed)
            && !self.is_prefetched.swap(true, Relaxed)
    }
}

fn is_positive(message: &Message) -> bool {
    let has_answer = message
        .records()
        .next()
        .is_some_and(|r| r.section == Section::Answer);
    message.rcode() == Rcode::NOERROR && has_answer && denial_ttl(message).is_none()
}

fn denial_ttl(message: &Message) -> Option<u32> {
    let is_soa = |r: &Record<'_>| (r.section, r.rtype) == (Section::Authority, Type::SOA);
    let soa = message.records().find(is_soa)?;
    Some(soa.ttl.min(u32::from_be_bytes(*soa.data.last_chunk()?)))
}

/// A denial with no SOA must not be kept (RFC 2308, section 5).
fn lifetime(message: &Message) -> u32 {
    let limit = denial_ttl(message).unwrap_or(if is_positive(message) { u32::MAX } else { 0 });
    message
        .records()
        .map(|record| record.ttl)
        .fold(limit, u32::min)
}

#[derive(Clone)]
struct Bytes;

impl Weighter<Box<[u8]>, Arc<Entry>> for Bytes {
    fn weight(&self, key: &Box<[u8]>, entry: &Arc<Entry>) -> u64 {
        let message = entry
            .message
            .as_ref()
            .map_or(0, |message| message.heap_size());
        (key.len() + message + ENTRY_OVERHEAD) as u64
    }
}

/// The structs, the table's slots and the allocator's headers.
const ENTRY_OVERHEAD: usize = 320;
const TYPICAL_ENTRY_SIZE: u64 = 480;
const SHARDS: usize = 8;
/// As RFC 8767 advises.
const STALE_TTL: u32 = 30;
const FAILURE_TTL: u32 = 2;
const POPULAR_HITS: u8 = 2;
/// A popular entry is refreshed in the last fifth of its life.
const PREFETCH_SHARE: u32 = 5;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::forward::key::Bits;
    use crate::record::Name;
    use crate::testing::upstream_reply;

    struct Fixture(Cache, Instant, Counter);

    impl Fixture {
        fn new(flag: &str) -> Self {
            let config = Config::from_flags(&["--forward=127.0.0.1", flag]).unwrap();
            let evictions = Counter::default();
            Self(
                Cache::new(&config.forwarding, evictions.clone()),
                Instant::now(),
                evictions,
            )
        }

        fn store(&self, name: &str, second: u64, reply: Option<&str>) {
            let now = self.1 + Duration::from_secs(second);
            self.0
                .store(&key(name), reply.map(upstream_reply).as_ref(), now);
        }

        fn at(&self, second: u64) -> String {
            match self.0.get(&key("a"), self.1 + Duration::from_secs(second)) {
                Cached::Fresh {
                    relay,
                    wants_prefetch,
                    ..
                } => {
                    let prefetch = if wants_prefetch { " prefetch" } else { "" };
                    format!("{} {}{prefetch}", relay.message.rcode().name(), relay.age)
                }
                Cached::Stale {
                    has_just_failed: false,
                    ..
                } => "stale".to_owned(),
                Cached::Stale { .. } => "stale, failed".to_owned(),
                Cached::Unreachable => "unreachable".to_owned(),
                Cached::Absent => "absent".to_owned(),
            }
        }
    }

    fn key(name: &str) -> Key {
        Key::new(
            name.parse::<Name>().unwrap().as_ref(),
            Type::A,
            Bits::default(),
        )
    }

    const ADDRESS: Option<&str> = Some("NOERROR\na. 300 A 10.0.0.1");

    #[test]
    fn each_reply_lives_as_long_as_it_may() {
        for (reply, seconds) in [
            (ADDRESS, 30),
            (Some("NOERROR\na. 300 CNAME b.\nb. 7 A 10.0.0.1"), 7),
            (Some("NOERROR\na. 0 A 10.0.0.1"), 0),
            (Some("NXDOMAIN\n^ . 300 SOA a. b. 1 1 1 1 9"), 9),
            (Some("NOERROR\n^ . 8 SOA a. b. 1 1 1 1 9"), 8),
            (Some("NXDOMAIN"), 0),
            (Some("NOERROR\n^ . 300 NS a."), 0),
            (Some("SERVFAIL"), 2),
            (None, 2),
        ] {
            let cache = Fixture::new("--cache-stale=0");
            cache.store("a", 0, reply);
            let lifetime = (0..400).find(|second| cache.at(*second) == "absent");
            assert_eq!(lifetime, Some(seconds), "{reply:?}");
        }
    }

    #[test]
    fn a_popular_entry_is_prefetched_once_near_its_end() {
        let cache = Fixture::new("--cache-max-ttl=10");
        cache.store("a", 0, ADDRESS);
        assert_eq!(cache.at(9), "NOERROR 9");
        cache.store("a", 0, ADDRESS);
        let want = [
            "NOERROR 1",
            "NOERROR 2",
            "NOERROR 7",
            "NOERROR 8 prefetch",
            "NOERROR 9",
        ];
        assert_eq!([1, 2, 7, 8, 9].map(|second| cache.at(second)), want);
    }

    #[test]
    fn a_failure_leaves_a_stale_answer_in_place_for_an_hour() {
        let cache = Fixture::new("--cache-max-ttl=10");
        cache.store("a", 0, ADDRESS);
        assert_eq!(cache.at(10), "stale");
        cache.store("a", 20, Some("SERVFAIL"));
        let want = ["stale, failed", "stale", "stale", "absent"];
        assert_eq!([21, 22, 3609, 3610].map(|second| cache.at(second)), want);
        cache.store("a", 30, Some("NOERROR\na. 0 A 10.0.0.2"));
        assert_eq!(cache.at(30), "absent");
    }

    #[test]
    fn the_size_is_bounded_and_zero_is_off() {
        let cache = Fixture::new("--cache-size=64KiB");
        (0..20).for_each(|n| cache.store(&format!("n{}", n % 10), 0, ADDRESS));
        assert_eq!((cache.0.census().0, cache.2.get()), (10, 0));
        (0..2000).for_each(|n| cache.store(&format!("n{n}"), 0, ADDRESS));
        let (positive, negative, bytes) = cache.0.census();
        assert!((100..200).contains(&positive) && negative == 0 && bytes <= 64 << 10);
        assert_eq!(cache.2.get(), 2000 - positive as u64);
        let off = Fixture::new("--cache-size=0");
        off.store("a", 0, ADDRESS);
        assert_eq!(off.at(0), "absent");
    }
}
