//! When the server walks a pod's search path, and when it must not.

use crate::testing::{self, Fixture, service};

const OUTSIDE: &str = "www.test.shop.svc~ A";

fn pod(namespace: &str, name: &str, spec: &str) -> String {
    testing::pod(namespace, name, spec, "podIP: 10.1.0.1")
}

fn cluster(objects: &str) -> Fixture {
    cluster_with(&[], objects)
}

fn cluster_with(rules: &[&str], objects: &str) -> Fixture {
    let flags = [
        "--forward=::1",
        "--pods=verified",
        "--autopath",
        "--autopath-search=corp",
    ];
    let mut fixture = Fixture::cluster(&[&flags, rules].concat(), objects);
    fixture.upstream = vec![
        ("www.test. A", "NOERROR\nwww.test. 9 A 192.0.2.1"),
        ("www.test. TXT", "NOERROR\nwww.test. 9 TXT x"),
        ("www. A", "NOERROR\nwww. 9 A 192.0.2.1"),
        (
            "a.b.c.d.e.test. A",
            "NOERROR\na.b.c.d.e.test. 9 A 192.0.2.1",
        ),
        ("db-0.app. A", "NOERROR\ndb-0.app. 9 A 192.0.2.1"),
        ("web.shop. A", "NOERROR\nweb.shop. 9 A 192.0.2.1"),
        ("both.test. A", "NOERROR\nboth.test. 9 A 192.0.2.1"),
        (
            "both.test.corp. A",
            "NOERROR\n^ corp. 9 SOA a. b. 1 1 1 1 9",
        ),
        ("unsure.test. A", "NOERROR\nunsure.test. 9 A 192.0.2.1"),
        ("unsure.test.corp. A", "SERVFAIL"),
    ];
    fixture
}

#[test]
fn only_a_walk_that_surely_ends_at_the_bare_name_is_cut_short() {
    let services = service("web", "clusterIP: 10.96.0.7") + &service("app", "clusterIP: None");
    let fixture = cluster(&(pod("shop", "a", "") + &services));
    fixture.check(
        "? www.test.shop.svc~ A
         NOERROR
         www.test.shop.svc~ 0 CNAME www.test.
         www.test. 9 A 192.0.2.1",
    );
    assert_eq!(fixture.short("web.shop.svc~ A"), "10.96.0.7");
    for question in [
        "www.test.shop.svc~ TXT",
        "www.test.other.svc~ A",
        "www.test.svc~ A",
        "www.shop.svc~ A",
        "a.b.c.d.e.test.shop.svc~ A",
        "db-0.app.shop.svc~ A",
        "web.shop.shop.svc~ A",
        "both.test.shop.svc~ A",
        "unsure.test.shop.svc~ A",
        "gone.test.shop.svc~ A",
    ] {
        fixture.check(&format!("? {question}\nNXDOMAIN!"));
    }
}

#[test]
fn each_step_is_rewritten_as_the_pods_own_question_would_be() {
    let rewrites = "--rewrite=old.test=www.test,www.test.corp=both.test";
    let fixture = cluster_with(&[rewrites], &pod("shop", "a", ""));
    assert_eq!(fixture.short("old.test.shop.svc~ A"), "192.0.2.1 old.test.");
    // The rewrite makes `www.test.corp` exist, so the pod's search would end there.
    assert_eq!(fixture.short(OUTSIDE), "NXDOMAIN");
}

#[test]
fn a_client_that_is_not_certain_is_answered_plainly() {
    for objects in [
        service("web", "clusterIP: 10.96.0.7"),
        pod("other", "a", ""),
        pod("shop", "a", "") + &pod("other", "a", ""),
        pod("shop", "a", "") + &pod("shop", "b", "dnsPolicy: None"),
        pod(
            "shop",
            "a",
            "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet",
        ),
        pod("shop", "a", "dnsPolicy: Default"),
        pod("shop", "a", "dnsConfig: {searches: [more.test]}"),
        pod(
            "shop",
            "a",
            "dnsConfig: {options: [{name: ndots, value: '1'}]}",
        ),
    ] {
        assert_eq!(cluster(&objects).short(OUTSIDE), "NXDOMAIN", "{objects}");
    }
}

#[test]
fn a_reused_address_leaves_its_old_namespace_behind() {
    let mut fixture = cluster(&pod("shop", "a", ""));
    assert_eq!(fixture.short(OUTSIDE), "192.0.2.1 www.test.");
    fixture
        .load(
            "cluster.yaml",
            pod("other", "a", "") + &service("web", "clusterIP: None"),
        )
        .unwrap();
    assert_eq!(fixture.short(OUTSIDE), "NXDOMAIN");
    assert_eq!(
        fixture.short("www.test.other.svc~ A"),
        "192.0.2.1 www.test."
    );
}

#[test]
fn a_later_step_of_another_search_is_not_taken_for_a_first() {
    for searched in [
        "www.test.shop",
        "www.test.shop.svc",
        "www.test.shop.svc.cluster.local",
    ] {
        let fixture = cluster(&pod("shop", "a", ""));
        assert_eq!(
            fixture.short(&format!("{searched}.shop.svc~ A")),
            "NXDOMAIN"
        );
        assert_eq!(fixture.short(OUTSIDE), "NXDOMAIN", "{searched}");
    }
}

#[test]
fn a_name_below_a_service_is_not_cut_short_whether_the_service_has_a_name_or_not() {
    let headless = service("app", "clusterIP: None");
    let ready = headless.clone() + &testing::slice("app-a", "", "{addresses: [10.1.0.9]}");
    let mut fixture = cluster(&pod("shop", "a", ""));
    for (manifest, want) in [
        (headless.as_str(), "NXDOMAIN"),
        (&ready, "NXDOMAIN"),
        (&headless, "NXDOMAIN"),
        ("# none", "192.0.2.1 db-0.app."),
        (&service("app", "clusterIP: 10.96.0.8"), "NXDOMAIN"),
    ] {
        fixture.load("app.yaml", manifest).unwrap();
        assert_eq!(fixture.short("db-0.app.shop.svc~ A"), want, "{manifest}");
    }
}
