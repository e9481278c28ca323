//! The names that this member shares.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

use super::table::Part;
use crate::config::Config;
use crate::encoding::encode;
use crate::metrics::Refusals;
use crate::record::address::{self, IN_ADDR_ARPA, IP6_ARPA};
use crate::record::{Origin, OriginKind, Records, RecordsBuilder, Source};
use crate::registry::{Delta, Registry};
use crate::wire::Type;

/// Each part as an encoded change set, with how many names it has. A part is
/// absent until its sources have listed.
pub type Own = BTreeMap<Part, (Vec<u8>, usize)>;

pub fn observe(
    registry: &mut Registry,
    config: Arc<Config>,
    refusals: Refusals,
) -> watch::Receiver<Own> {
    let (sender, receiver) = watch::channel(Own::new());
    let mut origins: BTreeMap<Origin, Vec<Records>> = BTreeMap::new();
    let (mut listed, mut restored) = (Vec::new(), Vec::from_iter(registry.held()));
    registry.observe(move |delta: &Delta<'_>| {
        let is_listed = |entry: &&(Part, OriginKind, [Source; 2])| {
            !entry.2.iter().any(|s| delta.listing.contains(s))
        };
        let now_listed: Vec<(Part, OriginKind)> =
            PARTS.iter().filter(is_listed).map(|p| (p.0, p.1)).collect();
        let mut has_changed = std::mem::replace(&mut listed, now_listed) != listed;
        for held in std::mem::take(&mut restored).iter().chain(delta.changes) {
            if PARTS
                .iter()
                .any(|(_, kind, from)| *kind == held.origin.kind && from.contains(&held.source))
            {
                let names = held
                    .names
                    .iter()
                    .filter_map(|records| shareable(&config, records));
                origins.insert(held.origin.clone(), names.collect());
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
    parts: &[(Part, OriginKind)],
    origins: &BTreeMap<Origin, Vec<Records>>,
    refusals: &Refusals,
) -> Own {
    let (mut own, mut names_left) = (Own::new(), MAX_NAMES);
    for &(part, kind) in parts {
        let (mut changes, mut bytes_left, before) = (Vec::new(), MAX_SHARE_LEN, names_left);
        for (origin, names) in origins.iter().filter(|(origin, _)| origin.kind == kind) {
            let mut taken = &names[..names.len().min(names_left)];
            match bytes_left.checked_sub(encode([(origin, taken)]).len()) {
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
            changes.extend((!taken.is_empty()).then_some((origin, taken)));
        }
        own.insert(part, (encode(changes), before - names_left));
    }
    own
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

const PARTS: [(Part, OriginKind, [Source; 2]); 3] = [
    (
        Part::Files,
        OriginKind::File,
        [Source::ZoneFiles, Source::HostsFiles],
    ),
    (
        Part::Labels,
        OriginKind::Label,
        [Source::Cluster, Source::Manifests],
    ),
    (
        Part::Annotations,
        OriginKind::Annotation,
        [Source::Annotations, Source::Manifests],
    ),
];
pub const MAX_NAMES: usize = 1000;
pub const MAX_SHARE_LEN: usize = 1 << 20;
