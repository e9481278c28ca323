//! Reads zone files (RFC 1035, section 5). One fault rejects the whole file,
//! since a line's meaning depends on those before it.

mod data;
mod entries;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use super::files::Format;
use crate::config::ZoneFile;
use crate::files::text::{self, FileError};
use crate::record::{Change, ChangeSet, Name, Origin, Records, RecordsBuilder, Subject};
use crate::wire::Type;
use entries::{Entry, Splitter};

pub struct ZoneFiles {
    files: Vec<ZoneFile>,
    ttl: u32,
    changes: ChangeSet,
}

impl ZoneFiles {
    /// `ttl` is for records whose file gives them none.
    pub fn new(files: Vec<ZoneFile>, ttl: u32) -> Self {
        let changes = ChangeSet::new();
        Self {
            files,
            ttl,
            changes,
        }
    }
}

impl Format for ZoneFiles {
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        // One file may serve several zones, each under its own origin.
        let mut changes = ChangeSet::new();
        for file in self.files.iter().filter(|file| file.path == path) {
            let origin = Origin::new(Subject::File {
                path: path.into(),
                zone: file.origin.clone().map(Into::into),
            });
            changes.push(Change::new(origin, read(file, self.ttl)?));
        }
        self.changes.append(&mut changes);
        Ok(Vec::new())
    }

    fn take_changes(&mut self) -> ChangeSet {
        std::mem::take(&mut self.changes)
    }
}

fn read(file: &ZoneFile, ttl: u32) -> Result<Vec<Records>, FileError> {
    let path = &file.path;
    let mut splitter = Splitter::default();
    let mut reader = Reader {
        origin: file.origin.clone(),
        last_ttl: None,
        default_ttl: None,
        fallback_ttl: ttl,
        owner: None,
        soa: None,
        names: BTreeMap::new(),
    };
    text::for_each_line(path, |number, line| match splitter.feed(number, line) {
        Ok(Some(entry)) => reader
            .add(&entry)
            .map_err(|e| FileError::at(path, entry.line, e)),
        Ok(None) => Ok(()),
        Err(error) => Err(FileError::at(path, number, error)),
    })?;
    if let Some(line) = splitter.unfinished_line() {
        return Err(FileError::at(path, line, "`(` is never closed; add `)`"));
    }
    let apex = reader.soa.map(|(apex, _)| apex);
    let build = |(name, mut node): (Name, Node)| match &apex {
        Some(apex) if !name.as_ref().is_within(apex.as_ref()) => {
            let message = format!("{name} is outside the zone {apex}; check its final dot");
            Err(FileError::at(path, node.line, message))
        }
        _ => Ok(node.records.build(name.as_ref())),
    };
    reader.names.into_iter().map(build).collect()
}

struct Reader {
    origin: Option<Name>,
    /// From `$TTL`.
    default_ttl: Option<u32>,
    last_ttl: Option<u32>,
    fallback_ttl: u32,
    owner: Option<Name>,
    soa: Option<(Name, Vec<u8>)>,
    names: BTreeMap<Name, Node>,
}

struct Node {
    line: usize,
    alias: Option<Vec<u8>>,
    records: RecordsBuilder,
}

impl Reader {
    fn add(&mut self, entry: &Entry) -> Result<(), String> {
        let mut words = entry.words.as_slice();
        if words[0].text.starts_with('$') {
            return self.directive(entry);
        }
        if entry.has_owner && words[0].text.starts_with('#') {
            return Err("`#` does not start a comment in a zone file; use `;`".to_owned());
        }
        if entry.has_owner {
            self.owner = Some(data::parse_name(&words[0].text, self.origin.as_ref())?);
            words = &words[1..];
        }
        let owner = self.owner.clone();
        let owner = owner.ok_or("the first record needs a name; remove the blank before it")?;
        let mut ttl = None;
        let rtype = loop {
            let word = words.split_off_first().map(|word| word.text.as_str());
            let word = word.ok_or("the record has no type; write `NAME [TTL] [IN] TYPE DATA`")?;
            match (
                data::parse_seconds(word),
                word.to_ascii_uppercase().as_str(),
            ) {
                (Some(seconds), _) if ttl.is_none() => ttl = Some(seconds),
                (_, "IN") => {}
                (_, "CH" | "HS") => return Err(format!("class {word} is not served; use IN")),
                _ => break data::parse_type(word)?,
            }
        };
        let data = data::parse(rtype, words, self.origin.as_ref())?;
        if rtype == Type::SOA {
            self.set_soa(&owner, &data)?;
        }
        self.last_ttl = ttl.or(self.last_ttl);
        let ttl = ttl.or(self.default_ttl).or(self.last_ttl);
        let alias = (rtype == Type::CNAME).then(|| data.clone());
        let node = self.names.entry(owner).or_insert_with(|| Node {
            line: entry.line,
            alias: alias.clone(),
            records: RecordsBuilder::default(),
        });
        if node.alias != alias {
            let line = node.line;
            return Err(format!(
                "a CNAME must be the only record of its name; remove this or line {line}"
            ));
        }
        (node.records).add(rtype, ttl.unwrap_or(self.fallback_ttl), &data);
        Ok(())
    }

    fn set_soa(&mut self, owner: &Name, data: &[u8]) -> Result<(), String> {
        let soa = (owner.clone(), data.to_vec());
        // The output of a zone transfer ends with the same SOA again.
        if *self.soa.get_or_insert_with(|| soa.clone()) != soa {
            return Err("a file holds one zone; move this second SOA to its own".to_owned());
        }
        self.origin.get_or_insert(soa.0);
        // Before $TTL existed, the last field of the SOA was the default.
        let minimum = data.last_chunk().copied().map(u32::from_be_bytes);
        self.fallback_ttl = minimum.unwrap_or(self.fallback_ttl);
        Ok(())
    }

    fn directive(&mut self, entry: &Entry) -> Result<(), String> {
        let name = entry.words[0].text.to_ascii_uppercase();
        match (name.as_str(), &entry.words[1..]) {
            ("$ORIGIN", [origin]) => {
                let base = self.origin.take().unwrap_or_else(Name::root);
                self.origin = Some(data::parse_name(&origin.text, Some(&base))?);
            }
            ("$TTL", [ttl]) => {
                let ttl = data::parse_seconds(&ttl.text);
                self.default_ttl = Some(ttl.ok_or("write a time such as `$TTL 300` or `$TTL 1h`")?);
            }
            ("$ORIGIN" | "$TTL", _) => return Err(format!("{name} takes one value")),
            ("$INCLUDE", _) => {
                return Err("$INCLUDE is not supported; give that file as another \
                            --zone-file ORIGIN=FILE"
                    .to_owned());
            }
            _ => return Err(format!("{name:?} is not supported; write the records out")),
        }
        Ok(())
    }
}
