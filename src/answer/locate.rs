//! Decides who answers for a name, after the operator's rewrites and blocks.

use super::find::{Found, find, find_cut};
use crate::config::Forwarding;
use crate::record::Records;
use crate::snapshot::{Snapshot, Zone};
use crate::wire::{NameBuf, NameRef, Type};

pub(super) enum Place<'s> {
    Here(Option<&'s Zone>, Found<'s>),
    Missing(&'s Zone),
    Blocked,
    /// It may be in a listing that is not complete.
    Unknown,
    Delegated(&'s Records),
    Outside,
}

#[inline]
pub(super) fn locate<'s>(
    snapshot: &'s Snapshot,
    rules: &Forwarding,
    name: NameRef<'s>,
    qtype: Type,
) -> Place<'s> {
    if (rules.block.iter()).any(|suffix| name.is_within(suffix.as_ref())) {
        return Place::Blocked;
    }
    let zone = snapshot.zone_of(name);
    if snapshot.has_cuts()
        && let Some(cut) = zone.and_then(|zone| find_cut(snapshot, zone, name))
        // The parent holds the DS records of a delegated name.
        && !(qtype == Type::DS && cut.name() == name)
    {
        return Place::Delegated(cut);
    }
    let found = find(snapshot, zone, name, qtype);
    if !rules.fallthrough.is_empty() && zone.is_some_and(|z| falls_through(rules, z, found, qtype))
    {
        let may_come = snapshot.is_incomplete_at(name);
        return if may_come {
            Place::Unknown
        } else {
            Place::Outside
        };
    }
    match (found, zone) {
        (Some(found), _) => Place::Here(zone, found),
        _ if snapshot.is_incomplete_at(name) => Place::Unknown,
        (None, Some(zone)) => Place::Missing(zone),
        (None, None) => Place::Outside,
    }
}

/// In a zone that is only partly here, a name with records is ours for every
/// type: an upstream's NXDOMAIN for one would deny the others. The apex is both
/// sides', so it keeps only what was asked for here.
#[inline(never)]
fn falls_through(rules: &Forwarding, zone: &Zone, found: Option<Found<'_>>, qtype: Type) -> bool {
    let is_own = |rtype: Type| rtype == qtype || rtype.is_address() && qtype.is_address();
    rules
        .fallthrough
        .iter()
        .any(|apex| apex.as_ref() == zone.apex())
        && match found {
            None | Some(Found::Empty) => true,
            Some(Found::Stored(records)) if records.name() == zone.apex() => {
                matches!(qtype, Type::SOA | Type::NS)
                    || !records.sets().any(|set| is_own(set.rtype))
            }
            Some(_) => false,
        }
}

/// The name whose records answer for a lowercase `name`, if that is another.
/// An exact rule beats a suffix, and a longer suffix a shorter one.
#[inline]
pub(super) fn rewrite(rules: &Forwarding, name: NameRef<'_>) -> Option<NameBuf> {
    if let Some(exact) = rules.rewrite.iter().find(|rule| rule.from.as_ref() == name) {
        return Some(NameBuf::lowercase(exact.to.as_ref()));
    }
    let matching = (rules.rewrite_suffix.iter()).filter(|rule| name.is_within(rule.from.as_ref()));
    let rule = matching.max_by_key(|rule| rule.from.bytes().len())?;
    NameBuf::moved(name, rule.from.as_ref(), rule.to.as_ref())
}
