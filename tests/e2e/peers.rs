//! `rollcall peers`, as the pods of a StatefulSet run it.

use std::fs;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::lan::{self, HUB, Machine};
use crate::support::namespace::isolate;
use crate::support::objects::{namespace, pod, running, service, slice, spec};
use crate::support::process::{Process, tool, wait_for, wait_until_eq};
use crate::support::server::{Rollcall, coredns};

const DOMAIN: &str = "k8s.example";

/// Prints one line: its argument, its environment and its input.
const REPORT: &str =
    r#"sh -c 'echo "$1|$HOST_ADDRESS $HOST_ADDRESS_TYPE $POD_IP $POD_IP_TYPE|$(tr "\n" ,)"' sh"#;

fn member(index: u8) -> Machine {
    let machine = Machine::new(&format!("db-{index}"), 10 + index);
    let search = format!("search corp.example svc.{DOMAIN} shop.svc.{DOMAIN} {DOMAIN}");
    let text = format!("nameserver {HUB}\n{search}\noptions ndots:5\n");
    fs::write(machine.file("resolv.conf"), text).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rollcall"), machine.file("peer-finder"))
        .unwrap();
    machine
}

fn finder(machine: &Machine, flags: &[&str]) -> Process {
    let mut command = Command::new(machine.file("peer-finder"));
    machine.enter(|| Process::spawn(command.args(flags).env_remove("POD_IP")))
}

fn full_name(index: u8) -> String {
    format!("db-{index}.db.shop.svc.{DOMAIN}")
}

fn endpoints(indexes: impl Iterator<Item = u16>) -> Value {
    let endpoint = |index: u16| {
        let address = format!("10.9.{}.{}", index / 200, 10 + index % 200);
        json!({"addresses": [address], "hostname": format!("db-{index}")})
    };
    indexes.map(endpoint).collect()
}

fn reports(process: &Process) -> Vec<String> {
    let log = process.log();
    log.lines()
        .filter(|line| line.contains('|'))
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and CoreDNS: use tests/run"]
fn three_members_follow_their_set_up_and_down() {
    let plane = ControlPlane::start();
    let api = plane.api();
    lan::bridge();
    let access = plane.kubeconfig_flag("admin");
    let domain = format!("--cluster-domain={DOMAIN}");
    let server = Rollcall::start(&[&access, &domain, &format!("--listen={HUB}:53")]);
    api.create(&namespace("shop"));
    let db = api.create(&service("shop", "db", spec("None")));
    let slice = api.create(&slice(&db, "a", json!([{"port": 80}]), endpoints(0..1)));
    let scale = |count: u16| api.patch(&slice, "", &json!({"endpoints": endpoints(0..count)}));

    let machines = [0, 1, 2].map(member);
    let on_start = format!("-on-start={REPORT} 'a $b'");
    let on_change = format!("{REPORT} change");
    let flags = [&on_start, "-on-change", &on_change, "-service", "db"];
    let finders = machines.each_ref().map(|machine| finder(machine, &flags));
    let line = |what: &str, own: u8, count: u8| {
        let peers = String::from_iter((0..count).map(|index| full_name(index) + ","));
        format!("{what}|{} DNS  IPv4|{peers}", full_name(own))
    };
    wait_until_eq(|| reports(&finders[0]), [line("a $b", 0, 1)]);
    finders[2].logged("publishNotReadyAddresses");
    scale(2);
    wait_until_eq(|| reports(&finders[1]), [line("a $b", 1, 2)]);
    wait_until_eq(|| reports(&finders[0]).len(), 2);
    scale(3);
    wait_until_eq(|| reports(&finders[2]), [line("a $b", 2, 3)]);
    assert_eq!(finders[2].log().matches("waiting for").count(), 1);
    wait_until_eq(|| reports(&finders[0]).len(), 3);

    // A failed lookup is no empty set, and CoreDNS serves as well.
    drop(server);
    finders[0].logged("waiting for DNS to answer");
    scale(2);
    let kubeconfig = plane.kubeconfig("admin");
    let plugins = format!(
        "kubernetes {DOMAIN} {{\nkubeconfig {}\n}}",
        kubeconfig.display()
    );
    let _coredns = coredns(
        plane.folder(),
        format!("{HUB}:53").parse().unwrap(),
        &plugins,
    );
    let changes = [2, 3, 2].map(|count| line("change", 0, count));
    wait_until_eq(
        || reports(&finders[0]),
        [&[line("a $b", 0, 1)], &changes[..]].concat(),
    );
    assert_eq!(reports(&finders[2]).len(), 1);

    scale(400);
    wait_until_eq(
        || reports(&finders[0]).pop().unwrap().matches(',').count(),
        400,
    );
    let mut init = finder(
        &machines[1],
        &[&on_start, "-service=db", "-address-type=IPv4"],
    );
    assert!(init.exit_status().success());
    let report = reports(&init).pop().unwrap();
    assert!(report.starts_with("a $b|10.9.0.11 IPv4 10.9.0.11 IPv4|10.9.0.10,10.9.0.100,"));
    assert_eq!(report.matches(',').count(), 400);
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_selector_gives_every_address_type_and_host_aliases() {
    let plane = ControlPlane::start();
    let api = plane.api();
    lan::bridge();
    api.create(&namespace("shop"));
    api.grant(Some("shop"), &[""], &["pods"], &["list", "watch"]);
    let start = |name: &str, app: &str, n: u8| {
        let object = api.create(&pod("shop", name, app));
        let addresses = [&format!("fd09::{n}")[..], &format!("10.9.0.{n}")];
        api.patch(&object, "/status", &running(&addresses, false));
        object
    };
    start("db-0", "db", 10);
    let second = start("db-1", "db", 11);
    start("web", "web", 50);
    api.create(&pod("shop", "db-pending", "db"));

    let machine = member(0);
    let original = fs::read_to_string(machine.file("hosts")).unwrap();
    let access = plane.kubeconfig_flag("rollcall");
    let master = format!("-master=https://{HUB}:6443");
    let run = |more: &[&str]| {
        finder(
            &machine,
            &[more, &[&access[1..], &master, "-selector=app in (db)"]].concat(),
        )
    };
    let on_start = format!("-on-start={REPORT} x");
    let first = full_name(0);
    let next = full_name(1);
    for (address_type, want) in [
        ("DNS", &format!("x|{first} DNS  IPv4|{first},{next},")[..]),
        ("IP", "x|fd09::10 IPv6 fd09::10 IPv6|fd09::10,fd09::11,"),
        ("IPv6", "x|fd09::10 IPv6 fd09::10 IPv6|fd09::10,fd09::11,"),
        (
            "IPv4",
            "x|10.9.0.10 IPv4 10.9.0.10 IPv4|10.9.0.10,10.9.0.11,",
        ),
    ] {
        fs::write(machine.file("hosts"), &original).unwrap();
        let mut init = run(&[&on_start, "-service=db", "-address-type", address_type]);
        assert!(init.exit_status().success());
        assert_eq!(reports(&init), [want]);
    }

    let sidecar = run(&["-on-change=getent hosts db-0", "-address-type=IPv4"]);
    sidecar.logged("running -on-change with 2 peers");
    start("db-2", "db", 12);
    api.delete(&second);
    let aliases = "# peer-finder-managed-aliases:\n10.9.0.10 db-0\n10.9.0.12 db-2\n\
                   # End of peer-finder-managed-aliases\n";
    wait_until_eq(
        || fs::read_to_string(machine.file("hosts")).unwrap(),
        original + aliases,
    );
}

#[test]
#[ignore = "needs namespaces: use tests/run"]
fn exit_codes_signals_and_orphans() {
    isolate();
    lan::bridge();
    let machine = member(0);
    let db = service("shop", "db", spec("None"));
    let objects = json!([slice(&db, "a", json!([{"port": 80}]), endpoints(0..1)), db]);
    fs::write(machine.file("objects.json"), objects.to_string()).unwrap();
    let manifests = format!("--manifests={}", machine.file("objects.json").display());
    let domain = format!("--cluster-domain={DOMAIN}");
    let listen = format!("--listen={HUB}:53");
    let _server = Rollcall::start(&[&manifests, &domain, &listen]);

    for (flag, code, text) in [
        ("-on-start=sh -c 'exit 7'", 1, "failed with exit status: 7"),
        ("-on-change=/no/such", 1, "cannot run /no/such"),
        ("-on-start=echo 'open", 2, "balance the quotes"),
        ("-on-start=", 2, "give -on-start or -on-change"),
    ] {
        let mut process = finder(&machine, &["-service=db", flag]);
        assert_eq!(process.exit_status().code(), Some(code), "{flag}");
        assert!(process.log().contains(text), "{}", process.log());
    }

    let application = r#"sh -c "sleep 99 & trap \"echo stopped; exit\" TERM; echo started; wait""#;
    let mut process = finder(&machine, &["-service=db", "-on-start", application]);
    process.logged("started");
    process.signal(Signal::SIGTERM);
    assert_eq!(process.exit_status().code(), Some(143));
    assert!(process.log().contains("stopped"));

    // As process 1, with a script that leaves a daemon and a short-lived orphan.
    let script = format!("sh -c 'setsid {application} & (true &)'");
    let mut command = tool("unshare");
    command
        .args(["--pid", "--kill-child"])
        .arg(machine.file("peer-finder"));
    command.args(["-service=db", "-stay-alive", "-on-start", &script]);
    let mut container = machine.enter(|| Process::spawn(&mut command));
    container.logged("started");
    let children = |id: &str| fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
    let init = children(&container.id().to_string()).trim().to_owned();
    wait_for("only the daemon to be left", || {
        let only = children(&init).trim().parse::<u32>().ok()?;
        let command = fs::read_to_string(format!("/proc/{only}/cmdline")).ok()?;
        (!command.contains("setsid") && command.contains("trap")).then_some(())
    });
    kill(Pid::from_raw(init.parse().unwrap()), Signal::SIGTERM).unwrap();
    container.exit_status();
    assert!(container.log().contains("stopped"));
}
