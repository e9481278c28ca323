//! Scheduling and waking the threads that wait in `recvmmsg`.

use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::{mem, ptr};

/// Makes the system call that `thread` waits in fail with `EINTR`. Shutting its socket
/// down would wake it too, but the process that takes over may share that socket.
pub fn interrupt(thread: &JoinHandle<()>) {
    extern "C" fn do_nothing(_: libc::c_int) {}

    // SAFETY: a sigaction holds integers and a nullable pointer, so zero is valid.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    // The flags stay empty: with SA_RESTART, the kernel would resume the wait.
    action.sa_sigaction = do_nothing as *const () as usize;
    // SAFETY: `action` outlives the call, and its handler is safe at any moment,
    // since it does nothing.
    unsafe { libc::sigaction(libc::SIGURG, &raw const action, ptr::null_mut()) };

    // SAFETY: the borrowed handle shows that the thread has been neither joined nor
    // detached, so its id is valid even if it has ended.
    unsafe { libc::pthread_kill(thread.as_pthread_t() as _, libc::SIGURG) };
}

/// Asks the scheduler to run this thread in short time slices. It then displaces a
/// thread that is in a long slice, such as one that lists the cluster, without getting
/// a greater share of the CPU. Linux before 6.12 ignores the request.
pub fn prefer_quick_turns() {
    const SHORTEST_SLICE_NS: u64 = 100_000;
    const THIS_THREAD: libc::pid_t = 0;
    const NO_FLAGS: libc::c_uint = 0;

    // SAFETY: a sched_attr holds only integers, so zero is valid.
    let mut attributes: libc::sched_attr = unsafe { mem::zeroed() };
    let size = size_of_val(&attributes) as libc::c_uint;
    let out = &raw mut attributes;
    // SAFETY: the kernel writes at most `size` bytes to `out`, which has that many.
    let status =
        unsafe { libc::syscall(libc::SYS_sched_getattr, THIS_THREAD, out, size, NO_FLAGS) };
    if status != 0 {
        return;
    }

    attributes.sched_runtime = SHORTEST_SLICE_NS;
    let changed = &raw const attributes;
    // SAFETY: the kernel reads as many bytes as the struct's own `size` field says,
    // and the call above set that to no more than the struct has.
    unsafe { libc::syscall(libc::SYS_sched_setattr, THIS_THREAD, changed, NO_FLAGS) };
}
