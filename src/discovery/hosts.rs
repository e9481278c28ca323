//! Reads hosts files: an address, then its names, on each line.
//!
//! A bad line costs only itself, and its names keep the addresses that they had.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::files::Format;
use crate::files::text::{self, FileError};
use crate::record::{Change, ChangeSet, Name, NameError, Origin, Records, RecordsBuilder, address};
use crate::wire::Type;

/// The source of the names in the `--hosts-source` files.
pub struct Hosts {
    ttl: u32,
    /// What each file gave when it was last loaded, sorted by name.
    last_good: BTreeMap<PathBuf, Vec<Records>>,
    changes: ChangeSet,
}

/// Why a line, or one name on it, is skipped.
#[derive(Debug, thiserror::Error)]
enum LineError {
    #[error("{0:?} is not an IP address; write `ADDRESS NAME...`")]
    BadAddress(String),
    #[error("{0} has no name; write `ADDRESS NAME...`")]
    NoName(String),
    #[error("{word:?} is not a host name: {cause}")]
    BadName { word: String, cause: NameError },
}

impl Hosts {
    /// Every record gets `ttl`, since a hosts file has none.
    pub fn new(ttl: u32) -> Self {
        Self {
            ttl,
            last_good: BTreeMap::new(),
            changes: ChangeSet::new(),
        }
    }
}

impl Format for Hosts {
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        let last_good = self.last_good.get(path);
        let mut reader = Reader::new(self.ttl, last_good.map_or(&[], Vec::as_slice));
        let mut skipped = Vec::new();
        text::for_each_line(path, |number, line| {
            for error in reader.read_line(line) {
                skipped.push(FileError::at(path, number, error));
            }
            Ok(())
        })?;

        // A file that now has only bad lines has been replaced by something else.
        let has_only_bad_lines = !reader.has_good_entry && !skipped.is_empty();
        if has_only_bad_lines && last_good.is_some() {
            return Err(skipped.swap_remove(0));
        }

        let records = reader.finish();
        self.last_good.insert(path.to_owned(), records.clone());
        self.changes.push(Change::new(Origin::file(path), records));
        Ok(skipped)
    }

    fn take_changes(&mut self) -> ChangeSet {
        std::mem::take(&mut self.changes)
    }
}

/// Gathers the records of one file, line by line.
struct Reader<'h> {
    ttl: u32,
    /// What the file gave before, sorted by name.
    last_good: &'h [Records],
    names: BTreeMap<Name, RecordsBuilder>,
    /// The addresses that have a PTR record already.
    reversed: BTreeSet<IpAddr>,
    has_good_entry: bool,
}

impl<'h> Reader<'h> {
    fn new(ttl: u32, last_good: &'h [Records]) -> Self {
        Self {
            ttl,
            last_good,
            names: BTreeMap::new(),
            reversed: BTreeSet::new(),
            has_good_entry: false,
        }
    }

    /// Adds what is valid on the line, and returns what is not.
    fn read_line(&mut self, line: &str) -> Vec<LineError> {
        let without_comment = line.split('#').next().unwrap_or_default();
        let mut words = without_comment.split_whitespace().peekable();
        let Some(first) = words.next() else {
            return Vec::new();
        };
        let Some(address) = parse_address(first) else {
            for name in words.filter_map(|word| word.parse::<Name>().ok()) {
                self.keep_last_addresses(&name);
            }
            return vec![LineError::BadAddress(first.to_owned())];
        };
        if words.peek().is_none() {
            return vec![LineError::NoName(first.to_owned())];
        }

        let mut errors = Vec::new();
        for word in words {
            match word.parse() {
                Ok(name) => {
                    self.add(name, address);
                    self.has_good_entry = true;
                }
                Err(cause) => errors.push(LineError::BadName {
                    word: word.to_owned(),
                    cause,
                }),
            }
        }
        errors
    }

    fn keep_last_addresses(&mut self, name: &Name) {
        let last_good = self.last_good;
        let Ok(index) = last_good.binary_search_by(|old| old.name().cmp(&name.as_ref())) else {
            return;
        };
        for set in last_good[index].sets().filter(|set| set.rtype.is_address()) {
            for address in set.iter().filter_map(address::from_data) {
                self.add(name.clone(), address);
            }
        }
    }

    fn add(&mut self, name: Name, address: IpAddr) {
        // As in the C library, an address leads back to its first name alone.
        if !address.is_unspecified() && self.reversed.insert(address) {
            let reverse = self
                .names
                .entry(address::reverse_name(address))
                .or_default();
            reverse.add(Type::PTR, self.ttl, name.bytes());
        }
        let forward = self.names.entry(name).or_default();
        forward.add_address(self.ttl, address);
    }

    /// The records, sorted by name.
    fn finish(self) -> Vec<Records> {
        let names = self.names.into_iter();
        names
            .map(|(name, mut records)| records.build(name.as_ref()))
            .collect()
    }
}

/// An interface, as in `fe80::1%lo0`, means nothing to another machine, and is dropped.
fn parse_address(word: &str) -> Option<IpAddr> {
    word.split('%').next()?.parse().ok()
}
