//! Finds the known key that each key of a table means.

use super::error::{Problem, ReadError};
use super::value::TableEntry;

/// For each entry, the position of its key in `known`.
///
/// A key may be written with capitals, and with underscores for dashes. One that is unknown, or
/// given twice, is an error.
pub fn match_keys(entries: &[TableEntry], known: &[&str]) -> Result<Vec<usize>, ReadError> {
    let mut positions = Vec::new();
    for entry in entries {
        let key = entry.key.to_ascii_lowercase().replace('_', "-");

        let Some(position) = known.iter().position(|known| *known == key) else {
            let problem = Problem::UnknownKey {
                key: entry.key.clone(),
                nearest: nearest(&key, known).to_owned(),
            };
            return Err(ReadError::at(&entry.location, problem));
        };
        if positions.contains(&position) {
            return Err(ReadError::at(&entry.location, Problem::SetTwice(key)));
        }
        positions.push(position);
    }
    Ok(positions)
}

fn nearest<'k>(key: &str, known: &[&'k str]) -> &'k str {
    let similarity = |other: &str| strsim::jaro_winkler(other, key);
    known
        .iter()
        .copied()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
        .unwrap_or_default()
}
