//! Restarts from the state file, and upgrades under load, on the reference cluster.

use std::time::{Duration, Instant};

use crate::reference::{SERVICES, Service};
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Process, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns, upgrades};

const ADDRESS: &str = "127.0.0.1:5353";

pub fn measure(plane: &ControlPlane) {
    let folder = plane.folder().join("state");
    let command = |access: &str| {
        let mut command = Rollcall::command(&[access, "--workers=1", "--listen", ADDRESS]);
        command.arg("--state-dir").arg(&folder);
        command
    };
    let (access, address) = (plane.kubeconfig_flag("admin"), ADDRESS.parse().unwrap());
    let question = format!("{} A", Service(SERVICES - 5).first_endpoint_name());
    let first = Rollcall::spawn(&mut command(&access));
    wait_until_eq(|| folder.join("state").exists(), true);
    let want = first.short(&question);
    drop(first);

    // The same CA, at an address where nothing listens.
    let away = plane.kubeconfig_flag_at("admin", "[::2]");
    let mut times = Vec::from_iter((0..9).map(|_| {
        let (started, _server) = (Instant::now(), Process::spawn(&mut command(&away)));
        let reply = loop {
            match client::udp(address, &dns::query(&question)) {
                Ok(reply) => break reply,
                Err(_) => std::thread::sleep(Duration::from_millis(1)),
            }
        };
        assert_eq!(dns::short(&reply), want);
        started.elapsed().as_secs_f64()
    }));
    times.sort_by(f64::total_cmp);
    let size = folder.join("state").metadata().unwrap().len() as f64 / f64::from(1 << 20);
    println!(
        "\nFrom a state file of {size:.1} MiB, the first answer comes {:.3} s after the start; \
         the slowest of nine took {:.3} s.",
        times[4], times[8]
    );

    let start = || Process::spawn(&mut command(&access));
    let [udp, tcp] = upgrades::run(address, [&question, &want], (20, 50_000), start);
    println!("Over 20 upgrades, all {udp} UDP queries and all {tcp} TCP queries were answered.");
}
