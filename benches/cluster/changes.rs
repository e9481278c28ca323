//! How soon a change is served, and what changes cost the answers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::edits::Edits;
use crate::header;
use crate::load::Load;
use crate::rounds::rounds;
use crate::servers::{Core, Kind, Server, on_core};
use crate::support::control_plane::ControlPlane;
use crate::support::objects;
use crate::turns::{TURN_TIME, TURNS, under_load};

const TIME: Duration = Duration::from_secs(15);

pub fn measure(plane: &ControlPlane) {
    let load = Load::new();
    header("From watch event to answer | Case | Median, ms | p99, ms");
    for kind in [Kind::Rollcall, Kind::CoreDns] {
        let server = Server::start(kind, plane);
        report(
            plane,
            &server,
            "15 endpoints",
            &Edits::across_the_cluster(TIME),
        );
    }
    let server = Server::start(Kind::Rollcall, plane);
    std::thread::scope(|scope| {
        let edits = Edits::across_the_cluster(TIME);
        scope.spawn(|| on_core(Core::Clients, || load.run(server.address, TIME)));
        report(plane, &server, "both cores saturated", &edits);
    });
    drop(server);
    in_a_large_service(plane);
    throughput(plane, &load);
}

fn in_a_large_service(plane: &ControlPlane) {
    const SLICES: u32 = 50;
    let service = objects::service("default", "large", objects::spec("None"));
    let slice = |n: u32| {
        let n = n % SLICES;
        let endpoint = |index: u32| json!({"addresses": [format!("10.199.{n}.{index}")], "hostname": format!("large-{n}-{index}")});
        let ports = json!([{"name": "http", "port": 80}]);
        objects::slice(
            &service,
            &n.to_string(),
            ports,
            (0..100).map(endpoint).collect(),
        )
    };
    let api = plane.api();
    api.create(&service);
    (0..SLICES).for_each(|n| _ = api.create(&slice(n)));
    for kind in [Kind::Rollcall, Kind::CoreDns] {
        let edits = Edits::of(TIME, Duration::from_millis(50), slice);
        report(
            plane,
            &Server::start(kind, plane),
            "5,000 endpoints",
            &edits,
        );
    }
    for path in [
        "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
        "/api/v1/namespaces/default/services/large",
    ] {
        api.send("DELETE", path, &Value::Null).unwrap();
    }
}

fn report(plane: &ControlPlane, server: &Server, case: &str, edits: &Edits) {
    let mut delays = on_core(Core::Server, || edits.time(&plane.api(), server.address));
    delays.sort();
    let [median, p99] = [50, 99].map(|p| delays[delays.len() * p / 100].as_secs_f64() * 1000.0);
    println!(
        "| {} | {case} | {median:.2} | {p99:.2} |",
        server.kind.name()
    );
}

/// The control plane shares the clients' core, and so slows the load. The
/// control shows what that alone does to a server that sees no change.
fn throughput(plane: &ControlPlane, load: &Load) {
    let servers = [Kind::Rollcall, Kind::RollcallFromFile].map(|kind| Server::start(kind, plane));
    let cases = [
        (&servers[0], false),
        (&servers[0], true),
        (&servers[1], true),
    ];
    let results = rounds(&cases, TURNS, |&(server, has_changes)| {
        under_load(server, load, || {
            if has_changes {
                Edits::across_the_cluster(TURN_TIME).make();
            }
        })
    });
    header("UDP | Changes a second | Thousand answers per CPU-second | Core busy");
    for ((server, has_changes), [rate, busy]) in cases.iter().zip(results) {
        let (name, changes) = (server.kind.name(), if *has_changes { 100 } else { 0 });
        println!("| {name} | {changes} | {rate:.0} | {busy:.0}% |");
    }
}
