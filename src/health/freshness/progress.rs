//! How far through the API server's history a server has come.

use std::collections::BTreeMap;

/// A [`Mark`] for each watched resource. Unlike clocks, servers can compare these.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress(BTreeMap<String, Mark>);

/// Two resource versions that say how far the watch of one resource has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// The version of the newest object or deletion.
    pub newest: u64,
    /// Nothing up to this version is missing. A list reaches past its newest object.
    pub reached: u64,
}

impl Progress {
    /// Each resource, with its mark.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Mark)> {
        self.0
            .iter()
            .map(|(resource, mark)| (resource.as_str(), *mark))
    }

    /// Whether a server that has come this far has seen every change that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        other
            .iter()
            .all(|(resource, theirs)| self.is_at_least(resource, theirs.newest))
    }

    /// Whether this has come as far as `other`, counting stretches without changes too.
    pub fn has_reached(&self, other: &Self) -> bool {
        other
            .iter()
            .all(|(resource, theirs)| self.is_at_least(resource, theirs.reached))
    }

    pub(super) fn set(&mut self, resource: &str, mark: Mark) {
        self.0.insert(resource.to_owned(), mark);
    }

    /// A server cannot be behind on a resource that it does not watch.
    fn is_at_least(&self, resource: &str, version: u64) -> bool {
        let own = self.0.get(resource);
        own.is_none_or(|own| own.reached >= version)
    }
}

impl FromIterator<(String, Mark)> for Progress {
    fn from_iter<I: IntoIterator<Item = (String, Mark)>>(marks: I) -> Self {
        Self(marks.into_iter().collect())
    }
}
