//! The cache and the forwarder, beside CoreDNS and Unbound.

use std::net::UdpSocket;
use std::time::Duration;

use crate::contenders::{Contender, Kind};
use crate::cores::{Core, on_core};
use crate::launch::DEAD_UPSTREAM;
use crate::load::Load;
use crate::rounds::rounds;
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::support::dns;
use crate::table::header;
use crate::turns::{TURN_TIME, TURNS, under_load};

pub fn measure(plane: &ControlPlane) {
    let _upstream = Server::start(Kind::Upstream, plane);
    hits_and_misses(plane);
    cluster_answers(plane);
    memory(plane);
}

fn hits_and_misses(plane: &ControlPlane) {
    const TIME_TO_FILL_CACHE: Duration = Duration::from_secs(6);
    let kinds = [
        Kind::RollcallForwarding,
        Kind::Unbound,
        Kind::CoreDnsForwarding,
        Kind::Echo,
    ];
    let servers = Server::start_with_baselines(&kinds, plane);

    let repeated = Load::hits();
    for server in &servers {
        if !server.contender.kind.is_echo() {
            on_core(Core::Clients, || {
                repeated.run(server.address, TIME_TO_FILL_CACHE)
            });
        }
    }
    let hits = rounds(&servers, TURNS, |server| {
        under_load(server, &repeated, || ())
    });

    let distinct = Load::misses();
    let misses = rounds(&servers, TURNS, |server| {
        under_load(server, &distinct, || ())
    });

    header("Thousand answers per CPU-second | Hits | Range | Misses | Range");
    for ((server, hits), misses) in servers.iter().zip(hits).zip(misses) {
        let name = server.name();
        let hit = hits.spread(|turn| turn.rate);
        let hit_range = hit.range(0);
        let miss = misses.spread(|turn| turn.rate);
        let miss_range = miss.range(1);
        println!("| {name} | {hit:.0} | {hit_range} | {miss:.1} | {miss_range} |");
    }
}

/// Shows whether forwarding, or waiting for a dead upstream, slows the cluster's answers.
fn cluster_answers(plane: &ControlPlane) {
    let _dead = UdpSocket::bind(DEAD_UPSTREAM).unwrap();
    let kinds = [
        Kind::RollcallFromFile,
        Kind::RollcallForwarding,
        Kind::RollcallWithDeadUpstream,
    ];
    let servers = Server::start_with_baselines(&kinds, plane);
    let load = Load::new();
    let results = rounds(&servers, 2 * TURNS, |server| {
        under_load(server, &load, || ask_outside(server))
    });

    header(
        "Cluster answers, beside 100 outside queries a second | Thousand per CPU-second | Range",
    );
    for (server, turns) in servers.iter().zip(results) {
        let rate = turns.spread(|turn| turn.rate);
        println!("| {} | {rate:.0} | {} |", server.name(), rate.range(0));
    }
}

/// Asks for new names for one turn, without waiting for the replies.
fn ask_outside(server: &Server) {
    const INTERVAL: Duration = Duration::from_millis(10);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();

    for _ in 0..TURN_TIME.div_duration_f64(INTERVAL) as u32 {
        let query = dns::query(&format!("n{}.example. A", fastrand::u64(..)));
        let packet = query.to_vec().unwrap();
        socket.send_to(&packet, server.address).unwrap();
        std::thread::sleep(INTERVAL);
    }
}

/// Shows that memory stops growing once the cache is full.
fn memory(plane: &ControlPlane) {
    let load = Load::misses();
    header("Server | Distinct names | Resident, MiB");

    for contender in Contender::with_baselines(&[Kind::RollcallForwarding]) {
        let server = Server::start(contender, plane);
        let mut names = 0;
        for goal in [0, 100_000, 500_000, 1_000_000] {
            while names < goal {
                let tally = on_core(Core::Clients, || load.run(server.address, TURN_TIME));
                assert_eq!(tally.wrong, 0);
                names += tally.answers;
            }
            let resident = server.memory().resident_mib;
            println!("| {} | {names} | {resident:.1} |", server.name());
        }
    }
}
