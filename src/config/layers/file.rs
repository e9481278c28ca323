//! Reads settings from a TOML file, keeping the line of each value.

use std::path::Path;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::declare::{Layer, Repeat, Setting};
use crate::config::error::SettingsError;
use crate::config::given::{
    Given, GivenContent, Location, Problem, ReadError, TableEntry, match_keys,
};
use crate::files::text::{self, FileError};

/// The values in the file at `path`.
pub fn read(path: &Path, settings: &[Setting]) -> Result<Layer, SettingsError> {
    Ok(from_entries(parse(path)?, settings)?)
}

/// The values in the top-level table of a config file.
pub fn from_entries(entries: Vec<TableEntry>, settings: &[Setting]) -> Result<Layer, ReadError> {
    let settings: Vec<&Setting> = settings.iter().filter(|s| s.is_file_key()).collect();
    let names: Vec<&str> = settings.iter().map(|s| s.name.as_str()).collect();
    let positions = match_keys(&entries, &names)?;

    let mut layer = Layer::default();
    for (entry, position) in entries.into_iter().zip(positions) {
        let setting = settings[position];

        let needs_an_item = setting.is_list() && setting.key.default.is_some();
        if needs_an_item && entry.value.items().is_empty() {
            let problem = Problem::EmptyList(setting.name.clone());
            return Err(ReadError::at(&entry.location, problem));
        }

        let value = match setting.key.repeat {
            Repeat::CommaSeparated => split_at_commas(entry.value),
            _ => entry.value,
        };
        layer.insert(setting, value)?;
    }
    Ok(layer)
}

/// Makes `"a,b"` two items, as it is in a flag.
fn split_at_commas(value: Given) -> Given {
    let mut items = Vec::new();
    for item in value.items() {
        match &item.content {
            GivenContent::Text(text) => {
                let text = text.to_string_lossy();
                let part = |part| Given::text(part, item.location.clone());
                items.extend(text.split(',').map(part));
            }
            _ => items.push(item.clone()),
        }
    }
    Given {
        content: GivenContent::List(items),
        location: value.location,
    }
}

fn parse(path: &Path) -> Result<Vec<TableEntry>, FileError> {
    let text = text::read(path, text::MAX_CONFIG_MIB)?;
    let file = TomlFile {
        path: path.into(),
        line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
    };

    match DeTable::parse(&text) {
        Ok(table) => Ok(file.entries(table.get_ref())),
        Err(error) => {
            let offset = error.span().map_or(0, |span| span.start);
            let message = format!("not valid TOML: {}", error.message());
            Err(FileError::at(path, file.line(offset), message))
        }
    }
}

/// Turns what the TOML parser found into values that know their file and line.
struct TomlFile {
    path: Arc<Path>,
    /// The offset of each newline.
    line_ends: Vec<usize>,
}

impl TomlFile {
    /// In the order of the file, so that the first fault is the one reported.
    fn entries(&self, table: &DeTable<'_>) -> Vec<TableEntry> {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        pairs
            .into_iter()
            .map(|(key, value)| TableEntry {
                key: key.get_ref().to_string(),
                location: self.location(key.span().start),
                value: self.value(value),
            })
            .collect()
    }

    fn value(&self, value: &Spanned<DeValue<'_>>) -> Given {
        let content = match value.get_ref() {
            DeValue::String(text) => GivenContent::Text(text.as_ref().into()),
            DeValue::Boolean(switch) => GivenContent::Text(switch.to_string().into()),
            DeValue::Integer(number) => {
                match i64::from_str_radix(number.as_str(), number.radix()) {
                    Ok(number) => GivenContent::Text(number.to_string().into()),
                    Err(_) => GivenContent::Unsupported("integer beyond 64 bits"),
                }
            }
            DeValue::Array(items) => {
                GivenContent::List(items.iter().map(|i| self.value(i)).collect())
            }
            DeValue::Table(table) => GivenContent::Table(self.entries(table)),
            other => GivenContent::Unsupported(other.type_str()),
        };
        Given {
            content,
            location: self.location(value.span().start),
        }
    }

    fn location(&self, offset: usize) -> Location {
        Location::File {
            path: Arc::clone(&self.path),
            line: self.line(offset),
        }
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }
}
