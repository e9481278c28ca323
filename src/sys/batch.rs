//! Receives and sends datagrams in batches, with buffers allocated once.

use std::mem::{self, size_of};
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::{io, ptr};

use super::route::{Control, RawAddress, RawRoute, Route};

/// The datagrams of one `recvmmsg`.
pub struct Inbox {
    slots: Slots,
    filled: usize,
}

impl Inbox {
    /// Holds `capacity` datagrams. Bytes past `datagram_size` are lost.
    pub fn new(capacity: usize, datagram_size: usize) -> Self {
        let mut inbox = Self {
            slots: Slots::new(capacity, datagram_size),
            filled: capacity,
        };
        inbox.reset();
        inbox
    }

    /// Waits for one datagram, and takes all others that are already queued.
    pub fn receive(&mut self, socket: &UdpSocket) -> io::Result<usize> {
        self.reset();
        let headers = &mut self.slots.headers;
        // SAFETY: each header points into buffers that `slots` owns, with their
        // true lengths, and nothing else borrows them during the call.
        let received = unsafe {
            libc::recvmmsg(
                socket.as_raw_fd(),
                headers.as_mut_ptr(),
                headers.len() as _,
                libc::MSG_WAITFORONE as _,
                ptr::null_mut(),
            )
        };
        self.filled = usize::try_from(received).map_err(|_| io::Error::last_os_error())?;
        Ok(self.filled)
    }

    pub fn datagrams(&self) -> impl Iterator<Item = (&[u8], Route)> {
        let slots = &self.slots;
        let headers = slots.headers[..self.filled].iter();
        (headers
            .zip(&slots.routes)
            .zip(slots.data.chunks(slots.size)))
        .map(|((header, route), data)| {
            let control_len: usize = header.msg_hdr.msg_controllen as _;
            (&data[..header.msg_len as usize], route.read(control_len))
        })
    }

    /// The kernel overwrites the lengths in the headers that it fills.
    fn reset(&mut self) {
        let size = self.slots.size;
        for index in 0..mem::take(&mut self.filled) {
            let lengths = (size_of::<RawAddress>(), size_of::<Control>());
            self.slots.describe(index, index * size, size, lengths);
        }
    }
}

/// Datagrams waiting for one `sendmmsg`.
pub struct Outbox {
    slots: Slots,
    filled: usize,
    /// Datagrams lie end to end, so that a batch touches few cache lines.
    used: usize,
}

impl Outbox {
    pub fn new(capacity: usize, datagram_size: usize) -> Self {
        Self {
            slots: Slots::new(capacity, datagram_size),
            filled: 0,
            used: 0,
        }
    }

    /// The buffer for the next datagram.
    ///
    /// # Panics
    /// May panic if the outbox is full.
    pub fn buffer(&mut self) -> &mut [u8] {
        &mut self.slots.data[self.used..self.used + self.slots.size]
    }

    /// Queues the first `len` bytes of [`Self::buffer`].
    ///
    /// # Panics
    /// If the outbox is full, or `len` is longer than that buffer.
    pub fn push(&mut self, len: usize, route: &Route) {
        assert!(len <= self.slots.size);
        let lengths = self.slots.routes[self.filled].write(route);
        self.slots.describe(self.filled, self.used, len, lengths);
        self.filled += 1;
        self.used += len;
    }

    /// Sends everything without waiting, and returns how many datagrams failed.
    /// A failure costs that datagram alone.
    pub fn flush(&mut self, socket: &UdpSocket) -> usize {
        let (mut next, mut failed) = (0, 0);
        while next < self.filled {
            let headers = &mut self.slots.headers[next..self.filled];
            // SAFETY: as in `Inbox::receive`; `push` has described these headers.
            let sent = unsafe {
                libc::sendmmsg(
                    socket.as_raw_fd(),
                    headers.as_mut_ptr(),
                    headers.len() as _,
                    libc::MSG_DONTWAIT as _,
                )
            };
            if sent > 0 {
                next += sent as usize;
            } else {
                next += 1;
                failed += 1;
            }
        }
        (self.filled, self.used) = (0, 0);
        failed
    }
}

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
