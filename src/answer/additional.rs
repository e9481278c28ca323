//! Fills the additional section with the addresses of SRV, MX and NS targets. Each target
//! gets its own route, whose blocks apply to it. Rewrites are for questions, and do not.

use super::find::find;
use super::found::Found;
use super::locate::{Locator, NameLocation};
use super::sink::Sink;
use super::srv::SrvSet;
use super::write::Writer;
use crate::record::RecordSet;
use crate::wire::{Full, NameRef, Owner, Section, Type};

/// Adds the addresses of the names that the `rtype` records of `found` point to, if all of
/// them fit. They are optional, so their absence is no truncation.
#[inline(never)]
pub(super) fn add_addresses_of_targets(
    writer: &mut Writer<'_, impl Sink>,
    locator: Locator<'_>,
    found: Found<'_>,
    rtype: Type,
) {
    let outcome = match (found.stored_set(rtype), rtype) {
        (_, Type::CNAME) => Ok(()),
        (Some(set), _) => add_glue(writer, locator, set),
        (None, Type::SRV) => SrvSet::of(found).map_or(Ok(()), |set| {
            set.for_each(|target, _| add_addresses(writer, locator, target, Type::SRV))
        }),
        (None, _) => Ok(()),
    };
    if outcome.is_err() {
        writer.sink.drop_additional();
    }
}

/// Adds the addresses of each name that `set` points to, once.
pub(super) fn add_glue(
    writer: &mut Writer<'_, impl Sink>,
    locator: Locator<'_>,
    set: RecordSet<'_>,
) -> Result<(), Full> {
    for (index, target) in set.targets().enumerate() {
        let is_repeat = set.targets().take(index).any(|earlier| earlier == target);
        if !is_repeat {
            add_addresses(writer, locator, target, set.rtype)?;
        }
    }
    Ok(())
}

/// Adds the addresses that the snapshot has for `target`, which a record of type `named_by`
/// points to. No upstream is asked, and no CNAME followed.
fn add_addresses(
    writer: &mut Writer<'_, impl Sink>,
    locator: Locator<'_>,
    target: NameRef<'_>,
    named_by: Type,
) -> Result<(), Full> {
    let route = locator.route(target, Type::A);
    let snapshot = locator.snapshot;
    let found = match locator.locate(route, target, Type::A) {
        NameLocation::Here { found, .. } => Some(found),
        // A name server below a delegation can be reached only through the parent's glue.
        NameLocation::Delegated(_) if named_by == Type::NS => {
            find(snapshot, snapshot.zone_of(target), target, Type::A)
        }
        _ => None,
    };
    let Some(found) = found else {
        return Ok(());
    };

    for rtype in [Type::A, Type::AAAA] {
        if !route.rules.blocks_type(target, rtype) {
            writer.addresses(Section::Additional, Owner::Name(target), found, rtype)?;
        }
    }
    Ok(())
}
