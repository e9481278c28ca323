//! Gossip's main loop. It sends and receives datagrams, runs SWIM's timers and the
//! upkeep, and calls the members whose digests differ from this one's.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use prometheus_client::metrics::counter::Counter;
use tokio::net::UdpSocket;

use super::exchange::{self, Call};
use super::local::{GroupView, LocalMember};
use super::messages::Datagram;
use super::upkeep::Upkeep;
use crate::encoding::positional::{take, to_bytes};

/// A member's UDP socket, and all that the loop around it works with.
pub struct DatagramLoop<'g> {
    pub socket: &'g UdpSocket,
    pub local: &'g LocalMember,
    pub upkeep: &'g Upkeep,
    pub sent_bytes: &'g Counter,
}

/// When to nudge, which is to send the digest to a few members unasked. A few rounds
/// of nudges follow each change of the digest.
struct Nudges {
    digest: u64,
    rounds_left: u8,
    next_round: Instant,
}

/// The calls that this member has under way.
struct Calls<'g> {
    local: &'g LocalMember,
    running: FuturesUnordered<BoxFuture<'g, SocketAddr>>,
    /// Whom each call is to, and the digest that caused it if one did.
    callees: BTreeMap<SocketAddr, Option<u64>>,
}

impl DatagramLoop<'_> {
    /// Runs for ever.
    pub async fn run(self) {
        let started = Instant::now();
        let mut own_shares = self.upkeep.own_shares();
        let mut calls = Calls::new(self.local);
        let mut nudges = Nudges::new(started);
        let mut upkeep_due = started;
        let mut join_check_due = started + JOIN_CHECK_INTERVAL;
        let mut buffer = [0; MAX_DATAGRAM_LEN];
        loop {
            let now = Instant::now();
            if now >= upkeep_due {
                upkeep_due = now + UPKEEP_INTERVAL;
                let returned = self.upkeep.run(&mut self.local.view(), now, now - started);
                calls.call_some_of(returned);
            }
            if now >= join_check_due {
                join_check_due = now + JOIN_CHECK_INTERVAL;
                calls.call_about_missed_joins();
            }

            let sending_due = self.send_what_is_due(&mut nudges, now);
            let deadline = sending_due.map_or(upkeep_due, |due| due.min(upkeep_due));
            tokio::select! {
                // A reply that has arrived must count before its probe times out.
                biased;
                Some(()) = calls.next_ended() => {}
                Ok(()) = own_shares.changed() => upkeep_due = now,
                () = self.local.exchanged.notified() => upkeep_due = now,
                Ok((len, from)) = self.socket.recv_from(&mut buffer) => {
                    self.handle_datagram(&buffer[..len], from, &mut calls);
                }
                () = tokio::time::sleep_until(deadline.into()) => {}
            }
        }
    }

    /// Sends nudges and SWIM's packets, and returns when there will be more to send.
    fn send_what_is_due(&self, nudges: &mut Nudges, now: Instant) -> Option<Instant> {
        let mut view = self.local.view();
        if nudges.take_round(view.table.digest(), now) {
            let addresses = view.membership.alive().map(|member| member.address);
            for to in fastrand::choose_multiple(addresses, NUDGE_FANOUT) {
                self.send(&view, to, &[]);
            }
        }

        view.membership.handle_timers(now);
        while let Some((to, swim)) = view.membership.poll_packet() {
            self.send(&view, to, &swim);
        }

        let deadlines = [view.membership.poll_deadline(now), nudges.deadline()];
        deadlines.into_iter().flatten().min()
    }

    fn handle_datagram(&self, sealed: &[u8], from: SocketAddr, calls: &mut Calls<'_>) {
        let plain = match self.local.keys.open(sealed) {
            Ok(plain) => plain,
            Err(reason) => {
                let refusal = format_args!("refused gossip from {from}: {reason}");
                self.local.strangers.note(refusal);
                return;
            }
        };
        let Ok(datagram) = take::<Datagram<'_>>(&mut &plain[..]) else {
            return;
        };

        let mut view = self.local.view();
        if !datagram.swim.is_empty() {
            view.membership.handle_packet(datagram.swim);
        }
        if datagram.digest != view.table.digest() {
            calls.call_about_digest(datagram.sender, datagram.digest);
        }
    }

    fn send(&self, view: &GroupView, to: SocketAddr, swim: &[u8]) {
        let datagram = Datagram {
            sender: view.membership.own().address,
            digest: view.table.digest(),
            swim,
        };
        if let Some(sealed) = self.local.keys.seal(&to_bytes(&datagram)) {
            // SWIM expects datagrams to be lost, so this neither waits nor retries.
            let _ = socket2::SockRef::from(self.socket).send_to(&sealed, &to.into());
            self.sent_bytes.inc_by(sealed.len() as u64);
        }
    }
}

impl Nudges {
    fn new(now: Instant) -> Self {
        Self {
            digest: 0,
            rounds_left: 0,
            next_round: now,
        }
    }

    /// Whether to send a round now, given the table's present digest.
    fn take_round(&mut self, digest: u64, now: Instant) -> bool {
        if digest != self.digest {
            self.digest = digest;
            self.rounds_left = NUDGE_ROUNDS;
            self.next_round = now;
        }

        let is_due = self.deadline().is_some_and(|due| now >= due);
        if is_due {
            self.rounds_left -= 1;
            self.next_round = now + NUDGE_INTERVAL;
        }
        is_due
    }

    fn deadline(&self) -> Option<Instant> {
        (self.rounds_left > 0).then_some(self.next_round)
    }
}

impl<'g> Calls<'g> {
    fn new(local: &'g LocalMember) -> Self {
        Self {
            local,
            running: FuturesUnordered::new(),
            callees: BTreeMap::new(),
        }
    }

    /// Calls as many of these members as there is room for.
    fn call_some_of(&mut self, addresses: Vec<SocketAddr>) {
        let room = MAX_CALLS.saturating_sub(self.callees.len());
        for address in fastrand::choose_multiple(addresses, room) {
            self.start(address, Call::Sync, None);
        }
    }

    /// Calls a member with another digest, unless enough with that digest are being called.
    fn call_about_digest(&mut self, address: SocketAddr, digest: u64) {
        let causes = self.callees.values();
        let calls_for_digest = causes.filter(|cause| **cause == Some(digest)).count();
        if self.callees.len() < MAX_CALLS && calls_for_digest < MAX_CALLS_FOR_DIGEST {
            self.start(address, Call::Sync, Some(digest));
        }
    }

    /// Trades the lists of members with any one member, if this one's seems to lack somebody.
    /// This is too rare to have to wait for room among the calls.
    fn call_about_missed_joins(&mut self) {
        let mut view = self.local.view();
        if view.has_missed_a_join() {
            let addresses = view.membership.alive().map(|member| member.address);
            let idle = addresses.filter(|address| !self.callees.contains_key(address));
            if let Some(address) = fastrand::choose_multiple(idle, 1).pop() {
                self.start(address, Call::Join, None);
            }
        }
    }

    fn start(&mut self, address: SocketAddr, reason: Call, digest: Option<u64>) {
        if self.callees.contains_key(&address) {
            return;
        }
        self.callees.insert(address, digest);

        let local = self.local;
        let call = async move {
            if exchange::call(local, address, reason).await.is_err() {
                local.metrics.errors.inc();
            }
            tokio::time::sleep(CALL_PAUSE).await;
            address
        };
        self.running.push(call.boxed());
    }

    /// Drives the calls until one ends. With none under way, it returns nothing at once.
    async fn next_ended(&mut self) -> Option<()> {
        let address = self.running.next().await?;
        self.callees.remove(&address);
        Some(())
    }
}

const MAX_DATAGRAM_LEN: usize = 1500;
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Far longer than news takes to spread, so that few checks come between a share and the news.
const JOIN_CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// Twelve nudges from each member miss about one in 160,000, whom a probe then reaches.
const NUDGE_FANOUT: usize = 3;
const NUDGE_ROUNDS: u8 = 4;
const NUDGE_INTERVAL: Duration = Duration::from_millis(200);
const MAX_CALLS: usize = 4;
/// Members with one digest have the same shares. The second call covers for a slow first.
const MAX_CALLS_FOR_DIGEST: usize = 2;
/// A call keeps its place for this long after it ends, which bounds the calls that
/// recorded datagrams can cause.
const CALL_PAUSE: Duration = Duration::from_millis(100);
