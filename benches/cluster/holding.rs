//! Restarts from the state file, and upgrades under load, on the reference cluster.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::reference::{SERVICES, Service};
use crate::rounds::percentile;
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Process, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::upgrades::Upgrades;
use crate::support::{client, dns};

const ADDRESS: &str = "127.0.0.1:5353";

pub fn measure(plane: &ControlPlane) {
    let access = plane.kubeconfig_flag("admin");
    let question = format!("{} A", Service(SERVICES - 5).first_endpoint_name());
    let state_file = state_dir(plane).join("state-2");

    let first = Rollcall::spawn(&mut command(plane, &access));
    wait_until_eq(|| state_file.exists(), true);
    let answer = first.short(&question);
    drop(first);

    let times: Vec<f64> = (0..9).map(|_| restart(plane, &question, &answer)).collect();
    let median = percentile(&times, 50);
    let slowest = percentile(&times, 100);
    let size_mib = state_file.metadata().unwrap().len() as f64 / f64::from(1 << 20);
    println!(
        "\nFrom a state file of {size_mib:.1} MiB, the first answer comes {median:.3} s after \
         the start; the slowest of nine took {slowest:.3} s."
    );

    let upgrades = Upgrades {
        server: ADDRESS.parse().unwrap(),
        question: &question,
        answer: &answer,
        count: 20,
        queries_between: 50_000,
    };
    let answered = upgrades.run(|| Process::spawn(&mut command(plane, &access)));
    println!(
        "Over {} upgrades, all {} UDP queries and all {} TCP queries were answered.",
        upgrades.count, answered.udp, answered.tcp
    );
}

/// Starts a server with the API server away, and returns the seconds to its first answer.
fn restart(plane: &ControlPlane, question: &str, answer: &str) -> f64 {
    // The same CA, at an address where nothing listens.
    let mut command = command(plane, &plane.kubeconfig_flag_at("admin", "[::2]"));

    let started = Instant::now();
    let _server = Process::spawn(&mut command);
    let reply = loop {
        match client::udp(ADDRESS.parse().unwrap(), &dns::query(question)) {
            Ok(reply) => break reply,
            Err(_) => std::thread::sleep(Duration::from_millis(1)),
        }
    };
    assert_eq!(dns::short(&reply), answer);
    started.elapsed().as_secs_f64()
}

fn command(plane: &ControlPlane, access: &str) -> Command {
    let mut command = Rollcall::command(&[access, "--workers=1", "--listen", ADDRESS]);
    command.arg("--state-dir").arg(state_dir(plane));
    command
}

fn state_dir(plane: &ControlPlane) -> PathBuf {
    plane.folder().join("state")
}
