//! Real clients: glibc with a pod's resolv.conf, and CoreDNS's `forward`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::WEB;
use crate::support::control_plane::ControlPlane;
use crate::support::namespace::{ip, use_resolv_conf};
use crate::support::objects::{namespace, service, slice, spec};
use crate::support::process::{run, tool};
use crate::support::server::{Rollcall, coredns};
use crate::support::{client, dns};

/// `web`, an alias of it, and a headless Service too large for a datagram.
fn serve_shop(listen: &str) -> (ControlPlane, Rollcall) {
    let plane = ControlPlane::start();
    let api = plane.api();
    api.create(&namespace("shop"));
    api.create(&service("shop", "web", spec("10.96.0.7")));
    let alias = json!({"type": "ExternalName", "externalName": "web.shop.svc.cluster.local"});
    api.create(&service("shop", "alias", alias));
    let big = api.create(&service("shop", "big", spec("None")));
    let endpoints: Value = (1..=200)
        .map(|n| json!({"addresses": [format!("10.1.0.{n}")]}))
        .collect();
    api.create(&slice(&big, "a", json!([]), endpoints));
    let server = Rollcall::start(&[&plane.kubeconfig_flag("admin"), listen]);
    (plane, server)
}

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn glibc_resolves_with_a_pods_resolv_conf() {
    let (plane, _server) = serve_shop("--listen=127.0.0.10:53");
    // getaddrinfo asks only for the families that the machine has.
    ip("address add 10.244.0.5/32 dev lo");
    let resolv_conf = "nameserver 127.0.0.10\noptions ndots:5\n\
                       search shop.svc.cluster.local svc.cluster.local cluster.local\n";
    use_resolv_conf(plane.folder(), resolv_conf);
    let addresses = |name: &str| -> BTreeSet<String> {
        let output = run(tool("getent").args(["ahosts", name]));
        output
            .lines()
            .map(|line| line.split(' ').next().unwrap().to_owned())
            .collect()
    };
    for name in [
        "web",
        "web.shop",
        "web.shop.svc",
        "web.shop.svc.cluster.local",
        "alias",
    ] {
        assert_eq!(addresses(name), ["10.96.0.7".to_owned()].into(), "{name}");
    }
    assert_eq!(
        addresses("kubernetes.default"),
        ["10.96.0.1".to_owned()].into()
    );
    assert_eq!(addresses("big").len(), 200);
    let reverse = run(tool("getent").args(["hosts", "10.96.0.7"]));
    assert!(
        reverse.ends_with(" web.shop.svc.cluster.local\n"),
        "{reverse}"
    );
    let missing = tool("getent").args(["ahosts", "gone"]).status().unwrap();
    assert_eq!(missing.code(), Some(2));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and CoreDNS: use tests/run"]
fn coredns_forwards_to_it() {
    let (plane, server) = serve_shop("--listen=127.0.0.1:1053");
    let front = "127.0.0.1:53".parse().unwrap();
    let _coredns = coredns(plane.folder(), front, &format!("forward . {}", server.dns));
    let ask = |question: &str| client::udp(front, &dns::query(question)).unwrap();
    assert_eq!(dns::short(&ask(WEB)), "10.96.0.7");
    assert_eq!(
        dns::short(&ask("7.0.96.10.in-addr.arpa. PTR")),
        "web.shop.svc.cluster.local."
    );
    let missing = dns::show(&ask("gone.shop.svc.cluster.local. A"));
    assert_eq!(missing, "NXDOMAIN aa\n^ cluster.local. 5 SOA");
    let big = "big.shop.svc.cluster.local. A";
    assert!(ask(big).metadata.truncation);
    let larger = client::udp(front, &dns::with_edns(dns::query(big), 1232)).unwrap();
    assert_eq!(
        (larger.answers.len(), larger.metadata.truncation),
        (73, true)
    );
    let whole = client::tcp(&mut client::connect(front), &dns::query(big));
    assert_eq!(whole.answers.len(), 200);
}
