//! The names and addresses that one route has for itself. They are in no snapshot, since
//! other routes, followers and zone transfers must not see them.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;

use super::suffixes::Suffixes;
use crate::config::{HostsLine, HostsSettings};
use crate::record::{Name, address};
use crate::wire::{NameBuf, NameRef, Type};

/// A route's `[route.hosts]`. Names must be lowercase.
#[derive(Debug)]
pub struct RouteHosts {
    pub zones: Suffixes,
    pub fallthrough: Suffixes,
    pub passes_other_types: bool,
    pub ttl: u32,
    has_reverse: bool,
    file: Option<PathBuf>,
    from_file: OnceLock<HostsTable>,
    from_lines: HostsTable,
}

#[derive(Debug, Default)]
struct HostsTable {
    addresses: HashMap<Name, Vec<IpAddr>>,
    names: HashMap<IpAddr, Vec<Name>>,
    has_wildcards: bool,
}

impl RouteHosts {
    pub(super) fn new(settings: &HostsSettings) -> Self {
        let mut hosts = Self {
            zones: Suffixes::or_all(&settings.zones),
            fallthrough: Suffixes::of(&settings.fallthrough),
            passes_other_types: settings.fallthrough_other_types,
            ttl: settings.ttl(),
            has_reverse: settings.reverse(),
            file: settings.file.clone().map(|file| file.0),
            from_file: OnceLock::new(),
            from_lines: HostsTable::default(),
        };
        hosts.from_lines = hosts.table(&settings.lines);
        hosts
    }

    /// The file whose lines [`Self::set_file_lines`] is to be given.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Only the first call counts. A changed file needs a new policy.
    pub fn set_file_lines(&self, lines: &[HostsLine]) {
        self.from_file.get_or_init(|| self.table(lines));
    }

    /// The addresses of `name` that are of the type A or AAAA, in the order of their lines.
    pub fn addresses(&self, name: NameRef<'_>, rtype: Type) -> impl Iterator<Item = IpAddr> {
        self.tables()
            .flat_map(move |table| table.addresses(name, rtype))
    }

    /// The names of `address`, in the order of their lines.
    pub fn names(&self, address: IpAddr) -> impl Iterator<Item = &Name> {
        let lists = self
            .tables()
            .filter_map(move |table| table.names.get(&address));
        lists.flatten()
    }

    /// Every name that has an address, with the wildcards.
    #[cfg(feature = "kernel")]
    pub(super) fn all_names(&self) -> impl Iterator<Item = NameRef<'_>> {
        let names = self.tables().flat_map(|table| table.addresses.keys());
        names.map(Name::as_ref)
    }

    fn tables(&self) -> impl Iterator<Item = &HostsTable> {
        self.from_file.get().into_iter().chain([&self.from_lines])
    }

    fn table(&self, lines: &[HostsLine]) -> HostsTable {
        let mut table = HostsTable::default();
        for line in lines {
            for name in line
                .names
                .iter()
                .filter(|name| self.zones.covers(name.as_ref()))
            {
                let addresses = table.addresses.entry(name.clone()).or_default();
                if addresses.contains(&line.address) {
                    continue;
                }
                addresses.push(line.address);

                if name.as_ref().is_wildcard() {
                    table.has_wildcards = true;
                } else if self.has_reverse {
                    table
                        .names
                        .entry(line.address)
                        .or_default()
                        .push(name.clone());
                }
            }
        }
        table
    }
}

impl HostsTable {
    /// A wildcard stands for one label, and counts if the name itself has no such address.
    fn addresses(&self, name: NameRef<'_>, rtype: Type) -> impl Iterator<Item = IpAddr> {
        let is_asked = move |address: &IpAddr| address::record_type(*address) == rtype;
        let of_wildcard = || {
            let parent = name.parent().filter(|_| self.has_wildcards)?;
            self.addresses
                .get(NameBuf::child(b"*", parent)?.as_ref().bytes())
        };

        let own = self.addresses.get(name.bytes());
        let list = own
            .filter(|list| list.iter().any(is_asked))
            .or_else(of_wildcard);
        list.into_iter().flatten().copied().filter(is_asked)
    }
}
