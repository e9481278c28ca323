//! Lists records, the computed ones too, for transfers and for operators. They come
//! from the code that answers queries, so the two cannot disagree. This allocates.

use std::collections::BTreeSet;

use super::find::{Found, find};
use super::locate::{Place, locate, rewrite};
use super::write::{Sink, Writer};
use crate::config::Config;
use crate::record::address::{Dashed, reverse_name};
use crate::record::{Derived, Name, Records};
use crate::snapshot::{Snapshot, Zone};
use crate::wire::{Full, NameBuf, NameRef, Owner, Section, Type};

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

/// Every record of `zone` but its SOA, each once. Pod names that are not
/// verified have no end, and are left out.
pub fn all<'s>(snapshot: &'s Snapshot, zone: &'s Zone) -> impl Iterator<Item = Listed> + 's {
    let glue = glue_names(snapshot, zone);
    // Computed names belong to one stored name each, but for these.
    let mut seen_reverse = BTreeSet::new();
    let names = snapshot.iter().flat_map(move |records| {
        let mut names = computed_names(records, zone.apex());
        names.retain(|name| {
            let is_below = name.as_ref().is_within(records.name());
            snapshot.get(name.as_ref()).is_none() && (is_below || seen_reverse.insert(name.clone()))
        });
        names.into_iter().chain([records.name().into()])
    });
    names.flat_map(move |name: Name| records_of(snapshot, zone, &glue, name))
}

/// Every record, inside the zones and out, with a name's neighbours beside it.
pub fn everything(snapshot: &Snapshot) -> impl Iterator<Item = Listed> {
    let mut stored = Vec::from_iter(snapshot.iter());
    stored.sort_by_cached_key(|records| {
        Vec::from_iter(records.name().labels())
            .into_iter()
            .rev()
            .collect::<Vec<_>>()
    });
    let mut seen = foldhash::HashSet::default();
    let names = stored.into_iter().flat_map(move |records| {
        let service = records.derived().and_then(|derived| derived.as_service());
        let addresses = service
            .into_iter()
            .flat_map(|service| service.reverse_addresses());
        let reverse = Vec::from_iter(
            addresses
                .filter(|address| seen.insert(*address))
                .map(reverse_name),
        );
        let computed = computed_names(records, NameRef::ROOT)
            .into_iter()
            .chain(reverse);
        [records.name().into()]
            .into_iter()
            .chain(computed.filter(|name| snapshot.get(name.as_ref()).is_none()))
    });
    names.flat_map(|name: Name| with_soa(snapshot, None, &name))
}

/// How a query for a name would be settled.
pub enum Outcome {
    Here {
        records: Vec<Listed>,
        /// The stored names that give them.
        owners: Vec<Name>,
    },
    Missing,
    Blocked,
    Unknown,
    Delegated(Name),
    Outside,
}

/// Also returns the name that counts after rewrites.
pub fn trace(snapshot: &Snapshot, config: &Config, asked: &Name) -> (Name, Outcome) {
    let rewritten = rewrite(&config.forwarding, asked.as_ref());
    let name = rewritten.map_or_else(|| asked.clone(), |name| name.as_ref().into());
    let outcome = match locate(snapshot, &config.forwarding, name.as_ref(), Type::ANY) {
        Place::Here(zone, found) => {
            let owners = match found {
                Found::Stored(records) => vec![records.name().into()],
                Found::Endpoint(parent, _) | Found::Port(parent, _) => vec![parent.name.into()],
                Found::Pod { .. } => Vec::from_iter(name.as_ref().parent().map(Name::from)),
                Found::Reverse { address, .. } => {
                    let near = snapshot.services_near(address);
                    let having = near.filter(|(_, service)| {
                        service.reverse_addresses().any(|own| own == address)
                    });
                    having.map(|(name, _)| name.into()).collect()
                }
                Found::Empty => Vec::new(),
            };
            Outcome::Here {
                records: with_soa(snapshot, zone, &name),
                owners,
            }
        }
        Place::Missing(_) => Outcome::Missing,
        Place::Blocked => Outcome::Blocked,
        Place::Unknown => Outcome::Unknown,
        Place::Delegated(cut) => Outcome::Delegated(cut.name().into()),
        Place::Outside => Outcome::Outside,
    };
    (name, outcome)
}

fn with_soa(snapshot: &Snapshot, zone: Option<&Zone>, name: &Name) -> Vec<Listed> {
    let soa = snapshot.zone_at(name.as_ref()).map(Listed::soa);
    soa.into_iter()
        .chain(collect(
            snapshot,
            zone,
            name,
            types_at(snapshot, zone, name),
        ))
        .collect()
}

/// What was removed from `zone`, and what was added. Returns
/// nothing if its borders have moved.
pub fn changes(old: &Snapshot, new: &Snapshot, zone: &Zone) -> Option<[Vec<Listed>; 2]> {
    let glue = glue_names(new, zone);
    let apexes = |snapshot: &Snapshot| -> Vec<Name> {
        snapshot
            .zones()
            .iter()
            .map(|zone| zone.apex().into())
            .collect()
    };
    if apexes(old) != apexes(new) || glue_names(old, zone) != glue {
        return None;
    }
    let mut names = BTreeSet::new();
    for (one, other) in [(old, new), (new, old)] {
        for records in one.iter().filter(|r| other.get(r.name()) != Some(r)) {
            names.insert(records.name().into());
            names.extend(computed_names(records, zone.apex()));
        }
    }
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for name in names {
        let [before, after]: [BTreeSet<Listed>; 2] = [old, new].map(|snapshot| {
            records_of(snapshot, zone, &glue, name.clone())
                .into_iter()
                .collect()
        });
        removed.extend(before.difference(&after).cloned());
        added.extend(after.difference(&before).cloned());
    }
    Some([removed, added])
}

/// The names that a stored name may give rise to.
fn computed_names(records: &Records, apex: NameRef<'_>) -> BTreeSet<Name> {
    let (parent, mut names) = (records.name(), BTreeSet::new());
    let is_inside = parent.is_within(apex);
    let mut add = |name: Option<NameBuf>| names.extend(name.map(|name| Name::from(name.as_ref())));
    match records.derived().map(AsRef::as_ref) {
        Some(Derived::Pods(pods)) if is_inside => {
            for address in pods.verified.iter().flat_map(|addresses| addresses.iter()) {
                add(NameBuf::child(Dashed::new(*address).bytes(), parent));
            }
        }
        Some(Derived::Service(service)) if is_inside => {
            (service.endpoints.targets()).for_each(|target| add(target.name(parent)));
            for port in service.ports.iter().chain(service.endpoints.ports()) {
                let label = port.name.as_ref().map(|name| format!("_{name}"));
                let protocol = NameBuf::child(port.protocol.srv_label(), parent);
                add(label
                    .zip(protocol)
                    .and_then(|(l, p)| NameBuf::child(l.as_bytes(), p.as_ref())));
            }
        }
        Some(Derived::Service(service)) if apex.labels().last() == Some(b"arpa") => {
            names.extend(service.reverse_addresses().map(reverse_name));
        }
        _ => {}
    }
    names
}

/// The zones right below `zone`, which it has to delegate.
fn children<'s>(snapshot: &'s Snapshot, zone: &'s Zone) -> impl Iterator<Item = NameRef<'s>> {
    let parent = |apex: NameRef<'_>| Some(snapshot.zone_of(apex.parent()?)?.apex());
    (snapshot.zones().iter().map(Zone::apex)).filter(move |apex| parent(*apex) == Some(zone.apex()))
}

/// The name servers of those zones.
fn glue_names(snapshot: &Snapshot, zone: &Zone) -> BTreeSet<Name> {
    let servers = children(snapshot, zone).filter_map(|apex| snapshot.get(apex)?.get(Type::NS));
    servers
        .flat_map(|set| set.targets())
        .map(Name::from)
        .collect()
}

fn records_of(snapshot: &Snapshot, zone: &Zone, glue: &BTreeSet<Name>, name: Name) -> Vec<Listed> {
    let name_ref = name.as_ref();
    if !name_ref.is_within(zone.apex()) {
        return Vec::new();
    }
    let mut types = types_at(snapshot, None, &name);
    if snapshot.zone_of(name_ref).map(Zone::apex) != Some(zone.apex()) {
        let is_child = children(snapshot, zone).any(|apex| apex == name_ref);
        types.retain(|t| *t == Type::NS && is_child || t.is_address() && glue.contains(&name));
    }
    collect(snapshot, None, &name, types)
}

/// The types that a name may have, but for its SOA.
fn types_at(snapshot: &Snapshot, zone: Option<&Zone>, name: &Name) -> BTreeSet<Type> {
    let mut types = BTreeSet::from([Type::A, Type::AAAA, Type::SRV, Type::PTR]);
    if let Some(Found::Stored(records)) = find(snapshot, zone, name.as_ref(), Type::ANY) {
        types.extend(records.sets().map(|set| set.rtype));
        types.retain(|rtype| {
            *rtype != Type::SOA && (*rtype == Type::CNAME || !records.has(Type::CNAME))
        });
    }
    types
}

/// With no zone given, no wildcard stands in for the name.
fn collect(
    snapshot: &Snapshot,
    zone: Option<&Zone>,
    name: &Name,
    types: BTreeSet<Type>,
) -> Vec<Listed> {
    let mut collector = Collector(name, Vec::new());
    let mut writer = Writer {
        reply: &mut collector,
        snapshot,
        rotation: 0,
    };
    for rtype in types {
        if let Some(found) = find(snapshot, zone, name.as_ref(), rtype) {
            // A collector is never full.
            let _ = writer.answer(Owner::Question, found, rtype);
        }
    }
    collector.1
}

struct Collector<'n>(&'n Name, Vec<Listed>);

impl Sink for Collector<'_> {
    fn push(
        &mut self,
        section: Section,
        _: Owner<'_>,
        rtype: Type,
        ttl: u32,
        data: &[u8],
    ) -> Result<(), Full> {
        if section != Section::Answer {
            // This ends the search for glue at once.
            return Err(Full);
        }
        let (name, data) = (self.0.clone(), data.to_vec());
        self.1.push(Listed {
            name,
            rtype,
            ttl,
            data,
        });
        Ok(())
    }

    fn drop_additional(&mut self) {}
}
