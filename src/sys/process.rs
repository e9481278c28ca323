//! Limits, memory and surroundings of this process.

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

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
