//! Finds the names that someone may have meant by one that does not exist.

use crate::record::Name;
use crate::snapshot::Snapshot;

/// The stored names that are most like `name`, the likeliest first. This reads every name.
pub fn similar(snapshot: &Snapshot, name: &Name) -> Vec<String> {
    let wanted = name.to_string();
    let first_label = name.as_ref().labels().next();

    let mut candidates = Vec::new();
    for records in snapshot.iter() {
        let known = records.name();
        if records.is_empty() || known == name.as_ref() {
            continue;
        }
        let text = known.to_string();
        let likeness = if text.starts_with(&wanted) {
            Likeness::Completes
        } else if let Some(count) = typos(&text, &wanted) {
            Likeness::Typos(count)
        } else if known.labels().next() == first_label {
            Likeness::SameFirstLabel
        } else {
            continue;
        };
        candidates.push((likeness, text));
    }

    candidates.sort();
    candidates.truncate(MAX_SIMILAR);
    candidates.into_iter().map(|(_, text)| text).collect()
}

/// The likeliest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// The name is the start of it, as `web.shop` is of a Service's full name.
    Completes,
    Typos(usize),
    SameFirstLabel,
}

/// How many keystrokes the two differ by, if that is few.
fn typos(known: &str, wanted: &str) -> Option<usize> {
    // The lengths rule most names out at no cost.
    if known.len().abs_diff(wanted.len()) > MAX_TYPOS {
        return None;
    }
    let count = strsim::osa_distance(known, wanted);
    (count <= MAX_TYPOS).then_some(count)
}

const MAX_TYPOS: usize = 2;
const MAX_SIMILAR: usize = 5;
