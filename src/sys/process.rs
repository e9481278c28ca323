//! The limits, memory and surroundings of this process.

use std::time::{Duration, UNIX_EPOCH};

use rustix::process::{Resource, getrlimit, setrlimit};

/// Raises the limit on open files as far as allowed, and returns it.
pub fn raise_open_file_limit() -> u64 {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);

    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The time since 1970.
pub fn unix_time() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Hands the memory that this thread has freed back to the kernel. Left alone, the
/// allocator does that during later allocations, and an idle server makes none.
pub fn release_free_memory() {
    // SAFETY: mi_collect takes no pointer, frees only what is already unused, and may
    // be called from any thread.
    unsafe { libmimalloc_sys::mi_collect(true) }
}

/// The name of this machine, or of this pod.
pub fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().into_owned()
}
