//! The names of Gateways and their routes.

use super::objects::{Claim, Gateway, Listener, Offer, Parent, Target};
use super::reader::{HOSTNAME, Reader};
use crate::apiserver::gateway::{self as api, GROUP};
use crate::discovery::kubernetes::kinds::Kind;
use crate::record::Name;

pub fn gateway(reader: &mut Reader<'_>, gateway: api::Gateway) {
    let is_standard = |address: &&api::Address| {
        matches!(
            address.r#type.as_deref(),
            None | Some("IPAddress" | "Hostname")
        )
    };
    let addresses = gateway.status.addresses.iter().filter(is_standard);
    let own = reader.destination("status.addresses", addresses.map(|a| &a.value));
    let destination = reader.chosen_destination().unwrap_or(own);
    reader.claim_annotated(&[HOSTNAME], Target::Fixed(destination.clone()));
    let listeners = gateway.spec.listeners.into_iter().filter_map(|listener| {
        Some(Listener {
            hostname: match listener.hostname.filter(|text| !text.is_empty()) {
                Some(text) => Some(reader.host_pattern("spec.listeners", &text)?),
                None => None,
            },
            name: listener.name,
            port: listener.port,
            protocol: listener.protocol,
        })
    });
    let listeners = listeners.collect();
    reader.object.offer = Some(Offer::Gateway(Gateway {
        destination,
        listeners,
    }));
}

/// A route counts only where its status says that the Gateway accepted it. That
/// is how the Gateway's own rules on who may attach are honoured.
pub fn route(reader: &mut Reader<'_>, namespace: &str, route: &api::Route) {
    let parent = |reference: &api::ParentReference| {
        let is_gateway = reference
            .group
            .as_deref()
            .is_none_or(|group| group == GROUP)
            && reference
                .kind
                .as_deref()
                .is_none_or(|kind| kind == "Gateway");
        let namespace = reference.namespace.as_deref().unwrap_or(namespace);
        is_gateway.then(|| Parent {
            gateway: format!("{namespace}/{}", reference.name)
                .to_ascii_lowercase()
                .into(),
            listener: reference.section_name.clone(),
            port: reference.port,
            destination: None,
        })
    };
    let is_accepted = |status: &&api::ParentStatus| {
        (status.conditions.iter()).any(|c| c.r#type == "Accepted" && c.status == "True")
    };
    // The status may lag behind the spec.
    let wanted: Vec<Parent> = route.spec.parent_refs.iter().filter_map(parent).collect();
    let accepted = route.status.parents.iter().filter(is_accepted);
    let accepted = accepted.filter_map(|status| parent(&status.parent_ref));

    let mut names = reader.names(HOSTNAME);
    for text in &route.spec.hostnames {
        // A wildcard above the zones may still match a listener inside them.
        names.extend(match text.starts_with("*.") {
            true => reader.host_pattern("spec.hostnames", text),
            false => reader.served_name("spec.hostnames", text),
        });
    }
    if names.is_empty() && (reader.has(HOSTNAME) || !route.spec.hostnames.is_empty()) {
        return;
    }
    for mut parent in accepted.filter(|parent| wanted.contains(parent)) {
        parent.destination = reader.chosen_destination();
        let (names, target) = (names.clone(), Target::Gateway(parent));
        reader.object.claims.push(Claim { names, target });
    }
}

/// The names that both a route and one of its Gateway's listeners match.
pub fn attached_names(kind: Kind, names: &[Name], parent: &Parent, gateway: &Gateway) -> Vec<Name> {
    let protocols: &[&str] = match kind {
        Kind::HTTPRoute | Kind::GRPCRoute => &["HTTP", "HTTPS"],
        Kind::TLSRoute => &["TLS"],
        Kind::TCPRoute => &["TCP", "TLS"],
        _ => &["UDP"],
    };
    let listeners = gateway.listeners.iter().filter(|listener| {
        protocols.contains(&listener.protocol.as_str())
            && (parent.listener.as_ref()).is_none_or(|name| *name == listener.name)
            && parent.port.is_none_or(|port| port == listener.port)
    });
    let mut attached = Vec::new();
    for listener in listeners {
        match &listener.hostname {
            None => attached.extend(names),
            Some(own) if names.is_empty() => attached.push(own),
            Some(own) => attached.extend(names.iter().filter_map(|name| narrower(own, name))),
        }
    }
    attached.into_iter().cloned().collect()
}

/// The one of two patterns that the other covers.
fn narrower<'n>(one: &'n Name, other: &'n Name) -> Option<&'n Name> {
    let covers = |wide: &Name, narrow: &Name| {
        let parent = wide
            .as_ref()
            .parent()
            .filter(|_| wide.as_ref().is_wildcard());
        let is_below = parent.zip(narrow.as_ref().parent());
        wide == narrow || is_below.is_some_and(|(suffix, rest)| rest.is_within(suffix))
    };
    (covers(one, other).then_some(other)).or(covers(other, one).then_some(one))
}
