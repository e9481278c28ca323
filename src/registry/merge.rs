//! The rule for a name that several origins claim. It looks only at the
//! claims, never at the order in which they came.
//!
//! For each type, the kind of origin with the highest precedence supplies the
//! records, and origins of that kind are united. A and AAAA count as one type,
//! so an override does not leak the other family. A CNAME stands alone: it wins
//! over the data of lower kinds, but never at the apex of a zone. Of several
//! CNAMEs or SOAs, that of the first origin counts.

use super::claims::Claim;
use crate::record::{Origin, OriginKind, RecordSet, Records, RecordsBuilder};
use crate::wire::{NameRef, Type};

pub(super) struct Merged<'c> {
    pub records: Records,
    /// The origins that lost records to a CNAME, or lost a CNAME.
    pub losers: Vec<&'c Origin>,
}

/// `claims` is sorted by origin.
pub(super) fn merge<'c>(name: NameRef<'_>, claims: &'c [Claim]) -> Merged<'c> {
    let mut losers = Vec::new();
    if let [(_, only)] = claims {
        let records = only.clone();
        return Merged { records, losers };
    }
    let sets = || {
        (claims.iter()).flat_map(|(origin, records)| records.sets().map(move |set| (origin, set)))
    };
    let first_with = |is_wanted: &dyn Fn(RecordSet<'_>) -> bool| -> Option<&Origin> {
        sets().find(|(_, set)| is_wanted(*set)).map(|(o, _)| o)
    };
    let best_other_kind: Option<OriginKind> =
        first_with(&|set| set.rtype != Type::CNAME).map(|origin| origin.kind);
    let alias = first_with(&|set| set.rtype == Type::CNAME)
        .filter(|alias| best_other_kind.is_none_or(|other| alias.kind < other))
        .filter(|_| first_with(&|set| set.rtype == Type::SOA).is_none());

    let mut builder = RecordsBuilder::default();
    for (origin, set) in sets() {
        if alias.is_some() || set.rtype == Type::CNAME {
            if alias == Some(origin) {
                builder.add_set(set);
            } else if losers.last() != Some(&origin) {
                losers.push(origin);
            }
            continue;
        }
        let competes = |other: RecordSet<'_>| {
            other.rtype == set.rtype || other.rtype.is_address() && set.rtype.is_address()
        };
        let wins = first_with(&competes).is_some_and(|first| match set.rtype {
            Type::SOA => first == origin,
            _ => first.kind == origin.kind,
        });
        if wins {
            builder.add_set(set);
        }
    }
    if let Some(derived) = claims.iter().find_map(|(_, records)| records.derived()) {
        builder.derive(derived.clone());
    }
    let records = builder.build(name);
    Merged { records, losers }
}
