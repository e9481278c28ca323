//! Handing zones to a real Knot secondary.

use std::fs;

use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::namespace::isolate;
use crate::support::objects::{namespace, service, slice, spec};
use crate::support::peers::Peer;
use crate::support::process::{run, tool, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};
use crate::{DEMO, WEB};

const KEY: &str = "hmac-sha256:transfer:YSBzZWNyZXQgZm9yIHRlc3RzIG9ubHk=";

/// The records of a zone, sorted.
fn transferred(server: &str, zone: &str) -> Vec<String> {
    let output = run(tool("dig").args([server, "-y", KEY, "AXFR", zone]));
    assert!(
        !output.contains("verify") && output.contains("XFR size"),
        "{output}"
    );
    let records = output
        .lines()
        .filter(|l| !l.is_empty() && !l.starts_with(';') && !l.contains("TSIG"));
    let mut records: Vec<String> = records.map(str::to_owned).collect();
    records.sort();
    records
}

#[test]
#[ignore = "needs etcd, kube-apiserver, Knot and dig: use tests/run"]
fn a_knot_secondary_follows_changes_and_restarts() {
    let plane = ControlPlane::start();
    let api = plane.api();
    api.create(&namespace("shop"));
    // Enough for a transfer of several messages.
    let big = api.create(&service("shop", "big", spec("None")));
    let endpoints: Value = (1..=250)
        .map(|n| json!({"addresses": [format!("10.1.0.{n}")]}))
        .collect();
    let big_slice = api.create(&slice(
        &big,
        "a",
        json!([{"name": "http", "port": 80}]),
        endpoints,
    ));
    let key_file = plane.folder().join("key");
    fs::write(&key_file, KEY).unwrap();
    let start = || {
        Rollcall::start(&[
            &plane.kubeconfig_flag("admin"),
            "--listen=127.0.0.1:53",
            "--zone=10.in-addr.arpa",
            "--transfer-allow=127.0.0.0/8",
            "--transfer-notify=127.0.0.2",
            "--transfer-key-file",
            key_file.to_str().unwrap(),
        ])
    };
    let server = start();
    let config = format!(
        "key:\n  - id: transfer\n    algorithm: hmac-sha256\n    secret: {}\n\
         remote:\n  - id: rollcall\n    address: 127.0.0.1\n    key: transfer\n\
         acl:\n  - id: signed\n    key: transfer\n    action: [notify, transfer]\nzone:\n\
         \x20 - domain: cluster.local\n    master: rollcall\n    acl: signed\n\
         \x20 - domain: 10.in-addr.arpa\n    master: rollcall\n    acl: signed\n",
        KEY.rsplit(':').next().unwrap()
    );
    let knot = Peer::knot("127.0.0.2", &config, "");
    let reaches = |question: &str, want: &str| {
        wait_until_eq(
            || dns::short(&client::udp(knot.address, &dns::query(question)).unwrap()),
            want,
        );
    };
    let converges = || {
        for zone in ["cluster.local", "10.in-addr.arpa"] {
            wait_until_eq(
                || transferred("@127.0.0.2", zone) == transferred("@127.0.0.1", zone),
                true,
            );
        }
    };
    reaches("10-1-0-250.big.shop.svc.cluster.local. A", "10.1.0.250");
    reaches(
        "1.0.1.10.in-addr.arpa. PTR",
        "10-1-0-1.big.shop.svc.cluster.local.",
    );

    // The serial of the server's first second is no base for an IXFR, so get past it.
    api.create(&service("shop", "first", spec("10.96.0.6")));
    reaches("first.shop.svc.cluster.local. A", "10.96.0.6");

    // Many changes within one second: the last must not be missed.
    let web = api.create(&service("shop", "web", spec("10.96.0.7")));
    for n in 1..=30 {
        api.patch(
            &big_slice,
            "",
            &json!({"endpoints": [{"addresses": [format!("10.2.0.{n}")]}]}),
        );
    }
    reaches("big.shop.svc.cluster.local. A", "10.2.0.30");
    reaches(WEB, "10.96.0.7");
    converges();
    let log = knot.process.log();
    assert!(
        log.lines()
            .any(|l| l.contains("] IXFR, incoming") && l.contains("finished")),
        "{log}"
    );
    assert!(!log.contains("fallback"), "{log}");

    let serial = |server: &Rollcall| -> u32 {
        server
            .short("cluster.local. SOA")
            .split(' ')
            .nth(2)
            .unwrap()
            .parse()
            .unwrap()
    };
    let before = serial(&server);
    drop(server);
    api.delete(&web);
    let server = start();
    assert!(serial(&server) >= before);
    reaches(WEB, "NXDOMAIN");
    assert!(serial(&server) > before);
    converges();
}

#[test]
#[ignore = "needs dig and kdig: use tests/run"]
fn a_transfer_needs_an_allowed_address_and_the_key() {
    isolate();
    let key_file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&key_file, KEY).unwrap();
    let kdig = |arguments: &str| {
        let output = tool("kdig")
            .arg("@127.0.0.1")
            .args(arguments.split(' '))
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let closed = Rollcall::start(&[DEMO, "--listen=127.0.0.1:53"]);
    assert!(kdig("AXFR corp.example").contains("'REFUSED'"));
    drop(closed);

    let key_flag = format!("--transfer-key-file={}", key_file.path().display());
    let _server = Rollcall::start(&[
        DEMO,
        "--listen=127.0.0.1:53",
        "--transfer-allow=127.0.0.1",
        &key_flag,
    ]);
    let signed = format!("-y {KEY}");
    let whole = kdig(&format!("{signed} AXFR corp.example"));
    assert!(
        whole.contains("printer.corp.example.") && !whole.contains("WARNING"),
        "{whole}"
    );
    for (arguments, want) in [
        ("AXFR corp.example".to_owned(), "'REFUSED'"),
        (
            format!("{signed} -b 127.0.0.9 AXFR corp.example"),
            "'REFUSED'",
        ),
        (format!("{signed} AXFR pay.corp.example"), "'NOTAUTH'"),
        (
            format!("{} AXFR corp.example", signed.replace("YSB", "YSC")),
            "BADSIG",
        ),
        (
            format!("{} AXFR corp.example", signed.replace("transfer", "other")),
            "BADKEY",
        ),
        (
            format!("{signed} IXFR=1 corp.example"),
            "printer.corp.example.",
        ),
        (format!("{signed} +notcp IXFR=1 corp.example"), "1 records"),
    ] {
        let output = kdig(&arguments);
        assert!(output.contains(want), "{arguments}: {output}");
    }
    let soa = run(tool("dig").args(["@127.0.0.1", "-y", KEY, "corp.example", "SOA"]));
    assert!(
        soa.contains("TSIG") && soa.contains("ANSWER: 1") && !soa.contains("verify"),
        "{soa}"
    );
}

#[test]
#[ignore = "needs dig: use tests/run"]
fn a_signature_may_be_shortened_to_half() {
    isolate();
    let key_file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&key_file, KEY).unwrap();
    let _server = Rollcall::start(&[
        DEMO,
        "--listen=127.0.0.1:53",
        "--transfer-allow=127.0.0.1",
        &format!("--transfer-key-file={}", key_file.path().display()),
    ]);
    let dig = |key: &str| run(tool("dig").args(["@127.0.0.1", "-y", key, "corp.example", "SOA"]));
    let half = KEY.replace("sha256", "sha256-128");

    let output = dig(&half);
    let is_signed = output.contains("TSIG") && !output.contains("verify");
    assert!(is_signed && output.contains("ANSWER: 1"), "{output}");

    let output = dig(&half.replace("YSB", "YSC"));
    assert!(output.contains("BADSIG"), "{output}");
}
