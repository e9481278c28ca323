//! The names that this member shares.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

use super::table::Part;
use crate::config::Config;
use crate::encoding::encode;
use crate::metrics::Refusals;
use crate::record::address::{self, IN_ADDR_ARPA, IP6_ARPA};
use crate::record::{ChangeRef, Origin, Rank, Records, RecordsBuilder};
use crate::registry::{Delta, RegistryBuilder};
use crate::wire::Type;

/// Each part as an encoded change set, with how many names it has. A part is
/// absent until its sources have listed.
pub type Own = BTreeMap<Part, (Vec<u8>, usize)>;

pub fn observe(
    registry: &mut RegistryBuilder,
    config: Arc<Config>,
    refusals: Refusals,
) -> watch::Receiver<Own> {
    let (sender, receiver) = watch::channel(Own::new());
    let mut origins: BTreeMap<Origin, Vec<Records>> = BTreeMap::new();
    let mut listed = Vec::new();
    registry.observe(move |delta: &Delta<'_>| {
        let now_listed: Vec<(Part, Rank)> = PARTS
            .into_iter()
            .filter(|(_, rank)| delta.has_listed(*rank))
            .collect();
        let mut has_changed = std::mem::replace(&mut listed, now_listed) != listed;
        for change in delta.changes {
            let is_shared_rank = PARTS.iter().any(|(_, rank)| *rank == change.origin.rank());
            if is_shared_rank && change.origin.via.is_direct() {
                let names = change
                    .records
                    .iter()
                    .filter_map(|records| shareable(&config, records));
                origins.insert(Origin::clone(&change.origin), names.collect());
                has_changed = true;
            }
        }
        if has_changed {
            origins.retain(|_, names| !names.is_empty());
            sender.send_replace(encode_parts(&listed, &origins, &refusals));
        }
    });
    receiver
}

fn encode_parts(
    parts: &[(Part, Rank)],
    origins: &BTreeMap<Origin, Vec<Records>>,
    refusals: &Refusals,
) -> Own {
    let (mut own, mut names_left) = (Own::new(), MAX_NAMES);
    for &(part, kind) in parts {
        let (mut changes, mut bytes_left, before) = (Vec::new(), MAX_SHARE_LEN, names_left);
        for (origin, names) in origins.iter().filter(|(origin, _)| origin.rank() == kind) {
            let mut taken = &names[..names.len().min(names_left)];
            match bytes_left.checked_sub(encode([as_change(origin, taken)]).len()) {
                Some(left) => bytes_left = left,
                None => taken = &[],
            }
            if taken.len() < names.len() {
                refusals.note(format_args!(
                    "not all the names of {origin} are shared, as a member may share {MAX_NAMES} \
                     in 1 MiB; use --follow for more"
                ));
            }
            names_left -= taken.len();
            changes.extend((!taken.is_empty()).then_some(as_change(origin, taken)));
        }
        own.insert(part, (encode(changes), before - names_left));
    }
    own
}

fn as_change<'a>(origin: &'a Origin, records: &'a [Records]) -> ChangeRef<'a> {
    ChangeRef {
        origin,
        records,
        faults: &[],
    }
}

/// Zones stay with their servers, and loopback means another machine to another member.
pub fn shareable(config: &Config, records: &Records) -> Option<Records> {
    let name = records.name();
    let is_reverse = name.is_within(IN_ADDR_ARPA) || name.is_within(IP6_ARPA);
    if config.is_in_cluster_domain(name) || is_reverse && !config.is_in_further_zone(name) {
        return None;
    }
    let mut kept = RecordsBuilder::default();
    for set in records
        .sets()
        .filter(|set| !matches!(set.rtype, Type::SOA | Type::NS))
    {
        let is_loopback = |data: &&[u8]| {
            set.rtype.is_address() && address::from_data(data).is_some_and(|ip| ip.is_loopback())
        };
        for data in set.iter().filter(|data| !is_loopback(data)) {
            kept.add(set.rtype, set.ttl, data);
        }
    }
    Some(kept.build(name)).filter(|kept| !kept.is_empty())
}

const PARTS: [(Part, Rank); 3] = [
    (Part::Files, Rank::File),
    (Part::Labels, Rank::Label),
    (Part::Annotations, Rank::Annotation),
];
pub const MAX_NAMES: usize = 1000;
pub const MAX_SHARE_LEN: usize = 1 << 20;
