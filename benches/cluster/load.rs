//! The reference load: what pods send under `ndots:5`. For a random Service, a
//! client asks A and AAAA for one search-path miss, then for the name.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rollcall::unstable::{Flow, Inbox, Outbox, bind_udp};

use crate::reference::{self, NAMESPACES, SERVICES, Service};
use crate::support::dns;

/// Each has its own source address, and at most two queries in flight.
const CLIENTS: usize = 96;
const BATCH: usize = 64;
const NXDOMAIN: u8 = 3;

pub struct Load {
    /// For each Service, the name that misses and the name that exists.
    names: Vec<[String; 2]>,
    /// The A query for each of those.
    packets: Vec<[Vec<u8>; 2]>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Cluster,
    /// Outside names, all of which exist.
    Repeated,
    /// The same, but no name comes twice.
    Distinct,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub answers: u64,
    pub lost: u64,
    /// Replies with another code than the name calls for.
    pub wrong: u64,
}

#[derive(Clone, Copy)]
struct Client {
    service: usize,
    has_missed: bool,
    awaited: u8,
    asked_at: Instant,
}

impl Load {
    pub fn new() -> Self {
        Self::over(SERVICES)
    }

    pub fn over(services: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let pair = |service: Service| {
            let (name, own) = (
                service.short_name(),
                reference::namespace(random.u32(..NAMESPACES)),
            );
            [format!("{name}.{own}"), name].map(|name| name + ".svc.cluster.local.")
        };
        Self::of(
            (0..services).map(Service).map(pair).collect(),
            Kind::Cluster,
        )
    }

    /// 2,000 names, which fit in every server's default cache.
    pub fn hits() -> Self {
        let pair = |n: u32| ["www", "api"].map(|host| format!("{host}.site-{n:04}.example."));
        Self::of((0..1000).map(pair).collect(), Kind::Repeated)
    }

    pub fn misses() -> Self {
        let name = "00000000.site.example.".to_owned();
        Self::of(vec![[name.clone(), name]], Kind::Distinct)
    }

    fn of(names: Vec<[String; 2]>, kind: Kind) -> Self {
        let packet = |name: &String| dns::query(&format!("{name} A")).to_vec().unwrap();
        let packets = names
            .iter()
            .map(|pair| pair.each_ref().map(packet))
            .collect();
        Self {
            names,
            packets,
            kind,
        }
    }

    /// The same questions, for dnsperf.
    pub fn write_questions(&self, folder: &Path) -> PathBuf {
        let mut pairs: Vec<&[String; 2]> = self.names.iter().collect();
        fastrand::Rng::with_seed(1).shuffle(&mut pairs);
        let lines = |name: &String| format!("{name} A\n{name} AAAA\n");
        let (path, text) = (
            folder.join("questions"),
            pairs.into_iter().flatten().map(lines),
        );
        std::fs::write(&path, String::from_iter(text)).unwrap();
        path
    }

    /// The same queries without end, each with the code that it calls for.
    pub fn stream(&self) -> impl Iterator<Item = (Vec<u8>, u8)> {
        let mut random = fastrand::Rng::with_seed(2);
        let services =
            std::iter::repeat_with(move || &self.packets[random.usize(..self.packets.len())]);
        let names = services.flat_map(|[miss, name]| [(miss, NXDOMAIN), (name, 0)]);
        names.flat_map(|(packet, code)| {
            [1, 28].map(|qtype| {
                let mut query = packet.clone();
                query[packet.len() - 3] = qtype;
                (query, code)
            })
        })
    }

    /// One socket stands in for all clients, so that it can send in batches. It
    /// never sleeps, so that no server pays for waking it.
    pub fn run(&self, server: SocketAddr, duration: Duration) -> Tally {
        let socket: UdpSocket = bind_udp((Ipv4Addr::UNSPECIFIED, 0).into(), false).unwrap();
        socket.set_nonblocking(true).unwrap();
        let (mut inbox, mut outbox) = (Inbox::new(BATCH, 512), Outbox::new(2 * CLIENTS, 512));
        let (mut random, mut tally) = (fastrand::Rng::with_seed(2), Tally::default());
        let started = Instant::now();
        let idle = Client {
            service: 0,
            has_missed: true,
            awaited: 0,
            asked_at: started,
        };
        let mut clients = [idle; CLIENTS];
        loop {
            let now = Instant::now();
            let is_over = now - started >= duration;
            for (index, client) in clients.iter_mut().enumerate() {
                if client.awaited > 0 && now - client.asked_at > Duration::from_secs(1) {
                    tally.lost += u64::from(std::mem::take(&mut client.awaited));
                }
                if client.awaited > 0 || is_over {
                    continue;
                }
                if client.has_missed {
                    client.service = random.usize(..self.packets.len());
                }
                client.has_missed = !client.has_missed;
                (client.awaited, client.asked_at) = (2, now);
                let packet = &self.packets[client.service][usize::from(client.has_missed)];
                let route = route(server, index);
                for qtype in [1, 28] {
                    let buffer = &mut outbox.buffer()[..packet.len()];
                    buffer.copy_from_slice(packet);
                    (buffer[0], buffer[1], buffer[packet.len() - 3]) = (index as u8, qtype, qtype);
                    if self.kind == Kind::Distinct {
                        static SENT: AtomicU32 = AtomicU32::new(0);
                        let label = format!("{:08x}", SENT.fetch_add(1, Ordering::Relaxed));
                        buffer[13..21].copy_from_slice(label.as_bytes());
                    }
                    outbox.push(packet.len(), &route);
                }
            }
            assert_eq!(outbox.flush(&socket), 0);
            if is_over && clients.iter().all(|client| client.awaited == 0) {
                return tally;
            }
            if inbox.receive(&socket).is_err() {
                continue;
            }
            for (reply, _) in inbox.datagrams() {
                let client = &mut clients[usize::from(reply[0])];
                client.awaited = client.awaited.saturating_sub(1);
                let is_outside = self.kind != Kind::Cluster;
                let wants_address = is_outside || client.has_missed && reply[1] == 1;
                let code = if is_outside || client.has_missed {
                    0
                } else {
                    NXDOMAIN
                };
                tally.answers += 1;
                tally.wrong += u64::from(reply[3] & 0xF != code || (reply[7] > 0) != wants_address);
            }
        }
    }
}

/// From the address of one of the clients.
pub fn route(server: SocketAddr, client: usize) -> Flow {
    Flow {
        remote: server,
        local: Some(Ipv4Addr::new(127, 1, 0, 1 + (client % CLIENTS) as u8).into()),
        interface: 0,
    }
}
