//! Memory that Rust code borrows while pointers to it wait in a `msghdr`.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

/// A boxed slice whose raw pointers stay valid until it is dropped.
///
/// A pointer that is made from a `&mut` dies at the next borrow of the same memory,
/// and `Box` and `Vec` do not promise otherwise for theirs. This type holds its
/// allocation as one raw pointer. Every reference is a reborrow of that pointer, and
/// so cannot invalidate it or its copies, and neither can a move of this value.
///
/// Whoever uses such a copy must see to it that no reference is alive at that time.
pub(super) struct PointedTo<T>(NonNull<[T]>);

impl<T> PointedTo<T> {
    pub fn new(items: Vec<T>) -> Self {
        Self(NonNull::from(Box::leak(items.into_boxed_slice())))
    }

    /// A pointer to the `count` items from `start`.
    ///
    /// # Panics
    /// If they are not all within the slice.
    #[inline]
    pub fn pointer(&self, start: usize, count: usize) -> *mut T {
        let len = self.0.len();
        assert!(start <= len && count <= len - start);
        self.0.as_ptr().cast::<T>().wrapping_add(start)
    }
}

impl<T> Deref for PointedTo<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: this value owns the initialized slice, and the borrow of `self`
        // keeps `deref_mut` and `drop` away for as long as the reference lives.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for PointedTo<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: this value owns the initialized slice, and the exclusive borrow of
        // `self` rules out any other reference to it.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for PointedTo<T> {
    fn drop(&mut self) {
        // SAFETY: `new` leaked this box, and nothing else frees it.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
