//! glibc and musl as a pod's resolver, with and without autopath.

use std::process::Command;

use serde_json::json;

use crate::support::control_plane::ControlPlane;
use crate::support::namespace::{ip, use_resolv_conf};
use crate::support::objects::{namespace, pod, running, service, spec};
use crate::support::peers::Peer;
use crate::support::process::{run, tool};
use crate::support::server::Rollcall;
use crate::support::{client, dns};

const UPSTREAM: &str = "www.example. A 192.0.2.1\nwww.example. AAAA 2001:db8::1\nv4.example. A 192.0.2.2\n\
    alias.example. CNAME v4.example.\nwiki.corp. A 192.0.2.3\nboth.example. A 192.0.2.4\n\
    both.example.corp. A 192.0.2.5\nempty.example. A 192.0.2.6\nempty.example.corp. TXT x\n\
    other.example. A 192.0.2.66\nweb.shop. A 192.0.2.66\ndb-0.db. A 192.0.2.66";

#[test]
#[ignore = "needs etcd, kube-apiserver, Unbound and musl: use tests/run"]
fn autopath_saves_round_trips_and_changes_no_result() {
    let plane = ControlPlane::start();
    let api = plane.api();
    let folder = plane.folder();
    api.create(&namespace("shop"));
    api.create(&service("shop", "web", spec("10.96.0.7")));
    api.create(&service("shop", "db", spec("None")));
    api.create(&service(
        "shop",
        "out",
        json!({"type": "ExternalName", "externalName": "alias.example"}),
    ));
    let odd_specs = [
        json!({"hostNetwork": true}),
        json!({"dnsPolicy": "Default"}),
        json!({"dnsConfig": {"searches": ["more"]}}),
        json!({"dnsConfig": {"options": [{"name": "ndots", "value": "2"}]}}),
        json!({"os": {"name": "windows"}}),
    ];
    // Public addresses: these may forward only because pods have them.
    for (n, mut more) in [json!({})].into_iter().chain(odd_specs).enumerate() {
        let mut object = pod("shop", &format!("p{n}"), "app");
        let address = format!("198.51.100.{n}");
        object["spec"]
            .as_object_mut()
            .unwrap()
            .append(more.as_object_mut().unwrap());
        api.patch(&api.create(&object), "/status", &running(&[&address], true));
        ip(&format!("address add {address}/32 dev lo"));
    }
    let _upstream = Peer::unbound("127.0.0.2", UPSTREAM, "");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/lookup.c");
    run(tool("cc").args([source, "-o", "glibc"]).current_dir(folder));
    run(tool("musl-gcc")
        .args([source, "-static", "-o", "musl"])
        .current_dir(folder));
    let node = folder.join("node.conf");
    std::fs::write(&node, "nameserver 127.0.0.2\nsearch corp\n").unwrap();
    let search = "shop.svc.cluster.local svc.cluster.local cluster.local corp";
    use_resolv_conf(
        folder,
        &format!("nameserver 198.51.100.0\nsearch {search}\noptions ndots:5\n"),
    );

    let cases = [
        ("www.example", "192.0.2.1 2001:db8::1", [5.0, 1.0]),
        ("v4.example", "192.0.2.2", [5.0, 1.0]),
        ("alias.example", "192.0.2.2", [5.0, 1.0]),
        ("web.shop.svc.cluster.local", "10.96.0.7", [5.0, 1.0]),
        ("web", "10.96.0.7", [1.0, 1.0]),
        ("out", "192.0.2.2", [1.0, 1.0]),
        ("web.shop", "10.96.0.7", [2.0, 2.0]),
        ("wiki", "192.0.2.3", [4.0, 4.0]),
        ("both.example", "192.0.2.5", [4.0, 4.0]),
        ("gone.example", "", [5.0, 5.0]),
        ("other.example.shop", "", [5.0, 5.0]),
        ("db-0.db.shop.svc.cluster.local.", "", [1.0, 1.0]),
    ];
    let mut at_empty_step = Vec::new();
    for has_autopath in [false, true] {
        let autopath = format!("--autopath={has_autopath}");
        let server = Rollcall::start(&[
            &plane.kubeconfig_flag("admin"),
            "--listen=198.51.100.0:53",
            "--pods=verified",
            "--forward",
            node.to_str().unwrap(),
            &autopath,
        ]);
        let asked = || server.metric(r#"dns_requests_total{proto="udp",family="ipv4",type="A"}"#);
        for library in ["glibc", "musl"] {
            let look_up = |name: &str| {
                let output = run(Command::new(folder.join(library)).arg(name));
                let mut addresses: Vec<&str> = output.lines().collect();
                addresses.sort_unstable();
                addresses.join(" ")
            };
            for (name, want, round_trips) in cases {
                let before = asked();
                assert_eq!(look_up(name), want, "{library} {autopath} {name}");
                assert_eq!(
                    asked() - before,
                    round_trips[usize::from(has_autopath)],
                    "{library} {autopath} {name}"
                );
            }
            at_empty_step.push(look_up("empty.example"));
        }
        for n in 1..=5 {
            let query = dns::query("www.example.shop.svc.cluster.local. A");
            let reply = client::udp_from(&format!("198.51.100.{n}"), server.dns, &query).unwrap();
            assert_eq!(
                (dns::rcode(&reply), reply.metadata.recursion_available),
                ("NXDOMAIN", true),
                "p{n}"
            );
        }
    }
    // The two libraries disagree here, and each keeps its own result.
    assert_eq!(at_empty_step, ["192.0.2.6", "", "192.0.2.6", ""]);
}
