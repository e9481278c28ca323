//! A change set: a version byte, then each change in postcard's form.
//!
//! The shapes here are the format. They are apart from the types in `record`, so
//! that those are free to change.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DecodeError, append, released_text, take};
use crate::record::{
    Change, ChangeRef, ChangeSet, Derived, Endpoint, Endpoints, Name, Naming, Pods, Port, Protocol,
    Rank, Records, RecordsBuilder, Search, Service,
};
use crate::wire::{MAX_LABEL, NameRef, Type};

pub fn encode<'c>(changes: impl IntoIterator<Item = ChangeRef<'c>>) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    for change in changes {
        let Some(id) = released_text::id_of(change.origin) else {
            continue;
        };
        let notes = notes(change);
        let shape = ChangeShape {
            kind: code_of(&KINDS, change.origin.rank()),
            id: &id,
            is_gossiped: change.origin.via.member.is_some(),
            hops: change.origin.via.hops,
            names: name_shapes(change.records, &notes),
        };
        append(&shape, &mut bytes);
    }
    bytes
}

/// The faults that version 1 can carry: one for each name that has no records.
fn notes(change: ChangeRef<'_>) -> BTreeMap<&[u8], String> {
    let mut notes = BTreeMap::new();
    for fault in change.faults {
        if let Some(name) = &fault.name {
            let note = || released_text::note_of(name, fault);
            notes.entry(name.bytes()).or_insert_with(note);
        }
    }
    for records in change.records {
        notes.remove(records.name().bytes());
    }
    notes
}

/// Puts each note in its place among the sorted `records`.
fn name_shapes<'a>(
    records: &'a [Records],
    notes: &'a BTreeMap<&[u8], String>,
) -> Vec<NameShape<'a>> {
    let note_shape = |(name, note): (&'a &[u8], &'a String)| NameShape {
        name,
        sets: Vec::new(),
        derived: Some(DerivedShape::Note(note)),
    };
    let mut notes = notes.iter().map(note_shape).peekable();
    let mut shapes = Vec::with_capacity(records.len());
    for records in records {
        while let Some(note) = notes.next_if(|note| note.name < records.name().bytes()) {
            shapes.push(note);
        }
        shapes.push(NameShape::of(records));
    }
    shapes.extend(notes);
    shapes
}

/// Checks all that the rest of the server takes for granted.
pub fn decode(bytes: &[u8]) -> Result<ChangeSet, DecodeError> {
    let mut rest = match bytes.split_first() {
        Some((&VERSION, rest)) => rest,
        Some((&later, _)) if later > VERSION => return Err(DecodeError::Version(later)),
        _ => return Err(DecodeError::Damaged),
    };
    let (mut changes, mut shared) = (ChangeSet::new(), Shared::default());
    while !rest.is_empty() {
        let change = take::<ChangeShape<'_>>(&mut rest)?.check(&mut shared);
        changes.push(change.ok_or(DecodeError::Damaged)?);
    }
    Ok(changes)
}

#[derive(Serialize, Deserialize)]
struct ChangeShape<'a> {
    kind: u8,
    id: &'a str,
    is_gossiped: bool,
    hops: u8,
    names: Vec<NameShape<'a>>,
}

#[derive(Serialize, Deserialize)]
struct NameShape<'a> {
    name: &'a [u8],
    /// The type, the TTL, and each record's data.
    sets: Vec<(u16, u32, Vec<&'a [u8]>)>,
    derived: Option<DerivedShape<'a>>,
}

#[derive(Serialize, Deserialize)]
enum DerivedShape<'a> {
    Service {
        ttl: u32,
        has_reverse: bool,
        cluster_ips: Vec<IpAddr>,
        #[serde(borrow)]
        ports: PortsShape<'a>,
        /// Runs of endpoints that have the same ports.
        endpoints: Vec<(PortsShape<'a>, Vec<EndpointShape<'a>>)>,
    },
    Pods {
        ttl: u32,
        is_indexed: bool,
        verified: Option<Vec<IpAddr>>,
        /// The clients, and the Services.
        search: Option<(Vec<IpAddr>, Vec<&'a str>)>,
    },
    Note(&'a str),
}

/// The number, the protocol and the name of each.
type PortsShape<'a> = Vec<(u16, u8, &'a str)>;
/// The label, whether that is a hostname, and the address.
type EndpointShape<'a> = (&'a [u8], bool, IpAddr);

/// The last values seen. Neighbours often repeat them, and then share one copy.
#[derive(Default)]
struct Shared {
    ports: [Arc<[Port]>; 2],
    endpoints: Arc<Endpoints>,
}

impl ChangeShape<'_> {
    fn check(self, shared: &mut Shared) -> Option<Change> {
        let mut seen: Vec<&[u8]> = self.names.iter().map(|shape| shape.name).collect();
        seen.sort_unstable();
        if seen.array_windows().any(|[a, b]| a == b) {
            return None;
        }

        let rank = *KINDS.get(usize::from(self.kind))?;
        let origin = released_text::origin_of(rank, self.id, self.is_gossiped, self.hops);
        let mut change = Change::new(origin, Vec::with_capacity(self.names.len()));
        for shape in self.names {
            if let Some(DerivedShape::Note(note)) = shape.derived {
                let name = Name::from(check_name(shape.name)?);
                change.faults.push(released_text::fault_of(name, note));
            } else {
                change.records.push(shape.check(shared)?);
            }
        }
        change.faults.sort_by(|a, b| a.name.cmp(&b.name));
        Some(change)
    }
}

fn check_name(bytes: &[u8]) -> Option<NameRef<'_>> {
    let is_lowercase = !bytes.iter().any(u8::is_ascii_uppercase);
    NameRef::read(bytes).filter(|name| name.bytes() == bytes && is_lowercase)
}

impl<'a> NameShape<'a> {
    fn of(records: &'a Records) -> Self {
        let sets = (records.sets()).map(|set| (set.rtype.0, set.ttl, set.iter().collect()));
        Self {
            name: records.name().bytes(),
            sets: sets.collect(),
            derived: records.derived().map(|derived| DerivedShape::of(derived)),
        }
    }

    fn check(self, shared: &mut Shared) -> Option<Records> {
        let mut records = RecordsBuilder::default();
        for (rtype, ttl, all_data) in self.sets {
            for data in all_data {
                is_valid(Type(rtype), data).then(|| records.add(Type(rtype), ttl, data))?;
            }
        }
        if let Some(derived) = self.derived {
            records.derive(derived.check(shared)?);
        }
        Some(records.build(check_name(self.name)?))
    }
}

impl<'a> DerivedShape<'a> {
    fn of(derived: &'a Derived) -> Self {
        match derived {
            Derived::Service(service) => {
                let all: Vec<Endpoint<'_>> = service.endpoints.iter().collect();
                let shape = |e: &Endpoint<'a>| (e.label, e.naming == Naming::Hostname, e.address);
                let runs = all.chunk_by(|a, b| a.ports == b.ports);
                let runs =
                    runs.map(|run| (ports_shape(run[0].ports), run.iter().map(shape).collect()));
                Self::Service {
                    ttl: service.ttl,
                    has_reverse: service.has_reverse,
                    cluster_ips: service.cluster_ips.to_vec(),
                    ports: ports_shape(&service.ports),
                    endpoints: runs.collect(),
                }
            }
            Derived::Pods(pods) => Self::Pods {
                ttl: pods.ttl,
                is_indexed: pods.is_indexed,
                verified: pods.verified.as_deref().map(<[IpAddr]>::to_vec),
                search: pods.search.as_ref().map(|search| {
                    let services = search.services.iter().map(AsRef::as_ref);
                    (search.clients.to_vec(), services.collect())
                }),
            },
        }
    }

    fn check(self, shared: &mut Shared) -> Option<Derived> {
        match self {
            Self::Note(_) => None,
            Self::Service {
                ttl,
                has_reverse,
                cluster_ips,
                ports,
                endpoints,
            } => Some(Derived::Service(Service {
                ttl,
                has_reverse,
                cluster_ips: cluster_ips.into(),
                ports: check_ports(&ports, &mut shared.ports[0])?,
                endpoints: check_endpoints(&endpoints, shared)?,
            })),
            Self::Pods {
                ttl,
                is_indexed,
                verified,
                search,
            } => Some(Derived::Pods(Pods {
                ttl,
                is_indexed,
                verified: verified.map(|addresses| sorted(addresses).into()),
                search: search.map(|(clients, services)| {
                    Arc::new(Search {
                        clients: sorted(clients).into(),
                        services: sorted(services).into_iter().map(Into::into).collect(),
                    })
                }),
            })),
        }
    }
}

fn ports_shape<'a>(ports: &'a [Port]) -> PortsShape<'a> {
    let shape = |port: &'a Port| {
        let name = port.name.as_ref().map_or("", |name| name.as_str());
        (port.number, code_of(&PROTOCOLS, port.protocol), name)
    };
    ports.iter().map(shape).collect()
}

fn check_ports(shape: &PortsShape<'_>, last: &mut Arc<[Port]>) -> Option<Arc<[Port]>> {
    let port = |&(number, protocol, name): &(u16, u8, &str)| {
        Some(Port {
            number,
            protocol: *PROTOCOLS.get(usize::from(protocol))?,
            name: (!name.is_empty()).then(|| name.parse()).transpose().ok()?,
        })
    };
    if *shape != ports_shape(last) {
        *last = sorted(shape.iter().map(port).collect::<Option<_>>()?).into();
    }
    Some(Arc::clone(last))
}

fn check_endpoints(
    runs: &[(PortsShape<'_>, Vec<EndpointShape<'_>>)],
    shared: &mut Shared,
) -> Option<Arc<Endpoints>> {
    let lists = runs
        .iter()
        .map(|(ports, _)| check_ports(ports, &mut shared.ports[1]));
    let lists: Vec<Arc<[Port]>> = lists.collect::<Option<_>>()?;
    let mut all = Vec::with_capacity(runs.iter().map(|run| run.1.len()).sum());
    for ((_, members), ports) in runs.iter().zip(&lists) {
        for &(label, is_hostname, address) in members {
            if label.len() > MAX_LABEL || label.iter().any(u8::is_ascii_uppercase) {
                return None;
            }
            let naming = if is_hostname {
                Naming::Hostname
            } else {
                Naming::Generated
            };
            all.push(Endpoint {
                label,
                naming,
                address,
                ports,
            });
        }
    }
    let endpoints = Endpoints::new(all);
    if endpoints != *shared.endpoints {
        shared.endpoints = Arc::new(endpoints);
    }
    Some(Arc::clone(&shared.endpoints))
}

fn is_valid(rtype: Type, data: &[u8]) -> bool {
    let is_stored = !matches!(rtype, Type::OPT | Type(128..=255));
    is_stored && data.len() <= u16::MAX.into() && rtype.is_layout_of(data)
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items
}

fn code_of<T: PartialEq>(table: &[T], item: T) -> u8 {
    table
        .iter()
        .position(|known| *known == item)
        .map_or(u8::MAX, |index| index as u8)
}

const VERSION: u8 = 1;
/// Places are codes, so add only at the end.
const KINDS: [Rank; 7] = [
    Rank::File,
    Rank::Service,
    Rank::Namespace,
    Rank::Zone,
    Rank::Label,
    Rank::Annotation,
    Rank::Mdns,
];
const PROTOCOLS: [Protocol; 3] = [Protocol::Tcp, Protocol::Udp, Protocol::Sctp];
