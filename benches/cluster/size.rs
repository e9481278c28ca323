//! Start-up, memory through relists, and the cost of doing nothing.

use std::thread::sleep;
use std::time::Duration;

use crate::contenders::{Contender, Kind};
use crate::rounds::rounds;
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Memory, wait_for};
use crate::table::header;

/// Longer than any watch lasts, so that it includes their renewal.
const IDLE_TIME: Duration = Duration::from_secs(50);

/// A server at the moment of its first answer.
struct Start {
    time: Duration,
    memory: Memory,
}

pub fn measure(plane: &ControlPlane) {
    let contenders = Contender::with_baselines(&[Kind::Rollcall, Kind::CoreDns]);
    let starts = rounds(&contenders, 1, |&contender| {
        let server = Server::start(contender, plane);
        Start {
            time: server.time_to_ready,
            memory: server.memory(),
        }
    });
    let idle_shares = idle_percentages(&contenders, plane);

    header("Server | Ready, s | Range | Resident, MiB | Private | Peak | Idle, % of a core");
    for ((contender, starts), idle) in contenders.iter().zip(starts).zip(idle_shares) {
        let name = contender.name();
        let ready = starts.spread(|start| start.time.as_secs_f64());
        let range = ready.range(2);
        let resident = starts.spread(|start| start.memory.resident_mib);
        let private = starts.spread(|start| start.memory.private_mib);
        let peak = starts.spread(|start| start.memory.peak_mib);
        println!(
            "| {name} | {ready:.2} | {range} | {resident:.1} | {private:.1} | {peak:.1} | {idle:.3} |"
        );
    }

    through_relists(plane);
}

/// How much of a core each uses while nothing happens.
fn idle_percentages(contenders: &[Contender], plane: &ControlPlane) -> Vec<f64> {
    let start = |&contender: &Contender| Server::start(contender, plane);
    let servers: Vec<Server> = contenders.iter().map(start).collect();

    // The work of starting goes on for a moment after the first answer.
    sleep(Duration::from_secs(2));
    let before: Vec<Duration> = servers.iter().map(Server::cpu_time).collect();
    sleep(IDLE_TIME);

    servers
        .iter()
        .zip(before)
        .map(|(server, before)| 100.0 * (server.cpu_time() - before).div_duration_f64(IDLE_TIME))
        .collect()
}

fn through_relists(plane: &ControlPlane) {
    header("Server | Peak over ten relists, MiB");
    for contender in Contender::with_baselines(&[Kind::RollcallRelisting]) {
        let server = Server::start(contender, plane);
        wait_for("ten relists", || {
            let lists = server.metric(r#"source_listings_total{source="endpointslices"}"#);
            (lists > 10.0).then_some(())
        });
        println!("| {} | {:.1} |", server.name(), server.memory().peak_mib);
    }
}
