//! Walks a pod's search path for it, so that an outside name takes one round trip.
//!
//! The shortcut is taken only where the pod's own walk is known to end at the
//! bare name: the pod is certain, and every step before that is NXDOMAIN.
//! Resolvers disagree on what any other step means, so those are left to them.

use std::net::IpAddr;

use super::locate::{Place, locate, rewrite};
use super::outside::{Outside, Unavailable};
use crate::config::Config;
use crate::record::Derived;
use crate::snapshot::Snapshot;
use crate::wire::{NameBuf, NameRef, Rcode, Section, Type};

pub(super) struct Pending;

/// The bare name behind the first step of a search, if the walk leads there.
pub(super) fn shortcut(
    snapshot: &Snapshot,
    config: &Config,
    outside: &mut dyn Outside,
    client: IpAddr,
    (name, qtype): (NameRef<'_>, Type),
) -> Result<Option<NameBuf>, Pending> {
    let Some((bare, first_domain)) = split_first_step(snapshot, outside, client, name) else {
        return Ok(None);
    };
    let Some(node_search) = outside.node_search() else {
        return Ok(None);
    };
    let cluster_search = first_domain.as_ref().suffixes().take(3);
    for domain in cluster_search.chain(node_search.iter().map(|domain| domain.as_ref())) {
        let Some(step) = NameBuf::moved(bare.as_ref(), NameRef::ROOT, domain) else {
            return Ok(None);
        };
        let step = rewrite(&config.forwarding, step.as_ref()).unwrap_or(step);
        let step = step.as_ref();
        let is_denied = match locate(snapshot, &config.forwarding, step, qtype) {
            Place::Missing(_) | Place::Blocked => true,
            Place::Outside if !config.forwarding.blocks_type(step, qtype) => {
                match outside
                    .route(step)
                    .map(|route| outside.lookup(route, step, qtype))
                {
                    Some(Err(Unavailable::Pending)) => return Err(Pending),
                    Some(Ok(relay)) => {
                        relay.message.rcode() == Rcode::NXDOMAIN
                            && (relay.message.records()).all(|r| r.section != Section::Answer)
                    }
                    _ => false,
                }
            }
            _ => false,
        };
        if !is_denied {
            return Ok(None);
        }
    }
    Ok(Some(bare))
}

/// Splits `<bare>.<namespace>.svc.<domain>`, if `client` is surely a pod there
/// with the usual search path, and the name is surely from a search.
fn split_first_step(
    snapshot: &Snapshot,
    outside: &dyn Outside,
    client: IpAddr,
    name: NameRef<'_>,
) -> Option<(NameBuf, NameBuf)> {
    let mut holders = snapshot.namespaces_of_pod(client);
    let records = holders.next().filter(|_| holders.next().is_none())?;
    let Derived::Pods(pods) = records.derived()?.as_ref() else {
        return None;
    };
    let search = pods.search.as_ref()?;
    search.clients.binary_search(&client).ok()?;
    let (namespace, pod_branch) = records.name().split_first()?;
    let services = NameBuf::child(b"svc", pod_branch.parent()?)?;
    let first_domain = NameBuf::child(namespace, services.as_ref())?;
    let bare = NameBuf::moved(name, first_domain.as_ref(), NameRef::ROOT)?;
    // A later step for `x.<namespace>` will look just like the first step for `x`.
    for domain in first_domain.as_ref().suffixes().skip(1) {
        let later_step = NameBuf::moved(bare.as_ref(), NameRef::ROOT, domain);
        let lookalike = later_step
            .and_then(|step| NameBuf::moved(step.as_ref(), first_domain.as_ref(), NameRef::ROOT));
        lookalike.inspect(|lookalike| outside.note_search(client, lookalike.as_ref()));
    }
    if outside.was_search_noted(client, bare.as_ref()) {
        return None;
    }
    // One label is a Service's name. With five dots, the pod has not searched.
    let has_searched = (2..=5).contains(&bare.as_ref().labels().count());
    // `db-0.db.<namespace>.svc.<domain>` was asked in full, and must not become `db-0.db.`.
    let last = bare.as_ref().labels().last()?;
    let is_service = search
        .services
        .binary_search_by(|s| s.as_bytes().cmp(last))
        .is_ok();
    (has_searched && !is_service).then_some((bare, first_domain))
}
