//! The claims of Nodes, Pods, Services and Ingresses, and what Nodes offer.

use std::net::IpAddr;

use super::objects::{ClaimTarget, Destination, NodeOffer, Offer, Side};
use super::reader::{
    AnnotationReader, EXTERNAL, HOSTNAME, INTERNAL, INTERNAL_HOSTNAME, NAME_ANNOTATIONS,
};
use crate::apiserver::shapes;
use crate::discovery::kubernetes::errors::{FieldError, NoAddress};
use crate::discovery::kubernetes::object::cluster_wide_key;

/// A Node's names lead to its own addresses, which it also offers to Pods and Services.
pub fn node(reader: &mut AnnotationReader<'_>, metadata: &shapes::Metadata, node: &shapes::Node) {
    let settings = &reader.settings.annotations;
    let offer = NodeOffer {
        internal: node_addresses(node, "InternalIP")
            .filter(|address| settings.is_internal_family(*address))
            .collect(),
        external: node_addresses(node, "ExternalIP").collect(),
        is_worker: is_worker(metadata),
    };

    let target = |side| ClaimTarget::Fixed(Destination::of(offer.addresses(side)));
    reader.claim_annotated(FOR_INSIDE, target(Side::Internal));
    reader.claim_annotated(FOR_OUTSIDE, target(Side::External));
    reader.set_offer(Offer::Node(offer));
}

fn node_addresses(node: &shapes::Node, address_type: &str) -> impl Iterator<Item = IpAddr> {
    let entries = node.status.addresses.iter();
    entries
        .filter(move |entry| entry.r#type == address_type)
        .filter_map(|entry| entry.address.parse().ok())
}

fn is_worker(metadata: &shapes::Metadata) -> bool {
    let labels = &metadata.labels;
    let has_role = |role: &str| labels.contains_key(&format!("node-role.kubernetes.io/{role}"));
    if has_role("node") {
        return true;
    }
    let is_control_plane = CONTROL_PLANE_ROLES.into_iter().any(has_role);
    let legacy_role = labels.get("kubernetes.io/role").map_or("", String::as_str);
    !is_control_plane && matches!(legacy_role, "" | "node")
}

/// A Pod on the host's network gets names for its node's addresses. Readiness is not
/// looked at, since the API server's own pod needs its name to get ready.
pub fn pod(reader: &mut AnnotationReader<'_>, pod: &shapes::Pod) {
    let is_scheduled = !pod.spec.node_name.is_empty();
    if pod.status.is_finished() || !is_scheduled {
        return;
    }
    if !pod.spec.host_network {
        reader.claim_without_address(NAME_ANNOTATIONS, NoAddress::PodNetwork);
        return;
    }

    let node = cluster_wide_key(&pod.spec.node_name);
    let own = reader.destination("status.podIPs", pod.status.addresses());
    let inside = if own.addresses.len() <= 1 {
        ClaimTarget::Fixed(own)
    } else {
        ClaimTarget::PodOnNode {
            node: node.clone(),
            addresses: own.addresses.into_iter().collect(),
        }
    };
    reader.claim_annotated(FOR_INSIDE, inside);
    reader.claim_annotated(FOR_OUTSIDE, ClaimTarget::NodeFromOutside(node));
}

/// `internal-hostname` leads to a Service's cluster IPs. The other annotations lead to
/// wherever its type exposes it.
pub fn service(reader: &mut AnnotationReader<'_>, service: &shapes::Service) {
    let spec = &service.spec;
    let texts = spec.cluster_ips.iter().chain([&spec.cluster_ip]);
    let cluster_ips = Destination::of(texts.filter_map(|ip| ip.parse().ok()));
    if cluster_ips.addresses.is_empty() {
        reader.claim_without_address(&[INTERNAL_HOSTNAME], NoAddress::NoClusterIp);
    } else {
        reader.claim_annotated(&[INTERNAL_HOSTNAME], ClaimTarget::Fixed(cluster_ips));
    }

    let others = &[INTERNAL, EXTERNAL, HOSTNAME];
    match spec.r#type.to_ascii_lowercase().as_str() {
        "loadbalancer" => {
            let destination = load_balancer(reader, &service.status);
            reader.claim_annotated(others, ClaimTarget::Fixed(destination));
        }
        "nodeport" if reader.has(INTERNAL) && reader.has(EXTERNAL) => {
            let error = FieldError::BothSides {
                internal: INTERNAL,
                external: EXTERNAL,
            };
            reader.skip_annotated(others, error);
        }
        "nodeport" => {
            reader.claim_annotated(&[INTERNAL], ClaimTarget::Workers(Side::Internal));
            reader.claim_annotated(FOR_OUTSIDE, ClaimTarget::Workers(Side::External));
        }
        _ => reader.claim_without_address(others, NoAddress::NotExposed),
    }
}

/// An Ingress's hosts lead to its load balancer.
pub fn ingress(reader: &mut AnnotationReader<'_>, ingress: &shapes::Ingress) {
    let mut names = reader.names(HOSTNAME);
    for rule in &ingress.spec.rules {
        if !rule.host.is_empty() {
            names.extend(reader.served_name("spec.rules", &rule.host));
        }
    }
    if !names.is_empty() {
        let destination = load_balancer(reader, &ingress.status);
        reader.claim(names, ClaimTarget::Fixed(destination));
    }
}

fn load_balancer(
    reader: &mut AnnotationReader<'_>,
    status: &shapes::BalancedStatus,
) -> Destination {
    let points = status.load_balancer.ingress.iter();
    let texts = points.flat_map(|point| [&point.ip, &point.hostname]);
    reader.destination("status.loadBalancer", texts)
}

/// The annotations whose names are for clients inside the nodes' network, and outside it.
const FOR_INSIDE: &[&str] = &[INTERNAL, INTERNAL_HOSTNAME];
const FOR_OUTSIDE: &[&str] = &[EXTERNAL, HOSTNAME];
const CONTROL_PLANE_ROLES: [&str; 3] = ["master", "control-plane", "api-server"];
