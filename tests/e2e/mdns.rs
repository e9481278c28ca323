//! Browsing and announcing, against a real avahi across a bridge.

use std::fs;

use nix::sys::signal::Signal;

use crate::support::avahi::Avahi;
use crate::support::lan::{self, Machine};
use crate::support::namespace::{ip, isolate};
use crate::support::peers::make_certificate;
use crate::support::process::{Process, tool, wait_until_eq};

const API: &str = "api.internal.prod.k8s.local. A";

#[test]
#[ignore = "needs avahi and namespaces: use tests/run"]
fn what_avahi_announces_is_served_until_its_goodbye() {
    isolate();
    lan::bridge();
    let [one, two, own] =
        [("one", 11), ("two", 12), ("own", 13)].map(|(name, n)| Machine::new(name, n));
    let first = Avahi::start(&one, "");
    let second = Avahi::start(&two, "use-ipv4=no");
    let beside = Avahi::start(&own, "");
    let early = first.publish("prod.k8s.local", 443);
    let _other = first.publish("other", 443);

    let flags = [
        "--mdns",
        "--cluster-id=prod.k8s.local",
        "--hosts-file=/etc/hosts",
    ];
    let server = own.serve(&flags);
    server.wait_for_answer(API, "10.9.0.11");
    assert_eq!(server.short("api.internal.other. A"), "REFUSED");
    let hosts = || fs::read_to_string(own.file("hosts")).unwrap();
    wait_until_eq(
        || hosts().contains("\n10.9.0.11\tapi.internal.prod.k8s.local\n"),
        true,
    );

    // This one speaks only IPv6, and has the name that avahi gives after a clash.
    let late = second.publish("prod.k8s.local #2", 443);
    server.wait_for_answer(&API.replace(" A", " AAAA"), "fd09::11 fd09::12");
    assert!(
        beside
            .browse()
            .iter()
            .any(|line| line.starts_with("other "))
    );
    drop(early);
    server.wait_for_answer(&API.replace(" A", " AAAA"), "fd09::12");
    wait_until_eq(|| hosts().contains("10.9.0.11"), false);

    // While its interface is gone the name stays, and the next interface is used.
    ip("link delete port13");
    let _meanwhile = first.publish("prod.k8s.local #3", 443);
    assert!(hosts().contains("fd09::12"));
    own.plug_in();
    wait_until_eq(|| hosts().contains("10.9.0.11"), true);
    drop(late);
    wait_until_eq(|| hosts().contains("fd09::12"), false);
}

#[test]
#[ignore = "needs avahi and namespaces: use tests/run"]
fn avahi_sees_what_rollcall_announces_and_the_ca_is_checked() {
    isolate();
    lan::bridge();
    let [one, two, own] =
        [("one", 11), ("two", 12), ("own", 13)].map(|(name, n)| Machine::new(name, n));
    let api_server = |machine: &Machine| {
        make_certificate(&machine.file(""), "api.internal.prod.k8s.local");
        let mut command = tool("openssl");
        command.args("s_server -www -4 -accept 6443 -cert cert.pem -key key.pem".split(' '));
        let command = command.current_dir(machine.file(""));
        let process = machine.enter(|| Process::spawn(command));
        (
            machine.serve(&["--mdns-announce=prod.k8s.local:6443"]),
            process,
        )
    };
    let mut genuine = api_server(&one);
    let _impostor = api_server(&two);
    let avahi = Avahi::start(&own, "use-ipv6=no");
    let seen = || {
        Vec::from_iter(
            avahi
                .browse()
                .iter()
                .map(|line| line.replace("\\032\\0402\\041", "")),
        )
    };
    for number in [11, 12] {
        let is_machine = |line: &String| {
            line.starts_with("prod\\.k8s\\.local ") && line.ends_with(&format!("{number} 6443"))
        };
        wait_until_eq(|| seen().iter().any(is_machine), true);
    }

    let trusting = own.serve(&["--mdns"]);
    trusting.wait_for_answer(API, "10.9.0.11 10.9.0.12");
    let wary = own.serve(&[
        "--mdns",
        &format!("--mdns-ca={}", one.file("cert.pem").display()),
    ]);
    wary.wait_for_answer(API, "10.9.0.11");
    wary.process
        .logged("is not served as api.internal.prod.k8s.local.");
    wait_until_eq(
        || wary.metric(r#"source_rejected_total{source="mdns"}"#) > 3.0,
        true,
    );
    assert_eq!(wary.short(API), "10.9.0.11");

    genuine.0.process.signal(Signal::SIGTERM);
    assert!(genuine.0.process.exit_status().success());
    trusting.wait_for_answer(API, "10.9.0.12");
    wait_until_eq(
        || seen().iter().any(|line| line.ends_with("11 6443")),
        false,
    );
}
