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
    match (find(snapshot, zone, name, qtype), zone) {
        (Some(found), _) => Place::Here(zone, found),
        _ if snapshot.is_incomplete_at(name) => Place::Unknown,
        (None, Some(zone)) => Place::Missing(zone),
        (None, None) => Place::Outside,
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
