//! The records of the Kubernetes DNS specification, and those that CoreDNS adds.

use crate::testing::{Fixture, service, slice};

fn shop(flags: &[&str]) -> Fixture {
    let manifest = [
        service(
            "web",
            "clusterIPs: [10.96.0.7, 'fd00::7'], ports: [{name: http, port: 80}, {port: 81}, \
             {name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}]",
        ),
        slice(
            "web-a",
            "{name: http, port: 8080}",
            "{addresses: [10.1.0.1], targetRef: {name: web-abc}}, {addresses: [10.2.0.1]}",
        ),
        slice("web-b", "", "{addresses: ['fd01::']}"),
        service("db", "clusterIP: None, ports: [{name: sql, port: 1}]"),
        slice(
            "db-a",
            "{name: sql, port: 5432}, {name: any}",
            "{hostname: db-0, addresses: [10.2.0.1], conditions: {ready: true}}, \
             {hostname: db-1, addresses: [10.2.0.2]}, \
             {hostname: db-2, addresses: [10.2.0.3], conditions: {ready: false}}",
        ),
        slice(
            "db-b",
            "{name: sql, port: 5432}",
            "{hostname: db-0, addresses: ['fd02::1']}, {hostname: db-1, addresses: [10.2.0.2]}",
        ),
        service("lonely", "clusterIP: 10.96.0.8"),
        service("empty", "clusterIP: None, ports: [{name: sql, port: 1}]"),
        slice("orphan-a", "", "{addresses: [10.3.0.1]}"),
        "---\nkind: Namespace\nmetadata: {name: bare, labels: {dns: 'on'}}\n\
         ---\nkind: Pod\nmetadata: {name: a, namespace: shop}\n\
         status: {podIP: 10.1.0.1, podIPs: [{ip: 10.1.0.1}, {ip: 'fd01::1'}]}\n\
         ---\nkind: Pod\nmetadata: {name: b, namespace: shop}\n\
         status: {podIP: 10.1.0.2, phase: Succeeded}\n"
            .to_owned(),
    ];
    Fixture::cluster(flags, &manifest.concat())
}

#[test]
fn a_service_with_cluster_ips() {
    shop(&[]).check(
        "? web.shop.svc~ A
         NOERROR aa
         web.shop.svc~ 5 A 10.96.0.7
         ? web.shop.svc~ AAAA
         NOERROR aa
         web.shop.svc~ 5 AAAA fd00::7
         ? lonely.shop.svc~ A
         NOERROR aa
         lonely.shop.svc~ 5 A 10.96.0.8
         ? lonely.shop.svc~ AAAA
         NODATA!
         ? lonely.shop.svc~ SRV
         NODATA!
         ? gone.shop.svc~ A
         NXDOMAIN!
         ? _http._tcp.web.shop.svc~ SRV
         NOERROR aa
         _http._tcp.web.shop.svc~ 5 SRV 0 100 80 web.shop.svc~
         + web.shop.svc~ 5 A 10.96.0.7
         + web.shop.svc~ 5 AAAA fd00::7
         ? web.shop.svc~ SRV
         NOERROR aa
         web.shop.svc~ 5 SRV 0 33 53 web.shop.svc~
         web.shop.svc~ 5 SRV 0 33 80 web.shop.svc~
         web.shop.svc~ 5 SRV 0 33 81 web.shop.svc~
         + web.shop.svc~ 5 A 10.96.0.7
         + web.shop.svc~ 5 AAAA fd00::7
         ? _http._tcp.web.shop.svc~ A
         NODATA!
         ? _http._udp.web.shop.svc~ SRV
         NXDOMAIN!
         ? _udp.web.shop.svc~ SRV
         NODATA!
         ? _sctp.web.shop.svc~ SRV
         NXDOMAIN!
         ? _._tcp.web.shop.svc~ SRV
         NXDOMAIN!",
    );
}

#[test]
fn a_headless_service() {
    shop(&[]).check(
        "? db.shop.svc~ A
         NOERROR aa
         db.shop.svc~ 5 A 10.2.0.1
         db.shop.svc~ 5 A 10.2.0.2
         ? _sql._tcp.db.shop.svc~ SRV
         NOERROR aa
         _sql._tcp.db.shop.svc~ 5 SRV 0 50 5432 db-0.db.shop.svc~
         _sql._tcp.db.shop.svc~ 5 SRV 0 50 5432 db-1.db.shop.svc~
         + db-0.db.shop.svc~ 5 A 10.2.0.1
         + db-0.db.shop.svc~ 5 AAAA fd02::1
         + db-1.db.shop.svc~ 5 A 10.2.0.2
         ? db-1.db.shop.svc~ SRV
         NOERROR aa
         db-1.db.shop.svc~ 5 SRV 0 100 5432 db-1.db.shop.svc~
         + db-1.db.shop.svc~ 5 A 10.2.0.2
         ? db-0.db.shop.svc~ AAAA
         NOERROR aa
         db-0.db.shop.svc~ 5 AAAA fd02::1
         ? db-1.db.shop.svc~ AAAA
         NODATA!
         ? db-2.db.shop.svc~ A
         NXDOMAIN!
         ? 10-2-0-1.db.shop.svc~ A
         NXDOMAIN!
         ? _any._tcp.db.shop.svc~ SRV
         NXDOMAIN!
         ? x.db-0.db.shop.svc~ A
         NXDOMAIN!
         ? empty.shop.svc~ A
         NXDOMAIN!
         ? _sql._tcp.empty.shop.svc~ SRV
         NXDOMAIN!
         ? orphan.shop.svc~ A
         NXDOMAIN!",
    );
}

#[test]
fn endpoints_without_hostnames() {
    let cluster = shop(&[]);
    assert_eq!(cluster.short("10-1-0-1.web.shop.svc~ A"), "10.1.0.1");
    assert_eq!(cluster.short("fd01--0.web.shop.svc~ AAAA"), "fd01::");
    assert_eq!(cluster.short("fd01--0.web.shop.svc~ SRV"), "NODATA");
    assert_eq!(cluster.short("fd01-0--0.web.shop.svc~ AAAA"), "NXDOMAIN");
    assert_eq!(cluster.short("10-1-0-9.web.shop.svc~ A"), "NXDOMAIN");
    assert_eq!(cluster.short("web-abc.web.shop.svc~ A"), "NXDOMAIN");
    let by_pod = shop(&["--endpoint-pod-names"]);
    assert_eq!(by_pod.short("web-abc.web.shop.svc~ A"), "10.1.0.1");
    assert_eq!(by_pod.short("10-1-0-1.web.shop.svc~ A"), "NXDOMAIN");
    assert_eq!(by_pod.short("10-2-0-1.web.shop.svc~ A"), "10.2.0.1");
}

#[test]
fn endpoints_that_share_a_name() {
    let manifest = service("s", "clusterIP: None")
        + &slice(
            "s-a",
            "{port: 1}",
            "{hostname: same, addresses: [10.0.0.1]}, {addresses: [10.0.0.3]}",
        )
        + &slice(
            "s-b",
            "{port: 2}",
            "{hostname: same, addresses: [10.0.0.2]}, {hostname: 10-0-0-3, addresses: [10.0.0.4]}",
        );
    let cluster = Fixture::cluster(&[], &manifest);
    assert_eq!(cluster.short("same.s.shop.svc~ A"), "10.0.0.1 10.0.0.2");
    assert_eq!(cluster.short("10-0-0-3.s.shop.svc~ A"), "10.0.0.3 10.0.0.4");
    let name = "same.s.shop.svc.cluster.local.";
    let both_ports = format!("0 50 1 {name} 0 50 2 {name}");
    assert_eq!(cluster.short("same.s.shop.svc~ SRV"), both_ports);
}

#[test]
fn reverse_names() {
    shop(&[]).check(
        "? 7.0.96.10.in-addr.arpa. PTR
         NOERROR aa
         7.0.96.10.in-addr.arpa. 5 PTR web.shop.svc~
         ? 7.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.D.F.ip6.arpa. PTR
         NOERROR aa
         7.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.D.F.ip6.arpa. 5 PTR web.shop.svc~
         ? 1.0.1.10.in-addr.arpa. PTR
         NOERROR aa
         1.0.1.10.in-addr.arpa. 5 PTR 10-1-0-1.web.shop.svc~
         ? 1.0.2.10.in-addr.arpa. PTR
         NOERROR aa
         1.0.2.10.in-addr.arpa. 5 PTR db-0.db.shop.svc~
         ? 1.0.2.10.in-addr.arpa. A
         NOERROR aa
         ^ 1.0.2.10.in-addr.arpa. 5 SOA
         ? 3.0.2.10.in-addr.arpa. PTR
         REFUSED
         ? 1.0.3.10.in-addr.arpa. PTR
         REFUSED
         ? 96.10.in-addr.arpa. PTR
         REFUSED",
    );
}

#[test]
fn a_cluster_ip_wins_the_reverse_name_and_other_names_come_in_order() {
    let selects = |name: &str, address: &str| {
        let endpoint = format!("{{addresses: [{address}]}}");
        service(name, "clusterIP: None") + &slice(&format!("{name}-a"), "", &endpoint)
    };
    let mut manifest = service("own", "clusterIP: 10.0.0.1") + &selects("other", "10.0.0.1");
    manifest.extend((10..40).map(|n| selects(&format!("s{n}"), "10.0.0.2")));
    let cluster = Fixture::cluster(&[], &manifest);
    let own = cluster.short("1.0.0.10.in-addr.arpa. PTR");
    assert_eq!(own, "own.shop.svc.cluster.local.");
    let first_sixteen: String = (10..26)
        .map(|n| format!("\n2.0.0.10.in-addr.arpa. 5 PTR 10-0-0-2.s{n}.shop.svc~"))
        .collect();
    cluster.check(&format!(
        "? 2.0.0.10.in-addr.arpa. PTR\nNOERROR aa{first_sixteen}"
    ));
}

#[test]
fn external_names() {
    let alias =
        |name, target| service(name, &format!("type: ExternalName, externalName: {target}"));
    let manifest = [
        service("web", "clusterIP: 10.96.0.7"),
        alias("outside", "WWW.example.com."),
        alias("inside", "web.shop.svc.cluster.local"),
        alias("missing", "gone.shop.svc.cluster.local"),
        alias("ping", "pong.shop.svc.cluster.local"),
        alias("pong", "ping.shop.svc.cluster.local"),
        alias("number", "192.0.2.9"),
    ];
    Fixture::cluster(&[], &manifest.concat()).check(
        "? outside.shop.svc~ A
         NOERROR aa
         outside.shop.svc~ 5 CNAME www.example.com.
         ? outside.shop.svc~ SRV
         NOERROR aa
         outside.shop.svc~ 5 CNAME www.example.com.
         ? x.outside.shop.svc~ A
         NXDOMAIN!
         ? inside.shop.svc~ A
         NOERROR aa
         inside.shop.svc~ 5 CNAME web.shop.svc~
         web.shop.svc~ 5 A 10.96.0.7
         ? inside.shop.svc~ AAAA
         NOERROR aa
         inside.shop.svc~ 5 CNAME web.shop.svc~
         ^ cluster.local. 5 SOA
         ? inside.shop.svc~ CNAME
         NOERROR aa
         inside.shop.svc~ 5 CNAME web.shop.svc~
         ? missing.shop.svc~ A
         NXDOMAIN aa
         missing.shop.svc~ 5 CNAME gone.shop.svc~
         ^ cluster.local. 5 SOA
         ? ping.shop.svc~ A
         SERVFAIL
         ? number.shop.svc~ A
         NOERROR aa
         number.shop.svc~ 5 A 192.0.2.9",
    );
}

#[test]
fn a_chain_may_have_eight_aliases() {
    let mut manifest = service("a0", "clusterIP: 10.96.0.7");
    for n in 1..=9 {
        let spec = format!(
            "type: ExternalName, externalName: a{}.shop.svc.cluster.local",
            n - 1
        );
        manifest += &service(&format!("a{n}"), &spec);
    }
    let cluster = Fixture::cluster(&[], &manifest);
    assert!(cluster.short("a8.shop.svc~ A").starts_with("10.96.0.7 "));
    assert_eq!(cluster.short("a9.shop.svc~ A"), "SERVFAIL");
}

#[test]
fn pod_names_in_each_mode() {
    let modes = ["disabled", "insecure", "verified"].map(|mode| shop(&["--pods", mode]));
    for (question, want) in [
        ("10-1-0-1.shop.pod~ A", ["NXDOMAIN", "10.1.0.1", "10.1.0.1"]),
        ("10-1-0-1.shop.pod~ AAAA", ["NXDOMAIN", "NODATA", "NODATA"]),
        ("fd01--1.shop.pod~ AAAA", ["NXDOMAIN", "fd01::1", "fd01::1"]),
        ("10-1-0-2.shop.pod~ A", ["NXDOMAIN", "10.1.0.2", "NXDOMAIN"]),
        ("10-1-0-1.bare.pod~ A", ["NXDOMAIN", "10.1.0.1", "NXDOMAIN"]),
        ("10-1-0-1.gone.pod~ A", ["NXDOMAIN"; 3]),
        ("10-1-0-256.shop.pod~ A", ["NXDOMAIN"; 3]),
        ("shop.pod~ A", ["NXDOMAIN", "NODATA", "NODATA"]),
        ("pod~ A", ["NODATA"; 3]),
    ] {
        let got = modes.each_ref().map(|cluster| cluster.short(question));
        assert_eq!(got, want, "{question}");
    }
}

#[test]
fn the_zone_itself() {
    shop(&[]).check(
        "? dns-version~ TXT
         NOERROR aa
         dns-version~ 28800 TXT 1.1.0
         ? cluster.local. SOA
         NOERROR aa
         cluster.local. 5 SOA ns.dns~ hostmaster~ 0 7200 1800 86400 5
         ? cluster.local. NS
         NOERROR aa
         cluster.local. 5 NS ns.dns~
         + ns.dns~ 5 A 192.0.2.53
         ? ns.dns~ A
         NOERROR aa
         ns.dns~ 5 A 192.0.2.53
         ? cluster.local. A
         NODATA!
         ? dns~ A
         NODATA!
         ? svc~ A
         NODATA!
         ? bare.svc~ A
         NODATA!
         ? shop.svc~ SOA
         NODATA!
         ? gone.svc~ A
         NXDOMAIN!
         ? *.shop.svc~ A
         NXDOMAIN!
         ? any.any.svc~ A
         NXDOMAIN!
         ? web.shop~ A
         NXDOMAIN!
         ? local. A
         REFUSED
         ? example.com. A
         REFUSED
         ? . NS
         REFUSED",
    );
}

#[test]
fn options_narrow_what_is_served() {
    for (flag, question, with, without) in [
        (
            "--ignore-empty-services",
            "lonely.shop.svc~ A",
            "NXDOMAIN",
            "10.96.0.8",
        ),
        (
            "--ignore-empty-services",
            "web.shop.svc~ A",
            "10.96.0.7",
            "10.96.0.7",
        ),
        (
            "--namespace=bare",
            "web.shop.svc~ A",
            "NXDOMAIN",
            "10.96.0.7",
        ),
        ("--namespace=bare", "shop.svc~ A", "NXDOMAIN", "NODATA"),
        (
            "--namespace=bare,shop",
            "web.shop.svc~ A",
            "10.96.0.7",
            "10.96.0.7",
        ),
        (
            "--namespace-selector=dns=on",
            "web.shop.svc~ A",
            "NXDOMAIN",
            "10.96.0.7",
        ),
        (
            "--namespace-selector=dns=on",
            "bare.svc~ A",
            "NODATA",
            "NODATA",
        ),
        (
            "--service-selector=dns",
            "web.shop.svc~ A",
            "NXDOMAIN",
            "10.96.0.7",
        ),
        (
            "--service-selector=!dns",
            "web.shop.svc~ A",
            "10.96.0.7",
            "10.96.0.7",
        ),
    ] {
        assert_eq!(shop(&[flag]).short(question), with, "{flag} {question}");
        assert_eq!(shop(&[]).short(question), without, "{question}");
    }
}

#[test]
fn a_second_cluster_domain_has_all_but_the_reverse_names() {
    shop(&["--cluster-domain=cluster.local,k8s.example", "--ttl=30"]).check(
        "? db-1.db.shop.svc.k8s.example. SRV
         NOERROR aa
         db-1.db.shop.svc.k8s.example. 30 SRV 0 100 5432 db-1.db.shop.svc.k8s.example.
         + db-1.db.shop.svc.k8s.example. 30 A 10.2.0.2
         ? gone.k8s.example. A
         NXDOMAIN aa
         ^ k8s.example. 30 SOA
         ? 7.0.96.10.in-addr.arpa. PTR
         NOERROR aa
         7.0.96.10.in-addr.arpa. 30 PTR web.shop.svc~",
    );
}

#[test]
fn flat_names() {
    shop(&["--domain=kubernetes.local"]).check(
        "? web.shop.kubernetes.local. SRV
         NOERROR aa
         web.shop.kubernetes.local. 5 SRV 10 10 53 web.shop.kubernetes.local.
         web.shop.kubernetes.local. 5 SRV 10 10 80 web.shop.kubernetes.local.
         web.shop.kubernetes.local. 5 SRV 10 10 81 web.shop.kubernetes.local.
         + web.shop.kubernetes.local. 5 A 10.96.0.7
         + web.shop.kubernetes.local. 5 AAAA fd00::7
         ? db.shop.kubernetes.local. A
         NXDOMAIN aa
         ^ kubernetes.local. 5 SOA",
    );
    let manifest = service("web", "clusterIP: 10.96.0.7")
        + &service("shop", "clusterIP: 10.96.0.8").replace("namespace: shop", "namespace: svc");
    let same_domain = Fixture::cluster(&["--flat-domain=cluster.local"], &manifest);
    assert_eq!(same_domain.short("web.shop~ A"), "10.96.0.7");
    assert_eq!(same_domain.short("web.shop.svc~ A"), "10.96.0.7");
    assert_eq!(same_domain.short("shop.svc~ A"), "NODATA");
}
