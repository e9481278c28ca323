//! One feeder with real followers, all on the same two cores.

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::etcd::Etcd;
use crate::header;
use crate::reference::{Service, namespace};
use crate::support::control_plane::ControlPlane;
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;
use crate::support::{client, dns};

const CHANGES: u32 = 200;

pub fn measure(plane: &ControlPlane) {
    header(
        "Followers | Services | To reach all, median ms | p99, ms | Follower, MiB | Of that, private | New API watches \
         | Feeder, MiB | Its CPU for each follower: snapshot, ms | change, µs | idle second, µs",
    );
    run(plane, 200, 10);
    run(plane, 20, 100);
}

fn run(plane: &ControlPlane, count: u32, namespaces: u32) {
    let secret = plane.folder().join("secret");
    fs::write(&secret, "s").unwrap();
    let secret = format!("--feed-secret-file={}", secret.display());
    let chosen = format!(
        "--namespace={}",
        Vec::from_iter((0..namespaces).map(namespace)).join(",")
    );
    let access = plane.kubeconfig_flag("admin");
    let feeder = Rollcall::start(&[
        &access,
        &chosen,
        &secret,
        "--workers=1",
        "--feed-listen=127.0.0.1:9154",
    ]);
    let [alone, _] = feeder.process.resident_mib();
    let watches_before = watches(plane);
    let cost = |work: &mut dyn FnMut()| {
        let before = feeder.process.cpu_time();
        work();
        (feeder.process.cpu_time() - before).as_secs_f64() / f64::from(count)
    };

    let mut followers = Vec::new();
    let snapshot = cost(&mut || {
        let mut command = Rollcall::command(&["--follow=127.0.0.1", &secret, "--workers=1"]);
        followers.extend((0..count).map(|_| Rollcall::spawn(&mut command)));
        wait_until_eq(|| feeder.metric("feed_followers"), f64::from(count));
        followers.iter().for_each(Rollcall::wait_until_ready);
    });
    let idle = cost(&mut || thread::sleep(Duration::from_secs(12))) / 12.0;

    let (mut etcd, mut times) = (Etcd::connect(), Vec::new());
    let change = cost(&mut || {
        for round in 0..CHANGES {
            let (service, address) = (
                Service(round * 5),
                format!("10.201.{}.{round}", count % 256),
            );
            let (mut slice, question) = (
                service.slice(),
                format!("{} A", service.first_endpoint_name()),
            );
            slice["endpoints"][0]["addresses"][0] = json!(address);
            let (question, started) = (dns::query(&question), Instant::now());
            etcd.put("endpointslices", &slice);
            for follower in &followers {
                while dns::short(&client::udp(follower.dns, &question).unwrap()) != address {
                    assert!(started.elapsed().as_secs() < 60);
                    thread::sleep(Duration::from_micros(500));
                }
            }
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            thread::sleep(Duration::from_millis(20));
        }
    }) / f64::from(CHANGES);
    times.sort_by(f64::total_cmp);
    let [median, p99] = [50, 99].map(|p| times[times.len() * p / 100]);
    let largest = followers
        .iter()
        .map(|f| f.process.resident_mib()[0])
        .fold(0.0, f64::max);
    let private = followers
        .iter()
        .map(|f| f.process.private_mib())
        .fold(0.0, f64::max);
    println!(
        "| {count} | {} | {median:.0} | {p99:.0} | {largest:.1} | {private:.1} | {} | {alone:.1}, then {:.1} | {:.1} | {:.0} | {:.0} |",
        namespaces * 100,
        watches(plane) - watches_before,
        feeder.process.resident_mib()[0],
        snapshot * 1e3,
        change * 1e6,
        idle * 1e6,
    );
}

fn watches(plane: &ControlPlane) -> i64 {
    let metrics = plane.api().send("GET", "/metrics", &Value::Null).unwrap();
    let is_count =
        |line: &&str| line.starts_with("apiserver_longrunning_requests") && line.contains("WATCH");
    let counts = metrics.lines().filter(is_count);
    counts
        .map(|line| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap())
        .sum()
}
