//! Changes a file that others read, and may write, at any moment.
//!
//! Where it can, it renames a new file into place, so that a reader sees the old content
//! or the new. Where it cannot, as with a pod's `/etc/hosts`, it writes in place.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::block::Markers;
use crate::sys::{self, FileVersion};

/// Why a file could not be written. The text includes the fix.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{error}; {fix}", error = .0, fix = fix_for(.0))]
    Io(#[from] io::Error),
    #[error("it is no regular file; check the path")]
    NotAFile,
    #[error("it is a link to nothing; check the path")]
    DanglingLink,
    #[error("another program keeps writing it; nothing was changed")]
    Contended,
}

/// Gives the block in the file the lines that `choose` makes of its present ones. If
/// `choose` gives none, the file stays as it is. Returns whether it was written.
pub fn set_block(
    path: &Path,
    markers: &Markers,
    choose: impl Fn(&str) -> Option<String>,
) -> Result<bool, WriteError> {
    let edit = |old: &[u8]| {
        let parts = markers.split(old);
        let lines = choose(&parts.content)?;
        Some(markers.join(parts, &lines)).filter(|new| new != old)
    };
    for _ in 1..ATTEMPTS {
        match try_edit(path, edit, IfLocked::Yield) {
            Err(WriteError::Contended) => {}
            outcome => return outcome,
        }
    }
    // Any reader can take the lock, so it must not stop the write for good.
    try_edit(path, edit, IfLocked::Proceed)
}

/// What to do when another process holds the file's advisory lock.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfLocked {
    Yield,
    Proceed,
}

/// Reads the file, and writes what `edit` makes of it unless someone else got there first.
fn try_edit(
    path: &Path,
    edit: impl Fn(&[u8]) -> Option<Vec<u8>>,
    if_locked: IfLocked,
) -> Result<bool, WriteError> {
    // A symbolic link must stay one, so it is its target that is replaced.
    let path = match path.canonicalize() {
        Ok(target) => target,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let Some(content) = edit(&[]) else {
                return Ok(false);
            };
            create(path, &content)?;
            return Ok(true);
        }
        Err(error) => return Err(error.into()),
    };
    if !path.is_file() {
        return Err(WriteError::NotAFile);
    }

    // The lock keeps out other rollcalls. For anyone else there is the check of the version.
    let mut file = File::open(&path)?;
    let is_locked = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    if is_locked && if_locked == IfLocked::Yield {
        std::thread::sleep(LOCK_PAUSE);
        return Err(WriteError::Contended);
    }

    let version = FileVersion::from(&file.metadata()?);
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let Some(new) = edit(&old) else {
        return Ok(false);
    };

    // This comes first, since a rename would get past a file made read-only on purpose.
    let writable = File::options().write(true).open(&path)?;

    // These steps fail for a bind mount, a read-only folder, or another user's file.
    if let Ok(replacement) = replacement_for(&file, &path, &new) {
        check_unchanged(&path, version)?;
        if replacement.persist(&path).is_ok() {
            carry_over_appended(file, &path)?;
            return Ok(true);
        }
    }
    check_unchanged(&path, version)?;
    overwrite(&writable, &old, &new)?;
    Ok(true)
}

fn check_unchanged(path: &Path, version: FileVersion) -> Result<(), WriteError> {
    if FileVersion::from(&fs::metadata(path)?) != version {
        return Err(WriteError::Contended);
    }
    Ok(())
}

fn create(path: &Path, content: &[u8]) -> Result<(), WriteError> {
    if path.is_symlink() {
        return Err(WriteError::DanglingLink);
    }
    let draft = temporary_beside(path, content)?;
    let readable_by_all = fs::Permissions::from_mode(0o644);
    draft.as_file().set_permissions(readable_by_all)?;
    match draft.persist_noclobber(path) {
        Ok(_) => Ok(()),
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => {
            Err(WriteError::Contended)
        }
        Err(failed) => Err(failed.error.into()),
    }
}

/// A new file that differs from `original` only in its content.
fn replacement_for(original: &File, path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let metadata = original.metadata()?;
    // A rename would part the file from its other names.
    if metadata.nlink() > 1 {
        return Err(ErrorKind::TooManyLinks.into());
    }

    let replacement = temporary_beside(path, content)?;
    let file = replacement.as_file();
    fchown(file, Some(metadata.uid()), Some(metadata.gid()))?;
    file.set_permissions(metadata.permissions())?;
    sys::copy_attributes(original, file)?;
    Ok(replacement)
}

fn temporary_beside(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(Path::new("/"));
    // The library's error names the random file, so each would be logged as a new one.
    let temporary = tempfile::Builder::new()
        .prefix(".rollcall")
        .tempfile_in(folder)
        .map_err(|error| error.kind())?;
    temporary.as_file().write_all(content)?;
    temporary.as_file().sync_all()?;
    Ok(temporary)
}

/// Someone may have appended to the old file between the last check and the rename.
fn carry_over_appended(mut old: File, path: &Path) -> io::Result<()> {
    if old.metadata()?.len() > old.stream_position()? {
        let mut new = File::options().append(true).open(path)?;
        io::copy(&mut old, &mut new)?;
    }
    Ok(())
}

/// Changes the content from `old` to `new` in place. A reader never finds the file empty
/// or cut short, and a failure leaves it as it was.
fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let old_len = old.len() as u64;
    let mut padded = new.to_vec();
    padded.resize(new.len().max(old.len()), b'\n');

    // Grow the file with blank lines first, so that a full disk shows before any harm is done.
    let growth = vec![b'\n'; padded.len() - old.len()];
    if let Err(error) = file.write_all_at(&growth, old_len) {
        file.set_len(old_len)?;
        return Err(error);
    }

    let same_len = old.iter().zip(&padded).take_while(|(a, b)| a == b).count();
    if let Err(error) = file.write_all_at(&padded[same_len..], same_len as u64) {
        // A file system that copies on write can fill up here too.
        if file.write_all_at(&old[same_len..], same_len as u64).is_ok() {
            let _ = file.set_len(old_len);
        }
        return Err(error);
    }

    // Blank lines do no harm, and cutting off what someone has just appended would.
    let has_been_appended_to = file.metadata()?.len() != padded.len() as u64;
    if !has_been_appended_to {
        file.set_len(new.len() as u64)?;
    }
    file.sync_data()
}

fn fix_for(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::PermissionDenied => "let the user that runs rollcall write it",
        ErrorKind::ReadOnlyFilesystem => "mount it writable",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space",
        _ => "check the path",
    }
}

const ATTEMPTS: usize = 5;
/// How long another holder of the lock is given to finish, at each attempt.
const LOCK_PAUSE: Duration = Duration::from_millis(50);

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::super::block::MarkerPair;
    use super::*;

    #[test]
    fn what_another_program_writes_meanwhile_is_kept() {
        let markers = Markers {
            own: MarkerPair {
                begin: "#B",
                end: "#E",
            },
            inherited: None,
            tagged_block_runs_on: false,
        };
        let file = NamedTempFile::new().unwrap();
        let is_first_attempt = Cell::new(true);

        let outcome = set_block(file.path(), &markers, |_| {
            if is_first_attempt.replace(false) {
                fs::write(&file, "theirs\n").unwrap();
            }
            Some("new".to_owned())
        });
        assert!(outcome.unwrap());
        assert_eq!(fs::read_to_string(&file).unwrap(), "theirs\n#B\nnew\n#E\n");
    }
}
