//! Makes each zone file an origin of names.

use std::path::Path;

use super::reader;
use crate::config::ZoneFile;
use crate::discovery::files::Format;
use crate::files::text::FileError;
use crate::record::{Change, ChangeSet, Origin, Subject};

/// The source of the names in the `--zone-file` files.
pub struct ZoneFiles {
    files: Vec<ZoneFile>,
    ttl: u32,
    changes: ChangeSet,
}

impl ZoneFiles {
    /// `ttl` is for records whose file gives them none.
    pub fn new(files: Vec<ZoneFile>, ttl: u32) -> Self {
        Self {
            files,
            ttl,
            changes: ChangeSet::new(),
        }
    }
}

impl Format for ZoneFiles {
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        // One file may serve several zones. They change together, or not at all.
        let mut changes = ChangeSet::new();
        for file in self.files.iter().filter(|file| file.path == path) {
            let records = reader::read(path, file.origin.clone(), self.ttl)?;
            let origin = Origin::new(Subject::File {
                path: path.into(),
                zone: file.origin.clone().map(Into::into),
            });
            changes.push(Change::new(origin, records));
        }
        self.changes.append(&mut changes);
        Ok(Vec::new())
    }

    fn take_changes(&mut self) -> ChangeSet {
        std::mem::take(&mut self.changes)
    }
}
