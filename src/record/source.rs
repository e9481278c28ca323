//! The name of a source.

use std::fmt;

/// A part of the server that reports origins, such as the zone files or gossip.
///
/// The name appears in metrics, `status` and the state file, so a released one
/// never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Source(&'static str);

impl Source {
    /// The source of this name.
    pub const fn named(name: &'static str) -> Self {
        Self(name)
    }

    /// The name by which users know the source.
    pub const fn name(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
