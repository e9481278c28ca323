//! Answers in the kernel, for a machine behind a veth pair.

mod crash_loop;
mod neighbours;

use std::fs;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use hickory_proto::op::Message;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::dns;
use crate::support::lan::{self, Machine};
use crate::support::namespace::{cover, ip, isolate};
use crate::support::objects::{pod, running, service, spec};
use crate::support::process::{Process, run, tool, wait_for, wait_until_eq};
use crate::support::revision::{LAST_RELEASE, Revision};
use crate::support::server::Rollcall;
use crate::{WEB, replace_file, rollcall};

const IPV4: &str = "10.9.0.1:53";
const IPV6: &str = "[fd09::1]:53";
const ON: &[&str] = &["--kernel-answers", "--kernel-interface=port*"];

/// A node with one pod, and a bpf file system of its own.
struct Node {
    pod: Machine,
    folder: TempDir,
}

impl Node {
    fn new() -> Self {
        isolate();
        lan::bridge();
        ip("address add fd09::1/64 dev lan nodad");
        mount(
            Some("bpf"),
            "/sys/fs/bpf",
            Some("bpf"),
            MsFlags::empty(),
            None::<&str>,
        )
        .unwrap();
        let node = Self {
            pod: Machine::new("pod", 2),
            folder: tempfile::tempdir().unwrap(),
        };
        node.set_address_of_web("10.96.0.7");
        fs::write(node.folder.path().join("config"), "").unwrap();
        node
    }

    fn set_address_of_web(&self, address: &str) {
        let mut cart = pod("shop", "cart-0", "cart");
        cart["status"] = running(&["10.9.0.2"], true)["status"].take();
        let web = service("shop", "web", spec(address));
        replace_file(self.folder.path(), "manifests", &format!("{web}\n{cart}"));
    }

    fn flags(&self, further: &[&str]) -> Vec<String> {
        let path_flag = |flag| format!("--{flag}={}", self.folder.path().join(flag).display());
        let mut flags = Vec::from(["manifests", "state-dir", "config"].map(path_flag));
        flags.push(format!("--listen={IPV4},{IPV6}"));
        flags.extend(further.iter().map(ToString::to_string));
        flags
    }

    fn serve(&self, further: &[&str]) -> Rollcall {
        let flags = self.flags(further);
        let server = Rollcall::start(&Vec::from_iter(flags.iter().map(String::as_str)));
        // Being ready does not wait for the program to be attached.
        if further.contains(&"--kernel-answers") {
            server.process.logged("the kernel answers");
        }
        server
    }

    /// Starts a successor that is stuck before it relieves the first server: it has the same state
    /// folder by its name, but sees an empty one. It does not answer at the node's addresses.
    fn serve_beside(&self) -> Rollcall {
        let empty = self.folder.path().join("empty");
        fs::create_dir(&empty).unwrap();
        let state = self.folder.path().join("state-dir");
        let mut flags = self.flags(ON);
        flags.retain(|flag| !flag.starts_with("--listen"));

        let start = || {
            unshare(CloneFlags::CLONE_NEWNS).unwrap();
            cover(state.to_str().unwrap(), &empty);
            Rollcall::start(&Vec::from_iter(flags.iter().map(String::as_str)))
        };
        std::thread::scope(|scope| scope.spawn(start).join().unwrap())
    }

    fn wait_for_an_answer_from_the_program_of(&self, server: &Rollcall) {
        let so_far = server.metric("kernel_answers_total");
        wait_for("an answer from the server's program", || {
            self.ask(IPV4, WEB);
            (server.metric("kernel_answers_total") > so_far).then_some(())
        });
    }

    fn ask(&self, server: &str, question: &str) -> String {
        ask_from(&self.pod, server, question)
    }
}

/// With no process and no program, the node refuses the query.
fn ask_from(pod: &Machine, server: &str, question: &str) -> String {
    match pod.enter(|| exchange(server.parse().unwrap(), question)) {
        Ok(reply) => dns::short(&reply),
        Err(error) => error.kind().to_string(),
    }
}

fn exchange(server: SocketAddr, question: &str) -> io::Result<Message> {
    let socket = UdpSocket::bind(if server.is_ipv4() {
        "0.0.0.0:0"
    } else {
        "[::]:0"
    })?;
    socket.set_read_timeout(Some(Duration::from_secs(3)))?;
    socket.connect(server)?;
    socket.send(&dns::query(question).to_vec().unwrap())?;
    let mut buffer = [0; 512];
    let len = socket.recv(&mut buffer)?;
    Ok(Message::from_vec(&buffer[..len]).unwrap())
}

fn pins() -> usize {
    let folders = fs::read_dir("/sys/fs/bpf").unwrap().flatten();
    folders
        .flat_map(|folder| fs::read_dir(folder.path()))
        .flatten()
        .count()
}

fn end(mut server: Rollcall, signal: Signal) {
    server.process.signal(signal);
    server.process.exit_status();
}

/// A server that starts from its state file changes the table once more, and closes it for that.
fn wait_until_listed(server: &Rollcall) {
    wait_until_eq(|| server.metric("data_age_seconds"), 0.0);
}

const REFUSED: &str = "connection refused";

#[test]
#[ignore = "needs root and ethtool: use tests/run"]
fn replies_are_right_with_and_without_offload_and_are_counted() {
    let node = Node::new();
    let server = node.serve(&[ON, &["--identify-clients"]].concat());
    let offload = |interface: &str, state: &str| {
        run(tool("ethtool").args(["-K", interface, "tx", state, "rx", state]));
    };

    for (in_pod, on_node) in [("on", "on"), ("on", "off"), ("off", "on"), ("off", "off")] {
        node.pod.enter(|| offload("eth0", in_pod));
        offload("port2", on_node);
        for address in [IPV4, IPV6] {
            assert_eq!(node.ask(address, WEB), "10.96.0.7", "{in_pod} {on_node}");
            assert_eq!(
                node.ask(address, "web.shop.shop.svc.cluster.local. A"),
                "NXDOMAIN"
            );
        }
    }
    let dig = node
        .pod
        .enter(|| run(tool("dig").args(["+short", "web.shop.svc.cluster.local"])));
    assert_eq!(dig, "10.96.0.7\n");
    assert_eq!(
        node.ask(IPV4, "7.0.96.10.in-addr.arpa. PTR"),
        "web.shop.svc.cluster.local."
    );

    wait_until_eq(|| server.metric("kernel_answers_total"), 17.0);
    assert_eq!(
        server.metric(r#"dns_responses_total{proto="udp",rcode="NXDOMAIN"}"#),
        8.0
    );
    let busiest = || {
        let reading: Value = server.get("/top").1.parse().unwrap();
        format!(
            "{} {}",
            reading["clients"][0]["name"], reading["clients"][0]["queries"]
        )
    };
    wait_until_eq(busiest, r#""shop/cart-0" 10"#);
    let status = run(&mut rollcall(&[
        "status",
        &format!("--admin={}", server.admin),
    ]));
    assert!(
        status.contains("answers (interfaces: 1, answers: 17)"),
        "{status}"
    );
}

#[test]
#[ignore = "needs root: use tests/run"]
fn it_follows_names_and_interfaces_and_stands_aside_when_it_must() {
    let node = Node::new();
    let server = node.serve(&[ON, &["--identify-clients"]].concat());

    node.set_address_of_web("10.96.0.8");
    server.wait_for_answer(WEB, "10.96.0.8");
    assert_eq!(node.ask(IPV4, WEB), "10.96.0.8");
    wait_until_eq(|| server.metric("kernel_answers_total"), 1.0);

    let _second = Machine::new("second", 3);
    wait_until_eq(pins, 2);
    ip("link delete port3");
    wait_until_eq(pins, 1);

    let tail = Process::spawn(&mut rollcall(&[
        "tail",
        &format!("--admin={}", server.admin),
    ]));
    server
        .process
        .logged("the kernel stands aside, since `rollcall tail`");
    node.ask(IPV4, WEB);
    tail.logged("shop/cart-0 web.shop.svc.cluster.local. A NOERROR");
    drop(tail);
    wait_until_eq(|| server.metric("kernel_interfaces"), 1.0);

    fs::write(
        node.folder.path().join("config"),
        "block = 'shop.svc.cluster.local'",
    )
    .unwrap();
    wait_until_eq(|| node.ask(IPV4, WEB), "NXDOMAIN");
}

#[test]
#[ignore = "needs root: use tests/run"]
fn under_a_corefile_its_answers_count_in_their_block_unless_that_block_needs_the_socket() {
    let node = Node::new();
    let corefile = node.folder.path().join("Corefile");
    let write_corefile = |further: &str| {
        let main = format!(
            ". {{\nkubernetes cluster.local in-addr.arpa ip6.arpa {{\n\
             fallthrough in-addr.arpa ip6.arpa\n}}\nprometheus\nloadbalance\n\
             forward . 127.0.0.1:5399\ncache 30\n{further}\n}}"
        );
        let other = "corp {\nlog\nforward . 127.0.0.1:5399\n}";
        replace_file(
            node.folder.path(),
            "Corefile",
            &format!("{main}\n{other}\n"),
        );
    };
    write_corefile("");
    let server = node.serve(&[ON, &[&format!("--corefile={}", corefile.display())]].concat());

    assert_eq!(node.ask(IPV4, WEB), "10.96.0.7");
    wait_until_eq(|| server.metric("kernel_answers_total"), 1.0);
    let (_, metrics) = server.get("/metrics");
    let mut counted = Vec::from_iter(metrics.lines());
    counted.retain(|line| line.starts_with("coredns_dns_requests_total") && !line.ends_with(" 0"));
    let [only] = counted[..] else {
        panic!("{counted:?}");
    };
    assert!(
        only.contains(r#"zone=".""#) && only.ends_with(" 1"),
        "{only}"
    );

    // As under k3s. A cluster name in the file is the socket's to answer from then on.
    let set_hosts = |line: &str| replace_file(node.folder.path(), "hosts", line);
    let hosts = node.folder.path().join("hosts");
    set_hosts("192.0.2.1 node-1");
    write_corefile(&format!("hosts {} {{\nfallthrough\n}}", hosts.display()));
    wait_until_eq(|| node.ask(IPV4, "node-1. A"), "192.0.2.1");
    for name in ["web.shop.svc.cluster.local", "new.shop.svc.cluster.local"] {
        set_hosts(&format!("192.0.2.2 {name}"));
        wait_until_eq(|| node.ask(IPV4, &format!("{name}. A")), "192.0.2.2");
    }
    node.wait_for_an_answer_from_the_program_of(&server);

    write_corefile("acl {\nblock net 192.0.2.0/24\n}");
    server
        .process
        .logged("the kernel stands aside, since an access rule");
    write_corefile("log");
    server
        .process
        .logged("the kernel stands aside, since queries are logged");
}

#[test]
#[ignore = "needs root and the git history: use tests/run"]
fn it_outlives_a_crash_and_an_upgrade_but_not_a_stop_or_a_rollback() {
    let node = Node::new();
    for _ in 0..2 {
        let server = node.serve(ON);
        wait_until_listed(&server);
        end(server, Signal::SIGKILL);
        assert_eq!(node.ask(IPV4, WEB), "10.96.0.7");
    }

    let mut old = node.serve(ON);
    let new = node.serve(ON);
    assert!(old.process.exit_status().success());
    wait_until_listed(&new);
    assert_eq!(node.ask(IPV6, WEB), "10.96.0.7");
    wait_until_eq(|| new.metric("kernel_answers_total"), 1.0);
    assert_eq!(pins(), 1);
    end(new, Signal::SIGTERM);
    assert_eq!((pins(), node.ask(IPV4, WEB).as_str()), (0, REFUSED));

    // A process without the flag clears up after one that has died.
    end(node.serve(ON), Signal::SIGKILL);
    end(node.serve(&[]), Signal::SIGKILL);
    assert_eq!(pins(), 0);

    let mut new = node.serve(ON);
    let released = Revision::find(LAST_RELEASE).unwrap().debug_binary();
    let flags = node.flags(&[]);
    let _old = Rollcall::start_of(&released, &Vec::from_iter(flags.iter().map(String::as_str)));
    assert!(new.process.exit_status().success());
    assert_eq!((pins(), node.ask(IPV4, WEB).as_str()), (0, "10.96.0.7"));
}

#[test]
#[ignore = "needs root: use tests/run"]
fn a_live_server_takes_its_links_back_from_a_dead_successor_and_pins_them_again() {
    let node = Node::new();
    let server = node.serve(ON);
    end(node.serve_beside(), Signal::SIGKILL);
    node.wait_for_an_answer_from_the_program_of(&server);

    // The second fails if the server pins the link again before the folder is gone.
    for removal in [
        "rm /sys/fs/bpf/rollcall-*/*",
        "rm -r /sys/fs/bpf/rollcall-* || true",
    ] {
        run(tool("sh").args(["-c", removal]));
        wait_until_eq(pins, 1);
    }
}

#[test]
#[ignore = "needs root: use tests/run"]
fn a_pod_that_comes_during_a_handover_is_not_left_with_the_table_of_the_process_that_dies() {
    let node = Node::new();
    let old = node.serve(ON);
    old.process.signal(Signal::SIGSTOP);
    let _new = node.serve_beside();
    let second = Machine::new("second", 3);
    wait_until_eq(pins, 2);

    old.process.signal(Signal::SIGCONT);
    wait_until_eq(|| old.metric("kernel_interfaces"), 2.0);
    end(old, Signal::SIGKILL);
    // The survivor does not listen there, so only the dead one's program could answer.
    wait_until_eq(|| ask_from(&second, IPV4, WEB), REFUSED);
}

#[test]
#[ignore = "needs root: use tests/run"]
fn a_process_goes_over_to_a_link_that_another_has_pinned_in_the_place_of_its_own() {
    let node = Node::new();
    let server = node.serve(ON);
    server.process.signal(Signal::SIGSTOP);
    run(tool("sh").args(["-c", "rm /sys/fs/bpf/rollcall-*/*"]));
    let other = node.serve_beside();
    wait_until_eq(pins, 1);
    end(other, Signal::SIGKILL);

    // The pin of a second pod shows that the server has looked at its interfaces again.
    let _second = Machine::new("second", 3);
    server.process.signal(Signal::SIGCONT);
    wait_until_eq(pins, 2);
    wait_until_listed(&server);
    end(server, Signal::SIGKILL);
    assert_eq!(node.ask(IPV4, WEB), "10.96.0.7");
}

#[test]
#[ignore = "needs root: use tests/run"]
fn an_interface_that_has_failed_is_tried_again() {
    let node = Node::new();
    let server = node.serve(ON);
    run(tool("mount").args(["-o", "remount,bind,ro", "/sys/fs/bpf"]));
    let second = Machine::new("second", 3);
    server
        .process
        .logged("the socket answers for the interface port3");
    assert_eq!(ask_from(&second, IPV4, WEB), "10.96.0.7");

    run(tool("mount").args(["-o", "remount,bind,rw", "/sys/fs/bpf"]));
    wait_until_eq(pins, 2);
    wait_until_listed(&server);
    end(server, Signal::SIGKILL);
    assert_eq!(ask_from(&second, IPV4, WEB), "10.96.0.7");
}

#[test]
#[ignore = "needs root: use tests/run"]
fn a_frozen_table_steps_aside_and_soonest_at_a_services_address() {
    let node = Node::new();
    node.set_address_of_web("10.9.0.1");
    end(node.serve(ON), Signal::SIGKILL);
    wait_until_eq(|| node.ask(IPV4, WEB), REFUSED);
    assert_eq!(node.ask(IPV6, WEB), "10.9.0.1");

    end(
        node.serve(&[ON, &["--kernel-grace=1s"]].concat()),
        Signal::SIGKILL,
    );
    wait_until_eq(|| node.ask(IPV6, WEB), REFUSED);
}

#[test]
#[ignore = "needs root: use tests/run"]
fn without_a_bpf_file_system_it_answers_for_as_long_as_the_process_lives() {
    let node = Node::new();
    cover("/sys/fs/bpf", node.folder.path());
    let server = node.serve(ON);
    server
        .process
        .logged("mount a bpf file system on /sys/fs/bpf");

    assert_eq!(node.ask(IPV4, WEB), "10.96.0.7");
    wait_until_eq(|| server.metric("kernel_answers_total"), 1.0);
    end(server, Signal::SIGKILL);
    wait_until_eq(|| node.ask(IPV4, WEB), REFUSED);
}

#[test]
#[ignore = "needs root: use tests/run"]
fn three_capabilities_are_enough_and_without_them_the_socket_answers() {
    let node = Node::new();
    let with_only = |capabilities: &str, subcommand: &str| {
        let mut command = tool("setpriv");
        command.arg(format!(
            "--bounding-set=-all,+net_bind_service{capabilities}"
        ));
        command.args([
            env!("CARGO_BIN_EXE_rollcall"),
            subcommand,
            "--admin-listen=127.0.0.1:0",
        ]);
        command.args(node.flags(ON));
        command
    };

    let check = with_only("", "check").output().unwrap();
    let said = String::from_utf8(check.stdout).unwrap();
    assert!(said.contains("FAIL  answers in the kernel: "), "{said}");
    let server = Rollcall::spawn(&mut with_only("", "serve"));
    let reason = server
        .process
        .logged("the sockets answer every query, since ");
    assert!(
        reason.contains("Operation not permitted") && reason.contains("NET_ADMIN"),
        "{reason}"
    );
    wait_until_eq(|| node.ask(IPV4, WEB), "10.96.0.7");
    end(server, Signal::SIGTERM);

    let enough = ",+bpf,+perfmon,+net_admin";
    run(&mut with_only(enough, "check"));
    for _ in 0..2 {
        let server = Rollcall::spawn(&mut with_only(enough, "serve"));
        server.wait_until_ready();
        node.wait_for_an_answer_from_the_program_of(&server);
        end(server, Signal::SIGKILL);
    }
}
