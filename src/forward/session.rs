//! What one client query has got from upstream so far, and what it waits for.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;

use super::Forwarder;
use super::cache::Cached;
use super::key::{Bits, Key};
use super::route::Flight;
use super::upstream::LOOP_PROBE_TYPE;
use crate::answer::{Outside, Relay, Unavailable};
use crate::config::Protocol;
use crate::metrics::{CacheEvent, QueryCell};
use crate::record::Name;
use crate::wire::{NameRef, Query, Transport, Type};

/// Allocates nothing while the cache has every answer.
pub struct Session {
    bits: Bits,
    /// `Match` here means that the client came over TCP.
    protocol: Protocol,
    /// Kept here, since an answer may be too brief or too large for the cache.
    fetched: Vec<(Box<[u8]>, Outcome)>,
    awaited: Option<Box<Awaited>>,
}

type Outcome = Result<Relay, Unavailable>;

struct Awaited {
    key: Box<[u8]>,
    flight: Flight,
    stale: Option<Relay>,
    _seat: OwnedSemaphorePermit,
}

/// A session, with all that it needs for one call of `answer`.
pub struct View<'v> {
    pub session: &'v mut Session,
    pub forwarder: &'v Arc<Forwarder>,
    pub counters: &'v QueryCell,
    pub now: Instant,
}

impl Session {
    pub fn new(forwarder: &Forwarder, query: &Query<'_>, transport: Transport) -> Self {
        Self {
            bits: Bits::of(query),
            protocol: match forwarder.config.forwarding.forward_protocol {
                Protocol::Match if transport != Transport::Tcp => Protocol::PreferUdp,
                protocol => protocol,
            },
            fetched: Vec::new(),
            awaited: None,
        }
    }

    /// Returns when the answer that was pending is at hand, or will not come.
    pub async fn wait(&mut self, forwarder: &Forwarder) {
        let Some(awaited) = self.awaited.take() else {
            return;
        };
        let Awaited {
            key,
            mut flight,
            stale,
            _seat,
        } = *awaited;
        if stale.is_some() {
            let _ = tokio::time::timeout(PATIENCE_WITH_STALE, flight.changed()).await;
        } else {
            let _ = flight.changed().await;
        }
        let outcome = match (flight.borrow().clone(), stale) {
            (Some(message), stale) if stale.is_none() || message.is_answer() => {
                Ok(forwarder.cache.relay(message))
            }
            (_, Some(stale)) => {
                forwarder
                    .metrics
                    .queries
                    .local()
                    .count_cache(CacheEvent::Stale);
                Ok(stale)
            }
            _ => Err(Unavailable::Unreachable),
        };
        self.fetched.push((key, outcome));
    }
}

impl Outside for View<'_> {
    fn route(&self, name: NameRef<'_>) -> Option<usize> {
        (self.forwarder.routes.iter()).position(|route| name.is_within(route.suffix.as_ref()))
    }

    fn lookup(
        &mut self,
        route: usize,
        name: NameRef<'_>,
        qtype: Type,
    ) -> Result<Relay, Unavailable> {
        let Self {
            session,
            forwarder,
            counters,
            now,
        } = self;
        if qtype == LOOP_PROBE_TYPE && forwarder.is_own_probe(name) {
            return Err(Unavailable::Unreachable);
        }
        let key = Key::new(name, qtype, session.bits);
        if let Some((_, outcome)) = session.fetched.iter().find(|(k, _)| **k == *key.bytes()) {
            return outcome.clone();
        }
        let serve_stale = |relay: Relay| {
            counters.count_cache(CacheEvent::Stale);
            Ok(relay)
        };
        let stale = match forwarder.cache.get(&key, *now) {
            Cached::Fresh {
                relay,
                is_positive,
                wants_prefetch,
            } => {
                counters.count_cache(match is_positive {
                    true => CacheEvent::PositiveHit,
                    false => CacheEvent::NegativeHit,
                });
                if wants_prefetch && forwarder.fetch(route, &key, session.protocol).is_some() {
                    counters.count_cache(CacheEvent::Prefetch);
                }
                return Ok(relay);
            }
            Cached::Unreachable => {
                counters.count_cache(CacheEvent::NegativeHit);
                return Err(Unavailable::Unreachable);
            }
            Cached::Stale {
                relay,
                has_just_failed,
            } => Some((relay, has_just_failed)),
            Cached::Absent => None,
        };
        counters.count_cache(CacheEvent::Miss);
        let stale = match stale {
            Some((relay, true)) => return serve_stale(relay),
            Some((relay, _)) if forwarder.routes[route].is_down() => {
                // Nobody waits for it, but the probes may be wrong.
                forwarder.fetch(route, &key, session.protocol);
                return serve_stale(relay);
            }
            other => other.map(|(relay, _)| relay),
        };
        if session.fetched.len() >= MAX_FETCHES {
            return Err(Unavailable::Unreachable);
        }
        let seat = Arc::clone(&forwarder.routes[route].seats)
            .try_acquire_owned()
            .ok();
        let admitted =
            seat.and_then(|seat| Some((seat, forwarder.fetch(route, &key, session.protocol)?)));
        let Some((_seat, flight)) = admitted else {
            counters.count_cache(CacheEvent::Rejected);
            return stale.map_or(Err(Unavailable::Busy), serve_stale);
        };
        let key = key.bytes().into();
        session.awaited = Some(Box::new(Awaited {
            key,
            flight,
            stale,
            _seat,
        }));
        Err(Unavailable::Pending)
    }

    fn note_search(&self, client: IpAddr, bare: NameRef<'_>) {
        (self.forwarder.searches.as_ref())
            .inspect(|searches| searches.note(client, bare, self.now));
    }

    fn was_search_noted(&self, client: IpAddr, bare: NameRef<'_>) -> bool {
        (self.forwarder.searches.as_ref())
            .is_none_or(|searches| searches.has(client, bare, self.now))
    }

    fn node_search(&self) -> Option<Arc<Vec<Name>>> {
        self.forwarder.node_search.load_full()
    }
}

/// The client response timer of RFC 8767.
const PATIENCE_WITH_STALE: Duration = Duration::from_millis(1800);
/// More than the longest search path and chain of CNAMEs need together.
const MAX_FETCHES: usize = 48;
