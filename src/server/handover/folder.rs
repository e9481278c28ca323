//! The state folder as a meeting place: the handover socket's file, and the lock on it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Keeps other processes from taking the handover socket. It ends with its process,
/// however that dies.
pub struct Lock {
    _folder: Option<File>,
}

impl Lock {
    /// Waits for the lock. It is on the folder itself, so a full disk can give it too.
    pub fn acquire(folder: &Path) -> Self {
        let lock = || -> io::Result<File> {
            fs::create_dir_all(folder)?;
            let folder = File::open(folder)?;
            folder.lock()?;
            Ok(folder)
        };
        // A folder that cannot be opened holds no socket to compete for.
        Self {
            _folder: lock().ok(),
        }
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
