//! Receives datagrams in batches.

use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::{io, mem, ptr};

use super::Slots;
use super::route::{Control, RawAddress, Route};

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
