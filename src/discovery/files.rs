//! Joins a source that reads files to the registry.

use std::path::Path;
use std::time::Instant;

use crate::record::ChangeSet;
use crate::registry::Publisher;
use crate::reload::Reloadable;
use crate::text::FileError;

/// A kind of file that gives names. See [`Reloadable`] for the first three methods.
pub trait Format: Send {
    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError>;

    fn forget(&mut self, _path: &Path) {}

    /// What the loads since the last call have changed.
    fn take_changes(&mut self) -> ChangeSet;
}

pub struct Published(pub Box<dyn Format>, pub Publisher);

impl Reloadable for Published {
    fn extensions(&self) -> &'static [&'static str] {
        self.0.extensions()
    }

    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        self.0.load(path)
    }

    fn forget(&mut self, path: &Path) {
        self.0.forget(path);
    }

    fn commit(&mut self, started: Instant) {
        self.1.publish(self.0.take_changes(), started);
    }
}
