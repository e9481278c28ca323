//! The lines of a hosts file: which of a snapshot's names they can hold, and their text.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::record::{NAME_SERVER, Name, Naming, Records};
use crate::snapshot::Snapshot;
use crate::wire::{NameBuf, NameRef};

/// Host names, each with its addresses. Every name is safe to write in a hosts file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entries(BTreeMap<Name, BTreeSet<IpAddr>>);

/// One address of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    name: Name,
    address: IpAddr,
}

impl Entries {
    /// Walks the whole snapshot, and takes the stored names that `is_chosen` accepts.
    pub fn chosen(snapshot: &Snapshot, is_chosen: impl Fn(NameRef<'_>) -> bool) -> Self {
        snapshot
            .iter()
            .filter(|records| is_chosen(records.name()))
            .flat_map(|records| entries_of(snapshot, records))
            .collect()
    }

    /// Reads lines as [`Self::render`] writes them, and skips whatever is not valid.
    pub fn parse(lines: &str) -> Self {
        let mut entries = Vec::new();
        for line in lines.lines() {
            let without_comment = line.split('#').next().unwrap_or_default();
            let mut words = without_comment.split_whitespace();
            let Some(Ok(address)) = words.next().map(str::parse) else {
                continue;
            };
            let names = words.filter_map(|word| word.parse::<Name>().ok());
            entries.extend(names.filter_map(|name| Entry::new(name, address)));
        }
        entries.into_iter().collect()
    }

    /// The names that have any address.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    /// Adds the names of `other` that are not among `excepted`.
    pub fn inherit(&mut self, other: &Self, excepted: &BTreeSet<Name>) {
        for (name, addresses) in &other.0 {
            if !excepted.contains(name) {
                self.0.insert(name.clone(), addresses.clone());
            }
        }
    }

    /// The text for a file that the C library reads. See [`Self::render_within`].
    pub fn render(&self) -> String {
        // musl reads 512 bytes of a line.
        self.render_within(500)
    }

    /// One line for each address, sorted as text, with no newline at the end. Names that
    /// would take a line past `line_len` go on another line with the same address.
    pub fn render_within(&self, line_len: usize) -> String {
        let mut names_by_address: BTreeMap<IpAddr, BTreeSet<String>> = BTreeMap::new();
        for (name, addresses) in &self.0 {
            for address in addresses {
                let names = names_by_address.entry(*address).or_default();
                names.extend(name.host_text());
            }
        }

        let mut lines = BTreeSet::new();
        for (address, names) in names_by_address {
            let mut names = names.into_iter().peekable();
            while let Some(first) = names.next() {
                let mut line = format!("{address}\t{first}");
                while let Some(name) = names.next_if(|name| line.len() + name.len() < line_len) {
                    line.extend([" ", &name]);
                }
                lines.insert(line);
            }
        }
        Vec::from_iter(lines).join("\n")
    }
}

impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut by_name: BTreeMap<Name, BTreeSet<IpAddr>> = BTreeMap::new();
        for Entry { name, address } in entries {
            by_name.entry(name).or_default().insert(address);
        }
        Self(by_name)
    }
}

impl Entry {
    /// Nothing for a wildcard, or for the odd bytes that a zone file can put in a name.
    fn new(name: Name, address: IpAddr) -> Option<Self> {
        let is_safe = name.host_text().is_some();
        is_safe.then_some(Self { name, address })
    }
}

/// What one stored name gives: the addresses that it has or that its CNAMEs lead to, and
/// for a Service the endpoints that have host names.
pub fn entries_of(snapshot: &Snapshot, records: &Records) -> Vec<Entry> {
    let name = records.name();
    let mut entries = Vec::new();

    // `ns.dns.<zone>` differs from server to server, so a copy of it would mislead.
    let zone = zone_of_name_server(name);
    let is_own_name_server = zone.is_some_and(|apex| snapshot.zone_at(apex).is_some());
    if !is_own_name_server {
        let addresses = snapshot.addresses_of(name);
        entries.extend(addresses.filter_map(|address| Entry::new(name.into(), address)));
    }

    if let Some(service) = records.service() {
        for endpoint in service.endpoints.iter() {
            if endpoint.naming == Naming::Hostname
                && let Some(host) = NameBuf::child(endpoint.label, name)
            {
                entries.extend(Entry::new(host.as_ref().into(), endpoint.address));
            }
        }
    }
    entries
}

/// The `<zone>` of a name of the form `ns.dns.<zone>`, whether or not that is a zone.
pub fn zone_of_name_server(name: NameRef<'_>) -> Option<NameRef<'_>> {
    let first_labels = name.labels().take(NAME_SERVER.len());
    if !first_labels.eq(NAME_SERVER.map(str::as_bytes)) {
        return None;
    }
    name.suffixes().nth(NAME_SERVER.len())
}
