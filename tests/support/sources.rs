//! Finds and reads the project's own files.

use std::fs;
use std::path::{Path, PathBuf};

/// The full path of a file or folder, given from the root of the project.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The text of a file, given from the root of the project.
pub fn read_project_file(relative: &str) -> String {
    fs::read_to_string(project_path(relative)).unwrap()
}

/// The files with this extension in `folder` and in the folders below it, sorted.
pub fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            files.push(path);
        }
    }
    files.sort();
    files
}
