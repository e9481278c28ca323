//! Sends datagrams in batches.

use std::io;
use std::net::UdpSocket;
use std::ops::Range;
use std::os::fd::AsRawFd;

use super::Slots;
use super::route::{Cut, Route};

/// Datagrams waiting for one `sendmmsg`.
pub struct Outbox {
    slots: Slots,
    filled: usize,
    /// Datagrams lie end to end, so that a batch touches few cache lines.
    used: usize,
    sends_pairs: bool,
    /// The route of the last datagram, if another may join it.
    single: Option<Route>,
}

impl Outbox {
    pub fn new(capacity: usize, datagram_size: usize) -> Self {
        Self {
            slots: Slots::new(capacity, datagram_size),
            filled: 0,
            used: 0,
            sends_pairs: false,
            single: None,
        }
    }

    /// Has two datagrams in a row on one route, such as the replies to A and AAAA,
    /// cross the kernel's stack as one buffer. The longer of them arrives first.
    pub fn send_pairs(&mut self, socket: &UdpSocket) {
        let (mut size, mut len) = (0_i32, size_of::<i32>() as libc::socklen_t);
        // A kernel without this option ignores its control message, and would send the two joined.
        // SAFETY: the pointers are to locals that outlive the call, and `len` is the size of `size`.
        self.sends_pairs = 0
            == unsafe {
                let (socket, size) = (socket.as_raw_fd(), (&raw mut size).cast());
                libc::getsockopt(socket, libc::SOL_UDP, libc::UDP_SEGMENT, size, &raw mut len)
            };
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
    #[inline]
    pub fn push(&mut self, len: usize, route: &Route) {
        assert!(len <= self.slots.size);
        if self.single.take() == Some(*route) && len > 0 {
            self.join_last(len);
        } else {
            let lengths = self.slots.routes[self.filled].write(route);
            self.slots.describe(self.filled, self.used, len, lengths);
            self.filled += 1;
            self.single = (self.sends_pairs && len > 0).then_some(*route);
        }
        self.used += len;
    }

    /// Sends everything without waiting, and returns how many datagrams failed.
    /// A failure costs that datagram alone.
    pub fn flush(&mut self, socket: &UdpSocket) -> usize {
        let (mut next, mut failed) = (0, 0);
        while next < self.filled {
            match self.send(socket, next..self.filled) {
                Ok(sent) => next += sent,
                Err(error) => {
                    failed += self.send_apart(socket, next, &error).unwrap_or(1);
                    next += 1;
                }
            }
        }
        (self.filled, self.used, self.single) = (0, 0, None);
        failed
    }

    fn join_last(&mut self, len: usize) {
        let index = self.filled - 1;
        let first_len = self.slots.vectors[index].iov_len;
        // Only the last piece of a buffer may be the shorter.
        if len > first_len {
            self.slots.data[self.used - first_len..self.used + len].rotate_left(first_len);
        }
        self.slots.vectors[index].iov_len += len;
        let route = &mut self.slots.routes[index];
        route.cut.set(len.max(first_len) as u16);
        let header = &mut self.slots.headers[index].msg_hdr;
        let control_len: usize = header.msg_controllen as _;
        header.msg_control = (&raw mut route.cut).cast();
        header.msg_controllen = (size_of::<Cut>() + control_len) as _;
    }

    /// Returns how many of the two failed, or nothing if `index` holds no pair.
    #[cold]
    fn send_apart(&mut self, socket: &UdpSocket, index: usize, why: &io::Error) -> Option<usize> {
        let (route, vector) = (&self.slots.routes[index], self.slots.vectors[index]);
        let header = self.slots.headers[index].msg_hdr;
        if header.msg_control.addr() != (&raw const route.cut).addr() {
            return None;
        }
        let control_len: usize = header.msg_controllen as _;
        let lengths = (header.msg_namelen as _, control_len - size_of::<Cut>());
        let start = vector.iov_base.addr() - self.slots.data.as_ptr().addr();
        let (cut, mut failed) = (route.cut.size(), 0);
        for (start, len) in [(start, cut), (start + cut, vector.iov_len - cut)] {
            self.slots.describe(index, start, len, lengths);
            failed += usize::from(self.send(socket, index..index + 1).is_err());
        }
        // Linux refuses pairs over IPsec, and older ones over devices that cannot checksum.
        if failed == 0 && matches!(why.raw_os_error(), Some(libc::EIO | libc::EINVAL)) {
            self.sends_pairs = false;
        }
        Some(failed)
    }

    fn send(&mut self, socket: &UdpSocket, slots: Range<usize>) -> io::Result<usize> {
        let headers = &mut self.slots.headers[slots];
        // SAFETY: `push` has pointed these headers into buffers that `slots` owns,
        // with their true lengths, and nothing else borrows them during the call.
        let sent = unsafe {
            libc::sendmmsg(
                socket.as_raw_fd(),
                headers.as_mut_ptr(),
                headers.len() as _,
                libc::MSG_DONTWAIT as _,
            )
        };
        match sent {
            1.. => Ok(sent as usize),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;
    use crate::sys::{bind_udp, socket::set_option};

    /// Sends these from 127.0.0.2. Returns the buffers that it took, and what arrived.
    fn exchange(outbox: &mut Outbox, socket: &UdpSocket, texts: &[&str]) -> (usize, Vec<String>) {
        let client = UdpSocket::bind("127.0.0.1:0").unwrap();
        let patience = std::time::Duration::from_secs(60);
        client.set_read_timeout(Some(patience)).unwrap();
        let route = Route {
            remote: client.local_addr().unwrap(),
            local: Some([127, 0, 0, 2].into()),
            interface: 0,
        };
        for text in texts {
            outbox.buffer()[..text.len()].copy_from_slice(text.as_bytes());
            outbox.push(text.len(), &route);
        }
        let buffers = outbox.filled;
        assert_eq!(outbox.flush(socket), 0);
        let receive = |_| {
            let mut buffer = [0; 64];
            let (len, from) = client.recv_from(&mut buffer).unwrap();
            assert_eq!(Some(from.ip()), route.local);
            String::from_utf8(buffer[..len].to_vec()).unwrap()
        };
        (buffers, texts.iter().map(receive).collect())
    }

    #[test]
    fn pairs_arrive_as_two_and_go_apart_where_the_kernel_refuses_them() {
        let socket = bind_udp(SocketAddr::from(([0; 4], 0)), false).unwrap();
        let mut outbox = Outbox::new(8, 16);
        outbox.send_pairs(&socket);
        let texts = ["a", "longer", "long", "b", "even", "EVEN", "alone"];
        let paired = ["longer", "a", "long", "b", "even", "EVEN", "alone"];
        let paired = paired.map(String::from).to_vec();
        assert_eq!(exchange(&mut outbox, &socket, &texts), (4, paired.clone()));

        let raw = socket2::SockRef::from(&socket);
        set_option(&raw, libc::SOL_SOCKET, libc::SO_NO_CHECK, 1).unwrap();
        assert_eq!(exchange(&mut outbox, &socket, &texts), (4, paired));
        let apart = texts.map(String::from).to_vec();
        assert_eq!(exchange(&mut outbox, &socket, &texts), (7, apart));
    }
}
