//! Gossip as a source of names: sets its parts up, and runs them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use prometheus_client::metrics::counter::Counter;
use tokio::net::{TcpListener, TcpStream, UdpSocket};

use super::datagrams::DatagramLoop;
use super::local::LocalMember;
use super::membership::{MemberId, Membership};
use super::served::Served;
use super::upkeep::Upkeep;
use super::{exchange, own, own_address, seeds};
use crate::config::{GossipSettings, Zones};
use crate::discovery::locate::Locator;
use crate::metrics::Metrics;
use crate::net::accept;
use crate::net::secure::Keys;
use crate::record::{Name, Source};
use crate::registry::{Declaration, Delta, RegistryBuilder};
use crate::sys;

/// The source of the names that the other members of a gossip group share.
pub struct Gossip {
    settings: GossipSettings,
    locator: Locator,
    local: Arc<LocalMember>,
    upkeep: Upkeep,
    sent_bytes: Counter,
}

/// The name under which the registry and the state file know gossip.
pub const SOURCE: Source = Source::named("gossip");

impl Gossip {
    /// Declares the source. Nothing is sent or received until [`Self::run`].
    pub fn new(
        registry: &mut RegistryBuilder,
        keys: Keys,
        settings: GossipSettings,
        zones: Zones,
        metrics: &Metrics,
    ) -> Arc<Self> {
        let served_zones: Vec<Name> = zones.further_zones().cloned().collect();
        if served_zones.is_empty() {
            tracing::warn!("with no --zone or --cluster-name, no other member's name is served");
        }
        let saved = registry.saved(SOURCE).unwrap_or_default().to_vec();
        let publisher = registry.add_source(Declaration {
            is_saved: true,
            ..Declaration::new(SOURCE, &[], served_zones)
        });
        let rejected = metrics.source(SOURCE.name()).rejected;
        registry.observe(move |delta| _ = rejected.inc_by(count_skipped(delta)));
        let upkeep = Upkeep {
            own_shares: own::observe(registry, zones.clone()),
            served: Mutex::new(Served::new(zones.clone(), saved)),
            publisher,
            grace: settings.gossip_grace,
            member_count: metrics.members.clone(),
        };

        let given_name = settings.gossip_name.as_ref().and_then(Name::host_text);
        let name = given_name.unwrap_or_else(sys::host_name);
        let not_found_yet = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        let local = LocalMember::new(
            MemberId::new(name, not_found_yet),
            keys,
            metrics.source(SOURCE.name()),
            metrics.refusals("gossip"),
        );

        Arc::new(Self {
            settings,
            locator: Locator {
                current: registry.current(),
                zones,
            },
            local: Arc::new(local),
            upkeep,
            sent_bytes: metrics.gossip_bytes.clone(),
        })
    }

    /// Takes part in the group for ever, and starts afresh when this machine's address changes.
    pub async fn run(&self, socket: &UdpSocket, listener: &TcpListener) -> io::Result<()> {
        let bound = socket.local_addr()?;
        let name = self.local.view().membership.own().name.clone();
        loop {
            let address = own_address::find(bound, &self.settings, &self.locator).await;
            tracing::info!("gossiping as {name} on {address}");
            self.local.view().membership = Membership::new(MemberId::new(name.clone(), address));
            tokio::select! {
                () = self.take_part(socket, listener) => {}
                () = own_address::lost(address.ip()) => {
                    tracing::warn!("this machine no longer has {}", address.ip());
                }
            }
        }
    }

    /// The name and the address of each live member, this one too.
    pub fn members(&self) -> Vec<(String, SocketAddr)> {
        let view = self.local.view();
        let members = view.membership.alive_with_own();
        members.map(|id| (id.name.clone(), id.address)).collect()
    }

    async fn take_part(&self, socket: &UdpSocket, listener: &TcpListener) {
        let answer = |(stream, caller)| answer_call(Arc::clone(&self.local), stream, caller);
        let limits = accept::Limits {
            connections: MAX_CALLERS,
            lifetime: exchange::EXCHANGE_TIME,
        };
        let answering = accept::bounded(limits, || listener.accept(), answer);

        let seeds = self.settings.gossip_seed.iter();
        let joining = seeds.map(|seed| seeds::keep_joined(&self.local, &self.locator, seed));

        let datagrams = DatagramLoop {
            socket,
            local: &self.local,
            upkeep: &self.upkeep,
            sent_bytes: &self.sent_bytes,
        };
        tokio::join!(
            answering,
            futures::future::join_all(joining),
            datagrams.run()
        );
    }
}

/// How many faults gossip's origins have in one publish. Each is for something skipped.
fn count_skipped(delta: &Delta<'_>) -> u64 {
    let gossiped = delta
        .changes
        .iter()
        .filter(|change| change.source == SOURCE);
    let faults = gossiped.flat_map(|change| change.faults.iter());
    faults.map(|fault| fault.count() as u64).sum()
}

async fn answer_call(local: Arc<LocalMember>, stream: TcpStream, caller: SocketAddr) {
    // A call that merely breaks off is the caller's to report, and to repeat.
    if let Err(error) = exchange::answer(&local, stream).await
        && error.kind() == io::ErrorKind::PermissionDenied
    {
        let refusal = format_args!("refused gossip from {caller}: {error}");
        local.strangers.note(refusal);
    }
}

/// The most calls that are answered at once.
const MAX_CALLERS: usize = 128;
