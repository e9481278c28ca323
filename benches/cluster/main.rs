//! rollcall beside its peers, on the reference cluster in a real API server.
//! `benches/run` runs it, and `docs/performance.md` explains it.

#[path = "../../tests/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

mod annotations;
mod changes;
mod churn;
mod edits;
mod etcd;
mod followers;
mod forwarding;
mod gossip;
mod holding;
mod latency;
mod load;
mod plot;
mod reference;
mod rounds;
mod scale;
mod servers;
mod size;
mod stand_ins;
mod tcp;
mod turns;
mod udp;

use load::Load;
use servers::Core;
use support::control_plane::ControlPlane;

/// The stand-ins and `scale` run the server's code here, so they get its allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Part = (&'static str, Needs, fn(&ControlPlane));

#[derive(PartialEq)]
enum Needs {
    ReferenceCluster,
    FilesAlone,
}

/// The last two add to the cluster.
const PARTS: [Part; 12] = [
    ("size", Needs::ReferenceCluster, size::measure),
    ("udp", Needs::ReferenceCluster, udp::measure),
    ("tcp", Needs::ReferenceCluster, tcp::measure),
    ("latency", Needs::ReferenceCluster, latency::measure),
    ("changes", Needs::ReferenceCluster, changes::measure),
    ("scale", Needs::FilesAlone, scale::measure),
    ("forwarding", Needs::FilesAlone, forwarding::measure),
    ("holding", Needs::ReferenceCluster, holding::measure),
    ("followers", Needs::ReferenceCluster, followers::measure),
    ("gossip", Needs::FilesAlone, |_| gossip::measure()),
    ("annotations", Needs::ReferenceCluster, annotations::measure),
    ("churn", Needs::ReferenceCluster, churn::measure),
];

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        [role @ ("echo" | "echo-pairs"), address] => {
            stand_ins::echo(address.parse().unwrap(), role == "echo-pairs")
        }
        ["hickory", address] => {
            stand_ins::hickory(address.parse().unwrap(), "manifest.json".as_ref())
        }
        ["spin"] => loop {
            std::hint::black_box(());
        },
        // The load alone, for profiling a server that is already running.
        ["load", port] => {
            let server = ([127, 0, 0, 1], port.parse().unwrap()).into();
            println!("{:?}", Load::new().run(server, turns::TURN_TIME * 10));
        }
        _ => measure(&arguments),
    }
}

fn measure(named: &[&str]) {
    let all = PARTS.map(|part| part.0);
    assert!(
        named.iter().all(|name| all.contains(name)),
        "name any of {all:?}"
    );
    let parts = PARTS
        .iter()
        .filter(|part| named.is_empty() || named.contains(&part.0));
    let plane = ControlPlane::start();
    servers::write_data(&plane);
    if parts.clone().any(|part| part.1 == Needs::ReferenceCluster) {
        eprintln!("creating the reference cluster");
        reference::create(&plane);
    }
    plane.process_ids().for_each(|id| Core::Clients.confine(id));
    for (name, _, measure) in parts {
        println!("\n## {name}");
        measure(&plane);
    }
}

fn header(columns: &str) {
    println!(
        "\n| {columns} |\n|{}",
        "---|".repeat(columns.split('|').count())
    );
}
