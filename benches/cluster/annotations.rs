//! What 5,000 Nodes and 20,000 Pods add to the reference cluster. One pod in
//! twenty is on its host's network, and asks for two names.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::etcd::Etcd;
use crate::header;
use crate::reference::{NAMESPACES, namespace};
use crate::support::control_plane::ControlPlane;
use crate::support::objects;
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;

const NODES: u32 = 5000;
const PODS: u32 = 20_000;
const UPDATES: u32 = 1000;

pub fn measure(plane: &ControlPlane) {
    let access = plane.kubeconfig_flag("admin");
    let start = |flags: &[&str]| Rollcall::start(&[flags, &[&access, "--workers=1"]].concat());
    let mut etcd = Etcd::connect();
    (0..NODES).for_each(|index| etcd.put("minions", &node(index, "True")));
    (0..PODS).for_each(|index| etcd.put("pods", &pod(index, true)));
    // A list that must be current lets the API server catch up.
    let current = "/api/v1/pods?labelSelector=none";
    plane.api().send("GET", current, &Value::Null).unwrap();

    let (without, with) = (start(&[]), start(&["--zone=corp.example"]));
    let last = PODS - 20;
    let question = format!("pod-{last}.corp.example. A");
    with.wait_for_answer(&question, &address(192, last % NODES).to_string());
    header("5,000 Nodes and 20,000 Pods | Resident, MiB | Peak, MiB");
    for (name, server) in [("not watched", &without), ("watched", &with)] {
        let [resident, peak] = server.process.resident_mib();
        println!("| {name} | {resident:.1} | {peak:.1} |");
    }

    // The serial settles with one more publish, a second after the start.
    std::thread::sleep(std::time::Duration::from_secs(2));
    let counted = || with.metric("publish_delay_seconds_count");
    let (publishes, changes) = (with.metric("publishes_total"), counted());
    for index in 0..UPDATES {
        etcd.put("minions", &node(index, "False"));
        etcd.put("pods", &pod(index * 20, false));
    }
    // One real change of each kind shows that the updates before it were seen.
    let mut moved = node(last % NODES, "True");
    moved["status"]["addresses"][1]["address"] = "192.0.2.1".into();
    etcd.put("minions", &moved);
    with.wait_for_answer(&question, "192.0.2.1");
    etcd.put("pods", &pod(PODS, true));
    wait_until_eq(
        || with.short(&format!("pod-{PODS}.corp.example. A")) != "NXDOMAIN",
        true,
    );
    println!(
        "\n{} status updates and 2 real changes gave {} changes in {} publishes.",
        2 * UPDATES,
        counted() - changes,
        with.metric("publishes_total") - publishes
    );
}

fn address(network: u8, node: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits((u32::from(network) << 24) + 0x10_0000 + node)
}

fn node(index: u32, ready: &str) -> Value {
    let mut node = objects::node(&format!("node-{index}"));
    node["metadata"]["labels"] = json!({"node-role.kubernetes.io/node": ""});
    let images = (0..20).map(|n| json!({"names": [format!("registry.example/image-{n}:1.2.3")]}));
    node["status"] = json!({
        "addresses": [
            {"type": "InternalIP", "address": address(172, index)},
            {"type": "ExternalIP", "address": address(192, index)},
        ],
        "conditions": [{"type": "Ready", "status": ready}],
        "images": Value::from_iter(images),
    });
    node
}

fn pod(index: u32, is_ready: bool) -> Value {
    let mut pod = objects::pod(
        &namespace(index % NAMESPACES),
        &format!("pod-{index}"),
        "app",
    );
    let (node, is_on_host) = (index % NODES, index.is_multiple_of(20));
    let own = if is_on_host {
        address(172, node)
    } else {
        address(11, index)
    };
    pod["spec"]["nodeName"] = format!("node-{node}").into();
    pod["status"] = objects::running(&[&own.to_string()], is_ready)["status"].take();
    if is_on_host {
        pod["spec"]["hostNetwork"] = true.into();
        pod["metadata"]["annotations"] = json!({
            "dns.alpha.kubernetes.io/internal": format!("pod-{index}.internal.corp.example"),
            "dns.alpha.kubernetes.io/external": format!("pod-{index}.corp.example"),
        });
    }
    pod
}
