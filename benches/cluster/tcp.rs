//! The reference load over TCP: many queries in one write, and one for each connection.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use crate::contenders::Kind;
use crate::cores::{Core, on_core};
use crate::load::{Load, response_code};
use crate::rounds::rounds;
use crate::servers::Server;
use crate::support::client;
use crate::support::control_plane::ControlPlane;
use crate::table::header;
use crate::turns::{TURN_TIME, dnsperf, rate};

const CONNECTIONS: usize = 32;

/// How queries are spread over connections.
#[derive(Clone, Copy)]
enum Shape {
    /// This many in each write, on connections that stay open.
    Pipelined(usize),
    OneForEachConnection,
}

/// A server's rates in one turn of each shape.
struct Rates {
    deep: f64,
    pairs: f64,
    single: f64,
}

/// A connection on which queries have been sent.
struct Pending {
    stream: TcpStream,
    expected_codes: Vec<u8>,
}

pub fn measure(plane: &ControlPlane) {
    // Closed connections would use up the clients' ports. This holds in our namespace alone.
    std::fs::write("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0").unwrap();

    let kinds = [Kind::Rollcall, Kind::Gdnsd, Kind::Knot, Kind::Nsd];
    let servers = Server::start_with_baselines(&kinds, plane);
    let load = Load::new();
    let results = rounds(&servers, 2, |server| Rates {
        deep: turn(server, &load, Shape::Pipelined(16)),
        pairs: turn(server, &load, Shape::Pipelined(2)),
        single: turn(server, &load, Shape::OneForEachConnection),
    });

    let questions = load.write_questions(plane.folder());
    header("TCP | 16 in a write | 2 in a write | dnsperf | One for each connection | Range");
    for (server, turns) in servers.iter().zip(results) {
        let name = server.name();
        let deep = turns.spread(|rates| rates.deep);
        let pairs = turns.spread(|rates| rates.pairs);
        let single = turns.spread(|rates| rates.single);
        let range = single.range(1);
        let cross_check = dnsperf(server, "-m tcp -c 4 -q 192", &questions);
        println!("| {name} | {deep:.0} | {pairs:.0} | {cross_check:.0} | {single:.1} | {range} |");
    }
}

fn turn(server: &Server, load: &Load, shape: Shape) -> f64 {
    let cpu_before = server.cpu_time();
    let answers = on_core(Core::Clients, || run(server.address, load, shape));
    rate(answers, server.cpu_time() - cpu_before)
}

/// Loads the server for one turn, and returns the number of answers.
fn run(server: SocketAddr, load: &Load, shape: Shape) -> u64 {
    let depth = match shape {
        Shape::Pipelined(depth) => depth,
        Shape::OneForEachConnection => 1,
    };
    let mut queries = load.stream();
    let mut slots: [Option<Pending>; CONNECTIONS] = Default::default();
    let mut answers = 0;
    let started = Instant::now();

    loop {
        let is_over = started.elapsed() >= TURN_TIME;
        for slot in &mut slots {
            let mut reusable = None;
            if let Some(mut pending) = slot.take() {
                assert_eq!(
                    read_codes(&mut pending.stream, depth),
                    pending.expected_codes
                );
                answers += depth as u64;
                reusable = matches!(shape, Shape::Pipelined(_)).then_some(pending.stream);
            }
            if !is_over {
                let stream = reusable.unwrap_or_else(|| connect(server));
                *slot = Some(send(stream, queries.by_ref().take(depth)));
            }
        }
        if is_over {
            return answers;
        }
    }
}

fn connect(server: SocketAddr) -> TcpStream {
    let stream = client::connect(server);
    stream.set_nonblocking(true).unwrap();
    stream
}

/// Sends the queries in one write.
fn send(mut stream: TcpStream, queries: impl Iterator<Item = (Vec<u8>, u8)>) -> Pending {
    let mut bytes = Vec::new();
    let mut expected_codes = Vec::new();
    for (query, code) in queries {
        bytes.extend((query.len() as u16).to_be_bytes());
        bytes.extend(query);
        expected_codes.push(code);
    }
    stream.write_all(&bytes).unwrap();

    Pending {
        stream,
        expected_codes,
    }
}

/// The response codes of the next replies. It never sleeps, so that no server pays for waking it.
fn read_codes(stream: &mut TcpStream, count: usize) -> Vec<u8> {
    let mut buffer = [0; 16 << 10];
    let mut filled = 0;
    let mut parsed = 0;
    let mut codes = Vec::new();

    while codes.len() < count {
        match stream.read(&mut buffer[filled..]) {
            Ok(0) => panic!("the server hung up"),
            Ok(len) => filled += len,
            Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
        }
        while let Some((len, rest)) = buffer[parsed..filled].split_first_chunk()
            && let Some(reply) = rest.get(..u16::from_be_bytes(*len).into())
        {
            codes.push(response_code(reply));
            parsed += len.len() + reply.len();
        }
    }
    codes
}
