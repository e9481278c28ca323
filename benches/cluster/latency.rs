//! Queries at a set rate, which does not wait for replies: their delay below
//! saturation, and the rate of answers above it.

use std::io::IoSliceMut;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant, UNIX_EPOCH};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use rollcall::unstable::{Outbox, bind_udp};

use crate::header;
use crate::load::{self, Load};
use crate::rounds::rounds;
use crate::servers::{Core, Kind, Server, on_core};
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Process, tool};

const TIME: Duration = Duration::from_secs(2);

pub fn measure(plane: &ControlPlane) {
    let load = Load::new();
    let top_rate = |server: &Server| {
        let tally = on_core(Core::Clients, || load.run(server.address, TIME));
        tally.answers as f64 / TIME.as_secs_f64()
    };
    let knots = top_rate(&Server::start(Kind::Knot, plane));
    let kinds = [Kind::Knot, Kind::Rollcall, Kind::RollcallRelisting];
    // A virtual core that has gone idle can take milliseconds to wake, which would hide the servers.
    let mut spinner = tool("chrt");
    spinner
        .args(["--idle", "0"])
        .arg(std::env::current_exe().unwrap())
        .arg("spin");
    let spinner = on_core(Core::Server, || Process::spawn(&mut spinner));
    // One at a time, so that the relists disturb no other server.
    let results = rounds(&kinds, 1, |&kind| {
        let server = Server::start(kind, plane);
        let timed =
            |share: f64| on_core(Core::Clients, || time(server.address, &load, knots * share));
        let ([a, b, c], [d, e, f]) = (timed(0.1), timed(0.5));
        [a, b, c, d, e, f]
    });
    drop(spinner);
    println!(
        "\nKnot's top rate is {:.0} thousand a second.",
        knots / 1000.0
    );
    header(
        "Delay | At a tenth: median, µs | p99 | Thousand sent a second | At half: median | p99 | Sent",
    );
    for (kind, columns) in kinds.iter().zip(results) {
        let cells = columns.map(|column| format!("{column:.0}"));
        println!("| {} | {} |", kind.name(), cells.join(" | "));
    }

    let server = Server::start(Kind::Rollcall, plane);
    let own = top_rate(&server);
    let results = rounds(&[0.8, 1.0, 1.25, 1.5, 2.0], 1, |share| {
        let answered = || server.metric("dns_responses_total");
        let before = answered();
        let sent = on_core(Core::Clients, || flood(server.address, &load, own * share));
        [sent as f64, answered() - before].map(|count| count / FLOOD_TIME.as_secs_f64() / 1000.0)
    });
    header("Thousand sent a second | Answered");
    for [sent, answered] in results {
        println!("| {sent:.0} | {answered:.0} |");
    }
}

/// The median and p99 in microseconds, and the thousands sent in a second. The kernel
/// stamps each reply, so a pause of the generator adds nothing. A lost one takes for ever.
fn time(server: SocketAddr, load: &Load, rate: f64) -> [f64; 3] {
    let socket = open();
    setsockopt(&socket, sockopt::ReceiveTimestampns, &true).unwrap();
    let (mut outbox, mut queries) = (Outbox::new(2, 512), load.stream());
    let (mut sent_at, mut delays) = (vec![Duration::ZERO; 1 << 16], Vec::new());
    let (started, mut random, mut sent) = (Instant::now(), fastrand::Rng::with_seed(3), 0);
    let (mut due, mut control) = (started, vec![0; 128]);
    while delays.len() < sent && started.elapsed() < TIME * 5 / 4 || started.elapsed() < TIME {
        let now = Instant::now();
        if now >= due && now < started + TIME {
            // Random gaps, and no burst to make up for a pause.
            let gap = Duration::from_secs_f64(-(1.0 - random.f64()).ln() * 2.0 / rate);
            due = due.max(now - Duration::from_micros(100)) + gap;
            let route = load::route(server, sent / 2);
            for (mut query, _) in queries.by_ref().take(2) {
                query[..2].copy_from_slice(&(sent as u16).to_be_bytes());
                outbox.buffer()[..query.len()].copy_from_slice(&query);
                outbox.push(query.len(), &route);
                sent_at[usize::from(sent as u16)] = UNIX_EPOCH.elapsed().unwrap();
                sent += 1;
            }
            outbox.flush(&socket);
        }
        for _ in 0..3 {
            let Some((id, arrived)) = receive(&socket, &mut control) else {
                break;
            };
            delays.push(
                arrived
                    .saturating_sub(sent_at[usize::from(id)])
                    .as_secs_f64()
                    * 1e6,
            );
        }
    }
    delays.resize(sent, f64::INFINITY);
    delays.sort_by(f64::total_cmp);
    let thousands = sent as f64 / TIME.as_secs_f64() / 1000.0;
    [delays[sent / 2], delays[sent * 99 / 100], thousands]
}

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

const FLOOD_TIME: Duration = Duration::from_secs(1);

/// Reads no replies, and sends in pairs, or one core could not outrun the server.
fn flood(server: SocketAddr, load: &Load, rate: f64) -> usize {
    const BATCH: usize = 32;
    let (socket, mut outbox) = (open(), Outbox::new(BATCH, 512));
    outbox.send_pairs(&socket);
    let (started, mut queries, mut sent) = (Instant::now(), load.stream(), 0);
    while started.elapsed() < FLOOD_TIME {
        if (sent as f64) < rate * started.elapsed().as_secs_f64() {
            for (query, _) in queries.by_ref().take(BATCH) {
                outbox.buffer()[..query.len()].copy_from_slice(&query);
                outbox.push(query.len(), &load::route(server, sent / 2));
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
