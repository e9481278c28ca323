//! Sends datagrams in batches.

use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use super::flow::{Flow, FlowLengths};
use super::slots::Slots;

/// Datagrams that wait for one `sendmmsg`.
pub struct Outbox {
    slots: Slots,
    datagram_size: usize,
    /// What each filled slot holds. It never grows past the number of slots.
    queued: Vec<Queued>,
    /// How much of the data is taken. Datagrams lie end to end, so that a batch
    /// touches few cache lines.
    used: usize,
    sends_pairs: bool,
    /// The flow of the last datagram, if the next may form a pair with it.
    unpaired: Option<Flow>,
}

/// A datagram, or a pair of them, in a slot.
#[derive(Clone, Copy)]
struct Queued {
    /// Where its bytes begin in the data.
    start: usize,
    first_len: usize,
    /// 0 unless it is a pair.
    second_len: usize,
    lengths: FlowLengths,
}

impl Outbox {
    /// Holds `capacity` datagrams of up to `datagram_size` bytes.
    pub fn new(capacity: usize, datagram_size: usize) -> Self {
        Self {
            slots: Slots::new(capacity, datagram_size),
            datagram_size,
            queued: Vec::with_capacity(capacity),
            used: 0,
            sends_pairs: false,
            unpaired: None,
        }
    }

    /// From now on, two datagrams in a row on one flow, such as the replies to A and
    /// AAAA, cross the kernel's stack as one buffer, if the kernel can split that. The
    /// longer of them arrives first.
    pub fn send_pairs(&mut self, socket: &UdpSocket) {
        self.sends_pairs = supports_segmentation(socket);
    }

    /// The buffer for the next datagram.
    ///
    /// # Panics
    /// May panic if the outbox is full.
    #[inline]
    pub fn buffer(&mut self) -> &mut [u8] {
        &mut self.slots.data_mut()[self.used..self.used + self.datagram_size]
    }

    /// Queues the first `len` bytes of [`Self::buffer`].
    ///
    /// # Panics
    /// If the outbox is full, or `len` is longer than that buffer.
    #[inline]
    pub fn push(&mut self, len: usize, flow: &Flow) {
        assert!(len <= self.datagram_size);

        // The kernel cannot cut an empty datagram out of a buffer.
        let can_pair = self.sends_pairs && len > 0;
        let follows_same_flow = self.unpaired.take() == Some(*flow);
        if can_pair && follows_same_flow {
            self.pair_with_last(len);
        } else {
            self.fill_next_slot(len, flow);
            self.unpaired = can_pair.then_some(*flow);
        }
        self.used += len;
    }

    /// Sends everything without waiting, and returns how many datagrams failed.
    /// A failure costs that datagram alone.
    pub fn flush(&mut self, socket: &UdpSocket) -> usize {
        let mut next = 0;
        let mut failed = 0;
        while next < self.queued.len() {
            match self.slots.send(socket, next..self.queued.len()) {
                Ok(sent) => next += sent,
                Err(error) => {
                    failed += self.handle_failure(socket, next, &error);
                    next += 1;
                }
            }
        }

        self.queued.clear();
        self.used = 0;
        self.unpaired = None;
        failed
    }

    #[inline]
    fn fill_next_slot(&mut self, len: usize, flow: &Flow) {
        let index = self.queued.len();
        let start = self.used;
        let lengths = self.slots.flow_mut(index).write(flow);
        self.slots.describe(index, start..start + len, lengths);
        self.queued.push(Queued {
            start,
            first_len: len,
            second_len: 0,
            lengths,
        });
    }

    /// Extends the last slot over the `len` bytes that follow its datagram.
    fn pair_with_last(&mut self, len: usize) {
        let index = self.queued.len() - 1;
        let pair = &mut self.queued[index];
        let bytes = pair.start..self.used + len;
        pair.second_len = len;

        // The kernel cuts a buffer into equal pieces, and only the last may be shorter.
        if pair.second_len > pair.first_len {
            self.slots.data_mut()[bytes.clone()].rotate_left(pair.first_len);
            std::mem::swap(&mut pair.first_len, &mut pair.second_len);
        }
        self.slots
            .describe_pair(index, bytes, pair.lengths, pair.first_len);
    }

    /// Deals with a slot that could not be sent, and returns how many datagrams are
    /// lost. A pair gets a second try, as two datagrams.
    #[cold]
    fn handle_failure(&mut self, socket: &UdpSocket, index: usize, error: &io::Error) -> usize {
        let queued = self.queued[index];
        let is_pair = queued.second_len > 0;
        if !is_pair {
            return 1;
        }

        let middle = queued.start + queued.first_len;
        let mut failed = 0;
        for bytes in [queued.start..middle, middle..middle + queued.second_len] {
            self.slots.describe(index, bytes, queued.lengths);
            if self.slots.send(socket, index..index + 1).is_err() {
                failed += 1;
            }
        }

        // Linux refuses pairs over IPsec, and older versions also over devices that
        // cannot checksum. Each later pair would cost three system calls.
        let was_refused = matches!(error.raw_os_error(), Some(libc::EIO | libc::EINVAL));
        if was_refused && failed == 0 {
            self.sends_pairs = false;
        }
        failed
    }
}

/// Whether the kernel knows `UDP_SEGMENT`. One that does not would ignore the control
/// message, and send a pair as one datagram.
fn supports_segmentation(socket: &UdpSocket) -> bool {
    let mut size: libc::c_int = 0;
    let mut len = size_of_val(&size) as libc::socklen_t;
    // SAFETY: both pointers lead to locals that outlive the call, and `len` is the size
    // of `size`.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_UDP,
            libc::UDP_SEGMENT,
            (&raw mut size).cast(),
            &raw mut len,
        )
    };
    status == 0
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;
    use crate::sys::{bind_udp, socket::enable_option};

    /// Sends these from 127.0.0.2. Returns the buffers that it took, and what arrived.
    fn exchange(outbox: &mut Outbox, socket: &UdpSocket, texts: &[&str]) -> (usize, Vec<String>) {
        let client = UdpSocket::bind("127.0.0.1:0").unwrap();
        let patience = std::time::Duration::from_secs(60);
        client.set_read_timeout(Some(patience)).unwrap();
        let flow = Flow {
            remote: client.local_addr().unwrap(),
            local: Some([127, 0, 0, 2].into()),
            interface: 0,
        };
        for text in texts {
            outbox.buffer()[..text.len()].copy_from_slice(text.as_bytes());
            outbox.push(text.len(), &flow);
        }
        let buffers = outbox.queued.len();
        assert_eq!(outbox.flush(socket), 0);
        let receive = |_| {
            let mut buffer = [0; 64];
            let (len, from) = client.recv_from(&mut buffer).unwrap();
            assert_eq!(Some(from.ip()), flow.local);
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

        // Linux refuses pairs on a socket that sends no checksums.
        let raw = socket2::SockRef::from(&socket);
        enable_option(&raw, libc::SOL_SOCKET, libc::SO_NO_CHECK).unwrap();
        assert_eq!(exchange(&mut outbox, &socket, &texts), (4, paired));
        let apart = texts.map(String::from).to_vec();
        assert_eq!(exchange(&mut outbox, &socket, &texts), (7, apart));
    }
}
