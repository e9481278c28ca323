//! rollcall beside its peers, on the reference cluster in a real API server.
//! `benches/run` runs it, and `docs/performance.md` explains it.

#[path = "../../tests/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

mod annotations;
mod changes;
mod etcd;
mod followers;
mod forwarding;
mod gossip;
mod holding;
mod load;
mod reference;
mod rounds;
mod servers;
mod stand_ins;

use std::time::{Duration, Instant};

use changes::Changes;
use load::Load;
use rounds::rounds;
use servers::{Core, Kind, Server, on_core};
use support::control_plane::ControlPlane;
use support::process::{run, tool};

const PARTS: [&str; 6] = [
    "zone",
    "forwarding",
    "holding",
    "followers",
    "gossip",
    "annotations",
];
const TURNS: usize = 6;
const TURN_TIME: Duration = Duration::from_millis(500);

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["echo", address] => stand_ins::echo(address.parse().unwrap()),
        ["hickory", address] => {
            stand_ins::hickory(address.parse().unwrap(), "manifest.json".as_ref())
        }
        // The load alone, for profiling a server that is already running.
        ["load", port, ..] => {
            let tally = Load::new().run(
                ([127, 0, 0, 1], port.parse().unwrap()).into(),
                TURN_TIME * 10,
            );
            println!(
                "{} answers, {} wrong, {} lost",
                tally.answers, tally.wrong, tally.lost
            );
        }
        _ => {
            let named: Vec<&str> = PARTS
                .into_iter()
                .filter(|p| arguments.contains(p))
                .collect();
            measure(|part| named.is_empty() || named.contains(&part));
        }
    }
}

fn measure(wants: impl Fn(&str) -> bool) {
    let (plane, load) = (ControlPlane::start(), Load::new());
    servers::write_data(&plane);
    if ["zone", "holding", "followers", "annotations"]
        .into_iter()
        .any(&wants)
    {
        eprintln!("creating the reference cluster");
        reference::create(&plane);
    }
    if wants("zone") {
        start_up(&plane);
    }
    plane.process_ids().for_each(|id| Core::Clients.confine(id));
    if wants("zone") {
        throughput(&plane, &load);
        freshness(&plane, &load);
        throughput_with_changes(&plane, &load);
    }
    if wants("forwarding") {
        forwarding::measure(&plane, &load);
    }
    if wants("holding") {
        holding::measure(&plane);
    }
    if wants("followers") {
        followers::measure(&plane);
    }
    if wants("gossip") {
        gossip::measure();
    }
    if wants("annotations") {
        annotations::measure(&plane);
    }
}

fn start_up(plane: &ControlPlane) {
    let kinds = [Kind::Rollcall, Kind::CoreDns];
    let results = rounds(&kinds, 1, |&kind| {
        let server = Server::start(kind, plane);
        let [resident, peak] = server.resident_mib();
        [server.time_to_ready.as_secs_f64(), resident, peak]
    });
    header("Start-up | Ready, s | Resident, MiB | Peak, MiB");
    for (kind, [ready, resident, peak]) in kinds.iter().zip(results) {
        println!(
            "| {} | {ready:.2} | {resident:.0} | {peak:.0} |",
            kind.name()
        );
    }
}

fn throughput(plane: &ControlPlane, load: &Load) {
    use Kind::{CoreDns, Echo, Gdnsd, Hickory, Knot, Rollcall};
    let servers =
        [Rollcall, Gdnsd, Knot, CoreDns, Hickory, Echo].map(|kind| Server::start(kind, plane));
    let results = rounds(&servers, TURNS, |server| under_load(server, load, || ()));
    let questions = plane.folder().join("questions");
    std::fs::write(&questions, load.as_text()).unwrap();
    header(
        "UDP | Thousand answers per CPU-second | Range | Core busy | With dnsperf | Resident, MiB",
    );
    for (server, [rate, busy]) in servers.iter().zip(results) {
        let cross_check = dnsperf(server, &questions);
        let (name, [resident, _]) = (server.kind.name(), server.resident_mib());
        let (least, most) = (rate.least, rate.most);
        println!(
            "| {name} | {rate:.0} | {least:.0} to {most:.0} | {busy:.0}% | {cross_check:.0} | {resident:.0} |"
        );
    }
}

fn freshness(plane: &ControlPlane, load: &Load) {
    const TIME: Duration = Duration::from_secs(15);
    header(
        "From watch event to answer | Queries | Median, ms | p99, ms | Within 2 ms, by its own clock",
    );
    let cases = [
        (Kind::Rollcall, false),
        (Kind::Rollcall, true),
        (Kind::CoreDns, false),
    ];
    for (kind, is_loaded) in cases {
        let (server, api) = (Server::start(kind, plane), plane.api());
        let mut delays = std::thread::scope(|scope| {
            if is_loaded {
                scope.spawn(|| on_core(Core::Clients, || load.run(server.address, TIME)));
            }
            on_core(Core::Server, || {
                Changes::lasting(TIME).time(&api, server.address)
            })
        });
        delays.sort();
        let [median, p99] = [50, 99].map(|p| delays[delays.len() * p / 100].as_secs_f64() * 1000.0);
        let queries = if is_loaded {
            "both cores saturated"
        } else {
            "probes only"
        };
        let own = server
            .share_published_within_2_ms()
            .map_or(String::new(), |share| format!("{share:.1}%"));
        println!(
            "| {} | {queries} | {median:.2} | {p99:.2} | {own} |",
            kind.name()
        );
    }
}

/// The control plane shares the clients' core, and so slows the load. The
/// control shows what that alone does to a server that sees no change.
fn throughput_with_changes(plane: &ControlPlane, load: &Load) {
    let servers = [Kind::Rollcall, Kind::RollcallFromFile].map(|kind| Server::start(kind, plane));
    let cases = [
        (&servers[0], false),
        (&servers[0], true),
        (&servers[1], true),
    ];
    let results = rounds(&cases, TURNS, |&(server, has_changes)| {
        under_load(server, load, || {
            if has_changes {
                Changes::lasting(TURN_TIME).make();
            }
        })
    });
    header("UDP | Changes a second | Thousand answers per CPU-second | Core busy");
    for ((server, has_changes), [rate, busy]) in cases.iter().zip(results) {
        let (name, changes) = (server.kind.name(), if *has_changes { 100 } else { 0 });
        println!("| {name} | {changes} | {rate:.0} | {busy:.0}% |");
    }
    let [resident, peak] = servers[0].resident_mib();
    println!("\nAfter these changes rollcall holds {resident:.0} MiB, with a peak of {peak:.0}.");
}

/// Returns thousand answers per CPU-second, and the percentage of the core used.
fn under_load(server: &Server, load: &Load, alongside: impl FnOnce() + Send) -> [f64; 2] {
    on_core(Core::Clients, || {
        load.run(server.address, TURN_TIME / 10);
        std::thread::scope(|scope| {
            scope.spawn(alongside);
            let (started, cpu_before) = (Instant::now(), server.cpu_time());
            let tally = load.run(server.address, TURN_TIME);
            let cpu = (server.cpu_time() - cpu_before).as_secs_f64();
            let busy = 100.0 * cpu / started.elapsed().as_secs_f64();
            let name = server.kind.name();
            assert!(
                tally.wrong == 0 || server.kind == Kind::Echo,
                "{name} answered wrongly"
            );
            if tally.lost > 0 {
                eprintln!("  {name} lost {} queries", tally.lost);
            }
            [tally.answers as f64 / cpu / 1000.0, busy]
        })
    })
}

fn dnsperf(server: &Server, questions: &std::path::Path) -> f64 {
    let flags = format!(
        "-s 127.0.0.1 -p {} -c 96 -q 192 -l 3 -d",
        server.address.port()
    );
    let cpu_before = server.cpu_time();
    let report = on_core(Core::Clients, || {
        run(tool("dnsperf").args(flags.split(' ')).arg(questions))
    });
    let cpu = server.cpu_time() - cpu_before;
    let completed = report.split("Queries completed:").nth(1).unwrap();
    let answers: f64 = completed
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    answers / cpu.as_secs_f64() / 1000.0
}

fn header(columns: &str) {
    println!(
        "\n| {columns} |\n|{}",
        "---|".repeat(columns.split('|').count())
    );
}
