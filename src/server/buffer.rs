//! A buffer for one reply on each thread, so that connections need none of their own.

use std::cell::RefCell;

use crate::wire::MAX_MESSAGE;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; MAX_MESSAGE]);
}

/// Lends `write` this thread's buffer, which has room for the largest reply.
///
/// # Panics
/// If `write` calls this function again.
pub(super) fn with_buffer<T>(write: impl FnOnce(&mut [u8]) -> T) -> T {
    BUFFER.with_borrow_mut(|buffer| write(buffer))
}
