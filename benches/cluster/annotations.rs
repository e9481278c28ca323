//! What 5,000 Nodes and 20,000 Pods add to the reference cluster. One pod in
//! twenty is on its host's network, and asks for two names.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::etcd::Etcd;
use crate::reference::{NAMESPACES, namespace};
use crate::support::control_plane::ControlPlane;
use crate::support::objects;
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;
use crate::table::header;

const NODES: u32 = 5000;
const PODS: u32 = 20_000;
const UPDATES: u32 = 1000;

/// The first bytes of the three kinds of address.
const INTERNAL: u8 = 172;
const EXTERNAL: u8 = 192;
const POD: u8 = 11;

/// One pod in this many is on its host's network.
const HOST_POD_INTERVAL: u32 = 20;
const LAST_HOST_POD: u32 = PODS - HOST_POD_INTERVAL;

pub fn measure(plane: &ControlPlane) {
    let mut etcd = Etcd::connect();
    for index in 0..NODES {
        etcd.put("minions", &node(index, "True"));
    }
    for index in 0..PODS {
        etcd.put("pods", &pod(index, true));
    }
    // A list that must be current lets the API server catch up.
    let current = "/api/v1/pods?labelSelector=none";
    plane.api().send("GET", current, &Value::Null).unwrap();

    let access = plane.kubeconfig_flag("admin");
    let ignoring = Rollcall::start(&[&access, "--workers=1"]);
    let watching = Rollcall::start(&[&access, "--workers=1", "--zone=corp.example"]);
    let last_address = address(EXTERNAL, LAST_HOST_POD % NODES).to_string();
    watching.wait_for_answer(&question(LAST_HOST_POD), &last_address);

    header("5,000 Nodes and 20,000 Pods | Resident, MiB | Peak, MiB");
    for (name, server) in [("not watched", &ignoring), ("watched", &watching)] {
        let memory = server.process.memory();
        println!(
            "| {name} | {:.1} | {:.1} |",
            memory.resident_mib, memory.peak_mib
        );
    }

    count_publishes(&watching, &mut etcd);
}

/// Shows that status updates which change no name publish nothing.
fn count_publishes(server: &Rollcall, etcd: &mut Etcd) {
    // The serial settles with one more publish, a second after the start.
    std::thread::sleep(std::time::Duration::from_secs(2));
    let publishes_before = server.metric("publishes_total");
    let changes_before = server.metric("publish_delay_seconds_count");

    for index in 0..UPDATES {
        etcd.put("minions", &node(index, "False"));
        etcd.put("pods", &pod(index * HOST_POD_INTERVAL, false));
    }

    // One real change of each kind shows that the updates before it were seen.
    let mut moved = node(LAST_HOST_POD % NODES, "True");
    moved["status"]["addresses"][1]["address"] = "192.0.2.1".into();
    etcd.put("minions", &moved);
    server.wait_for_answer(&question(LAST_HOST_POD), "192.0.2.1");
    etcd.put("pods", &pod(PODS, true));
    wait_until_eq(|| server.short(&question(PODS)) != "NXDOMAIN", true);

    println!(
        "\n{} status updates and 2 real changes gave {} changes in {} publishes.",
        2 * UPDATES,
        server.metric("publish_delay_seconds_count") - changes_before,
        server.metric("publishes_total") - publishes_before
    );
}

/// The question for the external name of a pod on its host's network.
fn question(pod: u32) -> String {
    format!("pod-{pod}.corp.example. A")
}

fn address(first_byte: u8, number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(first_byte, 16, 0, 0).to_bits() + number)
}

fn node(index: u32, ready: &str) -> Value {
    let mut node = objects::node(&format!("node-{index}"));
    node["metadata"]["labels"] = json!({"node-role.kubernetes.io/node": ""});
    let images = (0..20).map(|n| json!({"names": [format!("registry.example/image-{n}:1.2.3")]}));
    node["status"] = json!({
        "addresses": [
            {"type": "InternalIP", "address": address(INTERNAL, index)},
            {"type": "ExternalIP", "address": address(EXTERNAL, index)},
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
    let node = index % NODES;
    let is_on_host = index.is_multiple_of(HOST_POD_INTERVAL);
    let own = if is_on_host {
        address(INTERNAL, node)
    } else {
        address(POD, index)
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
