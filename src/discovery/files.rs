//! Joins a source that reads files to the registry.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::hosts::Hosts;
use super::kubernetes::{Index, Manifests};
use super::zone_file::ZoneFiles;
use crate::config::Config;
use crate::files::reload::Reloadable;
use crate::files::text::FileError;
use crate::record::{ChangeSet, Source};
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

/// The files of one source.
pub struct NameFiles {
    pub source: Source,
    pub paths: Vec<PathBuf>,
    pub format: Box<dyn Format>,
}

impl NameFiles {
    /// Each kind of which the config names any.
    pub fn all(config: &Config, index: Index) -> impl Iterator<Item = Self> + use<> {
        let zone_paths = config
            .zone_file
            .iter()
            .map(|file| file.path.clone())
            .collect();
        let all: [(_, Vec<_>, Box<dyn Format>); _] = [
            (
                Source::ZoneFiles,
                zone_paths,
                Box::new(ZoneFiles::new(config.zone_file.clone(), config.ttl)),
            ),
            (
                Source::HostsFiles,
                config.hosts_source.clone(),
                Box::new(Hosts::new(config.ttl)),
            ),
            (
                Source::Manifests,
                config.manifests.clone(),
                Box::new(Manifests::new(index)),
            ),
        ];
        let all = all.map(|(source, paths, format)| Self {
            source,
            paths,
            format,
        });
        all.into_iter().filter(|files| !files.paths.is_empty())
    }
}
