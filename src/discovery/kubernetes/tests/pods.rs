//! Which pods enter the table of clients, and the verified names that they give.

use crate::testing::{Fixture, pod};

const NAME: &str = "10-1-0-1.shop.pod~ A";

#[test]
fn a_name_lasts_while_any_unfinished_pod_in_its_namespace_has_the_address() {
    let running = "podIP: 10.1.0.1";
    let mut fixture = Fixture::cluster(&["--pods=verified"], &pod("bank", "c", "", running));
    for (first, second, want) in [
        (running, running, "10.1.0.1"),
        ("podIP: 10.1.0.1, phase: Failed", running, "10.1.0.1"),
        (
            "podIP: 10.1.0.2",
            "podIP: 10.1.0.1, phase: Succeeded",
            "NXDOMAIN",
        ),
        ("", "podIPs: [{ip: 'fd00::1'}, {ip: 10.1.0.1}]", "10.1.0.1"),
    ] {
        let pods = pod("shop", "a", "", first) + &pod("shop", "b", "hostNetwork: true", second);
        fixture.load("shop.yaml", &pods).unwrap();
        assert_eq!(fixture.short(NAME), want, "{pods}");
        assert_eq!(fixture.short("10-1-0-1.bank.pod~ A"), "10.1.0.1");
    }
}

#[test]
fn a_pod_is_a_client_only_while_its_namespace_is_selected() {
    let flags = ["--pods=verified", "--namespace-selector=served"];
    let mut fixture = Fixture::cluster(&flags, &pod("shop", "a", "", "podIP: 10.1.0.1"));
    for (labels, is_served) in [("", false), ("served: x", true), ("other: x", false)] {
        let namespace = format!("kind: Namespace\nmetadata: {{name: shop, labels: {{{labels}}}}}");
        fixture.load("namespace.yaml", namespace).unwrap();

        let clients = fixture.store.snapshot.clients();
        assert_eq!(clients.has([10, 1, 0, 1].into()), is_served, "{labels}");
        assert_eq!(fixture.short(NAME) == "10.1.0.1", is_served, "{labels}");
    }
}

#[test]
fn the_table_is_empty_unless_pods_are_verified() {
    let fixture = Fixture::cluster(&["--zone=corp"], &pod("shop", "a", "", "podIP: 10.1.0.1"));
    assert!(fixture.store.snapshot.clients().is_empty());
}

#[test]
fn a_pods_change_changes_just_its_names_in_each_domain() {
    let flags = ["--pods=verified", "--cluster-domain=a.test,b.test"];
    let mut fixture = Fixture::cluster(&flags, &pod("shop", "other", "", "podIP: 10.1.0.9"));
    let mut move_to = |address: &str| {
        let bookmark = fixture.store.snapshot.bookmark();
        let manifest = pod("shop", "a", "", &format!("podIP: {address}"));
        fixture.load("a.yaml", manifest).unwrap();
        let changed = fixture.store.snapshot.changed_since(&bookmark).unwrap();
        changed.iter().map(ToString::to_string).collect::<Vec<_>>()
    };

    let first = ["10-1-0-1.shop.pod.a.test.", "10-1-0-1.shop.pod.b.test."];
    let second = ["10-1-0-2.shop.pod.a.test.", "10-1-0-2.shop.pod.b.test."];
    assert_eq!(move_to("10.1.0.1"), first);
    assert_eq!(move_to("10.1.0.2"), [first, second].concat());
}
