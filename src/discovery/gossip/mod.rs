//! Members share their own names, and serve each other's.
//!
//! Datagrams carry SWIM's probes and a digest of the sender's table. A member that
//! sees a digest other than its own calls the sender for an exchange, and one
//! whose table has changed sends its digest to a few others at once.

mod exchange;
mod membership;
mod own;
mod seeds;
mod served;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{Notify, watch};

use crate::config::Config;
use crate::encoding::{take, to_bytes};
use crate::metrics::{Metrics, Refusals, SourceMetrics};
use crate::record::{Name, Source};
use crate::registry::{Publisher, Registry};
use crate::secure::Keys;
use crate::snapshot::Current;
use membership::{Identity, Membership};
use own::Own;
use served::Served;
use table::{Full, Parcel, ShareId, Table};

pub struct Gossip {
    config: Arc<Config>,
    current: Current,
    keys: Keys,
    publisher: Publisher,
    own: watch::Receiver<Own>,
    state: Mutex<State>,
    /// Set when an exchange has changed the state.
    wake: Notify,
    metrics: SourceMetrics,
    all_metrics: Arc<Metrics>,
    strangers: Refusals,
    skipped: Refusals,
}

struct State {
    membership: Membership,
    table: Table,
    served: Served,
    has_exchanged: bool,
    has_published: bool,
}

#[derive(Serialize, Deserialize)]
struct Datagram<'a> {
    sender: SocketAddr,
    digest: u64,
    /// Empty if only the digest is news.
    swim: &'a [u8],
}

impl Gossip {
    pub fn new(
        registry: &mut Registry,
        keys: Keys,
        config: &Arc<Config>,
        metrics: &Arc<Metrics>,
    ) -> Arc<Self> {
        let zones: Vec<Name> = config.further_zones().cloned().collect();
        if zones.is_empty() {
            tracing::warn!("with no --zone or --cluster-name, no other member's name is served");
        }
        let (source, name) = (metrics.source("gossip"), config.gossip.gossip_name.as_ref());
        let name = name
            .and_then(Name::host_text)
            .unwrap_or_else(crate::sys::host_name);
        let skipped = Refusals::new(source.rejected.clone());
        let publisher = registry.add_source(Source::Gossip, zones);
        let saved = registry
            .held()
            .filter(|held| held.source == Source::Gossip)
            .collect();
        Arc::new(Self {
            config: Arc::clone(config),
            current: registry.current(),
            keys,
            publisher,
            own: own::observe(registry, Arc::clone(config), skipped.clone()),
            state: Mutex::new(State {
                // `run` finds the address.
                membership: Membership::new(Identity::new(name, ([0; 4], 0).into())),
                table: Table::default(),
                served: Served::new(saved),
                has_exchanged: false,
                has_published: false,
            }),
            wake: Notify::new(),
            metrics: source,
            all_metrics: Arc::clone(metrics),
            strangers: metrics.refusals("gossip"),
            skipped,
        })
    }

    pub async fn run(
        self: &Arc<Self>,
        socket: &UdpSocket,
        listener: &TcpListener,
    ) -> io::Result<()> {
        loop {
            let address =
                seeds::own_address(socket.local_addr()?, &self.current, &self.config).await;
            let name = self.state().membership.own().name.clone();
            tracing::info!("gossiping as {name} on {address}");
            self.state().membership = Membership::new(Identity::new(name, address));
            tokio::select! {
                () = self.take_part(socket, listener) => {}
                () = seeds::lost(address.ip()) => tracing::warn!("this machine no longer has {}", address.ip()),
            }
        }
    }

    async fn take_part(self: &Arc<Self>, socket: &UdpSocket, listener: &TcpListener) {
        let answer = |(stream, caller): (TcpStream, SocketAddr)| {
            let gossip = Arc::clone(self);
            async move {
                if let Err(error) = gossip.answer(stream).await
                    && error.kind() == io::ErrorKind::PermissionDenied
                {
                    (gossip.strangers).note(format_args!("refused gossip from {caller}: {error}"));
                }
            }
        };
        let limits = (MAX_ANSWERS, exchange::EXCHANGE_TIME);
        let seeds = self.config.gossip.gossip_seed.iter();
        tokio::join!(
            crate::accept::bounded(limits, || listener.accept(), answer),
            futures::future::join_all(seeds.map(|seed| self.keep_joined(seed))),
            self.converse(socket),
        );
    }

    /// The live members' names and addresses.
    pub fn members(&self) -> Vec<(String, SocketAddr)> {
        let state = self.state();
        let all = state.membership.alive().chain([state.membership.own()]);
        all.map(|member| (member.name.clone(), member.address))
            .collect()
    }

    async fn converse(&self, socket: &UdpSocket) {
        let (mut own, mut buffer) = (self.own.clone(), [0; 1500]);
        let (mut calls, mut calling) = (FuturesUnordered::new(), BTreeMap::new());
        let (started, mut told) = (Instant::now(), 0);
        let (mut upkeep_at, mut nudge_at, mut nudges_left) = (started, started, 0);
        let call = async |address: SocketAddr| {
            self.metrics
                .errors
                .inc_by(self.call(address, false).await.is_err().into());
            tokio::time::sleep(CALL_PAUSE).await;
            address
        };
        loop {
            let now = Instant::now();
            if now >= upkeep_at {
                upkeep_at = now + UPKEEP_INTERVAL;
                let returned = self.keep_up(now, now - started);
                for address in
                    fastrand::choose_multiple(returned, MAX_CALLS.saturating_sub(calling.len()))
                {
                    if calling.insert(address, 0).is_none() {
                        calls.push(call(address));
                    }
                }
            }
            let deadline = {
                let mut state = self.state();
                let digest = state.table.digest();
                if std::mem::replace(&mut told, digest) != digest {
                    (nudge_at, nudges_left) = (now, NUDGE_ROUNDS);
                }
                if nudges_left > 0 && now >= nudge_at {
                    (nudge_at, nudges_left) = (now + NUDGE_INTERVAL, nudges_left - 1);
                    let addresses = state.membership.alive().map(|member| member.address);
                    for to in fastrand::choose_multiple(addresses, NUDGE_FANOUT) {
                        self.send(socket, &state, to, &[]);
                    }
                }
                state.membership.handle_timers(now);
                while let Some((to, swim)) = state.membership.poll_packet() {
                    self.send(socket, &state, to, &swim);
                }
                let others = [
                    state.membership.poll_deadline(now),
                    (nudges_left > 0).then_some(nudge_at),
                ];
                others.into_iter().flatten().fold(upkeep_at, Instant::min)
            };
            tokio::select! {
                // A reply that has arrived must count before its probe times out.
                biased;
                Some(done) = calls.next() => drop(calling.remove(&done)),
                Ok(()) = own.changed() => upkeep_at = now,
                () = self.wake.notified() => upkeep_at = now,
                Ok((len, from)) = socket.recv_from(&mut buffer) => {
                    if let Some((sender, digest)) = self.handle_datagram(&buffer[..len], from)
                        && calling.len() < MAX_CALLS
                        && !calling.contains_key(&sender)
                        && calling.values().filter(|known| **known == digest).count() < 2
                    {
                        calling.insert(sender, digest);
                        calls.push(call(sender));
                    }
                }
                () = tokio::time::sleep_until(deadline.into()) => {}
            }
        }
    }

    /// Returns the sender and its digest, if that differs from this member's.
    fn handle_datagram(&self, sealed: &[u8], from: SocketAddr) -> Option<(SocketAddr, u64)> {
        let refuse = |why| {
            self.strangers
                .note(format_args!("refused gossip from {from}: {why}"))
        };
        let plain = self.keys.open(sealed).map_err(refuse).ok()?;
        let Datagram {
            sender,
            digest,
            swim,
        } = take(&mut &plain[..]).ok()?;
        let mut state = self.state();
        if !swim.is_empty() {
            state.membership.handle_packet(swim);
        }
        (digest != state.table.digest()).then_some((sender, digest))
    }

    fn send(&self, socket: &UdpSocket, state: &State, to: SocketAddr, swim: &[u8]) {
        let (sender, digest) = (state.membership.own().address, state.table.digest());
        if let Some(sealed) = self.keys.seal(&to_bytes(&Datagram {
            sender,
            digest,
            swim,
        })) {
            // SWIM expects datagrams to be lost.
            let _ = socket2::SockRef::from(socket).send_to(&sealed, &to.into());
            self.all_metrics.gossip_bytes.inc_by(sealed.len() as u64);
        }
    }

    fn merge(&self, parcel: Parcel) {
        let (id, mut state) = (parcel.id.clone(), self.state());
        if let Err(Full) = state.table.merge(parcel, Instant::now()) {
            (self.skipped).note(format_args!(
                "10,000 members share names, so {} cannot",
                id.member
            ));
        }
        let own = state.membership.own();
        if let Some(twin) = state
            .membership
            .alive()
            .find(|other| id.member == own.name && other.name == own.name)
        {
            self.skipped.note(format_args!(
                "the member at {} has this one's name; unless that is its old address, give \
                 each a --gossip-name",
                twin.address
            ));
        }
    }

    /// Brings this member's shares, and what it serves, in line with the state.
    /// Returns the members that seem to be back after their names have lapsed.
    fn keep_up(&self, now: Instant, uptime: Duration) -> Vec<SocketAddr> {
        let grace = self.config.gossip.gossip_grace;
        let (own, mut state) = (self.own.borrow(), self.state());
        let State {
            membership,
            table,
            served,
            has_exchanged,
            has_published,
        } = &mut *state;
        membership.fit_to_size();
        membership.knock_if_alone();
        let (member, alive) = (&membership.own().name, membership.alive_names());
        for (&part, (content, count)) in own.iter() {
            let id = ShareId {
                member: member.clone(),
                part,
            };
            table.assert_own(id, content, *count == 0, now);
        }
        table.confirm(member, now);
        table.age(|member| alive.contains(member), grace, now);
        self.all_metrics.members.set(alive.len() as i64);
        if *has_exchanged || uptime >= FIRST_LISTING_TIME {
            let shares = table.iter().filter(|(id, share)| {
                let is_at_hand = id.member == *member && own.contains_key(&id.part);
                !is_at_hand && !share.has_lapsed
            });
            let mut changes = served.settle_saved(|member| uptime > grace || table.knows(member));
            let is_first = !std::mem::replace(has_published, true);
            changes.extend(served.saved().filter(|_| is_first));
            changes.extend(served.update(shares, &self.config, &self.skipped));
            if is_first || !changes.is_empty() {
                self.publisher.publish(changes, now);
            }
        }
        let lapsed = BTreeSet::from_iter(
            table
                .iter()
                .filter(|(_, share)| share.has_lapsed)
                .map(|(id, _)| &id.member),
        );
        let returned = membership
            .alive()
            .filter(|other| lapsed.contains(&other.name));
        returned.map(|other| other.address).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_full_for(&self, newcomer: &Identity) -> bool {
        self.membership.is_full() && !self.membership.knows(newcomer)
    }
}

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// A member that has found nobody by now serves what it has.
const FIRST_LISTING_TIME: Duration = Duration::from_secs(3);
/// Twelve nudges from each member miss about one in 160,000, whom a probe then reaches.
const NUDGE_FANOUT: usize = 3;
const NUDGE_ROUNDS: u8 = 4;
const NUDGE_INTERVAL: Duration = Duration::from_millis(200);
const MAX_CALLS: usize = 4;
/// Bounds the calls that recorded datagrams can cause.
const CALL_PAUSE: Duration = Duration::from_millis(100);
const MAX_ANSWERS: usize = 128;
