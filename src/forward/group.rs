//! The upstreams of one route, and the questions that are on their way to them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::ArcSwap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::key::QueryKey;
use super::loop_check::LoopCheck;
use super::upstream::Upstream;
use crate::config::{ForwardPolicy, ForwardProtocol};
use crate::policy::RouteForwarding;
use crate::wire::{Message, NameRef};

/// The running state of one route's [`RouteForwarding`].
pub(super) struct Group {
    pub forwarding: RouteForwarding,
    /// Swapped when a resolv.conf changes.
    pub members: ArcSwap<Vec<Member>>,
    /// A permit for each client query that waits.
    waiters: Arc<Semaphore>,
    /// The upstream queries under way, by the bytes of their keys.
    flights: Mutex<HashMap<Box<[u8]>, Flight>>,
}

/// An upstream, as one route uses it.
#[derive(Clone)]
pub(super) struct Member {
    /// Shared with the other routes that name it.
    pub upstream: Arc<Upstream>,
    /// The route's own, since an upstream may send back the names of only one suffix.
    pub loop_check: Arc<LoopCheck>,
}

/// An upstream query under way. It changes once: to the reply, or to nothing if no upstream
/// gave one.
pub(super) type Flight = watch::Receiver<Option<Arc<Message>>>;

/// The flight that a question has joined.
pub(super) enum Joined {
    Running(Flight),
    /// The caller must ask the upstreams, end the flight, and send the reply.
    New {
        flight: Flight,
        sender: watch::Sender<Option<Arc<Message>>>,
    },
}

impl Group {
    /// A group with no members yet.
    pub fn new(forwarding: &RouteForwarding) -> Self {
        Self {
            forwarding: forwarding.clone(),
            members: ArcSwap::default(),
            waiters: Arc::new(Semaphore::new(forwarding.max_in_flight as usize)),
            flights: Mutex::default(),
        }
    }

    /// The loop probe for a new member of this group.
    pub fn new_loop_check(&self) -> Arc<LoopCheck> {
        let over_tcp = self.forwarding.protocol == ForwardProtocol::ForceTcp;
        Arc::new(LoopCheck::new(&self.forwarding.suffix, over_tcp))
    }

    /// Whether no member is healthy.
    pub fn is_down(&self) -> bool {
        !self.members.load().iter().any(Member::is_healthy)
    }

    /// The healthy members in the order to ask them; or, with none, one to try anyway.
    pub fn members_to_ask(&self) -> Vec<Member> {
        let all = self.members.load();
        let healthy = all.iter().filter(|member| member.is_healthy());
        let mut chosen: Vec<Member> = healthy.cloned().collect();
        if chosen.is_empty() {
            let usable = all.iter().filter(|member| !member.loop_check.is_looping());
            chosen.extend(fastrand::choice(Vec::from_iter(usable)).cloned());
        }
        if self.forwarding.order == ForwardPolicy::Random {
            fastrand::shuffle(&mut chosen);
        }
        chosen
    }

    /// If `name` is the loop probe of a member, sets that member aside and returns true.
    pub fn catch_loop_probe(&self, name: NameRef<'_>) -> bool {
        let members = self.members.load();
        let sent_it = |member: &&Member| member.loop_check.probe_name() == name;
        let Some(member) = members.iter().find(sent_it) else {
            return false;
        };
        member.upstream.note_loop(&member.loop_check);
        true
    }

    /// A place among the client queries that wait, if one is free.
    pub fn admit_waiter(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.waiters).try_acquire_owned().ok()
    }

    /// Joins the upstream query for `key`, or registers a new one. Returns nothing if there is
    /// no room for a new one.
    pub fn join_flight(&self, key: &QueryKey) -> Option<Joined> {
        let mut flights = self.flights();
        if let Some(flight) = flights.get(key.bytes()) {
            return Some(Joined::Running(flight.clone()));
        }
        if flights.len() >= self.forwarding.max_in_flight as usize {
            return None;
        }
        let (sender, flight) = watch::channel(None);
        flights.insert(key.bytes().into(), flight.clone());
        Some(Joined::New { flight, sender })
    }

    /// Lets the next query for `key` start a flight of its own.
    pub fn end_flight(&self, key: &QueryKey) {
        self.flights().remove(key.bytes());
    }

    fn flights(&self) -> MutexGuard<'_, HashMap<Box<[u8]>, Flight>> {
        self.flights.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Member {
    pub fn is_healthy(&self) -> bool {
        self.upstream.is_up() && !self.loop_check.is_looping()
    }

    /// Has the upstream probed, after a query that failed or was slow.
    pub fn suspect(&self) {
        self.upstream.probe(&self.loop_check);
    }
}
