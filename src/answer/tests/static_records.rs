//! Zone files and hosts files, alone and beside a cluster.

use crate::testing::{Fixture, service, slice};

fn zone(records: &str) -> Fixture {
    let mut fixture = Fixture::new(&[]);
    let head = "$ORIGIN corp.test.\n$TTL 300\n@ SOA ns admin 7 1 1 1 60\n";
    assert_eq!(
        fixture.load("a.zone", format!("{head}{records}")),
        Ok(vec![])
    );
    fixture
}

#[test]
fn a_zone_keeps_its_serial_and_negative_ttl() {
    let mut fixture = zone("@ MX 1 mail\n@ MX 2 mail\nmail A 10.0.0.1\na.b TXT x");
    fixture.store.snapshot.set_serial(99);
    fixture.check(
        "? corp.test. SOA
         NOERROR aa
         corp.test. 300 SOA ns.corp.test. admin.corp.test. 7 1 1 1 60
         ? corp.test. MX
         NOERROR aa
         corp.test. 300 MX 1 mail.corp.test.
         corp.test. 300 MX 2 mail.corp.test.
         + mail.corp.test. 300 A 10.0.0.1
         ? b.corp.test. A
         NOERROR aa
         ^ corp.test. 60 SOA
         ? c.corp.test. A
         NXDOMAIN aa
         ^ corp.test. 60 SOA",
    );
}

#[test]
fn wildcards_stop_at_names_that_exist() {
    let fixture = zone("* A 10.0.0.1\nhost TXT x\na.b TXT x\n*.alias CNAME other\nsub.*.e TXT x");
    for (question, want) in [
        ("x.corp.test. A", "10.0.0.1"),
        ("x.y.corp.test. A", "10.0.0.1"),
        ("*.corp.test. A", "10.0.0.1"),
        ("x.corp.test. MX", "NODATA"),
        ("host.corp.test. A", "NODATA"),
        ("x.host.corp.test. A", "NXDOMAIN"),
        ("b.corp.test. A", "NODATA"),
        ("x.b.corp.test. A", "NXDOMAIN"),
        ("x.*.corp.test. A", "NXDOMAIN"),
        ("x.e.corp.test. A", "NODATA"),
        ("x.alias.corp.test. A", "10.0.0.1 other.corp.test."),
    ] {
        assert_eq!(fixture.short(question), want, "{question}");
    }
}

#[test]
fn a_delegation_gives_a_referral() {
    zone("sub NS ns.sub\nns.sub A 10.0.0.2\nx.sub NS elsewhere.test.").check(
        "? www.x.sub.corp.test. A
         NOERROR
         ^ sub.corp.test. 300 NS ns.sub.corp.test.
         + ns.sub.corp.test. 300 A 10.0.0.2
         ? sub.corp.test. NS
         NOERROR
         ^ sub.corp.test. 300 NS ns.sub.corp.test.
         + ns.sub.corp.test. 300 A 10.0.0.2
         ? sub.corp.test. DS
         NOERROR aa
         ^ corp.test. 60 SOA",
    );
}

#[test]
fn hosts_names_outside_the_zones_stand_alone() {
    let mut fixture = Fixture::new(&[]);
    let hosts = "10.0.0.1 a.lan alias\n10.0.0.1 b.lan\nfe80::1%lo0 B.LAN.\n0.0.0.0 ads.test # x";
    assert_eq!(fixture.load("hosts", hosts), Ok(vec![]));
    fixture.check("? a.lan. AAAA\nNOERROR aa\n^ a.lan. 5 SOA");
    for (question, want) in [
        ("alias. A", "10.0.0.1"),
        ("b.lan. AAAA", "fe80::1"),
        ("1.0.0.10.in-addr.arpa. PTR", "a.lan."),
        ("ads.test. A", "0.0.0.0"),
        ("0.0.0.0.in-addr.arpa. PTR", "REFUSED"),
        ("lan. A", "REFUSED"),
        ("x.a.lan. A", "REFUSED"),
    ] {
        assert_eq!(fixture.short(question), want, "{question}");
    }
}

#[test]
fn a_bad_hosts_line_costs_nothing_that_was_served() {
    let mut fixture = Fixture::new(&[]);
    fixture
        .load("hosts", "10.0.0.1 a\n10.0.0.2 b\n10.0.0.3 c")
        .unwrap();
    let faults = fixture
        .load("hosts", "10.0.0.9 a a..x\n10.0.0.256 b new\n10.0.0.4")
        .unwrap();
    assert!(faults[0].starts_with("hosts:1: \"a..x\" is not a host name"));
    assert!(faults[1].starts_with("hosts:2: \"10.0.0.256\" is not an IP address"));
    assert!(faults[2].starts_with("hosts:3: 10.0.0.4 has no name"));
    let got = ["a. A", "b. A", "c. A", "new. A"].map(|question| fixture.short(question));
    assert_eq!(got, ["10.0.0.9", "10.0.0.2", "REFUSED", "REFUSED"]);
    assert!(fixture.load("hosts", "<html>\n").is_err());
    assert_eq!(fixture.short("a. A"), "10.0.0.9");
}

#[test]
fn files_outrank_the_cluster_type_by_type() {
    let manifest = service(
        "web",
        "clusterIPs: [10.96.0.7, 'fd00::7'], ports: [{name: a, port: 1}]",
    ) + &slice("web-a", "", "{hostname: one, addresses: [10.1.0.1]}")
        + &service("alias", "type: ExternalName, externalName: example.com")
        + &service("moved", "clusterIP: 10.96.0.8");
    let mut fixture = Fixture::cluster(&[], &manifest);
    let hosts = "10.9.9.9 web.shop.svc.cluster.local alias.shop.svc.cluster.local";
    fixture.load("hosts", hosts).unwrap();
    let zone = "$ORIGIN shop.svc.cluster.local.\nweb A 10.9.9.8\nmoved CNAME example.com.\n\
                one.web TXT x\n_a._tcp.web TXT x\nx.one.web TXT x\n_b._tcp.web TXT x\ncluster.local. CNAME example.com.";
    fixture.load("a.zone", zone).unwrap();
    for (question, want) in [
        ("web.shop.svc~ A", "10.9.9.8 10.9.9.9"),
        ("web.shop.svc~ AAAA", "NODATA"),
        (
            "_a._tcp.web.shop.svc~ SRV",
            "0 100 1 web.shop.svc.cluster.local.",
        ),
        ("one.web.shop.svc~ A", "10.1.0.1"),
        ("one.web.shop.svc~ TXT", "x"),
        ("alias.shop.svc~ A", "10.9.9.9"),
        ("moved.shop.svc~ A", "example.com."),
        ("cluster.local. NS", "ns.dns.cluster.local."),
    ] {
        assert_eq!(fixture.short(question), want, "{question}");
    }
    fixture.load("hosts", "# none").unwrap();
    fixture.load("a.zone", "; none").unwrap();
    assert_eq!(fixture.short("web.shop.svc~ AAAA"), "fd00::7");
    assert_eq!(fixture.short("alias.shop.svc~ A"), "example.com.");
}

#[test]
fn a_reverse_zone_denies_unknown_addresses_but_no_network() {
    let mut fixture = Fixture::cluster(&[], &service("web", "clusterIP: 10.96.0.7"));
    fixture
        .load("a.zone", "10.in-addr.arpa. 9 SOA ns. admin. 1 1 1 1 9")
        .unwrap();
    assert_eq!(
        fixture.short("7.0.96.10.in-addr.arpa. PTR"),
        "web.shop.svc.cluster.local."
    );
    assert_eq!(fixture.short("8.0.96.10.in-addr.arpa. PTR"), "NXDOMAIN");
    assert_eq!(fixture.short("96.10.in-addr.arpa. PTR"), "NODATA");
}
