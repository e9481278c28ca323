//! Start-up, memory through relists, and the cost of doing nothing.

use std::time::Duration;

use crate::header;
use crate::rounds::rounds;
use crate::servers::{Kind, Server};
use crate::support::control_plane::ControlPlane;
use crate::support::process::wait_for;

/// Longer than any watch lasts, so that it includes their renewal.
const IDLE_TIME: Duration = Duration::from_secs(50);

pub fn measure(plane: &ControlPlane) {
    let kinds = [Kind::Rollcall, Kind::CoreDns];
    let results = rounds(&kinds, 1, |&kind| {
        let server = Server::start(kind, plane);
        let [resident, peak] = server.resident_mib();
        [server.time_to_ready.as_secs_f64(), resident, peak]
    });
    let servers = kinds.map(|kind| Server::start(kind, plane));
    std::thread::sleep(Duration::from_secs(2));
    let before = servers.each_ref().map(Server::cpu_time);
    std::thread::sleep(IDLE_TIME);
    header("Server | Ready, s | Resident, MiB | Peak, MiB | Idle, % of a core");
    for ((server, before), [ready, resident, peak]) in servers.iter().zip(before).zip(&results) {
        let idle = 100.0 * (server.cpu_time() - before).div_duration_f64(IDLE_TIME);
        let name = server.kind.name();
        println!("| {name} | {ready:.2} | {resident:.1} | {peak:.1} | {idle:.3} |");
    }
    drop(servers);

    let server = Server::start(Kind::RollcallRelisting, plane);
    let lists = || server.metric("source_listings_total{source=\"endpointslices\"}");
    wait_for("ten relists", || (lists() > 10.0).then_some(()));
    let [_, peak] = server.resident_mib();
    let ratio = peak / results[0][1].median;
    println!("\nOver ten relists, rollcall peaks at {peak:.1} MiB, or {ratio:.2} times that.");
}
