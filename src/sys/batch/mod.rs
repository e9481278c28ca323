//! Receives and sends datagrams in batches, with buffers allocated once.

mod inbox;
mod outbox;
mod route;

use std::mem;

pub use inbox::Inbox;
pub use outbox::Outbox;
use route::RawRoute;
pub use route::Route;

/// Headers, and the memory that they point to. The vectors never grow, so the
/// pointers stay valid when this moves.
struct Slots {
    headers: Vec<libc::mmsghdr>,
    vectors: Vec<libc::iovec>,
    routes: Vec<RawRoute>,
    data: Vec<u8>,
    size: usize,
}

impl Slots {
    fn new(capacity: usize, size: usize) -> Self {
        // SAFETY: both are C structs of integers and pointers; zero is valid.
        let (header, vector) = unsafe { mem::zeroed() };
        Self {
            headers: vec![header; capacity],
            vectors: vec![vector; capacity],
            routes: vec![RawRoute::zeroed(); capacity],
            data: vec![0; capacity * size],
            size,
        }
    }

    /// Points header `index` at `len` bytes of data from `start`, and at its route.
    #[inline]
    fn describe(&mut self, index: usize, start: usize, len: usize, lengths: (usize, usize)) {
        let vector = &mut self.vectors[index];
        vector.iov_base = self.data[start..start + len].as_mut_ptr().cast();
        vector.iov_len = len;
        let route = &mut self.routes[index];
        let header = &mut self.headers[index].msg_hdr;
        header.msg_iov = vector;
        header.msg_iovlen = 1;
        header.msg_name = (&raw mut route.address).cast();
        header.msg_namelen = lengths.0 as _;
        header.msg_control = (&raw mut route.control).cast();
        header.msg_controllen = lengths.1 as _;
    }
}
