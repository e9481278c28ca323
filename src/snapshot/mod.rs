//! Everything that is served, at one moment. Readers never wait for a writer.

mod clients;
mod identity;
mod journal;
mod shards;
mod zone;
mod zones;

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use foldhash::HashSet;

use crate::record::address::{self, Dashed};
use crate::record::{Client, Name, Pods, Records, Service, ServiceKind};
use crate::wire::{NameBuf, NameRef, Type};
pub use clients::ClientTable;
pub use identity::{Identity, OwnNode};
pub use journal::Bookmark;
use journal::Journal;
use shards::Shards;
pub use zone::{Serial, Zone};
use zones::ZoneList;

/// The published snapshot. Load it once for a batch of queries, and hold no
/// guard while blocked.
pub type Current = Arc<ArcSwap<Snapshot>>;

/// Every stored name, zone and client.
///
/// Cloning is cheap. The registry edits its own copy and publishes clones.
#[derive(Clone)]
pub struct Snapshot {
    /// Keyed anew in each process, since clients choose the names.
    hasher: foldhash::fast::RandomState,
    /// Every name that has records, and every name above one.
    names: Shards<Records, 4>,
    /// From the hash of an address to the hash of a name that has it. Look-ups
    /// check that name's own data, so a collision costs only time.
    reverse: Shards<u32, 32>,
    /// Entries on their way into `reverse`. Empty once [`Self::settle`] has run.
    unindexed: Vec<(u32, u32)>,
    clients: ClientTable,
    /// `pod.<domain>`, for each cluster domain that has had verified pod names, or autopath.
    pod_domains: Arc<Vec<Name>>,
    zones: ZoneList,
    serial: u32,
    /// Domains that a source has not finished listing.
    incomplete: Arc<[Name]>,
    /// With no wildcard, delegation or DNAME, as in most snapshots, a query need not look
    /// at the names above its own.
    wildcard_count: usize,
    boundary_count: usize,
    /// With no Service that has zonal names, a query need not look for their labels.
    zonal_count: usize,
    /// With no Service that prefers nearby endpoints, a query for addresses need not load the
    /// Service, which is seldom in the processor's cache.
    nearby_count: usize,
    /// How many edits of names have led to this snapshot.
    version: u64,
    journal: Arc<Journal>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self {
            hasher: foldhash::fast::RandomState::default(),
            names: Shards::new(),
            reverse: Shards::new(),
            unindexed: Vec::new(),
            clients: ClientTable::default(),
            pod_domains: Arc::default(),
            zones: ZoneList::default(),
            serial: 0,
            incomplete: Arc::default(),
            wildcard_count: 0,
            boundary_count: 0,
            zonal_count: 0,
            nearby_count: 0,
            version: 0,
            journal: Arc::default(),
        }
    }
}

/// Reading. Names must be lowercase.
impl Snapshot {
    /// What is stored at exactly `name`.
    #[inline]
    pub fn get(&self, name: NameRef<'_>) -> Option<&Records> {
        let mut candidates = self.names.get(self.hash_name(name));
        candidates.find(|records| records.name() == name)
    }

    /// Every stored name, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Records> {
        self.names.iter().map(|(_, records)| records)
    }

    /// The stored addresses of a name, or of the name that its CNAMEs lead to.
    pub fn addresses_of(&self, name: NameRef<'_>) -> impl Iterator<Item = IpAddr> {
        let target = |alias: &&Records| self.get(alias.get(Type::CNAME)?.targets().next()?);
        let chain = std::iter::successors(self.get(name), target).take(1 + MAX_ALIASES);
        let sets = chain
            .flat_map(Records::sets)
            .filter(|set| set.rtype.is_address());
        sets.flat_map(|set| set.iter())
            .filter_map(address::from_data)
    }

    /// How many names are stored. Those that are computed do not count.
    pub fn name_count(&self) -> usize {
        self.names.len()
    }

    /// The closest zone that holds `name`.
    #[inline]
    pub fn zone_of(&self, name: NameRef<'_>) -> Option<&Zone> {
        let zones = self.zones();
        if zones.len() <= MAX_ZONES_TO_SCAN {
            return zones.iter().find(|zone| name.is_within(zone.apex()));
        }
        let is_apex = |suffix: &NameRef<'_>| {
            self.get(*suffix)
                .is_some_and(|records| records.has(Type::SOA))
        };
        name.suffixes()
            .filter(is_apex)
            .find_map(|apex| self.zones.at(apex))
    }

    /// The zone whose apex is exactly `apex`.
    pub fn zone_at(&self, apex: NameRef<'_>) -> Option<&Zone> {
        self.zones.at(apex)
    }

    /// Every zone, the one with the longest apex first.
    #[inline]
    pub fn zones(&self) -> &[Zone] {
        self.zones.as_slice()
    }

    /// The serial of the zones whose serial is live.
    pub fn serial(&self) -> u32 {
        self.serial
    }

    /// Whether `name` may only be missing because a source is still listing.
    #[inline]
    pub fn is_incomplete_at(&self, name: NameRef<'_>) -> bool {
        self.incomplete
            .iter()
            .any(|domain| name.is_within(domain.as_ref()))
    }

    /// Whether every source's names are in.
    pub fn is_complete(&self) -> bool {
        self.incomplete.is_empty()
    }

    /// Whether a source that is still listing may add names at or below `apex`.
    pub fn is_incomplete_within(&self, apex: NameRef<'_>) -> bool {
        self.is_incomplete_at(apex)
            || self
                .incomplete
                .iter()
                .any(|domain| domain.as_ref().is_within(apex))
    }

    /// The Services that may have `address`. One may come twice, and a hash collision may
    /// add one that lacks it, so the caller must check each.
    pub fn services_near(&self, address: IpAddr) -> impl Iterator<Item = (NameRef<'_>, &Service)> {
        self.near(address)
            .filter_map(|records| Some((records.name(), records.service()?)))
            .filter(|(_, service)| service.has_reverse)
    }

    /// Which pod has which address.
    #[inline]
    pub fn clients(&self) -> &ClientTable {
        &self.clients
    }

    /// Whether the table of clients gives names, or has done so.
    pub fn verifies_pods(&self) -> bool {
        !self.pod_domains.is_empty()
    }

    /// `<namespace>.pod.<domain>` and its rule, in each domain that has verified pod names or autopath.
    pub fn pod_rules(&self, namespace: &str) -> impl Iterator<Item = (NameRef<'_>, &Pods)> {
        self.pod_domains.iter().filter_map(|domain| {
            let name = NameBuf::child(namespace.as_bytes(), domain.as_ref())?;
            let records = self.get(name.as_ref())?;
            Some((records.name(), records.pods()?))
        })
    }

    /// The names that may have `address`. The table holds only hashes, so some may not.
    fn near(&self, address: IpAddr) -> impl Iterator<Item = &Records> {
        let name_hashes = self.reverse.get(self.hash_address(address));
        name_hashes.flat_map(|&name_hash| self.names.get(name_hash))
    }

    /// Whether any address leads back to a name, or to a pod.
    pub fn has_reverse_names(&self) -> bool {
        self.reverse.len() > 0 || (self.verifies_pods() && !self.clients.is_empty())
    }

    /// Whether any stored name begins with `*`.
    pub fn has_wildcards(&self) -> bool {
        self.wildcard_count > 0
    }

    /// Whether any name is delegated to other servers, or has a DNAME.
    pub fn has_boundaries(&self) -> bool {
        self.boundary_count > 0
    }

    /// Whether any Service has zonal names.
    pub fn has_zonal_names(&self) -> bool {
        self.zonal_count > 0
    }

    /// Whether any Service prefers the endpoints near its client.
    #[inline]
    pub fn has_nearby_endpoints(&self) -> bool {
        self.nearby_count > 0
    }

    #[inline]
    fn hash_name(&self, name: NameRef<'_>) -> u32 {
        (self.hasher.hash_one(name.bytes()) >> 32) as u32
    }

    fn hash_address(&self, address: IpAddr) -> u32 {
        (self.hasher.hash_one(address) >> 32) as u32
    }
}

/// Following changes, for readers that keep something made from a snapshot.
impl Snapshot {
    /// Marks this snapshot for [`Self::changed_since`]. Changes are remembered only
    /// while a bookmark lives, so take it before any long work on the snapshot.
    pub fn bookmark(&self) -> Bookmark {
        self.journal.bookmark(self.version)
    }

    /// The stored names and the pods' names that have come, gone or changed since
    /// `bookmark`, sorted. A name that changed and changed back is among them. A new live
    /// serial changes no name.
    ///
    /// Returns nothing if they are no longer known, and the reader must start afresh.
    pub fn changed_since(&self, bookmark: &Bookmark) -> Option<Vec<Name>> {
        self.journal.names_between(bookmark, self.version)
    }
}

/// Editing, for the registry.
impl Snapshot {
    /// Gives `name` these records, or removes it. `serial` applies if they
    /// hold an SOA. Returns whether anything changed.
    pub fn set(&mut self, name: NameRef<'_>, new: Option<Records>, serial: Serial) -> bool {
        let zone = new.as_ref().and_then(|new| Zone::of(new, serial));
        let zone_changed = self.set_zone(name, zone);
        let records_changed = self.get(name) != new.as_ref();
        if zone_changed || records_changed {
            self.version = self.journal.record(name);
        }
        if !records_changed {
            return zone_changed;
        }

        let hash = self.hash_name(name);
        let old = self.names.remove(hash, |records| records.name() == name);
        self.reindex_addresses(hash, old.as_ref(), new.as_ref());

        if let Some(old) = old {
            self.wildcard_count -= usize::from(name.is_wildcard());
            self.boundary_count -= usize::from(is_boundary(&old));
            self.zonal_count -= usize::from(is_zonal(&old));
            self.nearby_count -= usize::from(old.nearby().is_some());
        }
        if let Some(new) = new {
            self.wildcard_count += usize::from(name.is_wildcard());
            self.boundary_count += usize::from(is_boundary(&new));
            self.zonal_count += usize::from(is_zonal(&new));
            self.nearby_count += usize::from(new.nearby().is_some());
            self.note_pod_domain(&new);
            self.names.insert(hash, new);
        }
        true
    }

    /// Takes the clients in `old` out of the table, and puts those in `new` in.
    pub fn replace_clients(&mut self, old: &[Client], new: &[Client]) {
        // A namespace that came in version 1 has thousands, of which few change at once.
        let old: HashSet<&Client> = old.iter().collect();
        let new: HashSet<&Client> = new.iter().collect();
        for gone in old.difference(&new) {
            self.clients.remove(gone);
            self.record_pod_names(gone);
        }
        for added in new.difference(&old) {
            self.clients.insert(added);
            self.record_pod_names(added);
        }
    }

    /// Ends a run of edits. Until then, reverse names and clients may be missing.
    pub fn settle(&mut self) {
        self.index_addresses();
        self.clients.settle();
        self.journal.trim();
    }

    fn note_pod_domain(&mut self, records: &Records) {
        if records
            .pods()
            .is_some_and(|pods| pods.is_verified || pods.search.is_some())
            && let Some(domain) = records.name().parent().map(Name::from)
            && !self.pod_domains.contains(&domain)
        {
            Arc::make_mut(&mut self.pod_domains).push(domain);
        }
    }

    /// Tells the journal of the names that are computed from `client`.
    fn record_pod_names(&mut self, client: &Client) {
        for domain in self.pod_domains.iter() {
            let Some(parent) = NameBuf::child(client.namespace().as_bytes(), domain.as_ref())
            else {
                continue;
            };
            for &address in client.addresses() {
                if let Some(name) = NameBuf::child(Dashed::new(address).bytes(), parent.as_ref()) {
                    self.version = self.journal.record(name.as_ref());
                }
            }
        }
    }

    fn index_addresses(&mut self) {
        let mut entries = std::mem::take(&mut self.unindexed);
        self.reverse.extend(&mut entries);
    }

    /// Sets the serial of the zones whose serial is live.
    pub fn set_serial(&mut self, serial: u32) {
        if serial != self.serial {
            self.serial = serial;
            self.zones.set_live_serial(serial);
        }
    }

    /// Says which machine this server runs on.
    pub fn set_own_node(&mut self, node: OwnNode) {
        self.clients.set_own_node(node);
    }

    /// Sets the domains in which no name may be denied yet.
    pub fn set_incomplete(&mut self, domains: Arc<[Name]>) {
        self.incomplete = domains;
    }

    fn set_zone(&mut self, apex: NameRef<'_>, mut zone: Option<Zone>) -> bool {
        if let Some(zone) = &mut zone {
            zone.set_live_serial(self.serial);
        }
        self.zones.set(apex, zone)
    }

    /// Touches only the addresses that came or went.
    fn reindex_addresses(&mut self, name_hash: u32, old: Option<&Records>, new: Option<&Records>) {
        let old = self.address_hashes(old);
        let new = self.address_hashes(new);

        for &gone in old.iter().filter(|hash| new.binary_search(hash).is_err()) {
            // The entry to remove may still be waiting to go in.
            self.index_addresses();
            self.reverse.remove(gone, |&owner| owner == name_hash);
        }
        for &added in new.iter().filter(|hash| old.binary_search(hash).is_err()) {
            self.unindexed.push((added, name_hash));
        }
    }

    fn address_hashes(&self, records: Option<&Records>) -> Vec<u32> {
        let service = records.and_then(Records::service);
        let addresses = service.into_iter().flat_map(Service::reverse_addresses);
        let mut hashes: Vec<u32> = addresses.map(|a| self.hash_address(a)).collect();
        hashes.sort_unstable();
        hashes.dedup();
        hashes
    }
}

/// The most CNAMEs that are followed in a row.
pub const MAX_ALIASES: usize = 8;
/// Up to this many zones, trying each in turn is quicker than a look-up for each label.
const MAX_ZONES_TO_SCAN: usize = 16;

/// Whether the name is delegated: it has name servers, but no zone here.
pub fn is_cut(records: &Records) -> bool {
    records.has(Type::NS) && !records.has(Type::SOA)
}

/// Whether the names below this one are answered from somewhere else.
fn is_boundary(records: &Records) -> bool {
    is_cut(records) || records.has(Type::DNAME)
}

fn is_zonal(records: &Records) -> bool {
    let service = records.service();
    service.is_some_and(|service| service.kind == ServiceKind::Zonal)
}

#[cfg(test)]
impl Snapshot {
    /// An empty snapshot that hashes as this one does, so that the two compare.
    pub fn empty_twin(&self) -> Self {
        let hasher = self.hasher.clone();
        Self {
            hasher,
            ..Self::default()
        }
    }

    /// Everything that can affect an answer, in a fixed order.
    pub fn contents(&self) -> impl PartialEq + std::fmt::Debug + '_ {
        let mut names: Vec<_> = self.iter().collect();
        names.sort_by_key(|records| records.name());
        let mut reverse: Vec<_> = self.reverse.iter().collect();
        reverse.sort();
        let counts = [
            self.wildcard_count,
            self.boundary_count,
            self.zonal_count,
            self.nearby_count,
        ];
        let clients = self.clients.contents();
        (
            names,
            reverse,
            clients,
            self.zones(),
            &self.incomplete,
            counts,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::RecordsBuilder;

    fn add_zone(snapshot: &mut Snapshot, apex: &str) {
        let apex = Name::from_zone_text(apex, None).unwrap();
        let records = RecordsBuilder::default()
            .add(Type::SOA, 5, &[0; 22])
            .build(apex.as_ref());
        snapshot.set(apex.as_ref(), Some(records), Serial::Live);
    }

    #[test]
    fn the_closest_zone_is_found_among_few_and_among_many() {
        for other_zones in [0, MAX_ZONES_TO_SCAN] {
            let mut snapshot = Snapshot::default();
            for apex in ["a.corp.", "corp.", "b.a.corp."] {
                add_zone(&mut snapshot, apex);
            }
            for number in 0..other_zones {
                add_zone(&mut snapshot, &format!("z{number}.corp."));
            }
            let apex_of = |snapshot: &Snapshot, name: &str| {
                let name: Name = name.parse().unwrap();
                snapshot
                    .zone_of(name.as_ref())
                    .map(|zone| zone.apex().to_string())
            };

            assert_eq!(apex_of(&snapshot, "x.b.a.corp").unwrap(), "b.a.corp.");
            assert_eq!(apex_of(&snapshot, "a.corp").unwrap(), "a.corp.");
            assert_eq!(apex_of(&snapshot, "b.corp").unwrap(), "corp.");
            assert_eq!(apex_of(&snapshot, "example"), None);
            add_zone(&mut snapshot, ".");
            assert_eq!(apex_of(&snapshot, "example").unwrap(), ".");
        }
    }
}
