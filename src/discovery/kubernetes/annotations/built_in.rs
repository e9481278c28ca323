//! The names of Nodes, Pods, Services and Ingresses.

use std::net::IpAddr;

use super::objects::{Destination, Node, Offer, Side, Target};
use super::reader::{EXTERNAL, HOSTNAME, INTERNAL, INTERNAL_HOSTNAME, Reader};
use crate::apiserver::shapes;

const INSIDE: &[&str] = &[INTERNAL, INTERNAL_HOSTNAME];
const OUTSIDE: &[&str] = &[EXTERNAL, HOSTNAME];

pub fn node(reader: &mut Reader<'_>, metadata: &shapes::Metadata, node: &shapes::Node) {
    let addresses = |kind: &'static str| {
        let matching = node
            .status
            .addresses
            .iter()
            .filter(move |a| a.r#type == kind);
        matching.filter_map(|entry| entry.address.parse::<IpAddr>().ok())
    };
    let flags = &reader.config.annotations;
    let node = Node {
        internal: addresses("InternalIP")
            .filter(|ip| flags.is_internal_family(*ip))
            .collect(),
        external: addresses("ExternalIP").collect(),
        is_worker: is_worker(metadata),
    };
    for (annotations, side) in [(INSIDE, Side::Internal), (OUTSIDE, Side::External)] {
        let destination = Destination::of(node.addresses(side));
        reader.claim_annotated(annotations, Target::Fixed(destination));
    }
    reader.object.offer = Some(Offer::Node(node));
}

fn is_worker(metadata: &shapes::Metadata) -> bool {
    let has_role =
        |role: &str| (metadata.labels).contains_key(&format!("node-role.kubernetes.io/{role}"));
    let old_role = metadata.labels.get("kubernetes.io/role");
    has_role("node")
        || !["master", "control-plane", "api-server"]
            .into_iter()
            .any(has_role)
            && old_role.is_none_or(|role| role.is_empty() || role == "node")
}

/// Readiness is not looked at: the API server's own pod needs its name to get ready.
pub fn pod(reader: &mut Reader<'_>, pod: &shapes::Pod) {
    if pod.status.is_finished() || pod.spec.node_name.is_empty() {
        return;
    }
    if !pod.spec.host_network {
        let why = "the pod is not on the host's network; annotate its Service";
        return reader.claim_without_address(&[INSIDE, OUTSIDE].concat(), why);
    }
    let node = pod.spec.node_name.to_ascii_lowercase();
    let own = reader.destination("status.podIPs", pod.status.addresses());
    let inside = match own.addresses.len() {
        0 | 1 => Target::Fixed(own),
        _ => Target::OnNode(node.as_str().into(), own.addresses.into_iter().collect()),
    };
    reader.claim_annotated(INSIDE, inside);
    reader.claim_annotated(OUTSIDE, Target::NodeFromOutside(node.into()));
}

pub fn service(reader: &mut Reader<'_>, service: &shapes::Service) {
    let (spec, others) = (&service.spec, &[INTERNAL, EXTERNAL, HOSTNAME]);
    let cluster_ips = spec.cluster_ips.iter().chain([&spec.cluster_ip]);
    let cluster_ips = Destination::of(cluster_ips.filter_map(|ip| ip.parse().ok()));
    if cluster_ips.addresses.is_empty() {
        let why = "the Service has no cluster IP; give it one";
        reader.claim_without_address(&[INTERNAL_HOSTNAME], why);
    } else {
        reader.claim_annotated(&[INTERNAL_HOSTNAME], Target::Fixed(cluster_ips));
    }
    match spec.r#type.to_ascii_lowercase().as_str() {
        "loadbalancer" => {
            let destination = load_balancer(reader, &service.status);
            reader.claim_annotated(others, Target::Fixed(destination));
        }
        "nodeport" if reader.has(INTERNAL) && reader.has(EXTERNAL) => reader.skip(format!(
            "a NodePort Service takes {INTERNAL} or {EXTERNAL}, not both; remove one"
        )),
        "nodeport" => {
            reader.claim_annotated(&[INTERNAL], Target::Workers(Side::Internal));
            reader.claim_annotated(OUTSIDE, Target::Workers(Side::External));
        }
        _ => {
            let why = "the Service is no LoadBalancer or NodePort; change its type";
            reader.claim_without_address(others, why);
        }
    }
}

pub fn ingress(reader: &mut Reader<'_>, ingress: &shapes::Ingress) {
    let mut names = reader.names(HOSTNAME);
    for rule in ingress.spec.rules.iter().filter(|r| !r.host.is_empty()) {
        names.extend(reader.served_name("spec.rules", &rule.host));
    }
    if !names.is_empty() {
        let destination = load_balancer(reader, &ingress.status);
        reader.claim(names, Target::Fixed(destination));
    }
}

fn load_balancer(reader: &mut Reader<'_>, status: &shapes::BalancedStatus) -> Destination {
    let points = status.load_balancer.ingress.iter();
    let texts = points.flat_map(|point| [&point.ip, &point.hostname]);
    reader.destination("status.loadBalancer", texts)
}
