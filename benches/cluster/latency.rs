//! Queries at a set rate, which does not wait for replies: their delay below
//! saturation, and the rate of answers above it.

use std::io::IoSliceMut;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant, UNIX_EPOCH};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use rollcall::unstable::{Outbox, bind_udp};

use crate::contenders::{Contender, Kind};
use crate::cores::{Core, on_core};
use crate::load::{self, Load};
use crate::rounds::{percentile, rounds};
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Process, tool};
use crate::table::header;

const TIME: Duration = Duration::from_secs(2);
const FLOOD_TIME: Duration = Duration::from_secs(1);

/// The shares of Knot's top rate at which delays are measured.
const SHARES: [f64; 2] = [0.1, 0.5];

/// The last is a control: it shows what the relists cost a server that takes no part in them.
const CASES: [Case; 4] = [
    Case::alone(Kind::Knot),
    Case::alone(Kind::Rollcall),
    Case::alone(Kind::RollcallRelisting),
    Case {
        asked: Kind::Knot,
        neighbour: Some(Kind::RollcallRelisting),
    },
];

struct Case {
    asked: Kind,
    /// It shares the core, and gets no queries.
    neighbour: Option<Kind>,
}

impl Case {
    const fn alone(asked: Kind) -> Self {
        Self {
            asked,
            neighbour: None,
        }
    }

    fn name(&self) -> String {
        let name = Contender::from(self.asked).name();
        match self.neighbour {
            Some(kind) => format!("{name}, beside {}", Contender::from(kind).name()),
            None => name,
        }
    }
}

/// The delays of one run at a set rate.
struct Delays {
    median_us: f64,
    p99_us: f64,
    /// Thousands of queries a second, which a busy core may keep below the set rate.
    sent: f64,
}

/// The rates of one flood, in thousands a second.
struct Flood {
    sent: f64,
    answered: f64,
}

pub fn measure(plane: &ControlPlane) {
    let load = Load::new();
    below_saturation(plane, &load);
    above_saturation(plane, &load);
}

fn below_saturation(plane: &ControlPlane, load: &Load) {
    let knots_rate = top_rate(&Server::start(Kind::Knot, plane), load);

    // One case runs at a time, so that the relists disturb no other.
    let spinner = keep_server_core_awake();
    let results = rounds(&CASES, 1, |case| {
        let server = Server::start(case.asked, plane);
        let _neighbour = case.neighbour.map(|kind| Server::start(kind, plane));
        SHARES.map(|share| {
            on_core(Core::Clients, || {
                time(server.address, load, knots_rate * share)
            })
        })
    });
    drop(spinner);

    println!(
        "\nKnot's top rate is {:.0} thousand a second.",
        knots_rate / 1000.0
    );
    header(
        "Delay | At a tenth: median, µs | p99 | Thousand sent a second | At half: median | p99 | Sent",
    );
    for (case, runs) in CASES.iter().zip(results) {
        print!("| {} |", case.name());
        for share in 0..SHARES.len() {
            let median = runs.spread(|delays| delays[share].median_us);
            let p99 = runs.spread(|delays| delays[share].p99_us);
            let sent = runs.spread(|delays| delays[share].sent);
            print!(" {median:.0} | {p99:.0} | {sent:.0} |");
        }
        println!();
    }
}

fn above_saturation(plane: &ControlPlane, load: &Load) {
    let server = Server::start(Kind::Rollcall, plane);
    let own_rate = top_rate(&server, load);
    let thousands_a_second = |count: f64| count / FLOOD_TIME.as_secs_f64() / 1000.0;

    let results = rounds(&[0.8, 1.0, 1.25, 1.5, 2.0], 1, |share| {
        let before = server.metric("dns_responses_total");
        let sent = on_core(Core::Clients, || {
            flood(server.address, load, own_rate * share)
        });
        Flood {
            sent: thousands_a_second(sent as f64),
            answered: thousands_a_second(server.metric("dns_responses_total") - before),
        }
    });

    header("Thousand sent a second | Answered");
    for floods in results {
        let sent = floods.spread(|flood| flood.sent);
        let answered = floods.spread(|flood| flood.answered);
        println!("| {sent:.0} | {answered:.0} |");
    }
}

/// Answers a second, under a load that waits for its replies.
fn top_rate(server: &Server, load: &Load) -> f64 {
    let tally = on_core(Core::Clients, || load.run(server.address, TIME));
    tally.answers as f64 / TIME.as_secs_f64()
}

/// An idle virtual core can take milliseconds to wake, which would hide the servers' delays.
fn keep_server_core_awake() -> Process {
    let mut spinner = tool("chrt");
    spinner.args(["--idle", "0"]);
    spinner.arg(std::env::current_exe().unwrap()).arg("spin");
    on_core(Core::Server, || Process::spawn(&mut spinner))
}

/// Sends `rate` queries a second, in pairs. The kernel stamps each reply, so a
/// pause of the generator adds nothing to a delay. A lost query takes for ever.
fn time(server: SocketAddr, load: &Load, rate: f64) -> Delays {
    let socket = open();
    setsockopt(&socket, sockopt::ReceiveTimestampns, &true).unwrap();
    let mut outbox = Outbox::new(2, 512);
    let mut control = vec![0; 128];
    let mut queries = load.stream();
    let mut random = fastrand::Rng::with_seed(3);

    // When the query with each ID was last sent.
    let mut sent_at = vec![Duration::ZERO; 1 << 16];
    let mut sent = 0;
    let mut delays = Vec::new();

    let started = Instant::now();
    let mut due = started;
    loop {
        let awaits_replies = delays.len() < sent && started.elapsed() < TIME * 5 / 4;
        if !awaits_replies && started.elapsed() >= TIME {
            break;
        }

        let now = Instant::now();
        if now >= due && now < started + TIME {
            // Random gaps, and no burst to make up for a pause.
            let gap = Duration::from_secs_f64(-(1.0 - random.f64()).ln() * 2.0 / rate);
            due = due.max(now - Duration::from_micros(100)) + gap;
            let flow = load::flow(server, sent / 2);
            for (mut query, _) in queries.by_ref().take(2) {
                query[..2].copy_from_slice(&(sent as u16).to_be_bytes());
                outbox.buffer()[..query.len()].copy_from_slice(&query);
                outbox.push(query.len(), &flow);
                sent_at[usize::from(sent as u16)] = UNIX_EPOCH.elapsed().unwrap();
                sent += 1;
            }
            outbox.flush(&socket);
        }

        // Reading one more than was sent lets a backlog drain.
        for _ in 0..3 {
            let Some((id, arrived)) = receive(&socket, &mut control) else {
                break;
            };
            let delay = arrived.saturating_sub(sent_at[usize::from(id)]);
            delays.push(delay.as_secs_f64() * 1e6);
        }
    }

    delays.resize(sent, f64::INFINITY);
    Delays {
        median_us: percentile(&delays, 50),
        p99_us: percentile(&delays, 99),
        sent: sent as f64 / TIME.as_secs_f64() / 1000.0,
    }
}

/// The ID of the next reply, and when the kernel received it.
fn receive(socket: &UdpSocket, control: &mut [u8]) -> Option<(u16, Duration)> {
    let mut id = [0; 2];
    let buffers = &mut [IoSliceMut::new(&mut id)];
    let reply = recvmsg::<()>(
        socket.as_raw_fd(),
        buffers,
        Some(control),
        MsgFlags::empty(),
    )
    .ok()?;
    let arrived = reply.cmsgs().unwrap().find_map(|message| match message {
        ControlMessageOwned::ScmTimestampns(time) => Some(time.into()),
        _ => None,
    });
    Some((u16::from_be_bytes(id), arrived.unwrap()))
}

/// Returns how many it sent. Reads no replies, and sends in pairs, or one core could not outrun the server.
fn flood(server: SocketAddr, load: &Load, rate: f64) -> usize {
    const BATCH: usize = 32;
    let socket = open();
    let mut outbox = Outbox::new(BATCH, 512);
    outbox.send_pairs(&socket);

    let mut queries = load.stream();
    let mut sent = 0;
    let started = Instant::now();
    while started.elapsed() < FLOOD_TIME {
        if (sent as f64) < rate * started.elapsed().as_secs_f64() {
            for (query, _) in queries.by_ref().take(BATCH) {
                outbox.buffer()[..query.len()].copy_from_slice(&query);
                outbox.push(query.len(), &load::flow(server, sent / 2));
                sent += 1;
            }
            outbox.flush(&socket);
        }
    }
    sent
}

fn open() -> UdpSocket {
    let socket = bind_udp((Ipv4Addr::UNSPECIFIED, 0).into(), false).unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}
