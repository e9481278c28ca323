//! The way in: from the path of a Corefile to the settings that match it.

use std::path::Path;

use super::error::CorefileError;
use super::expand::read_server_blocks;
use super::imported::Imported;
use super::remark::NotCarried;
use super::server_block;
use crate::files::text::FileError;

/// Fails only if the file cannot be read as a Corefile. What does not carry over is in the result.
pub fn import(path: &Path) -> Result<Imported, FileError> {
    let blocks = read_server_blocks(path)?;
    let Some(first) = blocks.first() else {
        return Err(FileError::new(path, CorefileError::NoServerBlock));
    };
    if first.name() == "apiVersion:" {
        return Err(FileError::new(path, CorefileError::ConfigMap));
    }

    let mut imported = Imported::default();
    for block in &blocks {
        server_block::import(&mut imported, block);
    }

    if let Err(error) = imported.to_settings() {
        imported.refuse(first, NotCarried::NeedsEdit(Box::new(error)));
    }
    Ok(imported)
}
