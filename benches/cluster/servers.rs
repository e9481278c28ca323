//! Starts each server on one core, and reads what it uses.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::reference::{self, SERVICES, Service};
use crate::support::control_plane::ControlPlane;
use crate::support::peers::UNBOUND_BASICS;
use crate::support::process::{Process, cpu_time_of, tool, wait_for};
use crate::support::server::{Rollcall, coredns_command};
use crate::support::{client, dns};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Rollcall,
    /// The same binary with no watch, as a control for runs with changes.
    RollcallFromFile,
    RollcallInPairs,
    /// It lists everything again about a second after each list.
    RollcallRelisting,
    RollcallTenfold,
    CoreDns,
    Nsd,
    EchoInPairs,
    Knot,
    Gdnsd,
    Hickory,
    Echo,
    /// Knot, with a wildcard for every outside name.
    Upstream,
    RollcallForwarding,
    RollcallWithDeadUpstream,
    CoreDnsForwarding,
    Unbound,
    /// Another build of rollcall, which `BASELINE` names.
    Baseline,
}

/// Bound by the benchmark, which never reads from it.
pub const DEAD_UPSTREAM: &str = "127.0.0.1:5399";

impl Kind {
    fn address(self) -> SocketAddr {
        ([127, 0, 0, 1], 5300 + self as u16).into()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Rollcall => "rollcall",
            Self::RollcallFromFile => "rollcall, with no watch",
            Self::CoreDns | Self::CoreDnsForwarding => "CoreDNS",
            Self::Upstream => "the upstream",
            Self::RollcallForwarding => "rollcall, forwarding",
            Self::RollcallWithDeadUpstream => "rollcall, its upstream dead",
            Self::Unbound => "Unbound",
            Self::Baseline => "the baseline",
            Self::Knot => "Knot",
            Self::Gdnsd => "gdnsd",
            Self::Hickory => "hickory-server's loop",
            Self::Echo => "echo floor",
            Self::EchoInPairs => "echo floor, in pairs",
            Self::RollcallInPairs => "rollcall, in pairs",
            Self::RollcallRelisting => "rollcall, relisting",
            Self::RollcallTenfold => "rollcall, tenfold",
            Self::Nsd => "NSD",
        }
    }

    pub fn is_echo(self) -> bool {
        matches!(self, Self::Echo | Self::EchoInPairs)
    }

    pub fn services(self) -> u32 {
        SERVICES * if self == Self::RollcallTenfold { 10 } else { 1 }
    }
}

pub struct Server {
    pub kind: Kind,
    pub address: SocketAddr,
    pub time_to_ready: Duration,
    process: Process,
    /// It, and all below it. NSD answers from a grandchild.
    family: Vec<u32>,
}

impl Server {
    pub fn start(kind: Kind, plane: &ControlPlane) -> Self {
        let address = kind.address();
        let core = if kind == Kind::Upstream {
            Core::Clients
        } else {
            Core::Server
        };
        let mut command = command(kind, address, plane);
        let started = Instant::now();
        let process = on_core(core, || Process::spawn(command.current_dir(plane.folder())));
        // The last headless Service needs all of both lists.
        let last = dns::query(&format!(
            "{} A",
            Service(kind.services() - 5).first_endpoint_name()
        ));
        let last = match kind {
            Kind::Upstream | Kind::CoreDnsForwarding | Kind::Unbound => {
                dns::query("www.example. A")
            }
            _ => last,
        };
        wait_for(kind.name(), || {
            let reply = client::udp(address, &last).ok()?;
            (kind.is_echo() || !reply.answers.is_empty()).then_some(())
        });
        Self {
            kind,
            address,
            time_to_ready: started.elapsed(),
            family: family(process.id()),
            process,
        }
    }

    /// User and system time, of all its threads and processes.
    pub fn cpu_time(&self) -> Duration {
        self.family.iter().copied().map(cpu_time_of).sum()
    }

    /// The sum of rollcall's series that begin like this, without the prefix.
    pub fn metric(&self, start: &str) -> f64 {
        let admin = self.process.logged("/metrics on http://").parse().unwrap();
        let (text, start) = (
            client::http_get(admin, "/metrics").unwrap().1,
            format!("rollcall_{start}"),
        );
        let lines = text.lines().filter(|line| line.starts_with(&start));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// Now, and at the peak.
    pub fn resident_mib(&self) -> [f64; 2] {
        self.process.resident_mib()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        for &child in &self.family[1..] {
            let _ = kill(Pid::from_raw(child as i32), Signal::SIGKILL);
        }
    }
}

fn family(id: u32) -> Vec<u32> {
    let child = |entry: std::io::Result<fs::DirEntry>| {
        let stat = fs::read_to_string(entry.ok()?.path().join("stat")).ok()?;
        let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?;
        stat.split(' ')
            .next()?
            .parse()
            .ok()
            .filter(|_| parent.parse() == Ok(id))
    };
    let children = fs::read_dir("/proc").unwrap().filter_map(child);
    std::iter::once(id)
        .chain(children.flat_map(family))
        .collect()
}

pub fn write_data(plane: &ControlPlane) {
    let folder = plane.folder();
    fs::create_dir(folder.join("zones")).unwrap();
    fs::write(folder.join("zones/cluster.local"), reference::zone_file()).unwrap();
    let outside = "$TTL 3600\n. SOA ns. admin. 1 1 1 1 3600\n. NS ns.\n\
                   *.example. A 192.0.2.1\n*.example. AAAA 2001:db8::1\n";
    fs::write(folder.join("root.zone"), outside).unwrap();
    fs::write(folder.join("manifest.json"), reference::manifest(SERVICES)).unwrap();
}

fn command(kind: Kind, address: SocketAddr, plane: &ControlPlane) -> Command {
    let (folder, port) = (plane.folder().display(), address.port());
    let configured = |program: &str, file: &str, text: String, arguments: &[&str]| {
        fs::write(plane.folder().join(file), text).unwrap();
        let mut command = tool(program);
        command.args(arguments);
        command
    };
    let itself = |role: &str| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([role, &address.to_string()]);
        command
    };
    let listen = format!("--listen={address}");
    let from_file = |more: &[&str]| {
        Rollcall::command(&[&["--manifests=manifest.json", &listen], more].concat())
    };
    let knot = |domain: &str, file: &str| {
        let own = format!("{folder}/knot-{port}");
        fs::create_dir_all(&own).unwrap();
        let text = format!(
            "server:\n  listen: 127.0.0.1@{port}\n  rundir: {own}\n  udp-workers: 1\n  \
             tcp-workers: 1\n  background-workers: 1\ndatabase:\n  storage: {own}\n\
             zone:\n  - domain: {domain}\n    file: {folder}/{file}\n"
        );
        configured("knotd", "knot.conf", text, &["-c", "knot.conf"])
    };
    let upstream = Kind::Upstream.address();
    let watching = |more: &[&str]| {
        Rollcall::command(&[&[&*plane.kubeconfig_flag("admin"), &listen], more].concat())
    };
    match kind {
        Kind::Rollcall => watching(&[]),
        Kind::RollcallInPairs => watching(&["--udp-pairs"]),
        Kind::RollcallRelisting => watching(&["--relist-interval=1s"]),
        Kind::RollcallTenfold => Rollcall::command(&["--manifests=tenfold.json", &listen]),
        Kind::Nsd => {
            let text = format!(
                "server:\nip-address: 127.0.0.1@{port}\nserver-count: 1\nusername: \"\"\n\
                 database: \"\"\npidfile: \"\"\nxfrdfile: \"\"\nzonelistfile: {folder}/nsd.list\n\
                 xfrdir: {folder}\nrrl-ratelimit: 0\nminimal-responses: yes\ntcp-count: 1000\n\
                 remote-control:\ncontrol-enable: no\n\
                 zone:\nname: cluster.local\nzonefile: {folder}/zones/cluster.local\n"
            );
            configured("nsd", "nsd.conf", text, &["-d", "-c", "nsd.conf"])
        }
        Kind::EchoInPairs => itself("echo-pairs"),
        Kind::RollcallFromFile => from_file(&[]),
        // No cache: it would serve changes late.
        Kind::CoreDns => {
            let plugins = "prometheus 127.0.0.1:9153\nloadbalance\n\
                           kubernetes cluster.local in-addr.arpa ip6.arpa {\n\
                           kubeconfig admin.kubeconfig test\npods insecure\n}";
            coredns_command(plane.folder(), address, plugins)
        }
        Kind::Knot => knot("cluster.local", "zones/cluster.local"),
        Kind::Upstream => knot(".", "root.zone"),
        // Every cache keeps its entries for the whole run.
        Kind::RollcallForwarding => {
            from_file(&[&format!("--forward={upstream}"), "--cache-max-ttl=1h"])
        }
        Kind::RollcallWithDeadUpstream => from_file(&["--forward", DEAD_UPSTREAM]),
        Kind::CoreDnsForwarding => {
            let plugins =
                format!("prometheus 127.0.0.1:9154\nloadbalance\ncache 3600\nforward . {upstream}");
            coredns_command(plane.folder(), address, &plugins)
        }
        Kind::Unbound => {
            let text = format!(
                "{UNBOUND_BASICS}interface: 127.0.0.1@{port}\nnum-threads: 1\nso-rcvbuf: 1m\n\
                 forward-zone:\nname: .\nforward-addr: 127.0.0.1@{}\n",
                upstream.port()
            );
            configured(
                "unbound",
                "unbound.conf",
                text,
                &["-d", "-c", "unbound.conf"],
            )
        }
        Kind::Baseline => {
            let mut command = Command::new(std::env::var_os("BASELINE").unwrap());
            command.args(from_file(&["--admin-listen=127.0.0.1:0"]).get_args());
            command
        }
        Kind::Gdnsd => {
            let text = format!(
                "options => {{ listen => {address}, udp_threads => 1, tcp_threads => 1, \
                 run_dir => {folder}/gdnsd, state_dir => {folder}/gdnsd }}\n"
            );
            configured(
                "gdnsd",
                "config",
                text,
                &["-c", &folder.to_string(), "start"],
            )
        }
        Kind::Hickory => itself("hickory"),
        Kind::Echo => itself("echo"),
    }
}

#[derive(Clone, Copy)]
pub enum Core {
    Server,
    Clients,
    Both,
}

impl Core {
    /// Moves every thread of a process to this core.
    pub fn confine(self, process: u32) {
        for thread in fs::read_dir(format!("/proc/{process}/task")).unwrap() {
            let id = thread
                .unwrap()
                .file_name()
                .to_str()
                .unwrap()
                .parse()
                .unwrap();
            sched_setaffinity(Pid::from_raw(id), &self.set()).unwrap();
        }
    }

    fn set(self) -> CpuSet {
        static ALLOWED: std::sync::LazyLock<Vec<usize>> = std::sync::LazyLock::new(|| {
            let allowed = sched_getaffinity(Pid::this()).unwrap();
            (0..CpuSet::count())
                .filter(|&cpu| allowed.is_set(cpu).unwrap())
                .collect()
        });
        let mut set = CpuSet::new();
        let places = match self {
            Self::Server => 0..1,
            Self::Clients => 1..2,
            Self::Both => 0..2,
        };
        for &cpu in ALLOWED.get(places).expect("two cores are needed") {
            set.set(cpu).unwrap();
        }
        set
    }
}

/// Runs `work` on one core. What it starts stays there.
pub fn on_core<T>(core: Core, work: impl FnOnce() -> T) -> T {
    let this_thread = Pid::from_raw(0);
    let before = sched_getaffinity(this_thread).unwrap();
    sched_setaffinity(this_thread, &core.set()).unwrap();
    let outcome = work();
    sched_setaffinity(this_thread, &before).unwrap();
    outcome
}
