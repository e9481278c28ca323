//! Members share their own names, and serve each other's.
//!
//! Datagrams carry SWIM's probes and a digest of the sender's table. A member that
//! sees a digest other than its own calls the sender for an exchange, and one
//! whose table has changed sends its digest to a few others at once.

mod datagrams;
mod exchange;
#[cfg(any(test, rollcall_fuzz))]
pub mod fuzz;
mod membership;
mod own;
mod seeds;
mod served;
mod table;

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{Notify, watch};

use crate::config::Config;
use crate::metrics::{Metrics, Refusals, SourceMetrics};
use crate::net::secure::Keys;
use crate::record::{Name, Source};
use crate::registry::{Declaration, Publisher, RegistryBuilder};
use crate::snapshot::Current;
use membership::{Identity, Membership};
use own::Own;
use served::Served;
use table::{Full, Parcel, ShareId, Table};

/// The source of the names that other members share.
pub const SOURCE: Source = Source::named("gossip");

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

impl Gossip {
    pub fn new(
        registry: &mut RegistryBuilder,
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
        let publisher = registry.add_source(Declaration {
            is_saved: true,
            ..Declaration::new(SOURCE, &[], zones)
        });
        let saved = registry.saved(SOURCE).unwrap_or_default().to_vec();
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
            crate::net::accept::bounded(limits, || listener.accept(), answer),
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

/// A member that has found nobody by now serves what it has.
const FIRST_LISTING_TIME: Duration = Duration::from_secs(3);
const MAX_ANSWERS: usize = 128;
