//! The claims of Gateways and their routes, and how the two are matched.

use super::objects::{Claim, ClaimTarget, GatewayListener, GatewayOffer, Offer, RouteParent};
use super::reader::{AnnotationReader, HOSTNAME};
use crate::apiserver::gateway as api;
use crate::discovery::kubernetes::object::namespaced_key;
use crate::record::{Kind, Name};

/// A Gateway's names lead to its addresses. It offers those, and its listeners, to routes.
pub fn gateway(reader: &mut AnnotationReader<'_>, gateway: api::Gateway) {
    let addresses = gateway.status.addresses.iter();
    let texts = addresses
        .filter(|address| is_address_or_host(address))
        .map(|address| &address.value);
    let own = reader.destination("status.addresses", texts);
    let destination = reader.chosen_destination().unwrap_or(own);
    reader.claim_annotated(&[HOSTNAME], ClaimTarget::Fixed(destination.clone()));

    let listeners = gateway.spec.listeners.into_iter();
    let listeners = listeners
        .filter_map(|listener| read_listener(reader, listener))
        .collect();
    reader.set_offer(Offer::Gateway(GatewayOffer {
        destination,
        listeners,
    }));
}

/// Other types of address mean something only to their own controller.
fn is_address_or_host(address: &api::Address) -> bool {
    let address_type = address.r#type.as_deref();
    matches!(address_type, None | Some("IPAddress" | "Hostname"))
}

/// Nothing if the listener's host name is not valid.
fn read_listener(
    reader: &mut AnnotationReader<'_>,
    listener: api::Listener,
) -> Option<GatewayListener> {
    let hostname = match listener.hostname.as_deref() {
        None | Some("") => None,
        Some(text) => Some(reader.host_pattern("spec.listeners", text)?),
    };
    Some(GatewayListener {
        name: listener.name,
        port: listener.port,
        protocol: listener.protocol,
        hostname,
    })
}

/// A route counts only where its status says that the Gateway accepted it. That is how
/// the Gateway's own rules on who may attach are honoured.
pub fn route(reader: &mut AnnotationReader<'_>, namespace: &str, route: &api::GatewayRoute) {
    let mut names = reader.names(HOSTNAME);
    for text in &route.spec.hostnames {
        // A wildcard above the zones may still match a listener inside them.
        let name = if text.starts_with("*.") {
            reader.host_pattern("spec.hostnames", text)
        } else {
            reader.served_name("spec.hostnames", text)
        };
        names.extend(name);
    }
    // A route whose own names were all skipped must not get its listeners' instead.
    let has_own_names = reader.has(HOSTNAME) || !route.spec.hostnames.is_empty();
    if has_own_names && names.is_empty() {
        return;
    }

    for mut parent in accepted_parents(namespace, route) {
        parent.destination = reader.chosen_destination();
        reader.add_claim(Claim {
            names: names.clone(),
            target: ClaimTarget::Gateway(parent),
        });
    }
}

/// The status may lag behind the spec, so a parent has to be in both.
fn accepted_parents(namespace: &str, route: &api::GatewayRoute) -> Vec<RouteParent> {
    let references = route.spec.parent_refs.iter();
    let wanted: Vec<RouteParent> = references
        .filter_map(|reference| read_parent(namespace, reference))
        .collect();

    let statuses = route.status.parents.iter();
    statuses
        .filter(|status| is_accepted(status))
        .filter_map(|status| read_parent(namespace, &status.parent_ref))
        .filter(|parent| wanted.contains(parent))
        .collect()
}

fn is_accepted(status: &api::ParentStatus) -> bool {
    let mut conditions = status.conditions.iter();
    conditions.any(|condition| condition.r#type == "Accepted" && condition.status == "True")
}

/// Nothing if the parent is no Gateway. `namespace` is the route's own.
fn read_parent(namespace: &str, reference: &api::ParentReference) -> Option<RouteParent> {
    let group = reference.group.as_deref().unwrap_or(api::GROUP);
    let kind = reference.kind.as_deref().unwrap_or("Gateway");
    if group != api::GROUP || kind != "Gateway" {
        return None;
    }
    let namespace = reference.namespace.as_deref().unwrap_or(namespace);
    Some(RouteParent {
        gateway: namespaced_key(namespace, &reference.name),
        listener: reference.section_name.clone(),
        port: reference.port,
        destination: None,
    })
}

/// The names that both a route of this `kind` and one of its Gateway's listeners match.
pub fn attached_names(
    kind: Kind,
    names: &[Name],
    parent: &RouteParent,
    gateway: &GatewayOffer,
) -> Vec<Name> {
    let mut attached = Vec::new();
    for listener in &gateway.listeners {
        if !attaches(kind, parent, listener) {
            continue;
        }
        match &listener.hostname {
            None => attached.extend(names),
            Some(own) if names.is_empty() => attached.push(own),
            Some(own) => attached.extend(names.iter().filter_map(|name| narrower(own, name))),
        }
    }
    attached.into_iter().cloned().collect()
}

fn attaches(kind: Kind, parent: &RouteParent, listener: &GatewayListener) -> bool {
    let protocols: &[&str] = match kind {
        Kind::HTTPRoute | Kind::GRPCRoute => &["HTTP", "HTTPS"],
        Kind::TLSRoute => &["TLS"],
        Kind::TCPRoute => &["TCP", "TLS"],
        _ => &["UDP"],
    };
    let wanted_name = parent.listener.as_ref();
    let has_name = wanted_name.is_none_or(|name| *name == listener.name);
    let has_port = parent.port.is_none_or(|port| port == listener.port);
    has_name && has_port && protocols.contains(&listener.protocol.as_str())
}

/// The one of two patterns that the other covers.
fn narrower<'n>(one: &'n Name, other: &'n Name) -> Option<&'n Name> {
    if covers(one, other) {
        Some(other)
    } else if covers(other, one) {
        Some(one)
    } else {
        None
    }
}

/// In the Gateway API, a wildcard stands for one label or more.
fn covers(wide: &Name, narrow: &Name) -> bool {
    if !wide.as_ref().is_wildcard() {
        return wide == narrow;
    }
    match (wide.as_ref().parent(), narrow.as_ref().parent()) {
        (Some(suffix), Some(rest)) => rest.is_within(suffix),
        _ => false,
    }
}
