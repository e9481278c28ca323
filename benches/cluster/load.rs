//! The reference load: what pods send under `ndots:5`. For a random Service, a
//! client asks A and AAAA for one search-path miss, then for the name.
//!
//! One core must outrun the server, so queries are made once and then patched
//! in place, and replies are read no further than their header.

use std::fmt::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rollcall::unstable::{Flow, Inbox, Outbox, bind_udp};

use crate::reference::{self, NAMESPACES, SERVICES, Service};
use crate::support::dns;

/// The names that clients ask for, and what the replies must be.
pub struct Load {
    lookups: Vec<Lookup>,
    kind: LoadKind,
}

#[derive(Clone, Copy, PartialEq)]
enum LoadKind {
    /// The first name of each lookup is missing, and the second has only A records.
    Cluster,
    /// Outside names, all of which have both A and AAAA records.
    Repeated,
    /// The same, but no name comes twice.
    Distinct,
}

/// The two names that a client asks for, one after the other.
struct Lookup {
    first: Prepared,
    second: Prepared,
}

/// A name, and the A query for it.
struct Prepared {
    name: String,
    packet: Vec<u8>,
}

/// What came of a run.
#[derive(Debug, Default)]
pub struct Tally {
    pub answers: u64,
    pub lost: u64,
    /// Replies with another code than the name calls for.
    pub wrong: u64,
}

/// One pod, which sends its next two queries when the last two are answered.
#[derive(Clone, Copy)]
struct Client {
    /// Its place in [`Load::lookups`].
    lookup: usize,
    is_at_second_name: bool,
    awaited_replies: u8,
    asked_at: Instant,
}

impl Load {
    /// The load for the reference cluster.
    pub fn new() -> Self {
        Self::over(SERVICES)
    }

    /// The load for a cluster with this many Services.
    pub fn over(services: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let lookup = |number: u32| {
            let name = Service(number).short_name();
            let own_namespace = reference::namespace(random.u32(..NAMESPACES));
            Lookup::new(
                format!("{name}.{own_namespace}.svc.cluster.local."),
                format!("{name}.svc.cluster.local."),
            )
        };
        Self {
            lookups: (0..services).map(lookup).collect(),
            kind: LoadKind::Cluster,
        }
    }

    /// 2,000 outside names, which fit in every server's default cache.
    pub fn hits() -> Self {
        let lookup = |number: u32| {
            Lookup::new(
                format!("www.site-{number:04}.example."),
                format!("api.site-{number:04}.example."),
            )
        };
        Self {
            lookups: (0..1000).map(lookup).collect(),
            kind: LoadKind::Repeated,
        }
    }

    /// Outside names that no cache has seen.
    pub fn misses() -> Self {
        let name = "00000000.site.example.";
        Self {
            lookups: vec![Lookup::new(name.to_owned(), name.to_owned())],
            kind: LoadKind::Distinct,
        }
    }

    /// Writes the same questions for dnsperf, and returns the file.
    pub fn write_questions(&self, folder: &Path) -> PathBuf {
        let mut lookups: Vec<&Lookup> = self.lookups.iter().collect();
        fastrand::Rng::with_seed(1).shuffle(&mut lookups);

        let mut text = String::new();
        for lookup in lookups {
            for Prepared { name, .. } in [&lookup.first, &lookup.second] {
                writeln!(text, "{name} A\n{name} AAAA").unwrap();
            }
        }

        let path = folder.join("questions");
        std::fs::write(&path, text).unwrap();
        path
    }

    /// The cluster's queries without end, each with the response code that it calls for.
    pub fn stream(&self) -> impl Iterator<Item = (Vec<u8>, u8)> {
        let mut random = fastrand::Rng::with_seed(2);
        std::iter::repeat_with(move || &self.lookups[random.usize(..self.lookups.len())])
            .flat_map(|lookup| [(&lookup.first, NXDOMAIN), (&lookup.second, NOERROR)])
            .flat_map(|(prepared, code)| {
                [A, AAAA].map(|qtype| {
                    let mut query = prepared.packet.clone();
                    set_type(&mut query, qtype);
                    (query, code)
                })
            })
    }

    /// Loads `server` over UDP.
    ///
    /// One socket stands in for all clients, so that it can send in batches. It
    /// never sleeps, so that no server pays for waking it.
    pub fn run(&self, server: SocketAddr, duration: Duration) -> Tally {
        let socket = bind_udp((Ipv4Addr::UNSPECIFIED, 0).into(), false).unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut inbox = Inbox::new(BATCH, 512);
        let mut outbox = Outbox::new(2 * CLIENTS, 512);
        let mut random = fastrand::Rng::with_seed(2);
        let mut tally = Tally::default();

        let started = Instant::now();
        let idle = Client {
            lookup: 0,
            is_at_second_name: true,
            awaited_replies: 0,
            asked_at: started,
        };
        let mut clients = [idle; CLIENTS];

        loop {
            let now = Instant::now();
            let is_over = now - started >= duration;

            for (number, client) in clients.iter_mut().enumerate() {
                if client.awaited_replies > 0 && now - client.asked_at > TIME_TO_GIVE_UP {
                    tally.lost += u64::from(std::mem::take(&mut client.awaited_replies));
                }
                if client.awaited_replies == 0 && !is_over {
                    if client.is_at_second_name {
                        client.lookup = random.usize(..self.lookups.len());
                    }
                    client.is_at_second_name = !client.is_at_second_name;
                    client.awaited_replies = 2;
                    client.asked_at = now;
                    self.queue_queries(client, number, server, &mut outbox);
                }
            }
            assert_eq!(outbox.flush(&socket), 0);

            if is_over && clients.iter().all(|client| client.awaited_replies == 0) {
                return tally;
            }
            if inbox.receive(&socket).is_err() {
                continue;
            }
            for (reply, _) in inbox.datagrams() {
                let client = &mut clients[usize::from(reply[CLIENT_AT])];
                client.awaited_replies = client.awaited_replies.saturating_sub(1);
                tally.answers += 1;
                tally.wrong += u64::from(!self.is_right(client, reply));
            }
        }
    }

    /// Queues the A and the AAAA query for the name that a client has come to.
    fn queue_queries(&self, client: &Client, number: usize, to: SocketAddr, outbox: &mut Outbox) {
        let lookup = &self.lookups[client.lookup];
        let packet = if client.is_at_second_name {
            &lookup.second.packet
        } else {
            &lookup.first.packet
        };
        let flow = flow(to, number);

        for qtype in [A, AAAA] {
            let query = &mut outbox.buffer()[..packet.len()];
            query.copy_from_slice(packet);
            query[CLIENT_AT] = number as u8;
            query[ASKED_TYPE_AT] = qtype;
            set_type(query, qtype);
            if self.kind == LoadKind::Distinct {
                set_unused_first_label(query);
            }
            outbox.push(packet.len(), &flow);
        }
    }

    fn is_right(&self, client: &Client, reply: &[u8]) -> bool {
        let is_outside = self.kind != LoadKind::Cluster;
        let exists = is_outside || client.is_at_second_name;
        let wants_answers = is_outside || (exists && reply[ASKED_TYPE_AT] == A);
        let wanted_code = if exists { NOERROR } else { NXDOMAIN };

        let has_answers = reply[ANSWER_COUNT_AT] > 0;
        response_code(reply) == wanted_code && has_answers == wants_answers
    }
}

impl Lookup {
    fn new(first: String, second: String) -> Self {
        let prepare = |name: String| Prepared {
            packet: dns::query(&format!("{name} A")).to_vec().unwrap(),
            name,
        };
        Self {
            first: prepare(first),
            second: prepare(second),
        }
    }
}

/// The way to `server` from the address of one of the clients.
pub fn flow(server: SocketAddr, client: usize) -> Flow {
    let host = 1 + (client % CLIENTS) as u8;
    Flow {
        remote: server,
        local: Some(Ipv4Addr::new(127, 1, 0, host).into()),
        interface: 0,
    }
}

/// The low half of the header's fourth byte.
pub fn response_code(reply: &[u8]) -> u8 {
    reply[3] & 0xF
}

/// A query with no EDNS ends with two bytes of type and two of class.
fn set_type(query: &mut [u8], qtype: u8) {
    query[query.len() - 3] = qtype;
}

/// Overwrites a first label of eight characters with one that this process has not sent.
fn set_unused_first_label(query: &mut [u8]) {
    const FIRST_LABEL_AT: usize = 13;
    static SENT: AtomicU32 = AtomicU32::new(0);

    let label = format!("{:08x}", SENT.fetch_add(1, Ordering::Relaxed));
    query[FIRST_LABEL_AT..][..label.len()].copy_from_slice(label.as_bytes());
}

/// Each has its own source address, and at most two queries in flight.
const CLIENTS: usize = 96;
const BATCH: usize = 64;
const TIME_TO_GIVE_UP: Duration = Duration::from_secs(1);

/// The two bytes of a query's ID tell, in the reply, who asked and for which type.
const CLIENT_AT: usize = 0;
const ASKED_TYPE_AT: usize = 1;
/// The low byte of the count.
const ANSWER_COUNT_AT: usize = 7;

const A: u8 = 1;
const AAAA: u8 = 28;
const NOERROR: u8 = 0;
const NXDOMAIN: u8 = 3;
