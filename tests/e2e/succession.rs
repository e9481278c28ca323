//! However processes come and go in one state folder, exactly one ends up in charge.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::namespace::isolate;
use crate::support::process::{PATIENCE, Process, wait_for, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};
use crate::{DEMO, WEB};

const DNS: &str = "127.0.0.1:53";
const ADMIN: &str = "127.0.0.1:9153";
const UPSTREAM: &str = "127.0.0.1:5300";

/// A network of its own, and one state folder.
struct Node(TempDir);

impl Node {
    fn new() -> Self {
        isolate();
        Self(tempfile::tempdir().unwrap())
    }

    fn spawn(&self, more_flags: &[&str]) -> Process {
        let mut command = Rollcall::command(more_flags);
        command.args([DEMO, "--listen", DNS, "--admin-listen", ADMIN]);
        Process::spawn(command.arg("--state-dir").arg(self.0.path()))
    }

    fn start(&self, more_flags: &[&str]) -> Process {
        let process = self.spawn(more_flags);
        process.logged("ready; try");
        process
    }

    fn socket(&self) -> PathBuf {
        self.0.path().join("handover")
    }
}

fn answer() -> String {
    dns::short(&client::udp(DNS.parse().unwrap(), &dns::query(WEB)).unwrap())
}

/// Waits until all but one of `processes` have been replaced and have exited well.
fn survivor(mut processes: Vec<Process>) -> Process {
    while processes.len() > 1 {
        let is_replaced = |process: &Process| process.log().contains("has taken over");
        let index = wait_for("a takeover", || processes.iter().position(is_replaced));
        assert!(processes.remove(index).exit_status().success());
    }
    processes.remove(0)
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn of_processes_that_start_together_one_stays() {
    let node = Node::new();
    // The first round has no predecessor, so its three compete for the ports too.
    let mut processes = Vec::new();
    for _ in 0..6 {
        processes.extend([(); 3].map(|()| node.spawn(&[])));
        let last = survivor(processes);
        last.logged("ready; try");
        assert_eq!(answer(), "10.96.0.7");
        processes = vec![last];
    }
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn of_two_that_stand_by_one_takes_charge_again() {
    let node = Node::new();
    let stay = ["--stay-after-handover"];
    let mut standing_by = Vec::new();
    let mut in_charge = node.start(&stay);
    for _ in 0..2 {
        let old = std::mem::replace(&mut in_charge, node.start(&stay));
        old.logged("has taken over");
        standing_by.push(old);
    }

    drop(in_charge);
    standing_by[1].logged("in charge again");
    let _last = node.start(&stay);
    let takeovers = || standing_by[1].log().matches("has taken over").count();
    wait_until_eq(takeovers, 2);
    assert!(!standing_by[0].log().contains("in charge again"));
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn a_newcomer_that_dies_with_the_handover_socket_blocks_no_later_one() {
    let node = Node::new();
    let mut old = node.start(&[]);

    // What a newcomer does up to the moment before it says that it has taken over.
    let connection = UnixStream::connect(node.socket()).unwrap();
    old.logged("starting beside this one");
    std::fs::remove_file(node.socket()).unwrap();
    drop(UnixListener::bind(node.socket()).unwrap());
    drop(connection);

    let _new = node.start(&[]);
    assert!(old.exit_status().success());
    assert_eq!(answer(), "10.96.0.7");
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn a_process_that_starts_while_the_old_one_drains_stays() {
    let node = Node::new();
    let upstream = UdpSocket::bind(UPSTREAM).unwrap();
    upstream.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut old = node.start(&["--forward", UPSTREAM]);

    // The upstream never answers, so this query keeps the old process draining.
    let asker = UdpSocket::bind("127.0.0.1:0").unwrap();
    let query = dns::query("slow.example. A").to_vec().unwrap();
    asker.send_to(&query, DNS).unwrap();
    wait_for("the forwarded query", || {
        let mut packet = [0; 512];
        upstream.recv(&mut packet).unwrap();
        packet.windows(4).position(|bytes| bytes == b"slow")
    });
    old.signal(Signal::SIGTERM);
    old.logged("shutting down");

    let _new = node.start(&[]);
    assert!(old.exit_status().success());
    assert_eq!(answer(), "10.96.0.7");
}

/// The first release closes the handover socket before it drains.
#[test]
#[ignore = "needs namespaces: use tests/run"]
fn a_process_waits_for_the_ports_of_one_that_no_longer_greets() {
    let node = Node::new();
    drop(UnixListener::bind(node.socket()).unwrap());
    let port = TcpListener::bind(DNS).unwrap();

    let new = node.spawn(&[]);
    new.logged("waiting for the last server here to exit");
    drop(port);
    new.logged("ready; try");
    assert_eq!(answer(), "10.96.0.7");
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn a_probe_that_the_old_process_has_accepted_gets_its_reply() {
    let node = Node::new();
    let old = node.start(&[]);
    let mut probe = TcpStream::connect(ADMIN).unwrap();
    // Connections are accepted in order, so after this reply the probe's has been too.
    client::http_get(ADMIN.parse().unwrap(), "/health").unwrap();

    let _new = node.spawn(&[]);
    old.logged("has taken over");
    probe
        .write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .unwrap();
    let mut reply = String::new();
    probe.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200 "), "{reply:?}");
}
