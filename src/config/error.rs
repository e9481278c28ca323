//! Why settings could not be loaded.

use std::path::Path;

use super::conflict::Conflict;
use super::given::ReadError;
use crate::files::text::FileError;

/// A fault in the flags, the variables or the config file.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// The config file cannot be read, or is not TOML.
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Flags(#[from] clap::Error),
    #[error(transparent)]
    Value(#[from] ReadError),
    #[error(transparent)]
    Conflict(#[from] Conflict),
}

impl SettingsError {
    /// The error as a fault of the config file at `path`, which is what a reload reports.
    pub fn into_file_error(self, path: &Path) -> FileError {
        let whole_file = FileError::new(path, &self);
        match self {
            Self::File(error) => error,
            Self::Value(error) => error.as_file_error().unwrap_or(whole_file),
            Self::Flags(_) | Self::Conflict(_) => whole_file,
        }
    }
}
