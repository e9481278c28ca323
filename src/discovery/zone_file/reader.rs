//! Turns the entries of one zone file into records.
//!
//! An entry may leave out its name and its TTL, and its names may be relative. The
//! reader carries what is needed to fill those in from one entry to the next.

use std::collections::BTreeMap;
use std::path::Path;

use super::data;
use super::entries::{Entry, Splitter, Word};
use super::error::ZoneFileError;
use crate::files::text::{self, FileError};
use crate::record::{Name, Records, RecordsBuilder};
use crate::wire::Type;

/// Reads the file at `path`. `origin` completes relative names until the file names
/// another, and `fallback_ttl` is for records to which the file gives no TTL.
pub fn read(
    path: &Path,
    origin: Option<Name>,
    fallback_ttl: u32,
) -> Result<Vec<Records>, FileError> {
    let mut splitter = Splitter::default();
    let mut reader = Reader {
        origin,
        fallback_ttl,
        ..Reader::default()
    };
    text::for_each_line(path, |number, line| {
        let entry = splitter.feed(number, line);
        if let Some(entry) = entry.map_err(|error| FileError::at(path, number, error))? {
            let outcome = reader.handle_entry(&entry);
            outcome.map_err(|error| FileError::at(path, entry.line, error))?;
        }
        Ok(())
    })?;

    if let Some(line) = splitter.unfinished_line() {
        return Err(FileError::at(
            path,
            line,
            ZoneFileError::UnclosedParenthesis,
        ));
    }
    reader.finish(path)
}

#[derive(Default)]
struct Reader {
    /// What completes a relative name.
    origin: Option<Name>,
    /// The name of the last record.
    owner: Option<Name>,
    /// The TTL from `$TTL`.
    default_ttl: Option<u32>,
    /// The last TTL that a record stated.
    last_ttl: Option<u32>,
    fallback_ttl: u32,
    soa: Option<Soa>,
    names: BTreeMap<Name, Node>,
}

#[derive(PartialEq, Eq)]
struct Soa {
    apex: Name,
    data: Vec<u8>,
}

/// The records of one name.
struct Node {
    /// Where the first of them stands.
    line: usize,
    /// The target, if the first is a CNAME.
    cname: Option<Vec<u8>>,
    records: RecordsBuilder,
}

/// What stands between a record's name and its data.
struct TtlAndType {
    ttl: Option<u32>,
    rtype: Type,
}

impl Reader {
    fn handle_entry(&mut self, entry: &Entry) -> Result<(), ZoneFileError> {
        let Some((first, rest)) = entry.words.split_first() else {
            return Ok(());
        };
        if first.text.starts_with('$') {
            return self.handle_directive(&first.text, rest);
        }
        if !entry.has_owner {
            return self.handle_record(entry.line, &entry.words);
        }
        if first.text.starts_with('#') {
            return Err(ZoneFileError::HashComment);
        }
        self.owner = Some(data::parse_name(&first.text, self.origin.as_ref())?);
        self.handle_record(entry.line, rest)
    }

    fn handle_directive(&mut self, directive: &str, values: &[Word]) -> Result<(), ZoneFileError> {
        let directive = directive.to_ascii_uppercase();
        match (directive.as_str(), values) {
            ("$ORIGIN", [origin]) => {
                let base = self.origin.take().unwrap_or_else(Name::root);
                self.origin = Some(data::parse_name(&origin.text, Some(&base))?);
                Ok(())
            }
            ("$TTL", [ttl]) => {
                let ttl = data::parse_seconds(&ttl.text).ok_or(ZoneFileError::BadDefaultTtl)?;
                self.default_ttl = Some(ttl);
                Ok(())
            }
            ("$ORIGIN" | "$TTL", _) => Err(ZoneFileError::DirectiveValues(directive)),
            ("$INCLUDE", _) => Err(ZoneFileError::Include),
            _ => Err(ZoneFileError::UnknownDirective(directive)),
        }
    }

    /// Adds a record to the present owner. `words` are those after the name.
    fn handle_record(&mut self, line: usize, mut words: &[Word]) -> Result<(), ZoneFileError> {
        let owner = self.owner.clone().ok_or(ZoneFileError::NoOwner)?;
        let TtlAndType { ttl, rtype } = take_ttl_and_type(&mut words)?;
        let data = data::parse(rtype, words, self.origin.as_ref())?;
        if rtype == Type::SOA {
            self.set_soa(&owner, &data)?;
        }
        let ttl = self.choose_ttl(ttl);

        let cname = (rtype == Type::CNAME).then(|| data.clone());
        let node = self.names.entry(owner).or_insert_with(|| Node {
            line,
            cname: cname.clone(),
            records: RecordsBuilder::default(),
        });
        // Either all of a name's records are one and the same CNAME, or none is a CNAME.
        if node.cname != cname {
            return Err(ZoneFileError::CnameNotAlone {
                other_line: node.line,
            });
        }
        node.records.add(rtype, ttl, &data);
        Ok(())
    }

    fn choose_ttl(&mut self, stated: Option<u32>) -> u32 {
        if let Some(ttl) = stated {
            self.last_ttl = stated;
            return ttl;
        }
        self.default_ttl
            .or(self.last_ttl)
            .unwrap_or(self.fallback_ttl)
    }

    fn set_soa(&mut self, owner: &Name, data: &[u8]) -> Result<(), ZoneFileError> {
        let soa = Soa {
            apex: owner.clone(),
            data: data.to_vec(),
        };
        // The output of a zone transfer ends with the same SOA again.
        if self.soa.as_ref().is_some_and(|first| *first != soa) {
            return Err(ZoneFileError::SecondSoa);
        }
        self.soa = Some(soa);
        self.origin.get_or_insert_with(|| owner.clone());

        // Before $TTL existed, the last field of the SOA was the default.
        if let Some(minimum) = data.last_chunk() {
            self.fallback_ttl = u32::from_be_bytes(*minimum);
        }
        Ok(())
    }

    /// The SOA may stand anywhere, so only now can the names be checked against it.
    fn finish(self, path: &Path) -> Result<Vec<Records>, FileError> {
        let mut records = Vec::with_capacity(self.names.len());
        for (name, mut node) in self.names {
            if let Some(Soa { apex, .. }) = &self.soa
                && !name.as_ref().is_within(apex.as_ref())
            {
                let apex = apex.clone();
                let error = ZoneFileError::OutsideZone { name, apex };
                return Err(FileError::at(path, node.line, error));
            }
            records.push(node.records.build(name.as_ref()));
        }
        Ok(records)
    }
}

/// Takes words up to and including the type. A TTL and a class may come first, in any order.
fn take_ttl_and_type(words: &mut &[Word]) -> Result<TtlAndType, ZoneFileError> {
    let mut ttl = None;
    while let Some(word) = words.split_off_first() {
        if ttl.is_none()
            && let Some(seconds) = data::parse_seconds(&word.text)
        {
            ttl = Some(seconds);
            continue;
        }
        match word.text.to_ascii_uppercase().as_str() {
            "IN" => {}
            "CH" | "HS" => return Err(ZoneFileError::UnservedClass(word.text.clone())),
            _ => {
                let rtype = data::parse_type(&word.text)?;
                return Ok(TtlAndType { ttl, rtype });
            }
        }
    }
    Err(ZoneFileError::NoType)
}
