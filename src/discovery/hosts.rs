//! Reads hosts files: an address, then its names, on each line.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::files::Format;
use crate::files::text::{self, FileError};
use crate::record::{Change, ChangeSet, Name, Origin, Records, RecordsBuilder, address};
use crate::wire::Type;

pub struct Hosts {
    ttl: u32,
    /// Sorted by name, for the names of a line that goes bad.
    last_good: BTreeMap<PathBuf, Vec<Records>>,
    changes: ChangeSet,
}

impl Hosts {
    pub fn new(ttl: u32) -> Self {
        Self {
            ttl,
            last_good: BTreeMap::new(),
            changes: ChangeSet::new(),
        }
    }

    fn last_addresses(&self, path: &Path, name: &Name) -> Vec<IpAddr> {
        let all = self.last_good.get(path).map_or(&[][..], Vec::as_slice);
        let index = all.binary_search_by(|records| records.name().cmp(&name.as_ref()));
        let sets = index.into_iter().flat_map(|index| all[index].sets());
        let data = sets.filter(|s| s.rtype.is_address()).flat_map(|s| s.iter());
        data.filter_map(address::from_data).collect()
    }

    fn records(&self, entries: Vec<(IpAddr, Name)>) -> Vec<Records> {
        let mut names: BTreeMap<Name, RecordsBuilder> = BTreeMap::new();
        let mut reversed = BTreeSet::new();
        for (ip, name) in entries {
            // As in the C library, an address leads back to its first name alone.
            if !ip.is_unspecified() && reversed.insert(ip) {
                let reverse = names.entry(address::reverse_name(ip)).or_default();
                reverse.add(Type::PTR, self.ttl, name.bytes());
            }
            names.entry(name).or_default().add_address(self.ttl, ip);
        }
        let build = |(name, mut records): (Name, RecordsBuilder)| records.build(name.as_ref());
        names.into_iter().map(build).collect()
    }
}

impl Format for Hosts {
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        let (mut entries, mut faults) = (Vec::new(), Vec::new());
        let mut has_good_entry = false;
        text::for_each_line(path, |number, line| {
            let mut fault = |message: String| faults.push(FileError::at(path, number, message));
            let content = line.split('#').next().unwrap_or_default();
            let mut words = content.split_whitespace().peekable();
            let Some(first) = words.next() else {
                return Ok(());
            };
            // An interface, as in fe80::1%lo0, means nothing to another machine.
            let address = first.split('%').next().and_then(|ip| ip.parse().ok());
            if address.is_none() {
                fault(format!(
                    "{first:?} is not an IP address; write `ADDRESS NAME...`"
                ));
            } else if words.peek().is_none() {
                fault(format!("{first} has no name; write `ADDRESS NAME...`"));
            }
            for word in words {
                match (word.parse::<Name>(), address) {
                    (Ok(name), Some(address)) => {
                        entries.push((address, name));
                        has_good_entry = true;
                    }
                    (Ok(name), None) => {
                        let kept = self.last_addresses(path, &name).into_iter();
                        entries.extend(kept.map(|address| (address, name.clone())));
                    }
                    (Err(error), Some(_)) => fault(format!("{word:?} is not a host name: {error}")),
                    (Err(_), None) => {}
                }
            }
            Ok(())
        })?;
        // Whatever has replaced the file is no hosts file.
        if !has_good_entry && !faults.is_empty() && self.last_good.contains_key(path) {
            return Err(faults.swap_remove(0));
        }
        let records = self.records(entries);
        self.last_good.insert(path.to_owned(), records.clone());
        self.changes.push(Change::new(Origin::file(path), records));
        Ok(faults)
    }

    fn take_changes(&mut self) -> ChangeSet {
        std::mem::take(&mut self.changes)
    }
}
