//! `[[route]]` tables, and the rules beyond the question's own name.

use crate::testing::dns::{query, show};
use crate::testing::{Fixture, service, slice};
use crate::wire::Transport;

/// A cluster with these flags and this config file. The upstream at 127.0.0.N gives each
/// name in the table below the address 192.0.2.N.
fn routed(flags: &[&str], config: &str) -> Fixture {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rollcall.toml");
    std::fs::write(&path, config).unwrap();
    let config_flag = format!("--config={}", path.display());

    let manifest = service(
        "web",
        "clusterIPs: [10.96.0.7, 'fd00::7'], ports: [{name: http, port: 80}]",
    ) + &service("out", "type: ExternalName, externalName: www.corp")
        + &service("db", "clusterIP: None")
        + &slice(
            "db-a",
            "{name: sql, port: 5432}",
            "{addresses: [10.1.0.1], hostname: db-0}",
        );
    let mut fixture = Fixture::cluster(&[flags, &[&config_flag]].concat(), &manifest);
    fixture.upstream = vec![
        (
            "127.0.0.1:53 www.corp. A",
            "NOERROR\nwww.corp. 9 A 192.0.2.1",
        ),
        (
            "127.0.0.2:53 www.corp. A",
            "NOERROR\nwww.corp. 9 A 192.0.2.2",
        ),
        (
            "127.0.0.3:53 www.corp. A",
            "NOERROR\nwww.corp. 9 A 192.0.2.3",
        ),
        (
            "127.0.0.1:53 x.consul. A",
            "NOERROR\nx.consul. 9 A 192.0.2.1",
        ),
        (
            "127.0.0.2:53 x.consul. A",
            "NOERROR\nx.consul. 9 A 192.0.2.2",
        ),
        (
            "127.0.0.2:53 alias.consul. A",
            "NOERROR\nalias.consul. 9 CNAME x.consul.",
        ),
        (
            "127.0.0.2:53 far.consul. A",
            "NOERROR\nfar.consul. 9 CNAME alias.consul.",
        ),
        (
            "mail.test. MX",
            "NOERROR\nmail.test. 9 MX 1 a.test.\nmail.test. 9 MX 2 b.test.\n\
             + a.test. 9 A 192.0.2.1\n+ a.test. 9 AAAA 2001:db8::1\n+ b.test. 9 A 192.0.2.2",
        ),
        (
            "both.test. ANY",
            "NOERROR\nboth.test. 9 A 192.0.2.1\nboth.test. 9 AAAA 2001:db8::1",
        ),
    ];
    fixture
}

const ROOT: &str = "--forward=127.0.0.1";

/// The records of the additional section.
fn additional(fixture: &Fixture, question: &str) -> String {
    let reply = fixture.send(&query(question), Transport::Tcp);
    let shown = show(&reply);
    let records = shown.lines().filter_map(|line| line.strip_prefix("+ "));
    let data = records.map(|record| record.rsplit(' ').next().unwrap());
    Vec::from_iter(data).join(" ")
}

#[test]
fn the_longest_suffix_wins_and_inherits_no_rule() {
    let config = "[[route]]\nsuffix = 'www.corp'\nforward = '127.0.0.3'";
    let flags = [ROOT, "--stub-domain=corp=127.0.0.2", "--block=corp"];
    let fixture = routed(&flags, config);
    assert_eq!(fixture.short("www.corp. A"), "192.0.2.3");
    assert_eq!(fixture.short("other.corp. A"), "NXDOMAIN");
    assert_eq!(fixture.short("out.shop.svc~ A"), "192.0.2.3 www.corp.");
}

#[test]
fn the_rules_of_a_table_stay_inside_it() {
    let config = "[[route]]\nsuffix = 'shop.svc.cluster.local'\nblock-type = 'A'";
    let fixture = routed(&[ROOT, "--block-type=AAAA"], config);
    assert_eq!(fixture.short("web.shop.svc~ A"), "NODATA");
    assert_eq!(fixture.short("web.shop.svc~ AAAA"), "fd00::7");
    assert_eq!(fixture.short("www.corp. A"), "192.0.2.1");
}

#[test]
fn a_table_without_upstreams_forwards_nothing() {
    let fixture = routed(&[ROOT], "[[route]]\nsuffix = 'corp'");
    assert_eq!(fixture.short("www.corp. A"), "REFUSED");
}

#[test]
fn a_rewritten_name_stays_in_its_table_but_a_flat_one_is_routed_anew() {
    let config = "[[route]]\nsuffix = 'apps'\nforward = '127.0.0.2'\n\
                  rewrite-suffix = 'apps=consul'\nrewrite = 'web.apps=web.shop.svc.cluster.local'";
    let flags = [
        ROOT,
        "--stub-domain=corp=127.0.0.3",
        "--rewrite=old.test=www.corp",
    ];
    let fixture = routed(&flags, config);
    assert_eq!(fixture.short("x.apps. A"), "192.0.2.2");
    assert_eq!(fixture.short("alias.apps. A"), "192.0.2.2 x.consul.");
    assert_eq!(
        fixture.short("far.apps. A"),
        "192.0.2.2 alias.consul. x.consul."
    );
    assert_eq!(fixture.short("web.apps. A"), "10.96.0.7");
    assert_eq!(fixture.short("x.consul. A"), "192.0.2.1");
    assert_eq!(fixture.short("old.test. A"), "192.0.2.3");
}

#[test]
fn a_flat_rewrite_into_a_table_does_not_keep_its_targets_there() {
    let config = "[[route]]\nsuffix = 'alias.consul'\nforward = '127.0.0.2'";
    let fixture = routed(&[ROOT, "--rewrite=old.test=alias.consul"], config);
    assert_eq!(fixture.short("alias.consul. A"), "192.0.2.1 x.consul.");
    assert_eq!(fixture.short("old.test. A"), "192.0.2.1 x.consul.");
}

#[test]
fn a_route_for_a_listener_is_taken_only_there() {
    let config = "listen = ['127.0.0.1:53', ':5353']\n\
                  [[route]]\nsuffix = 'corp'\nforward = '127.0.0.2'\n\
                  [[route]]\nsuffix = ['.', 'corp']\nlisten = ':5353'\nforward = '127.0.0.3'";
    let mut fixture = routed(&[ROOT], config);
    for (listener, corp, consul) in [
        ("127.0.0.1:53", "192.0.2.2", "192.0.2.1"),
        ("0.0.0.0:5353", "192.0.2.3", "NXDOMAIN"),
        ("[::]:5353", "192.0.2.3", "NXDOMAIN"),
    ] {
        fixture.listener = listener.parse().unwrap();
        assert_eq!(fixture.short("www.corp. A"), corp, "{listener}");
        assert_eq!(fixture.short("x.consul. A"), consul, "{listener}");
    }
}

#[test]
fn a_zone_yields_only_to_a_table_with_a_longer_suffix() {
    let zone = "corp. SOA a. b. 1 1 1 1 1\nwww A 10.0.0.1";
    let table = |suffix: &str| format!("[[route]]\nsuffix = '{suffix}'\nforward = '127.0.0.2'");
    for (flag, config, want) in [
        (ROOT, table("www.corp"), "192.0.2.2"),
        (ROOT, table("corp"), "10.0.0.1"),
        (
            "--stub-domain=www.corp=127.0.0.2",
            String::new(),
            "10.0.0.1",
        ),
    ] {
        let mut fixture = routed(&[flag], &config);
        fixture.load("corp.zone", zone).unwrap();
        assert_eq!(fixture.short("www.corp. A"), want, "{flag} {config}");
    }
}

#[test]
fn each_route_has_its_own_access_list() {
    let config = "[[route]]\nsuffix = 'corp'\nforward = '127.0.0.2'\n\
                  forward-allow = '198.51.100.0/24'";
    let mut fixture = routed(&[ROOT, "--forward-allow=203.0.113.0/24"], config);
    for (client, corp, consul) in [
        ("10.1.0.1", "192.0.2.2", "192.0.2.1"),
        ("198.51.100.9", "192.0.2.2", "REFUSED"),
        ("203.0.113.9", "REFUSED", "192.0.2.1"),
    ] {
        fixture.client = client.parse().unwrap();
        assert_eq!(fixture.short("www.corp. A"), corp, "{client}");
        assert_eq!(fixture.short("x.consul. A"), consul, "{client}");
    }
}

#[test]
fn additional_records_obey_the_blocks() {
    let zone = "corp. SOA a. b. 1 1 1 1 1\n@ MX 1 mail\nmail A 10.0.0.1\nmail AAAA fd00::1\n\
                sub NS ns.sub\nns.sub A 10.0.0.2\nns.sub AAAA fd00::2";
    let web = "_http._tcp.web.shop.svc.cluster.local. SRV";
    let db = "db.shop.svc.cluster.local. SRV";
    for (flag, question, want) in [
        ("--block=other", web, "10.96.0.7 fd00::7"),
        ("--block-type=AAAA", web, "10.96.0.7"),
        ("--block=other", db, "10.1.0.1"),
        ("--block=db-0.db.shop.svc.cluster.local", db, ""),
        ("--block-type=A=mail.corp", "corp. MX", "fd00::1"),
        ("--block=mail.corp", "corp. MX", ""),
        ("--block=other", "x.sub.corp. A", "10.0.0.2 fd00::2"),
        ("--block-type=AAAA", "x.sub.corp. A", "10.0.0.2"),
    ] {
        let mut fixture = routed(&[flag], "");
        fixture.load("corp.zone", zone).unwrap();
        assert_eq!(additional(&fixture, question), want, "{flag} {question}");
    }
}

#[test]
fn the_records_of_an_upstream_obey_the_blocks_and_the_routes() {
    for (flag, want) in [
        ("--block=other", "192.0.2.1 2001:db8::1 192.0.2.2"),
        ("--block-type=AAAA", "192.0.2.1 192.0.2.2"),
        ("--block=a.test", "192.0.2.2"),
        ("--stub-domain=a.test=127.0.0.2", "192.0.2.2"),
    ] {
        let fixture = routed(&[ROOT, flag], "");
        assert_eq!(additional(&fixture, "mail.test. MX"), want, "{flag}");
    }
    let fixture = routed(&[ROOT, "--block-type=AAAA"], "");
    assert_eq!(fixture.short("both.test. ANY"), "192.0.2.1");
}

#[test]
fn the_target_of_a_cname_is_not_rewritten() {
    let flags = [
        ROOT,
        "--stub-domain=consul=127.0.0.2",
        "--rewrite=www.corp=web.shop.svc.cluster.local,x.consul=web.shop.svc.cluster.local",
        "--rewrite=old.test=out.shop.svc.cluster.local",
    ];
    let fixture = routed(&flags, "");
    assert_eq!(fixture.short("www.corp. A"), "10.96.0.7");
    assert_eq!(fixture.short("x.consul. A"), "10.96.0.7");
    assert_eq!(fixture.short("out.shop.svc~ A"), "192.0.2.1 www.corp.");
    assert_eq!(fixture.short("old.test. A"), "192.0.2.1 www.corp.");
    assert_eq!(fixture.short("alias.consul. A"), "192.0.2.2 x.consul.");

    let config = "[[route]]\nsuffix = 'corp'\nforward = '127.0.0.2'\n\
                  rewrite = 'www.corp=web.shop.svc.cluster.local'";
    let fixture = routed(&[], config);
    assert_eq!(fixture.short("www.corp. A"), "10.96.0.7");
    assert_eq!(fixture.short("out.shop.svc~ A"), "192.0.2.2 www.corp.");
}

#[test]
fn additional_records_are_not_rewritten() {
    let flags = [
        ROOT,
        "--rewrite=mail.corp=web.shop.svc.cluster.local,a.test=web.shop.svc.cluster.local",
    ];
    let mut fixture = routed(&flags, "");
    let zone = "corp. SOA a. b. 1 1 1 1 1\n@ MX 1 mail\nmail A 10.0.0.1";
    fixture.load("corp.zone", zone).unwrap();
    assert_eq!(fixture.short("mail.corp. A"), "10.96.0.7");
    assert_eq!(additional(&fixture, "corp. MX"), "10.0.0.1");
    assert_eq!(
        additional(&fixture, "mail.test. MX"),
        "192.0.2.1 2001:db8::1 192.0.2.2"
    );
}

#[test]
fn repeated_flat_rules_keep_their_precedence() {
    let flags = [
        ROOT,
        "--rewrite=a.test=www.corp,a.test=gone.corp,x.consul=x.consul",
        "--rewrite-suffix=old=gone,old=corp,consul=gone",
    ];
    let fixture = routed(&flags, "");
    for question in ["a.test. A", "www.old. A", "x.consul. A"] {
        assert_eq!(fixture.short(question), "192.0.2.1", "{question}");
    }
}
