//! The state folder as a meeting place: the handover socket's file, and the lock on it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The handover lock, which keeps other processes from taking the handover socket. It
/// ends with its process, however that dies.
///
/// It has a file of its own, because every release locks the folder itself while it
/// writes a state file. A newcomer holds this lock while it waits for just such a write.
pub struct Lock {
    _file: Option<File>,
}

impl Lock {
    /// Waits for the lock.
    pub fn acquire(folder: &Path) -> Self {
        let lock = || -> io::Result<File> {
            fs::create_dir_all(folder)?;
            // The file stays empty, and is never removed: a process that had it open would
            // then lock another file than the next one does.
            let file = File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(folder.join(LOCK_FILE))?;
            file.lock()?;
            Ok(file)
        };
        // A folder that cannot hold an empty file cannot hold a socket to compete for.
        Self { _file: lock().ok() }
    }
}

/// Tells the socket file of one process from that of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SocketId {
    inode: u64,
    /// The number of a deleted inode is used again, so the time counts too.
    modified: Option<std::time::SystemTime>,
}

impl SocketId {
    /// Of the socket file that is in `folder` now.
    pub fn current(folder: &Path) -> Option<Self> {
        let metadata = fs::metadata(socket_path(folder)).ok()?;
        Some(Self {
            inode: metadata.ino(),
            modified: metadata.modified().ok(),
        })
    }
}

/// Whether some server has run with this folder. It may have ended since.
pub fn has_been_used(folder: &Path) -> bool {
    SocketId::current(folder).is_some()
}

pub fn socket_path(folder: &Path) -> PathBuf {
    folder.join("handover")
}

const LOCK_FILE: &str = "handover.lock";

#[cfg(test)]
mod tests {
    use super::*;

    fn can_lock(path: &Path) -> bool {
        File::open(path).unwrap().try_lock().is_ok()
    }

    #[test]
    fn the_lock_keeps_out_other_newcomers_but_not_the_writer_of_the_state() {
        let folder = tempfile::tempdir().unwrap();

        let _lock = Lock::acquire(folder.path());

        assert!(!can_lock(&folder.path().join(LOCK_FILE)));
        assert!(can_lock(folder.path()));
    }
}
