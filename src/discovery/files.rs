//! Joins a source that reads files to the registry.

use std::path::Path;
use std::time::Instant;

use crate::files::reload::Reloadable;
use crate::files::text::FileError;
use crate::record::ChangeSet;
use crate::registry::Publisher;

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

/// A format whose changes go to the registry after each round of loads.
pub struct Published {
    format: Box<dyn Format>,
    publisher: Publisher,
}

impl Published {
    /// Joins `format` to the source that `publisher` speaks for.
    pub fn new(format: Box<dyn Format>, publisher: Publisher) -> Self {
        Self { format, publisher }
    }
}

impl Reloadable for Published {
    fn extensions(&self) -> &'static [&'static str] {
        self.format.extensions()
    }

    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        self.format.load(path)
    }

    fn forget(&mut self, path: &Path) {
        self.format.forget(path);
    }

    fn commit(&mut self, started: Instant) {
        self.publisher.publish(self.format.take_changes(), started);
    }
}
