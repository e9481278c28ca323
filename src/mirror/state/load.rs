//! Finds the saved names that a starting server may use.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::folder::{CURRENT_FILE, ROLLBACK_FILE};
use crate::encoding::state::SavedState;
use crate::encoding::{DecodeError, versioned};

/// The contents of a state file, and how long ago they were last known to be right.
pub struct LoadedState {
    pub state: SavedState,
    pub age: Duration,
}

/// Why a state file is set aside.
#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Undecodable(#[from] DecodeError),
    #[error("it is from another cluster, or another cluster domain")]
    Foreign,
}

/// Reads the newest state file in `folder` that can be used, and sets aside any newer
/// one. `identities` are those that count as this cluster.
pub fn load(folder: &Path, identities: &[u64]) -> Option<LoadedState> {
    // The sort is stable, so the current file wins a tie.
    let mut paths = [CURRENT_FILE, ROLLBACK_FILE].map(|name| folder.join(name));
    paths.sort_by_cached_key(|path| Reverse(modified(path)));

    for path in paths {
        match read(&path, identities) {
            Ok(loaded) => return Some(loaded),
            Err(Unusable::Unreadable(error)) if error.kind() == ErrorKind::NotFound => {}
            Err(reason) => set_aside(&path, &reason),
        }
    }
    None
}

fn read(path: &Path, identities: &[u64]) -> Result<LoadedState, Unusable> {
    let state = versioned::read_state(&fs::read(path)?)?;
    if !identities.contains(&state.header.identity) {
        return Err(Unusable::Foreign);
    }
    Ok(LoadedState {
        state,
        age: age(path),
    })
}

/// A date in the future shows that the clock has been set back, but not by how much. The
/// names may then be of any age, and must not pass for fresh.
fn age(path: &Path) -> Duration {
    if let Some(age) = modified(path).and_then(|time| time.elapsed().ok()) {
        return age;
    }
    let shown = path.display();
    tracing::warn!("{shown} is dated in the future, so its age is not known; check the clock");
    UNKNOWN_AGE
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

/// The next write would replace the file, and someone may want to look at it.
fn set_aside(path: &Path, reason: &Unusable) {
    let aside = path.with_extension("set-aside");
    let shown = path.display();
    match fs::rename(path, &aside) {
        Ok(()) => tracing::warn!("{shown} is set aside as {}: {reason}", aside.display()),
        Err(error) => tracing::warn!("{shown} is not used: {reason}; it cannot be moved: {error}"),
    }
}

/// What an age that is not known counts as. It is enough to set off an alert.
const UNKNOWN_AGE: Duration = Duration::from_hours(1);
