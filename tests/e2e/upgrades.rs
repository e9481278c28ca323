//! A new process beside the old one.

use std::net::UdpSocket;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::support::control_plane::ControlPlane;
use crate::support::namespace::isolate;
use crate::support::process::{PATIENCE, Process, tool, wait_for, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::upgrades::Upgrades;
use crate::support::{client, dns};
use crate::{DEMO, WEB};

const PORTS: [&str; 2] = ["--listen=:53", "--admin-listen=127.0.0.1:9153"];

fn state_flag(folder: &Path) -> String {
    format!("--state-dir={}", folder.display())
}

/// With its own processes, mounts and host name.
fn in_a_pod(command: &Command) -> Process {
    let mut pod = tool("unshare");
    pod.args(["--pid", "--kill-child", "--mount-proc", "--uts", "--ipc"]);
    Process::spawn(pod.arg(command.get_program()).args(command.get_args()))
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn no_query_is_lost_between_pods_that_share_a_network_and_a_folder() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    // Too long for the address of a socket.
    let state = state_flag(&folder.path().join("x".repeat(120)));
    let start = || {
        let workers = format!("--workers={}", fastrand::u8(1..4));
        in_a_pod(&Rollcall::command(&[
            DEMO, PORTS[0], PORTS[1], &state, &workers,
        ]))
    };
    let upgrades = Upgrades {
        server: "127.0.0.9:53".parse().unwrap(),
        question: WEB,
        answer: "10.96.0.7",
        count: 20,
        queries_between: 2000,
    };
    let answered = upgrades.run(start);
    assert!(answered.udp >= 40_000 && answered.tcp > 0);
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn a_forwarded_query_is_finished_by_the_process_that_read_it() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    let upstream = UdpSocket::bind("127.0.0.1:5300").unwrap();
    upstream.set_read_timeout(Some(PATIENCE)).unwrap();
    let flags = [
        PORTS[0],
        PORTS[1],
        &state_flag(folder.path()),
        "--forward=127.0.0.1:5300",
    ];
    let mut old = Rollcall::start(&flags);
    let reply = std::thread::scope(|scope| {
        let asking = scope.spawn(|| {
            client::udp(
                "127.0.0.1:53".parse().unwrap(),
                &dns::query("slow.example. A"),
            )
        });
        let (query, from) = wait_for("the query", || {
            let mut buffer = [0; 512];
            let (len, from) = upstream.recv_from(&mut buffer).unwrap();
            let query = hickory_proto::op::Message::from_vec(&buffer[..len]).unwrap();
            query.queries[0]
                .to_string()
                .contains("slow")
                .then_some((query, from))
        });
        let _new = Rollcall::start(&flags);
        old.process.logged("shutting down");
        let reply = dns::reply(&query, "NOERROR\nslow.example. 9 A 192.0.2.1");
        upstream.send_to(&reply.to_vec().unwrap(), from).unwrap();
        asking.join().unwrap().unwrap()
    });
    assert_eq!(dns::short(&reply), "192.0.2.1");
    assert!(old.process.exit_status().success());
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn the_old_process_goes_on_if_the_new_one_fails_before_or_after_taking_over() {
    let plane = ControlPlane::start();
    let state = state_flag(&plane.folder().join("state"));
    let socket = |name: &str| plane.folder().join(name).display().to_string();
    let start = |user: &str, name: &str| {
        let access = plane.kubeconfig_flag(user);
        let own = format!("--admin-socket={}", socket(name));
        let gossip = [
            "--gossip-listen=127.0.0.1:3998",
            "--gossip-secret=s",
            "--zone=corp",
            "--watch-annotations=false",
        ];
        Process::spawn(
            Rollcall::command(&[&access, &state, &own, "--stay-after-handover"])
                .args(PORTS)
                .args(gossip),
        )
    };
    let is_ready = |name: &str| {
        let output =
            crate::rollcall(&["status", "--probe=ready", "--admin", &socket(name)]).output();
        output.unwrap().status.success()
    };
    let answer = || {
        let query = dns::query("kubernetes.default.svc.cluster.local. A");
        dns::short(&client::udp("127.0.0.1:53".parse().unwrap(), &query).unwrap())
    };
    let mut old = start("admin", "old");
    wait_until_eq(|| is_ready("old"), true);

    let denied = start("rollcall", "denied");
    denied.logged("add this rule");
    assert!(!is_ready("denied"));
    for _ in 0..20 {
        assert_eq!(answer(), "10.96.0.1");
        assert_eq!(
            client::http_get("127.0.0.1:9153".parse().unwrap(), "/ready")
                .unwrap()
                .0,
            200
        );
    }
    let mut elsewhere = Process::spawn(&mut Rollcall::command(&[DEMO, &state]));
    assert_eq!(elsewhere.exit_status().code(), Some(2));
    assert!(elsewhere.log().contains("belongs to a running server"));

    let new = start("admin", "new");
    wait_until_eq(|| is_ready("new"), true);
    old.logged("a new process has taken over");
    drop((denied, new));
    old.logged("in charge again");
    assert_eq!(answer(), "10.96.0.1");

    let _last = start("admin", "last");
    wait_until_eq(|| is_ready("last"), true);
    old.signal(Signal::SIGTERM);
    assert!(old.exit_status().success());
    assert_eq!(answer(), "10.96.0.1");
}

#[test]
#[ignore = "needs systemd's tools and namespaces: use tests/run"]
fn systemd_passes_sockets_and_hears_of_readiness_and_health() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify");
    let notices = UnixDatagram::bind(&path).unwrap();
    notices.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut command = tool("systemd-socket-activate");
    command.args([
        "--datagram",
        "--listen=127.0.0.1:53",
        &format!("--setenv=NOTIFY_SOCKET={}", path.display()),
    ]);
    command.args([
        "sh",
        "-c",
        "WATCHDOG_USEC=300000 WATCHDOG_PID=$$ exec \"$@\"",
        "sh",
    ]);
    command.args([
        env!("CARGO_BIN_EXE_rollcall"),
        "serve",
        "--zone=corp",
        "--listen=127.0.0.1:53",
    ]);
    let server = Process::spawn(&mut command);
    server.logged("Listening on");
    // This query is what starts the server, and it waits in the socket meanwhile.
    let reply = client::udp("127.0.0.1:53".parse().unwrap(), &dns::query("corp. SOA")).unwrap();
    assert_eq!(reply.queries[0].to_string(), "corp. IN SOA");
    let hear = |wanted: &str| {
        let mut buffer = [0; 64];
        wait_for(wanted, || {
            notices
                .recv(&mut buffer)
                .map(|_| buffer.starts_with(wanted.as_bytes()))
                .unwrap()
                .then_some(())
        });
    };
    hear("READY=1");
    hear("WATCHDOG=1");
    server.signal(Signal::SIGTERM);
    hear("STOPPING=1");

    let units = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/systemd");
    let copies = ["rollcall.service", "rollcall.socket"].map(|name| {
        let unit = std::fs::read_to_string(units.join(name)).unwrap();
        let unit = unit
            .replace("/usr/local/bin/rollcall", env!("CARGO_BIN_EXE_rollcall"))
            .replace("/bin/kill", "/bin/true");
        std::fs::write(folder.path().join(name), unit).unwrap();
        folder.path().join(name)
    });
    let verdict = tool("systemd-analyze")
        .arg("verify")
        .args(copies)
        .output()
        .unwrap();
    assert!(
        verdict.status.success() && !String::from_utf8_lossy(&verdict.stderr).contains("rollcall."),
        "{verdict:?}"
    );
}

#[test]
#[ignore = "needs systemd's tools and namespaces: use tests/run"]
fn one_socket_from_systemd_serves_both_families() {
    isolate();
    // For a bare port, systemd opens `[::]`, and lets it take IPv4 too.
    let mut command = tool("systemd-socket-activate");
    command.args(["--datagram", "--listen=53", env!("CARGO_BIN_EXE_rollcall")]);
    command.args(["serve", "--zone=corp", "--listen=:53"]);
    let server = Process::spawn(&mut command);
    server.logged("Listening on [::]:53");

    // The reply to 127.0.0.2 counts only if it comes from that address.
    let query = dns::query("corp. SOA");
    for address in ["127.0.0.1:53", "127.0.0.2:53", "[::1]:53"] {
        let address = address.parse().unwrap();
        let answered = || dns::rcode(&client::udp(address, &query).unwrap());
        wait_until_eq(answered, "NOERROR");
        let reply = client::tcp(&mut client::connect(address), &query);
        assert_eq!(dns::rcode(&reply), "NOERROR", "{address}");
    }

    // A child process, such as a credential plugin, must not inherit the socket.
    let info = std::fs::read_to_string(format!("/proc/{}/fdinfo/3", server.id())).unwrap();
    let flags = info.lines().find_map(|line| line.strip_prefix("flags:"));
    let flags = i32::from_str_radix(flags.unwrap().trim(), 8).unwrap();
    assert_ne!(flags & libc::O_CLOEXEC, 0, "{info}");
}
