//! How a source reports what it knows.

use super::fault::Fault;
use super::origin::Origin;
use super::records::Records;

/// Says that an origin now has these records and these faults, and no others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub origin: Origin,
    /// One entry for each name, in any order.
    pub records: Vec<Records>,
    pub faults: Vec<Fault>,
}

/// Changes that become visible together. Of two for one origin, the later counts.
pub type ChangeSet = Vec<Change>;

/// A [`Change`] whose parts belong to someone else.
#[derive(Clone, Copy)]
pub struct ChangeRef<'a> {
    pub origin: &'a Origin,
    pub records: &'a [Records],
    pub faults: &'a [Fault],
}

impl Change {
    /// A change with no faults.
    pub fn new(origin: Origin, records: Vec<Records>) -> Self {
        Self {
            origin,
            records,
            faults: Vec::new(),
        }
    }

    /// Says that `origin` is gone, and with it all that it had.
    pub fn withdrawal(origin: Origin) -> Self {
        Self::new(origin, Vec::new())
    }

    /// The form that the encoders take.
    pub fn borrowed(&self) -> ChangeRef<'_> {
        ChangeRef {
            origin: &self.origin,
            records: &self.records,
            faults: &self.faults,
        }
    }
}
