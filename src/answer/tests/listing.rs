//! Listings of a zone, and the changes between two of them.

use std::collections::BTreeSet;

use crate::answer::listing::{self, Listed};
use crate::record::Name;
use crate::snapshot::Snapshot;
use crate::testing::{Fixture, service, slice};

const REVERSE_ZONE: &str = "10.in-addr.arpa. 5 SOA a. b. 1 1 1 1 5";

fn all(snapshot: &Snapshot, apex: &str) -> BTreeSet<Listed> {
    let zone = snapshot.zone_at(apex.parse::<Name>().unwrap().as_ref());
    let records: Vec<Listed> = listing::all(snapshot, zone.unwrap()).collect();
    let distinct: BTreeSet<Listed> = records.iter().cloned().collect();
    assert_eq!(distinct.len(), records.len(), "a record comes twice");
    distinct
}

fn summary(snapshot: &Snapshot, apex: &str) -> Vec<String> {
    let line = |r: &Listed| format!("{} {}", r.name, r.rtype).replace(&format!(".{apex}."), "");
    let mut lines: Vec<String> = all(snapshot, apex).iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn computed_names_are_listed_and_a_zone_below_is_delegated() {
    let manifest = service("db", "clusterIP: None")
        + &slice(
            "db-a",
            "{name: sql, port: 1}",
            "{hostname: a, addresses: [10.1.0.1]}",
        );
    let mut fixture = Fixture::cluster(&[], &manifest);
    fixture.load("a.zone", REVERSE_ZONE).unwrap();
    let child = "sub.cluster.local. SOA a. b. 1 1 1 1 5\n@ NS ns\nns A 10.0.0.1\nx A 10.0.0.2";
    fixture.load("b.zone", child).unwrap();
    let want = [
        "_sql._tcp.db.shop.svc SRV",
        "a.db.shop.svc A",
        "a.db.shop.svc SRV",
        "cluster.local. NS",
        "db.shop.svc A",
        "db.shop.svc SRV",
        "dns-version TXT",
        "ns.dns A",
        "ns.sub A",
        "sub NS",
    ];
    assert_eq!(summary(&fixture.store.snapshot, "cluster.local"), want);
    assert_eq!(
        summary(&fixture.store.snapshot, "10.in-addr.arpa"),
        ["1.0.1 PTR"]
    );
}

#[test]
fn the_changes_lead_from_one_listing_to_the_next() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut fixture = Fixture::cluster(&["--pods=verified"], "");
    fixture
        .load("a.zone", format!("{REVERSE_ZONE}\n* TXT x"))
        .unwrap();
    let mut changed = 0;
    for _ in 0..200 {
        let old = fixture.store.snapshot.clone();
        let bookmark = old.bookmark();
        let name = random.char('a'..='c');
        let other = random.char('a'..='c');
        let ip = format!("10.0.0.{}", random.u8(1..5));
        let number = random.u8(1..3);
        let ports = format!("{{name: {other}, port: {number}}}");
        let (file, text) = match random.u8(..6) {
            0 => (
                "s.yaml",
                service(
                    &name.to_string(),
                    &format!("clusterIP: {ip}, ports: [{ports}]"),
                ),
            ),
            1 => ("s.yaml", service(&name.to_string(), "clusterIP: None")),
            2 => (
                "1.yaml",
                slice(
                    &format!("{name}-1"),
                    &ports,
                    &format!("{{addresses: [{ip}]}}"),
                ),
            ),
            3 => (
                "2.yaml",
                slice(
                    &format!("{name}-2"),
                    &ports,
                    &format!("{{hostname: {other}, addresses: [{ip}]}}"),
                ),
            ),
            4 => (
                "p.yaml",
                format!("kind: Pod\nmetadata: {{name: {name}}}\nstatus: {{podIP: {ip}}}"),
            ),
            _ => (
                "hosts",
                format!("{ip} {other}.{name}.shop.svc.cluster.local"),
            ),
        };
        let text = if random.u8(..5) == 0 { "# none" } else { &text };
        assert_eq!(fixture.load(&format!("{name}.{file}"), text), Ok(vec![]));
        let new = &fixture.store.snapshot;
        for zone in new.zones() {
            let apex = zone.apex().to_string();
            let listing::ZoneChanges { removed, added } =
                listing::changes(&old, &bookmark, new, zone).unwrap();
            changed += removed.len() + added.len();
            let mut records = all(&old, &apex);
            assert!(removed.iter().all(|record| records.remove(record)));
            assert!(added.into_iter().all(|record| records.insert(record)));
            assert_eq!(records, all(new, &apex));
        }
    }
    assert!(changed > 500);
}
