//! The cache and the forwarder, beside CoreDNS and Unbound.

use std::net::UdpSocket;
use std::time::Duration;

use crate::header;
use crate::load::Load;
use crate::rounds::rounds;
use crate::servers::{Core, DEAD_UPSTREAM, Kind, Server, on_core};
use crate::support::control_plane::ControlPlane;
use crate::support::dns;
use crate::turns::{TURN_TIME, TURNS, under_load};

pub fn measure(plane: &ControlPlane) {
    let _upstream = Server::start(Kind::Upstream, plane);
    hits_and_misses(plane);
    cluster_answers(plane, &Load::new());
    memory(plane);
}

fn hits_and_misses(plane: &ControlPlane) {
    let kinds = [
        Kind::RollcallForwarding,
        Kind::Unbound,
        Kind::CoreDnsForwarding,
        Kind::Echo,
    ];
    let servers = kinds.map(|kind| Server::start(kind, plane));
    let (hits, misses) = (Load::hits(), Load::misses());
    for server in &servers[..3] {
        on_core(Core::Clients, || {
            hits.run(server.address, Duration::from_secs(6))
        });
    }
    let [hits, misses] = [hits, misses]
        .map(|load| rounds(&servers, TURNS, |server| under_load(server, &load, || ())));
    header("Thousand answers per CPU-second | Hits | Range | Misses | Range");
    for ((server, [hit, _]), [miss, _]) in servers.iter().zip(hits).zip(misses) {
        let (name, hit_range, miss_range) = (
            server.kind.name(),
            [hit.least, hit.most],
            [miss.least, miss.most],
        );
        println!(
            "| {name} | {hit:.0} | {:.0} to {:.0} | {miss:.1} | {:.1} to {:.1} |",
            hit_range[0], hit_range[1], miss_range[0], miss_range[1]
        );
    }
}

fn cluster_answers(plane: &ControlPlane, load: &Load) {
    let _dead = UdpSocket::bind(DEAD_UPSTREAM).unwrap();
    let mut kinds = vec![
        Kind::RollcallFromFile,
        Kind::RollcallForwarding,
        Kind::RollcallWithDeadUpstream,
    ];
    kinds.extend(std::env::var_os("BASELINE").map(|_| Kind::Baseline));
    let servers: Vec<Server> = kinds
        .into_iter()
        .map(|kind| Server::start(kind, plane))
        .collect();
    let results = rounds(&servers, 2 * TURNS, |server| {
        under_load(server, load, || ask_outside(server))
    });
    header(
        "Cluster answers, beside 100 outside queries a second | Thousand per CPU-second | Range",
    );
    for (server, [rate, _]) in servers.iter().zip(results) {
        println!(
            "| {} | {rate:.0} | {:.0} to {:.0} |",
            server.kind.name(),
            rate.least,
            rate.most
        );
    }
}

/// Asks for new names for one turn, without waiting for the replies.
fn ask_outside(server: &Server) {
    const INTERVAL: Duration = Duration::from_millis(10);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    for _ in 0..TURN_TIME.div_duration_f64(INTERVAL) as u32 {
        let query = dns::query(&format!("n{}.example. A", fastrand::u64(..)));
        socket
            .send_to(&query.to_vec().unwrap(), server.address)
            .unwrap();
        std::thread::sleep(INTERVAL);
    }
}

fn memory(plane: &ControlPlane) {
    let (server, load) = (
        Server::start(Kind::RollcallForwarding, plane),
        Load::misses(),
    );
    header("Distinct names | Resident, MiB");
    let mut names = 0;
    for goal in [0, 100_000, 500_000, 1_000_000] {
        while names < goal {
            let tally = on_core(Core::Clients, || load.run(server.address, TURN_TIME));
            assert_eq!(tally.wrong, 0);
            names += tally.answers;
        }
        println!("| {names} | {:.1} |", server.resident_mib()[0]);
    }
}
