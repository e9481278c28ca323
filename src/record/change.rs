//! How a source reports what it knows.

use super::client::Client;
use super::fault::Fault;
use super::origin::Origin;
use super::records::Records;

/// Says that an origin now has these records, faults and clients, and no others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub origin: Origin,
    /// One entry for each name, in any order.
    pub records: Vec<Records>,
    pub faults: Vec<Fault>,
    /// Entries for the table of clients. A pod has one. A namespace has those of all its
    /// pods if it came in version 1 of the formats.
    pub clients: Vec<Client>,
}

/// Changes that become visible together. Of two for one origin, the later counts.
pub type ChangeSet = Vec<Change>;

/// A [`Change`] whose parts belong to someone else.
#[derive(Clone, Copy)]
pub struct ChangeRef<'a> {
    pub origin: &'a Origin,
    pub records: &'a [Records],
    pub faults: &'a [Fault],
    pub clients: &'a [Client],
}

impl Change {
    /// A change with no faults and no clients.
    pub fn new(origin: Origin, records: Vec<Records>) -> Self {
        Self {
            origin,
            records,
            faults: Vec::new(),
            clients: Vec::new(),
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
            clients: &self.clients,
        }
    }
}

impl ChangeRef<'_> {
    /// A copy that owns its parts.
    pub fn to_change(self) -> Change {
        Change {
            origin: self.origin.clone(),
            records: self.records.to_vec(),
            faults: self.faults.to_vec(),
            clients: self.clients.to_vec(),
        }
    }
}
