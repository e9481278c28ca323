//! Changes a file that others read, and may write, at any moment.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

use super::Markers;
use crate::sys::{self, FileVersion};

/// Gives the block the lines that `choose` makes of its present ones; with none,
/// the file stays as it is. Returns whether it was written, or the fault and its fix.
pub fn set_block(
    path: &Path,
    markers: &Markers,
    choose: impl Fn(&str) -> Option<String>,
) -> Result<bool, String> {
    let edit = |old: &[u8]| {
        let parts = markers.split(old);
        let lines = choose(&parts.content)?;
        Some(markers.join(parts, &lines)).filter(|new| new != old)
    };
    let overtaken = |outcome: &io::Result<bool>| matches!(outcome, Err(error) if error.kind() == ErrorKind::Interrupted);
    let mut attempts = (1..=ATTEMPTS).map(|number| attempt(path, edit, number < ATTEMPTS));
    let outcome = attempts.find(|outcome| !overtaken(outcome));
    let outcome = outcome.ok_or("another program keeps writing it; nothing was changed")?;
    outcome.map_err(explain_write_error)
}

/// A failure to write, with its fix.
pub fn explain_write_error(error: io::Error) -> String {
    let fix = match error.kind() {
        ErrorKind::PermissionDenied => "let the user that runs rollcall write it",
        ErrorKind::ReadOnlyFilesystem => "mount it writable",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space",
        _ => "check the path",
    };
    format!("{error}; {fix}")
}

fn attempt(
    path: &Path,
    edit: impl Fn(&[u8]) -> Option<Vec<u8>>,
    heeds_lock: bool,
) -> io::Result<bool> {
    // A link must stay a link.
    let path = match path.canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return edit(&[]).map_or(Ok(false), |new| create(path, &new).map(|()| true));
        }
        path => path?,
    };
    if !path.is_file() {
        return Err(io::Error::other("it is no regular file"));
    }
    let mut file = File::open(&path)?;
    // Keeps out other rollcalls. For anyone else there is the check of the version.
    // Any reader can take the lock, so it is not heeded for long.
    if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) && heeds_lock {
        std::thread::sleep(std::time::Duration::from_millis(50));
        return Err(ErrorKind::Interrupted.into());
    }
    let version = FileVersion::from(&file.metadata()?);
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let Some(new) = edit(&old) else {
        return Ok(false);
    };
    let check_unchanged = || match FileVersion::from(&fs::metadata(&path)?) == version {
        true => Ok(()),
        false => Err(io::Error::from(ErrorKind::Interrupted)),
    };
    // A rename would get past a file that was made read-only on purpose.
    let writable = File::options().write(true).open(&path)?;
    // These fail for a bind mount, a read-only folder, or another's file.
    if let Ok(twin) = twin_of(&file, &path, &new) {
        check_unchanged()?;
        if twin.persist(&path).is_ok() {
            return carry_over_appended(file, &path).map(|()| true);
        }
    }
    check_unchanged()?;
    overwrite(&writable, &old, &new).map(|()| true)
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    if path.is_symlink() {
        return Err(io::Error::other("it is a link to nothing"));
    }
    let twin = temporary_beside(path, content)?;
    twin.as_file()
        .set_permissions(fs::Permissions::from_mode(0o644))?;
    match twin.persist_noclobber(path) {
        Err(clash) if clash.error.kind() == ErrorKind::AlreadyExists => {
            Err(ErrorKind::Interrupted.into())
        }
        outcome => outcome.map(drop).map_err(io::Error::from),
    }
}

/// A new file that differs from `original` only in its content.
fn twin_of(original: &File, path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let metadata = original.metadata()?;
    if metadata.nlink() > 1 {
        return Err(io::Error::other(
            "a rename would part it from its other names",
        ));
    }
    let twin = temporary_beside(path, content)?;
    fchown(twin.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    twin.as_file().set_permissions(metadata.permissions())?;
    sys::copy_attributes(original, twin.as_file())?;
    Ok(twin)
}

fn temporary_beside(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(Path::new("/"));
    // The library's errors name the random file, and so would never repeat.
    let file = tempfile::Builder::new()
        .prefix(".rollcall")
        .tempfile_in(folder);
    let file = file.map_err(|error| error.kind())?;
    file.as_file().write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Someone may have appended to the old file between the last check and the rename.
fn carry_over_appended(mut old: File, path: &Path) -> io::Result<()> {
    if old.metadata()?.len() > old.stream_position()? {
        io::copy(&mut old, &mut File::options().append(true).open(path)?)?;
    }
    Ok(())
}

/// The file is never empty or cut short: it is filled with newlines to its
/// greatest length first, which is also where a full disk shows.
fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let (old_len, mut padded) = (old.len() as u64, new.to_vec());
    padded.resize(new.len().max(old.len()), b'\n');
    if let Err(error) = file.write_all_at(&vec![b'\n'; padded.len() - old.len()], old_len) {
        file.set_len(old_len)?;
        return Err(error);
    }
    let same = old.iter().zip(&padded).take_while(|(a, b)| a == b).count();
    if let Err(error) = file.write_all_at(&padded[same..], same as u64) {
        // A file system that copies on write can fill up here too.
        let _ = file
            .write_all_at(&old[same..], same as u64)
            .and_then(|()| file.set_len(old_len));
        return Err(error);
    }
    // Blank lines do no harm, and cutting off what someone has just appended would.
    if file.metadata()?.len() == padded.len() as u64 {
        file.set_len(new.len() as u64)?;
    }
    file.sync_data()
}

const ATTEMPTS: usize = 5;
