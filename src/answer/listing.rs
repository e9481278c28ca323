//! Lists the snapshot's records, the computed ones too, for transfers and for operators.
//!
//! A listing shows the data before any route's rules. Its records come from the code that
//! writes answers, so the two cannot disagree. Unlike that code, this allocates.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::net::IpAddr;

use foldhash::HashMap;

use super::find::find;
use super::found::Found;
use super::sink::Sink;
use super::write::Writer;
use super::zonal;
use crate::policy::Viewer;
use crate::record::address::{Dashed, reverse_name};
use crate::record::{Derived, Name, Records, Service};
use crate::snapshot::{Bookmark, Snapshot, Zone};
use crate::wire::{Full, NameBuf, NameRef, Owner, Section, Type};

/// One record, with its data in wire form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub name: Name,
    pub rtype: Type,
    pub ttl: u32,
    pub data: Vec<u8>,
}

impl Listed {
    pub fn soa(zone: &Zone) -> Self {
        Self {
            name: zone.apex().into(),
            rtype: Type::SOA,
            ttl: zone.ttl(),
            data: zone.soa().to_vec(),
        }
    }
}

/// How one zone differs between two snapshots.
#[derive(Debug, Default)]
pub struct ZoneChanges {
    pub removed: Vec<Listed>,
    pub added: Vec<Listed>,
}

/// Every record of `zone` but its SOA, each once. Pod names that are not verified have no
/// end, and are left out.
pub fn all<'s>(snapshot: &'s Snapshot, zone: &'s Zone) -> impl Iterator<Item = Listed> + 's {
    let glue = glue_names(snapshot, zone);
    // Only a reverse name can be computed from several stored names.
    let mut seen_reverse = BTreeSet::new();
    let pods = PodAddresses::new(snapshot);
    let names = snapshot.iter().flat_map(move |records| {
        let mut names = computed_names(records, zone.apex(), &pods);
        names.retain(|name| {
            let is_stored = snapshot.get(name.as_ref()).is_some();
            let is_reverse = !name.as_ref().is_within(records.name());
            !is_stored && (!is_reverse || seen_reverse.insert(name.clone()))
        });
        names.into_iter().chain([records.name().into()])
    });
    names.flat_map(move |name| records_in_zone(snapshot, zone, &glue, &name))
}

/// Every record, inside the zones and out, with a name's neighbours beside it.
pub fn everything(snapshot: &Snapshot) -> impl Iterator<Item = Listed> {
    let mut stored: Vec<&Records> = snapshot.iter().collect();
    stored.sort_by_cached_key(|records| {
        let mut labels: Vec<&[u8]> = records.name().labels().collect();
        labels.reverse();
        labels
    });

    let pods = PodAddresses::new(snapshot);
    let mut seen_addresses = foldhash::HashSet::default();
    let names = stored.into_iter().flat_map(move |records| {
        let mut computed = Vec::from_iter(computed_names(records, NameRef::ROOT, &pods));
        if let Some(service) = records.service() {
            let addresses = service.reverse_addresses();
            let unseen = addresses.filter(|address| seen_addresses.insert(*address));
            computed.extend(unseen.map(reverse_name));
        }
        computed.retain(|name| snapshot.get(name.as_ref()).is_none());
        std::iter::once(Name::from(records.name())).chain(computed)
    });

    names.flat_map(|name| {
        let soa = snapshot.zone_at(name.as_ref()).map(Listed::soa);
        let types = types_at(snapshot, &name);
        soa.into_iter().chain(records_at(snapshot, &name, types))
    })
}

/// What was removed from `zone` since `old`, of which `bookmark` was taken, and what was
/// added. Returns nothing if the zone's borders have moved or too much has changed, so that
/// only a whole listing will do.
pub fn changes(
    old: &Snapshot,
    bookmark: &Bookmark,
    new: &Snapshot,
    zone: &Zone,
) -> Option<ZoneChanges> {
    let glue = glue_names(new, zone);
    let old_apexes = old.zones().iter().map(Zone::apex);
    let has_same_zones = old_apexes.eq(new.zones().iter().map(Zone::apex));
    if !has_same_zones || glue_names(old, zone) != glue {
        return None;
    }

    let changed = new.changed_since(bookmark)?;
    let names_in = |snapshot: &Snapshot| {
        let pods = PodAddresses::new(snapshot);
        let mut names = BTreeSet::from_iter(changed.iter().cloned());
        for name in &changed {
            if let Some(records) = snapshot.get(name.as_ref()) {
                names.extend(computed_names(records, zone.apex(), &pods));
            }
        }
        names
    };
    let listed_records = |snapshot: &Snapshot, listed: &BTreeSet<Name>, name: &Name| {
        // A zone with no endpoint has answers too, but a listing leaves those to a wildcard.
        let is_unlisted = !listed.contains(name) && zonal::is_computed(snapshot, name.as_ref());
        if is_unlisted {
            return BTreeSet::new();
        }
        BTreeSet::from_iter(records_in_zone(snapshot, zone, &glue, name))
    };
    let old_names = names_in(old);
    let new_names = names_in(new);

    let mut changes = ZoneChanges::default();
    for name in old_names.union(&new_names) {
        let before = listed_records(old, &old_names, name);
        let after = listed_records(new, &new_names, name);
        changes.removed.extend(before.difference(&after).cloned());
        changes.added.extend(after.difference(&before).cloned());
    }
    Some(changes)
}

/// The types that a name may have records of, but for its SOA.
pub fn possible_types(found: Option<Found<'_>>) -> BTreeSet<Type> {
    let mut types = BTreeSet::from(COMPUTED_TYPES);
    if let Some(Found::Stored(records)) = found {
        if records.has(Type::CNAME) {
            return BTreeSet::from([Type::CNAME]);
        }
        types.extend(records.sets().map(|set| set.rtype));
        types.remove(&Type::SOA);
    }
    types
}

fn types_at(snapshot: &Snapshot, name: &Name) -> BTreeSet<Type> {
    let viewer = Viewer::unrestricted(snapshot);
    possible_types(find(snapshot, &viewer, None, name.as_ref(), Type::ANY))
}

/// The names that a stored name may give rise to, for a listing of the zone at `apex`.
fn computed_names(
    records: &Records,
    apex: NameRef<'_>,
    pod_addresses: &PodAddresses<'_>,
) -> BTreeSet<Name> {
    let parent = records.name();
    let is_inside = parent.is_within(apex);
    let is_reverse_zone = apex.labels().last() == Some(b"arpa");
    match records.derived().map(AsRef::as_ref) {
        Some(Derived::Pods(pods)) if is_inside && pods.is_verified => {
            pod_addresses.names_below(parent)
        }
        Some(Derived::Service(service)) if is_inside => names_below(service, parent),
        Some(Derived::Service(service)) if is_reverse_zone => {
            service.reverse_addresses().map(reverse_name).collect()
        }
        _ => BTreeSet::new(),
    }
}

/// The addresses of each namespace's pods. They are sorted out of the table of clients once
/// for a listing, and only if it needs them.
struct PodAddresses<'s> {
    snapshot: &'s Snapshot,
    by_namespace: OnceCell<HashMap<&'s [u8], Vec<IpAddr>>>,
}

impl<'s> PodAddresses<'s> {
    fn new(snapshot: &'s Snapshot) -> Self {
        Self {
            snapshot,
            by_namespace: OnceCell::new(),
        }
    }

    /// The verified pod names below `parent`, which is `<namespace>.pod.<domain>`.
    fn names_below(&self, parent: NameRef<'_>) -> BTreeSet<Name> {
        let by_namespace = self
            .by_namespace
            .get_or_init(|| self.snapshot.clients().addresses_by_namespace());
        let namespace = parent.labels().next().unwrap_or_default();
        let addresses = by_namespace.get(namespace).into_iter().flatten();
        addresses
            .filter_map(|address| NameBuf::child(Dashed::new(*address).bytes(), parent))
            .map(|name| name.as_ref().into())
            .collect()
    }
}

/// The endpoint, port and zonal names of the Service called `parent`.
fn names_below(service: &Service, parent: NameRef<'_>) -> BTreeSet<Name> {
    let targets = service.endpoints.targets();
    let endpoint_names = targets.filter_map(|target| target.name(parent));

    let ports = service.ports.iter().chain(service.endpoints.ports());
    let service_name = Name::from(parent);
    let port_names = ports.filter_map(|port| port.srv_name(&service_name));

    endpoint_names
        .chain(zonal::names(service, parent))
        .map(|name| name.as_ref().into())
        .chain(port_names)
        .collect()
}

/// The apexes of the zones right below `zone`, which it has to delegate.
fn child_zones<'s>(snapshot: &'s Snapshot, zone: &'s Zone) -> impl Iterator<Item = NameRef<'s>> {
    let apexes = snapshot.zones().iter().map(Zone::apex);
    apexes.filter(move |apex| {
        let parent_zone = apex.parent().and_then(|parent| snapshot.zone_of(parent));
        parent_zone.is_some_and(|parent_zone| parent_zone.apex() == zone.apex())
    })
}

/// The name servers of the zones right below `zone`.
fn glue_names(snapshot: &Snapshot, zone: &Zone) -> BTreeSet<Name> {
    child_zones(snapshot, zone)
        .filter_map(|apex| snapshot.get(apex)?.get(Type::NS))
        .flat_map(|servers| servers.targets())
        .map(Name::from)
        .collect()
}

/// The records of `name` that belong in `zone`. Of a zone below it, those are only the
/// delegation and its `glue`.
fn records_in_zone(
    snapshot: &Snapshot,
    zone: &Zone,
    glue: &BTreeSet<Name>,
    name: &Name,
) -> Vec<Listed> {
    if !name.as_ref().is_within(zone.apex()) {
        return Vec::new();
    }

    let mut types = types_at(snapshot, name);
    let is_in_lower_zone = snapshot.zone_of(name.as_ref()).map(Zone::apex) != Some(zone.apex());
    if is_in_lower_zone {
        let is_child_apex = child_zones(snapshot, zone).any(|apex| apex == name.as_ref());
        types.retain(|&rtype| match rtype {
            Type::NS | Type::DS => is_child_apex,
            _ => rtype.is_address() && glue.contains(name),
        });
    }

    // The DS records at the apex go with the zone above, if that is served here.
    let is_in_a_zone = |parent| snapshot.zone_of(parent).is_some();
    if name.as_ref() == zone.apex() && zone.apex().parent().is_some_and(is_in_a_zone) {
        types.remove(&Type::DS);
    }
    records_at(snapshot, name, types)
}

/// The records of `name` itself. No wildcard stands in for it.
fn records_at(snapshot: &Snapshot, name: &Name, types: BTreeSet<Type>) -> Vec<Listed> {
    let mut collector = Collector::new(name.clone());
    let viewer = Viewer::unrestricted(snapshot);
    let mut writer = Writer {
        viewer: &viewer,
        sink: &mut collector,
        snapshot,
        rotation: 0,
    };
    for rtype in types {
        if let Some(found) = find(snapshot, &viewer, None, name.as_ref(), rtype) {
            // A collector is never full.
            let _ = writer.answer(Owner::Question, found, rtype);
        }
    }
    collector.records
}

/// A sink that keeps the answer's records for the name that was asked, and no others.
pub struct Collector {
    name: Name,
    pub records: Vec<Listed>,
}

impl Collector {
    /// The records will be listed under `name`.
    pub fn new(name: Name) -> Self {
        Self {
            name,
            records: Vec::new(),
        }
    }
}

impl Sink for Collector {
    fn push(
        &mut self,
        section: Section,
        owner: Owner<'_>,
        rtype: Type,
        ttl: u32,
        data: &[u8],
    ) -> Result<(), Full> {
        if section == Section::Answer && matches!(owner, Owner::Question) {
            self.records.push(Listed {
                name: self.name.clone(),
                rtype,
                ttl,
                data: data.to_vec(),
            });
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.records.clear();
    }
}

/// The types that a name can have without storing them.
const COMPUTED_TYPES: [Type; 4] = [Type::A, Type::AAAA, Type::SRV, Type::PTR];
