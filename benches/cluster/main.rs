//! rollcall beside its peers, on the reference cluster in a real API server.
//! `benches/run` runs it, and `docs/performance.md` explains it.

#[path = "../../tests/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

mod annotations;
mod builds;
mod changes;
mod churn;
mod clients;
mod contenders;
mod corefile;
mod cores;
mod edits;
mod etcd;
mod followers;
mod forwarding;
mod gossip;
mod history;
mod holding;
mod latency;
mod launch;
mod load;
mod lookups;
mod options;
mod plot;
mod reference;
mod rounds;
mod rules;
mod scale;
mod servers;
mod sharing;
mod size;
mod stand_ins;
mod table;
mod tcp;
mod turns;
mod udp;
mod zone;

use cores::Core;
use load::Load;
use support::control_plane::ControlPlane;

/// The stand-ins and `scale` run the server's code here, so they get its allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments
        .iter()
        .map(String::as_str)
        .filter(|word| *word != "--bench")
        .collect();

    // The parts start this binary again, to play the first three roles.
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

/// Runs the parts that are named, or all of them if none is.
fn measure(named: &[&str]) {
    let known: Vec<&str> = PARTS.iter().map(|part| part.name).collect();
    let are_all_known = named.iter().all(|name| known.contains(name));
    assert!(are_all_known, "name any of {known:?}");
    let parts: Vec<&Part> = PARTS
        .iter()
        .filter(|part| named.is_empty() || named.contains(&part.name))
        .collect();

    // Building the baseline may need the network, which the control plane takes away.
    builds::prepare();

    let plane = ControlPlane::start();
    support::lan::bridge();
    launch::write_data(&plane);
    if parts.iter().any(|part| part.needs_reference_cluster) {
        eprintln!("creating the reference cluster");
        reference::create(&plane);
    }
    for id in plane.process_ids() {
        Core::Clients.confine(id);
    }

    for part in parts {
        println!("\n## {}", part.name);
        (part.measure)(&plane);
    }
}

/// One group of measurements, which can be run alone.
struct Part {
    name: &'static str,
    /// Whether the reference cluster must be in the API server, and not only in files.
    needs_reference_cluster: bool,
    measure: fn(&ControlPlane),
}

impl Part {
    const fn on_cluster(name: &'static str, measure: fn(&ControlPlane)) -> Self {
        Self {
            name,
            needs_reference_cluster: true,
            measure,
        }
    }

    const fn on_files(name: &'static str, measure: fn(&ControlPlane)) -> Self {
        Self {
            name,
            needs_reference_cluster: false,
            measure,
        }
    }
}

/// `annotations` and `churn` come late, since they add to the cluster. `history` can fail the run.
const PARTS: &[Part] = &[
    Part::on_cluster("size", size::measure),
    Part::on_cluster("udp", udp::measure),
    Part::on_cluster("tcp", tcp::measure),
    Part::on_cluster("latency", latency::measure),
    Part::on_cluster("lookups", lookups::measure),
    Part::on_cluster("changes", changes::measure),
    Part::on_files("scale", scale::measure),
    Part::on_files("zone", |_| zone::measure()),
    Part::on_files("forwarding", forwarding::measure),
    Part::on_files("rules", rules::measure),
    Part::on_files("sharing", sharing::measure),
    Part::on_files("corefile", corefile::measure),
    Part::on_files("clients", clients::measure),
    Part::on_cluster("options", options::measure),
    Part::on_cluster("holding", holding::measure),
    Part::on_cluster("followers", followers::measure),
    Part::on_files("gossip", |_| gossip::measure()),
    Part::on_cluster("annotations", annotations::measure),
    Part::on_cluster("churn", churn::measure),
    Part::on_files("history", |_| history::measure()),
];
