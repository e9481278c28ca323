//! A pod's whole lookup across a veth pair, as glibc makes it, on an idle and on a saturated node.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::process::Command;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

use crate::contenders::{Contender, Kind};
use crate::cores::{Core, on_core};
use crate::load::{self, Load};
use crate::rounds::{percentile, rounds};
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::support::lan::Machine;
use crate::support::process::Process;
use crate::table::header;

/// The lookups of one turn, in µs.
struct Turn {
    median: f64,
    p99: f64,
    /// Of the client and the server together, for one lookup.
    cpu: f64,
}

pub fn measure(plane: &ControlPlane) {
    let pod = Machine::new("pod", 2);
    let kinds = [
        Kind::RollcallInKernel,
        Kind::Rollcall,
        Kind::Gdnsd,
        Kind::Knot,
        Kind::CoreDns,
    ];
    let servers = kinds.map(|kind| Server::start(Contender::on_bridge(kind), plane));
    let load = Load::new();

    header("Node | Server | Median, µs | p99 | CPU for a lookup, µs");
    for (state, spinners_on_a_core) in [("idle", 0), ("saturated", 4)] {
        let cores = [Core::Server, Core::Clients].repeat(spinners_on_a_core);
        let _spinners = Vec::from_iter(cores.into_iter().map(spin_on));
        let results = rounds(&servers, 1, |server| {
            pod.enter(|| on_core(Core::Clients, || take_turn(server, &load)))
        });
        for (server, turns) in servers.iter().zip(results) {
            let name = server.name();
            let median = turns.spread(|turn| turn.median);
            let p99 = turns.spread(|turn| turn.p99);
            let cpu = turns.spread(|turn| turn.cpu);
            println!("| {state} | {name} | {median:.0} | {p99:.0} | {cpu:.0} |");
        }
    }

    let [in_kernel, ..] = &servers;
    let share = in_kernel.metric("kernel_answers_total") / in_kernel.metric("dns_responses_total");
    println!(
        "\nThe kernel gave {:.1}% of its server's answers.",
        100.0 * share
    );
    println!(
        "Its maps take {:.1} MiB.",
        in_kernel.bpf_map_bytes() as f64 / f64::from(1 << 20)
    );
}

fn spin_on(core: Core) -> Process {
    let mut command = Command::new(std::env::current_exe().unwrap());
    on_core(core, || Process::spawn(command.arg("spin")))
}

fn take_turn(server: &Server, load: &Load) -> Turn {
    let queries = Vec::from_iter(load.stream().take(4 * LOOKUPS));
    let cpu_time = || {
        let own = clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap();
        Duration::from(own) + server.cpu_time()
    };

    let cpu_before = cpu_time();
    let mut times = Vec::with_capacity(LOOKUPS);
    for lookup in queries.chunks(4) {
        std::thread::sleep(PAUSE);
        let began = Instant::now();
        lookup
            .chunks(2)
            .for_each(|pair| ask_for_one_name(server.address, pair));
        times.push(began.elapsed().as_secs_f64() * 1e6);
    }
    Turn {
        median: percentile(&times, 50),
        p99: percentile(&times, 99),
        cpu: (cpu_time() - cpu_before).as_secs_f64() * 1e6 / LOOKUPS as f64,
    }
}

/// glibc opens a socket for each name, and sends both queries before it waits.
fn ask_for_one_name(server: SocketAddr, pair: &[(Vec<u8>, u8)]) {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(5)))
        .unwrap();
    socket.connect(server).unwrap();
    for (query, _) in pair {
        socket.send(query).unwrap();
    }
    for (_, code) in pair {
        let mut reply = [0; 512];
        socket.recv(&mut reply).unwrap();
        assert_eq!(load::response_code(&reply), *code);
    }
}

const LOOKUPS: usize = 600;
const PAUSE: Duration = Duration::from_millis(1);
