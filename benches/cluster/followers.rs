//! One feeder with real followers of the same build, all on the same two cores.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::builds::Build;
use crate::etcd::Etcd;
use crate::reference::{NAMESPACES, SERVICES, Service, namespace};
use crate::rounds::percentile;
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Memory, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};
use crate::table::header;

const CHANGES: u32 = 200;
const IDLE_TIME: Duration = Duration::from_secs(12);

/// The size of one run.
#[derive(Clone, Copy)]
struct Scale {
    followers: u32,
    /// How many namespaces of the reference cluster are served.
    namespaces: u32,
}

const SCALES: [Scale; 2] = [
    Scale {
        followers: 200,
        namespaces: 10,
    },
    Scale {
        followers: 20,
        namespaces: NAMESPACES,
    },
];

pub fn measure(plane: &ControlPlane) {
    header(
        "Build | Followers | Services | To reach all, median ms | p99, ms | Follower, MiB \
         | Of that, private | New API watches | Feeder, MiB \
         | Its CPU for each follower: snapshot, ms | change, µs | idle second, µs",
    );
    for scale in SCALES {
        for build in Build::all() {
            run(plane, build, scale);
        }
    }
}

fn run(plane: &ControlPlane, build: Build, scale: Scale) {
    let secret_file = plane.folder().join("secret");
    fs::write(&secret_file, "s").unwrap();
    let secret = format!("--feed-secret-file={}", secret_file.display());

    let feeder = start_feeder(plane, build, scale, &secret);
    let alone_mib = feeder.process.memory().resident_mib;
    let watches_before = watches(plane);

    // Each call gives the feeder's CPU seconds for each follower, since the call before.
    let mut cpu_before = feeder.process.cpu_time();
    let mut take_cost = || {
        let now = feeder.process.cpu_time();
        let spent = now - std::mem::replace(&mut cpu_before, now);
        spent.as_secs_f64() / f64::from(scale.followers)
    };

    let followers = start_followers(&feeder, build, scale, &secret);
    let snapshot_ms = take_cost() * 1e3;

    thread::sleep(IDLE_TIME);
    let idle_us = take_cost() * 1e6 / IDLE_TIME.as_secs_f64();

    let delays_ms = time_changes(&followers);
    let change_us = take_cost() * 1e6 / f64::from(CHANGES);

    let largest = |figure: fn(Memory) -> f64| {
        let each = followers.iter().map(|one| figure(one.process.memory()));
        each.fold(0.0, f64::max)
    };
    let cells = [
        build.name().to_owned(),
        scale.followers.to_string(),
        (scale.namespaces * SERVICES / NAMESPACES).to_string(),
        format!("{:.0}", percentile(&delays_ms, 50)),
        format!("{:.0}", percentile(&delays_ms, 99)),
        format!("{:.1}", largest(|memory| memory.resident_mib)),
        format!("{:.1}", largest(|memory| memory.private_mib)),
        (watches(plane) - watches_before).to_string(),
        format!(
            "{alone_mib:.1}, then {:.1}",
            feeder.process.memory().resident_mib
        ),
        format!("{snapshot_ms:.1}"),
        format!("{change_us:.0}"),
        format!("{idle_us:.0}"),
    ];
    println!("| {} |", cells.join(" | "));
}

fn start_feeder(plane: &ControlPlane, build: Build, scale: Scale, secret: &str) -> Rollcall {
    let namespaces: Vec<String> = (0..scale.namespaces).map(namespace).collect();
    let flags = [
        &plane.kubeconfig_flag("admin"),
        &format!("--namespace={}", namespaces.join(",")),
        secret,
        "--workers=1",
        "--feed-listen=127.0.0.1:9154",
    ];
    Rollcall::start_of(build.binary(), &flags)
}

/// Starts them all at once, and returns when each has its snapshot.
fn start_followers(feeder: &Rollcall, build: Build, scale: Scale, secret: &str) -> Vec<Rollcall> {
    let flags = ["--follow=127.0.0.1", secret, "--workers=1"];
    let mut command = Rollcall::command_of(build.binary(), &flags);
    let followers: Vec<Rollcall> = (0..scale.followers)
        .map(|_| Rollcall::spawn(&mut command))
        .collect();

    wait_until_eq(
        || feeder.metric("feed_followers"),
        f64::from(scale.followers),
    );
    followers.iter().for_each(Rollcall::wait_until_ready);
    followers
}

/// Makes one change after another, and returns how many milliseconds each took to reach all.
fn time_changes(followers: &[Rollcall]) -> Vec<f64> {
    let mut etcd = Etcd::connect();
    let mut delays_ms = Vec::new();

    for round in 0..CHANGES {
        // Every fifth Service is headless, and so has names for its endpoints.
        let service = Service(round * 5);
        let question = dns::query(&format!("{} A", service.first_endpoint_name()));
        let address = unused_address().to_string();
        let mut slice = service.slice();
        slice["endpoints"][0]["addresses"][0] = json!(address);

        let started = Instant::now();
        etcd.put("endpointslices", &slice);
        for follower in followers {
            while dns::short(&client::udp(follower.dns, &question).unwrap()) != address {
                assert!(
                    started.elapsed().as_secs() < 60,
                    "{address} is never served"
                );
                thread::sleep(Duration::from_micros(500));
            }
        }
        delays_ms.push(started.elapsed().as_secs_f64() * 1000.0);

        thread::sleep(Duration::from_millis(20));
    }
    delays_ms
}

/// The runs share one cluster, where an address from an earlier run would be no change.
fn unused_address() -> Ipv4Addr {
    static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(10, 201, 0, 0).to_bits());
    Ipv4Addr::from_bits(NEXT.fetch_add(1, Ordering::Relaxed))
}

/// How many watches the API server is serving.
fn watches(plane: &ControlPlane) -> i64 {
    let metrics = plane.api().send("GET", "/metrics", &Value::Null).unwrap();
    metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_longrunning_requests") && line.contains("WATCH"))
        .map(|line| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap())
        .sum()
}
