//! Limits, memory and files of this process.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use rustix::process::{Resource, getrlimit, setrlimit};

/// Raises the limit on open files as far as allowed, and returns it.
pub fn raise_open_file_limit() -> u64 {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The time since 1970.
pub fn unix_time() -> std::time::Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Hands the memory that this thread has freed back to the kernel. The
/// allocator would wait for its next allocations, which an idle server lacks.
pub fn release_free_memory() {
    // SAFETY: mi_collect takes no pointer and is thread-safe.
    unsafe { libmimalloc_sys::mi_collect(true) }
}

/// Differs whenever a file was written, replaced or had its mode changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    identity: (u64, u64),
    len: u64,
    /// Unlike the modification time, this cannot be set back.
    changed: (i64, i64),
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> Self {
        Self {
            identity: (metadata.dev(), metadata.ino()),
            len: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}
