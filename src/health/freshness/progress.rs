//! How far through the API server's history a server has come. The feed and the
//! state file hold these shapes, so they can never change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Resource versions, by resource. Unlike clocks, servers can compare these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress(pub(super) BTreeMap<String, Mark>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// That of the newest object or deletion.
    pub newest: u64,
    /// Nothing up to this is missing. A list reaches past its newest object.
    pub reached: u64,
}

impl Progress {
    /// Whether a server that has come this far has seen all that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        self.is_at_least(other, |mark| mark.newest)
    }

    pub fn has_reached(&self, other: &Self) -> bool {
        self.is_at_least(other, |mark| mark.reached)
    }

    fn is_at_least(&self, other: &Self, bar: fn(&Mark) -> u64) -> bool {
        (other.0.iter()).all(|(resource, theirs)| {
            self.0
                .get(resource)
                .is_none_or(|own| own.reached >= bar(theirs))
        })
    }
}
