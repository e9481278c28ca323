//! Abuse of each port and file, under a cap on memory and CPU time. Cluster answers
//! must go on throughout.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::path::Path;

use rustix::process::{Resource, getrlimit, setrlimit};
use tempfile::TempDir;

use crate::WEB;
use crate::support::lan::{self, HUB, Machine};
use crate::support::namespace::isolate;
use crate::support::objects::{service, spec};
use crate::support::peers::make_certificate;
use crate::support::process::{run, tool, wait_for, wait_until_eq};
use crate::support::server::Rollcall;
use crate::support::{client, dns};

struct Capped {
    server: Rollcall,
    folder: TempDir,
}

impl Capped {
    fn start(flags: &str) -> Self {
        let mut files = getrlimit(Resource::Nofile);
        assert!(
            files.maximum.is_none_or(|most| most >= 16_384),
            "RAISE `ulimit -Hn` TO 16384"
        );
        files.current = files.maximum;
        setrlimit(Resource::Nofile, files).unwrap();
        let folder = tempfile::tempdir().unwrap();
        write_manifest(folder.path(), "10.96.0.7", "");
        fs::write(folder.path().join("secret"), "s").unwrap();
        make_certificate(folder.path(), "dns.example");
        let mut command = tool("prlimit");
        command.args([
            "--data=268435456",
            "--cpu=60",
            env!("CARGO_BIN_EXE_rollcall"),
        ]);
        let always = "serve --manifests=a.yaml --listen=127.0.0.1:53 --admin-listen=127.0.0.1:80 --workers=1";
        command
            .args(always.split(' '))
            .args(flags.split_whitespace());
        let server = Rollcall::spawn(command.env_clear().current_dir(&folder));
        server.wait_until_ready();
        Self { server, folder }
    }

    #[track_caller]
    fn still_answers(&self) {
        assert_eq!(self.server.short(WEB), "10.96.0.7");
    }

    #[track_caller]
    fn is_unharmed(&self, want: &str) {
        let reply = client::tcp(&mut client::connect(self.server.dns), &dns::query(WEB));
        assert_eq!([dns::short(&reply), self.server.short(WEB)], [want; 2]);
        assert_eq!(
            ["/health", "/ready"].map(|path| self.server.get(path).0),
            [200; 2]
        );
    }
}

fn write_manifest(folder: &Path, address: &str, more: &str) {
    let web = service("shop", "web", spec(address));
    fs::write(
        folder.join("new"),
        format!("---\n{web}\n---\nkind: Other\n{more}"),
    )
    .unwrap();
    fs::rename(folder.join("new"), folder.join("a.yaml")).unwrap();
}

#[test]
#[ignore = "needs a network namespace: use tests/run"]
fn ten_thousand_idle_connections_fit_and_one_more_displaces_one() {
    isolate();
    let capped = Capped::start("--tcp-idle-timeout=1h");
    let server = &capped.server;
    let mut idle = Vec::new();
    while idle.len() < 10_000 {
        idle.extend([(); 1000].map(|()| client::connect(server.dns)));
        wait_until_eq(|| server.metric("tcp_connections"), idle.len() as f64);
        capped.still_answers();
    }
    assert_eq!(server.metric("tcp_evictions_total"), 0.0);
    capped.is_unharmed("10.96.0.7");
    assert_eq!(server.metric("tcp_evictions_total"), 1.0);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
#[ignore = "needs a network namespace: use tests/run"]
fn clients_that_trickle_or_never_read_are_closed_and_counted() {
    isolate();
    let capped = Capped::start("");
    let server = &capped.server;
    let query = client::framed(&dns::query(WEB));
    let [mut active, mut trickling, mut deaf] = [(); 3].map(|()| client::connect(server.dns));
    trickling.write_all(&[0xFF, 0xFF]).unwrap();
    deaf.set_nonblocking(true).unwrap();
    let flood = query.repeat(2000);
    let mut at = 0;
    wait_for("both to be closed", || {
        let _ = trickling.write(&[0]);
        at = (at + deaf.write(&flood[at..]).unwrap_or(0)) % query.len();
        assert_eq!(
            dns::short(&client::tcp(&mut active, &dns::query(WEB))),
            "10.96.0.7"
        );
        capped.still_answers();
        (server.metric("tcp_timeouts_total") == 2.0).then_some(())
    });
    assert!(trickling.read(&mut [0]).is_ok_and(|len| len == 0) || trickling.write(&[0]).is_err());
    // This one is as old as they were.
    assert_eq!(
        dns::short(&client::tcp(&mut active, &dns::query(WEB))),
        "10.96.0.7"
    );
}

#[test]
#[ignore = "needs a network namespace: use tests/run"]
fn with_no_file_descriptor_left_udp_goes_on_and_the_rest_recovers() {
    isolate();
    let capped = Capped::start("");
    let server = &capped.server;
    let allow = |files: u32| {
        run(tool("prlimit").args([
            format!("--pid={}", server.process.id()),
            format!("--nofile={files}:"),
        ]))
    };
    allow(3);
    let mut waiting = client::connect(server.dns);
    write_manifest(capped.folder.path(), "10.96.0.8", "");
    server.process.logged("Too many open files");
    capped.still_answers();
    allow(1000);
    server.wait_for_answer(WEB, "10.96.0.8");
    assert_eq!(
        dns::short(&client::tcp(&mut waiting, &dns::query(WEB))),
        "10.96.0.8"
    );
    capped.is_unharmed("10.96.0.8");
}

#[test]
#[ignore = "needs network namespaces: use tests/run"]
fn junk_on_every_port_changes_nothing() {
    isolate();
    lan::bridge();
    let neighbour = Machine::new("neighbour", 11);
    let capped = Capped::start(&format!(
        "--tls-listen={HUB}:853 --quic-listen={HUB}:853 --https-listen={HUB}:443 --tls-cert=cert.pem \
         --tls-key=key.pem --feed-listen={HUB}:9154 --feed-secret-file=secret --mdns \
         --gossip-listen={HUB}:3998 --gossip-secret-file=secret --cluster-name=k8s.local"
    ));
    let server = &capped.server;
    let mut random = fastrand::Rng::with_seed(1);
    let at = |host: &str, port: u16| SocketAddr::new(host.parse().unwrap(), port);
    let near = UdpSocket::bind("127.0.0.1:0").unwrap();
    let far = neighbour.enter(|| {
        let socket = UdpSocket::bind("10.9.0.11:5353").unwrap();
        socket.set_multicast_loop_v4(false).unwrap();
        socket
    });
    let datagram_ports = [
        (&near, server.dns),
        (&far, at(HUB, 853)),
        (&far, at(HUB, 3998)),
        (&far, at("224.0.0.251", 5353)),
    ];
    let stream_ports = [
        server.dns,
        server.admin,
        at(HUB, 853),
        at(HUB, 443),
        at(HUB, 9154),
        at(HUB, 3998),
    ];
    // How each protocol begins, so that the junk gets past the first check.
    let starts: [&[u8]; 7] = [
        b"",
        b"\0\0\0\0\0\x01\0\0\0\0\0\0",
        b"\0\0\x84\0\0\0\0\x09",
        b"\x16\x03\x01",
        b"\xC0\0\0\0\x01",
        b"\x01",
        b"GET /",
    ];
    let mut junk = || {
        let start = random.choice(starts).unwrap();
        let mut junk = vec![0; random.usize(..1400)];
        random.fill(&mut junk);
        [start, &junk].concat()
    };
    let names = server.metric("names");
    let mut left_open = Vec::new();
    for _ in 0..40 {
        for (socket, port) in datagram_ports {
            (0..100).for_each(|_| _ = socket.send_to(&junk(), port).unwrap());
        }
        for port in stream_ports.repeat(4) {
            let mut stream = TcpStream::connect(port).unwrap();
            let _ = stream.write_all(&junk());
            left_open.push(stream);
        }
        capped.still_answers();
    }
    capped.is_unharmed("10.96.0.7");
    assert_eq!(
        [server.metric("names"), server.metric("panics_total")],
        [names, 0.0]
    );
    for counter in [
        r#"dns_dropped_total{reason="not_a_query"}"#,
        r#"peers_refused_total{protocol="gossip"}"#,
    ] {
        assert!(server.metric(counter) > 0.0, "{counter}");
    }
    let log = server.process.log();
    assert!(log.lines().count() < 60, "{log}");
}

#[test]
#[ignore = "needs a network namespace: use tests/run"]
fn yaml_that_explodes_is_refused_and_yaml_at_the_limits_is_not() {
    isolate();
    let capped = Capped::start("");
    let server = &capped.server;
    let folder = capped.folder.path();
    let bomb = |levels: u32, seed: &str| {
        let doubling = (0..levels).map(|n| format!("a{}: &a{} [*a{n}, *a{n}]\n", n + 1, n + 1));
        format!("a0: &a0 {seed}\n{}", String::from_iter(doubling))
    };
    let aliases =
        |count: usize, text: &str| format!("a: &a {text}\nb: [{}]\n", "*a,".repeat(count));
    let nested = |depth: usize| format!("a: {}{}\n", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let long = "x".repeat(1 << 20);
    let errors = || server.metric(r#"source_errors_total{source="manifests"}"#);
    for text in [
        bomb(40, "x"),
        bomb(12, &long),
        aliases(1000, &long),
        aliases(50_001, "x"),
        nested(129),
    ] {
        let before = errors();
        write_manifest(folder, "10.96.0.8", &text);
        wait_for("the refusal", || {
            capped.still_answers();
            (errors() > before).then_some(())
        });
        let refusals = || {
            server
                .process
                .log()
                .matches("too large or too complex")
                .count()
        };
        wait_until_eq(|| refusals() as f64, before + 1.0);
    }
    capped.still_answers();
    write_manifest(folder, "10.96.0.9", &aliases(50_000, "x"));
    server.wait_for_answer(WEB, "10.96.0.9");
    write_manifest(folder, "10.96.0.10", &nested(128));
    server.wait_for_answer(WEB, "10.96.0.10");
    capped.is_unharmed("10.96.0.10");
}
