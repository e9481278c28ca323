//! The reference load over TCP: many queries in one write, and one for each connection.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use crate::header;
use crate::load::Load;
use crate::rounds::rounds;
use crate::servers::{Core, Kind, Server, on_core};
use crate::support::client;
use crate::support::control_plane::ControlPlane;
use crate::turns::{TURN_TIME, dnsperf};

const CONNECTIONS: usize = 32;

#[derive(Clone, Copy)]
enum Shape {
    Pipelined(usize),
    OneForEachConnection,
}

pub fn measure(plane: &ControlPlane) {
    // In this namespace alone. Closed connections would use up the clients' ports.
    std::fs::write("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0").unwrap();
    let kinds = [Kind::Rollcall, Kind::Gdnsd, Kind::Knot, Kind::Nsd];
    let (servers, load) = (kinds.map(|kind| Server::start(kind, plane)), Load::new());
    let shapes = [
        Shape::Pipelined(16),
        Shape::Pipelined(2),
        Shape::OneForEachConnection,
    ];
    let results = rounds(&servers, 2, |server| {
        shapes.map(|shape| {
            let before = server.cpu_time();
            let answers = on_core(Core::Clients, || run(server.address, &load, shape));
            answers as f64 / (server.cpu_time() - before).as_secs_f64() / 1000.0
        })
    });
    let questions = load.write_questions(plane.folder());
    header("TCP | 16 in a write | 2 in a write | dnsperf | One for each connection | Range");
    for (server, [deep, pairs, single]) in servers.iter().zip(results) {
        let cross_check = dnsperf(server, "-m tcp -c 4 -q 192", &questions);
        let (name, least, most) = (server.kind.name(), single.least, single.most);
        println!(
            "| {name} | {deep:.0} | {pairs:.0} | {cross_check:.0} | {single:.1} | {least:.1} to {most:.1} |"
        );
    }
}

/// Returns the number of answers.
fn run(server: SocketAddr, load: &Load, shape: Shape) -> usize {
    let (mut queries, started, mut answers) = (load.stream(), Instant::now(), 0);
    let depth = match shape {
        Shape::Pipelined(depth) => depth,
        Shape::OneForEachConnection => 1,
    };
    let mut open: [Option<(TcpStream, Vec<u8>)>; CONNECTIONS] = Default::default();
    loop {
        let is_over = started.elapsed() >= TURN_TIME;
        for slot in &mut open {
            let mut kept = None;
            if let Some((mut stream, codes)) = slot.take() {
                assert_eq!(read_codes(&mut stream, depth), codes);
                answers += depth;
                kept = matches!(shape, Shape::Pipelined(_)).then_some(stream);
            }
            if is_over {
                continue;
            }
            let mut stream = kept.unwrap_or_else(|| {
                let stream = client::connect(server);
                stream.set_nonblocking(true).unwrap();
                stream
            });
            let (mut bytes, mut codes) = (Vec::new(), Vec::new());
            for (query, code) in queries.by_ref().take(depth) {
                bytes.extend((query.len() as u16).to_be_bytes());
                bytes.extend(query);
                codes.push(code);
            }
            stream.write_all(&bytes).unwrap();
            *slot = Some((stream, codes));
        }
        if is_over {
            return answers;
        }
    }
}

/// It never sleeps, so that no server pays for waking it.
fn read_codes(stream: &mut TcpStream, count: usize) -> Vec<u8> {
    let (mut buffer, mut filled, mut at, mut codes) = ([0; 16 << 10], 0, 0, Vec::new());
    while codes.len() < count {
        match stream.read(&mut buffer[filled..]) {
            Ok(0) => panic!("the server hung up"),
            Ok(len) => filled += len,
            Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
        }
        while let Some((len, rest)) = buffer[at..filled].split_first_chunk()
            && let Some(reply) = rest.get(..u16::from_be_bytes(*len).into())
        {
            codes.push(reply[3] & 0xF);
            at += 2 + reply.len();
        }
    }
    codes
}
