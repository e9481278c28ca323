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

/// Makes the system call that `thread` waits in return. Shutting its socket down
/// would do that too, but a successor may have the same socket.
pub fn interrupt(thread: &std::thread::JoinHandle<()>) {
    use std::os::unix::thread::JoinHandleExt;
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: a zeroed sigaction is valid, and has no SA_RESTART. The handler does
    // nothing. The thread has not been joined, so its id is still valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = ignore as *const () as usize;
        libc::sigaction(libc::SIGURG, &raw const action, std::ptr::null_mut());
        libc::pthread_kill(thread.as_pthread_t() as _, libc::SIGURG);
    }
}

/// Asks for short turns on the CPU. This thread then displaces one that is in a long
/// turn, such as a relist, with no greater share. Linux before 6.12 ignores it.
pub fn prefer_quick_turns() {
    const SHORTEST_TURN_NS: u64 = 100_000;
    // SAFETY: a zeroed sched_attr is valid, and both calls get its true size.
    unsafe {
        let mut own: libc::sched_attr = std::mem::zeroed();
        let size = size_of_val(&own) as libc::c_uint;
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut own, size, 0) == 0 {
            own.sched_runtime = SHORTEST_TURN_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const own, 0);
        }
    }
}
