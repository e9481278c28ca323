//! The upstreams of one suffix: which to ask, when to try the next, and which
//! questions are already on their way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arc_swap::ArcSwap;
use futures::stream::{FuturesUnordered, StreamExt};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep_until};

use super::key::Key;
use super::upstream::Upstream;
use crate::config::{Policy, Protocol};
use crate::record::Name;
use crate::wire::{Message, Rcode};

pub struct Route {
    pub suffix: Name,
    pub upstreams: ArcSwap<Vec<Arc<Upstream>>>,
    /// One for each client that waits.
    pub seats: Arc<Semaphore>,
    flights: Mutex<HashMap<Box<[u8]>, Flight>>,
}

/// Changes once, to the reply, or to nothing if no upstream gave one.
pub type Flight = watch::Receiver<Option<Arc<Message>>>;

impl Route {
    pub fn new(suffix: Name, max_in_flight: usize) -> Self {
        Self {
            suffix,
            upstreams: ArcSwap::default(),
            seats: Arc::new(Semaphore::new(max_in_flight)),
            flights: Mutex::default(),
        }
    }

    pub fn flights(&self) -> MutexGuard<'_, HashMap<Box<[u8]>, Flight>> {
        self.flights.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_down(&self) -> bool {
        !self
            .upstreams
            .load()
            .iter()
            .any(|upstream| upstream.is_healthy())
    }

    /// Asks one upstream, and the next as soon as that fails or is slow. Earlier
    /// attempts stay open, and the first answer wins.
    pub async fn resolve(&self, key: &Key, protocol: Protocol, policy: Policy) -> Option<Message> {
        let order = self.order(policy);
        let (deadline, mut next_at) = (Instant::now() + TOTAL_TIME, Instant::now());
        // An upstream is asked again only if it stays silent: a datagram may be lost.
        let mut is_settled = vec![false; order.len()];
        let mut turns = (0..order.len())
            .cycle()
            .take(order.len() * ROUNDS)
            .enumerate();
        let (mut attempts, mut latest, mut error_reply) = (FuturesUnordered::new(), None, None);
        loop {
            if next_at <= Instant::now() {
                if let Some(silent) = latest.take().filter(|index: &usize| !is_settled[*index]) {
                    order[silent].check();
                }
                next_at = deadline;
                if let Some((turn, index)) = turns.find(|(_, index)| !is_settled[*index]) {
                    let upstream = &order[index];
                    // A client that comes over TCP has often seen the reply truncated. But
                    // UDP clients may join this query, and the path may allow only UDP.
                    let is_trial = protocol == Protocol::Match && turn == 0;
                    let wants_tcp = is_trial || protocol == Protocol::ForceTcp;
                    attempts
                        .push(async move { (index, is_trial, upstream.ask(key, wants_tcp).await) });
                    let has_untried = turn + 1 < order.len();
                    let pause = if has_untried { HEDGE_TIME } else { REPEAT_TIME };
                    (latest, next_at) = (Some(index), deadline.min(Instant::now() + pause));
                }
            }
            if attempts.is_empty() || deadline <= Instant::now() {
                return error_reply;
            }
            let (index, is_trial, outcome) = tokio::select! {
                biased;
                Some(ended) = attempts.next() => ended,
                () = sleep_until(next_at) => continue,
            };
            match outcome {
                Ok(message) if message.is_answer() => return Some(message),
                // Another upstream may do better. Other codes are about this hop alone.
                Ok(message)
                    if matches!(
                        message.rcode(),
                        Rcode::SERVFAIL | Rcode::REFUSED | Rcode::NOTIMP
                    ) =>
                {
                    error_reply = Some(message)
                }
                Ok(_) => {}
                Err(_) if is_trial => {
                    next_at = Instant::now();
                    continue;
                }
                Err(_) => order[index].check(),
            }
            (is_settled[index], next_at) = (true, Instant::now());
        }
    }

    /// The healthy upstreams; or, with none, one to try anyway.
    fn order(&self, policy: Policy) -> Vec<Arc<Upstream>> {
        let all = self.upstreams.load();
        let mut order: Vec<_> = all.iter().filter(|u| u.is_healthy()).cloned().collect();
        if order.is_empty() {
            let usable: Vec<_> = all.iter().filter(|u| !u.is_looping()).collect();
            order.extend(fastrand::choice(usable).cloned());
        }
        if policy == Policy::Random {
            fastrand::shuffle(&mut order);
        }
        order
    }
}

/// Longer than most lookups take, and too short for a client to mind.
const HEDGE_TIME: Duration = Duration::from_millis(250);
const REPEAT_TIME: Duration = Duration::from_millis(750);
const ROUNDS: usize = 3;
/// Stub resolvers give up after 5 s.
const TOTAL_TIME: Duration = Duration::from_secs(3);
