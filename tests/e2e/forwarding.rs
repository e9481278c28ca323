//! Forwarding to real upstreams.

use std::fs;

use crate::support::namespace::{drop_packets, ip, isolate};
use crate::support::peers::{Peer, make_certificate};
use crate::support::process::{wait_for, wait_until_eq};
use crate::support::server::{Rollcall, coredns};
use crate::support::{client, dns};
use crate::{DEMO, WEB};

const WILDCARD: &str = "*.example. A 192.0.2.1";

fn health(server: &Rollcall, upstream: &str) -> f64 {
    server.metric(&format!("upstream_healthy{{to=\"{upstream}\"}}"))
}

#[test]
#[ignore = "needs Knot: use tests/run"]
fn every_type_passes_unchanged_with_its_signatures() {
    isolate();
    let long = format!("big TXT {}\n", format!("{} ", "x".repeat(250)).repeat(12));
    let zone = format!(
        "$ORIGIN example.\n@ 300 SOA ns admin 1 1 1 1 300\n@ NS ns\nns A 192.0.2.1\n@ MX 1 ns\n\
         @ CAA 0 issue \"ca\"\n@ NAPTR 1 1 u s \"!a!b!\" ns\n@ RP ns ns\n@ TYPE999 \\# 2 C00C\n\
         @ HTTPS 1 ns alpn=h2\n_s._tcp SRV 1 1 1 ns\nalias CNAME ns\nold DNAME example.\n{long}"
    );
    let config = "zone:\n  - domain: example\n    file: zone\n    dnssec-signing: on\n";
    let knot = Peer::knot("127.0.0.2", config, &zone);
    knot.process.logged("loaded, serial");
    let server = Rollcall::start(&[
        "--forward=127.0.0.2",
        "--cache-max-ttl=0",
        "--forward-protocol=prefer-udp",
    ]);
    let questions = "@ SOA,@ NS,@ MX,@ CAA,@ NAPTR,@ TYPE17,@ TYPE999,@ HTTPS,@ DNSKEY,@ NSEC,@ TXT,\
                     _s._tcp.@ SRV,alias.@ A,ns.old.@ A,big.@ TXT,gone.@ A";
    for question in questions.replace('@', "example.").split(',') {
        let mut query = dns::with_edns(dns::query(question), 1232);
        query.edns.as_mut().unwrap().set_dnssec_ok(true);
        let [direct, forwarded] = [knot.address, server.dns].map(|address| {
            let reply = wait_for("a signed reply", || {
                Some(client::tcp(&mut client::connect(address), &query))
                    .filter(|r| dns::rcode(r) != "SERVFAIL")
            });
            dns::show(&reply).replace(" aa", "")
        });
        assert_eq!(forwarded, direct, "{question}");
        assert!(direct.contains("RRSIG"), "{direct}");
    }
    assert!(server.ask("big.example. TXT").metadata.truncation);
}

#[test]
#[ignore = "needs Unbound: use tests/run"]
fn each_name_goes_where_it_belongs_and_only_once() {
    isolate();
    let records = "www.example. A 192.0.2.1\n1.2.0.192.in-addr.arpa. PTR www.example.\n\
                   back.example. CNAME web.shop.svc.cluster.local.\nnear.example. CNAME a.corp.";
    let main = Peer::unbound("127.0.0.2", records, "");
    let _corp = Peer::unbound("127.0.0.3", "*.corp. A 192.0.2.3", "");
    let _lab = Peer::unbound("127.0.0.4", "*.corp. A 192.0.2.4", "");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("alias.yaml");
    let spec = serde_json::json!({"type": "ExternalName", "externalName": "near.example"});
    fs::write(
        &path,
        crate::support::objects::service("shop", "far", spec).to_string(),
    )
    .unwrap();
    let demo = concat!(env!("CARGO_MANIFEST_DIR"), "/config/demo/cluster.yaml");
    let server = Rollcall::start(&[
        "--manifests",
        demo,
        "--manifests",
        path.to_str().unwrap(),
        "--forward=127.0.0.2",
        "--stub-domain=corp=127.0.0.3",
        "--stub-domain=lab.corp=127.0.0.4",
    ]);
    for (question, want) in [
        ("www.example. A", "192.0.2.1"),
        ("WWW.example. A", "192.0.2.1"),
        ("gone.example. A", "NXDOMAIN"),
        ("gone.example. A", "NXDOMAIN"),
        ("a.corp. A", "192.0.2.3"),
        ("a.lab.corp. A", "192.0.2.4"),
        ("1.2.0.192.in-addr.arpa. PTR", "www.example."),
        ("7.0.96.10.in-addr.arpa. PTR", "web.shop.svc.cluster.local."),
        ("www.example.cluster.local. A", "NXDOMAIN"),
        ("back.example. A", "10.96.0.7 web.shop.svc.cluster.local."),
        (
            "far.shop.svc.cluster.local. A",
            "192.0.2.3 a.corp. near.example.",
        ),
    ] {
        assert_eq!(server.short(question), want, "{question}");
    }
    assert_eq!(
        ["www.example. A", "gone.example. A"].map(|q| main.times_asked(q)),
        [1, 1]
    );
    let log = main.process.log();
    assert!(
        !["cluster.local", "96.10.in-addr", "corp."]
            .iter()
            .any(|name| log.contains(name)),
        "{log}"
    );
    let hits = ["success", "denial"]
        .map(|kind| server.metric(&format!("cache_hits_total{{type=\"{kind}\"}}")));
    assert!(hits[0] >= 1.0 && hits[1] == 1.0);
    let reply = server.ask("www.example. A");
    assert!(reply.metadata.recursion_available && !reply.metadata.authoritative);
    let first_ttl = reply.answers[0].ttl;
    assert!(first_ttl <= 30);
    wait_for("the TTL to fall", || {
        (server.ask("www.example. A").answers[0].ttl < first_ttl).then_some(())
    });

    // As on a new node, whose feeders cannot yet be reached.
    fs::write(folder.path().join("secret"), "s").unwrap();
    let flags = [
        "--follow=127.0.0.1:1",
        "--feed-secret-file=secret",
        "--forward=127.0.0.2",
    ];
    let early = Rollcall::spawn(Rollcall::command(&flags).current_dir(&folder));
    assert_eq!(
        [early.short("www.example. A"), early.short(WEB)],
        ["192.0.2.1", "SERVFAIL"]
    );
    assert_eq!((early.get("/ready").0, early.get("/health").0), (503, 200));
}

#[test]
#[ignore = "needs Unbound and nftables: use tests/run"]
fn clients_see_no_failure_while_one_of_two_upstreams_is_dead_or_silent() {
    isolate();
    let first = Peer::unbound("127.0.0.2", WILDCARD, "");
    let second = Peer::unbound("127.0.0.3", WILDCARD, "");
    let server = Rollcall::start(&[
        "--forward=127.0.0.2,127.0.0.3",
        "--forward-policy=sequential",
    ]);
    let mut names = (0..).map(|n| format!("n{n}.example. A"));
    let mut ask_until_health_is = |want: f64| {
        let ask = || {
            assert_eq!(server.short(&names.next().unwrap()), "192.0.2.1");
            let over_tcp = client::tcp(
                &mut client::connect(server.dns),
                &dns::query(&names.next().unwrap()),
            );
            assert_eq!(dns::short(&over_tcp), "192.0.2.1");
            health(&server, "127.0.0.2:53")
        };
        wait_until_eq(ask, want);
    };
    ask_until_health_is(1.0);
    assert_eq!(first.times_asked("n0.example. A"), 1);
    drop_packets(Some("ip daddr 127.0.0.2"));
    ask_until_health_is(0.0);
    server
        .process
        .logged("upstream 127.0.0.2:53 is down: it does not reply");
    drop_packets(None);
    ask_until_health_is(1.0);
    drop(first);
    ask_until_health_is(0.0);
    assert_eq!(health(&server, &second.address.to_string()), 1.0);
}

#[test]
#[ignore = "needs Unbound and nftables: use tests/run"]
fn popular_names_are_prefetched_and_served_stale_when_all_is_down() {
    isolate();
    let upstream = Peer::unbound("127.0.0.2", WILDCARD, "");
    let server = Rollcall::start(&[DEMO, "--forward=127.0.0.2", "--cache-max-ttl=2"]);
    wait_for("a prefetch", || {
        assert_eq!(server.short("a.example. A"), "192.0.2.1");
        (server.metric("cache_prefetch_total") > 0.0).then_some(())
    });
    let asked = server.metric("cache_misses_total") as usize + 1;
    wait_until_eq(|| upstream.times_asked("a.example. A") >= asked, true);

    drop_packets(Some("ip daddr 127.0.0.2"));
    let reason = || {
        let reply = server.ask("a.example. A");
        assert_eq!(dns::short(&reply), "192.0.2.1");
        dns::extended_error(&reply)
    };
    wait_until_eq(reason, Some(3));
    let unknown = server.ask("b.example. A");
    assert_eq!(
        (dns::rcode(&unknown), dns::extended_error(&unknown)),
        ("SERVFAIL", Some(22))
    );
    assert_eq!(
        (server.short(WEB).as_str(), server.get("/ready").0),
        ("10.96.0.7", 200)
    );
    drop_packets(None);
    wait_until_eq(reason, None);
}

#[test]
#[ignore = "needs Unbound and CoreDNS: use tests/run"]
fn a_loop_is_explained_and_set_aside_until_it_ends() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    let _good = Peer::unbound("127.0.0.2", WILDCARD, "");
    let path = folder.path().join("resolv.conf");
    fs::write(
        &path,
        "nameserver 127.0.0.1\nnameserver 127.0.0.53\nnameserver 127.0.0.2\n",
    )
    .unwrap();
    let server = Rollcall::start(&[
        DEMO,
        "--listen=127.0.0.1:53",
        "--forward",
        path.to_str().unwrap(),
    ]);
    let stub = server.process.logged("upstream 127.0.0.53:53 is down");
    assert!(stub.contains("/run/systemd/resolve/resolv.conf"), "{stub}");
    let resolved = coredns(
        folder.path(),
        "127.0.0.53:53".parse().unwrap(),
        "forward . 127.0.0.1",
    );
    for looping in ["127.0.0.1:53", "127.0.0.53:53"] {
        // A query that is in flight raises the suspicion that finds the loop.
        let mut names = (0..).map(|n| format!("n{n}.{}.example. A", looping.len()));
        wait_for("the loop", || {
            assert_eq!(server.short(&names.next().unwrap()), "192.0.2.1");
            server
                .process
                .log()
                .find(&format!("forwarding loop: {looping} sends queries back"))
        });
        wait_until_eq(|| health(&server, looping), 0.0);
    }
    assert_eq!(
        (server.short(WEB).as_str(), server.get("/health").0),
        ("10.96.0.7", 200)
    );
    drop(resolved);
    let _mended = Peer::unbound("127.0.0.53", WILDCARD, "");
    wait_until_eq(|| health(&server, "127.0.0.53:53"), 1.0);
}

#[test]
#[ignore = "needs Unbound: use tests/run"]
fn resolv_conf_is_read_again_and_may_name_a_scoped_address() {
    isolate();
    ip("address add fe80::53/64 dev lo nodad");
    let scoped = "interface: fe80::53%lo\naccess-control: ::/0 allow";
    let _first = Peer::unbound("127.0.0.2", WILDCARD, scoped);
    let _second = Peer::unbound("127.0.0.3", "*.example. A 192.0.2.3", "");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "search example\n").unwrap();
    let server = Rollcall::start(&[
        DEMO,
        "--cache-size=0",
        "--forward",
        file.path().to_str().unwrap(),
    ]);
    server.process.logged("has no nameserver; add one");
    assert_eq!(
        [server.short("a.example. A"), server.short(WEB)],
        ["SERVFAIL", "10.96.0.7"]
    );
    for (nameserver, want) in [("fe80::53%lo", "192.0.2.1"), ("127.0.0.3", "192.0.2.3")] {
        fs::write(&file, format!("nameserver {nameserver}")).unwrap();
        server.wait_for_answer("a.example. A", want);
    }
    fs::write(&file, "# regenerating\n").unwrap();
    server.process.logged("keeps serving");
    assert_eq!(server.short("a.example. A"), "192.0.2.3");
}

#[test]
#[ignore = "needs Unbound: use tests/run"]
fn a_public_client_gets_the_zones_but_no_forwarding_until_allowed() {
    isolate();
    let sources = [
        "10.1.1.1",
        "169.254.1.1",
        "100.64.1.1",
        "198.51.100.1",
        "203.0.113.1",
    ];
    sources
        .iter()
        .for_each(|source| ip(&format!("address add {source}/32 dev lo")));
    let _upstream = Peer::unbound("127.0.0.2", WILDCARD, "");
    let server = Rollcall::start(&[
        DEMO,
        "--listen=[::]:54",
        "--forward=127.0.0.2",
        "--forward-allow=198.51.100.0/24",
    ]);
    for source in sources {
        let ask = |question| {
            client::udp_from(
                source,
                "10.1.1.1:54".parse().unwrap(),
                &dns::query(question),
            )
            .unwrap()
        };
        let may_forward = source != "203.0.113.1";
        let own = ask(WEB);
        assert_eq!(
            (dns::short(&own).as_str(), own.metadata.recursion_available),
            ("10.96.0.7", may_forward)
        );
        let want = if may_forward { "192.0.2.1" } else { "REFUSED" };
        assert_eq!(dns::short(&ask("a.example. A")), want, "{source}");
    }
    drop(server);
}

#[test]
#[ignore = "needs Unbound: use tests/run"]
fn a_tls_upstream_must_have_the_right_certificate() {
    isolate();
    let folder = tempfile::tempdir().unwrap();
    make_certificate(folder.path(), "dns.example");
    let at = folder.path().display();
    let tls = format!(
        "interface: 127.0.0.2@853\ntls-service-key: {at}/key.pem\ntls-service-pem: {at}/cert.pem"
    );
    let _upstream = Peer::unbound("127.0.0.2", WILDCARD, &tls);
    let trust = format!("--forward-tls-ca={at}/cert.pem");
    let right = Rollcall::start(&["--forward=tls://127.0.0.2#dns.example", &trust]);
    assert_eq!(
        ["a.example. A", "b.example. A"].map(|q| right.short(q)),
        ["192.0.2.1"; 2]
    );
    let wrong = Rollcall::start(&["--forward=tls://127.0.0.2#other.example", &trust]);
    assert_eq!(wrong.short("a.example. A"), "SERVFAIL");
    assert!(
        wrong
            .process
            .logged("tls://127.0.0.2:853 is down")
            .contains("not valid for name")
    );
}
