//! How soon a change is served, and what changes cost the answers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::contenders::{Contender, Kind};
use crate::cores::{Core, on_core};
use crate::edits::{Edits, Prober};
use crate::load::Load;
use crate::rounds::{percentile, rounds};
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::support::lan::Machine;
use crate::support::objects;
use crate::table::header;
use crate::turns::{TURN_TIME, TURNS, under_load};

/// For how long each server's delays are timed.
const TIME: Duration = Duration::from_secs(15);
const LARGE_SERVICE_SLICES: u32 = 50;

pub fn measure(plane: &ControlPlane) {
    let load = Load::new();
    header("From watch event to answer | Case | Median, ms | p99, ms");
    in_small_services(plane);
    from_a_pod(plane);
    under_saturation(plane, &load);
    in_a_large_service(plane);
    throughput(plane, &load);
}

fn in_small_services(plane: &ControlPlane) {
    for contender in Contender::with_baselines(&[Kind::Rollcall, Kind::CoreDns]) {
        let server = Server::start(contender, plane);
        let edits = Edits::across_the_cluster(TIME);
        report(plane, &server, "15 endpoints", &edits);
    }
}

fn from_a_pod(plane: &ControlPlane) {
    let pod = Machine::new("pod", 3);
    let prober = Prober::Pod(&pod);
    for kind in [Kind::Rollcall, Kind::RollcallInKernel] {
        let server = Server::start(Contender::on_bridge(kind), plane);
        let edits = Edits::across_the_cluster(TIME);
        report_from(prober, plane, &server, "15 endpoints, from a pod", &edits);

        let share = server.metric("kernel_answers_total") / server.metric("dns_responses_total");
        assert_eq!(share > 0.9, kind == Kind::RollcallInKernel, "{share}");
    }
}

fn under_saturation(plane: &ControlPlane, load: &Load) {
    for contender in Contender::with_baselines(&[Kind::Rollcall]) {
        let server = Server::start(contender, plane);
        let edits = Edits::across_the_cluster(TIME);
        std::thread::scope(|scope| {
            scope.spawn(|| on_core(Core::Clients, || load.run(server.address, TIME)));
            report(plane, &server, "both cores saturated", &edits);
        });
    }
}

fn in_a_large_service(plane: &ControlPlane) {
    let api = plane.api();
    api.create(&large_service());
    for number in 0..LARGE_SERVICE_SLICES {
        api.create(&large_service_slice(number));
    }

    for contender in Contender::with_baselines(&[Kind::Rollcall, Kind::CoreDns]) {
        let server = Server::start(contender, plane);
        let edits = Edits::of(TIME, Duration::from_millis(50), large_service_slice);
        report(plane, &server, "5,000 endpoints", &edits);
    }

    for path in [
        "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
        "/api/v1/namespaces/default/services/large",
    ] {
        api.send("DELETE", path, &Value::Null).unwrap();
    }
}

fn large_service() -> Value {
    objects::service("default", "large", objects::spec("None"))
}

/// A slice of 100 endpoints. The numbers wrap around.
fn large_service_slice(number: u32) -> Value {
    let number = number % LARGE_SERVICE_SLICES;
    let endpoint = |index: u32| {
        json!({
            "addresses": [format!("10.199.{number}.{index}")],
            "hostname": format!("large-{number}-{index}"),
        })
    };
    let endpoints = (0..100).map(endpoint).collect();
    let ports = json!([{"name": "http", "port": 80}]);
    objects::slice(&large_service(), &number.to_string(), ports, endpoints)
}

fn report(plane: &ControlPlane, server: &Server, case: &str, edits: &Edits) {
    report_from(Prober::Local, plane, server, case, edits);
}

fn report_from(
    prober: Prober<'_>,
    plane: &ControlPlane,
    server: &Server,
    case: &str,
    edits: &Edits,
) {
    let delays = on_core(Core::Server, || {
        edits.time(&plane.api(), server.address, prober)
    });
    let delays_ms: Vec<f64> = delays.iter().map(|d| d.as_secs_f64() * 1000.0).collect();
    let median = percentile(&delays_ms, 50);
    let p99 = percentile(&delays_ms, 99);
    println!("| {} | {case} | {median:.2} | {p99:.2} |", server.name());
}

/// The control plane shares the clients' core, and so slows the load. The
/// control shows what that alone does to a server that sees no change.
///
/// Every watching server sees every change, on the one core. A rate counts
/// only its own server's CPU time, and the builds disturb each other alike.
fn throughput(plane: &ControlPlane, load: &Load) {
    struct Case<'s> {
        server: &'s Server,
        has_changes: bool,
    }

    let watching = Server::start_with_baselines(&[Kind::Rollcall], plane);
    let control = Server::start(Kind::RollcallFromFile, plane);
    let mut cases = Vec::new();
    for has_changes in [false, true] {
        for server in &watching {
            cases.push(Case {
                server,
                has_changes,
            });
        }
    }
    cases.push(Case {
        server: &control,
        has_changes: true,
    });

    let results = rounds(&cases, TURNS, |case| {
        under_load(case.server, load, || {
            if case.has_changes {
                Edits::across_the_cluster(TURN_TIME).make();
            }
        })
    });

    header("UDP | Changes a second | Thousand answers per CPU-second | Range | Core busy");
    for (case, turns) in cases.iter().zip(results) {
        let name = case.server.name();
        let changes = if case.has_changes { 100 } else { 0 };
        let rate = turns.spread(|turn| turn.rate);
        let range = rate.range(0);
        let busy = turns.spread(|turn| turn.busy_percent);
        println!("| {name} | {changes} | {rate:.0} | {range} | {busy:.0}% |");
    }
}
