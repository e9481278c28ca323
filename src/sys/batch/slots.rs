//! The message headers of one batch, and the two system calls that take them.

use std::mem::{self, offset_of};
use std::net::UdpSocket;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::{io, ptr};

use super::flow::{FlowLengths, RawFlow, SegmentSize};
use super::pointed_to::PointedTo;

/// A header for each message of a batch, and the memory that the headers point to.
///
/// The system calls are sound because of three rules, all kept in this file:
/// - Each pointer in a header is null with a length of 0, or leads into memory that
///   this value owns, with a length that stays within it.
/// - That memory is [`PointedTo`], so borrowing it leaves the pointers valid.
/// - The calls take `&mut self`, so no borrow is alive while the kernel follows them.
pub(super) struct Slots {
    headers: Vec<libc::mmsghdr>,
    vectors: PointedTo<libc::iovec>,
    flows: PointedTo<RawFlow>,
    data: PointedTo<u8>,
}

impl Slots {
    pub fn new(capacity: usize, datagram_size: usize) -> Self {
        // SAFETY: an mmsghdr holds only integers and pointers, so zero is valid.
        let header: libc::mmsghdr = unsafe { mem::zeroed() };
        let vector = libc::iovec {
            iov_base: ptr::null_mut(),
            iov_len: 0,
        };
        Self {
            headers: vec![header; capacity],
            vectors: PointedTo::new(vec![vector; capacity]),
            flows: PointedTo::new(vec![RawFlow::zeroed(); capacity]),
            data: PointedTo::new(vec![0; capacity * datagram_size]),
        }
    }

    /// The bytes that all slots share.
    #[inline]
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    #[inline]
    pub fn data_mut(&mut self) -> &mut [u8] {
        &mut self.data
    }

    #[inline]
    pub fn flow(&self, index: usize) -> &RawFlow {
        &self.flows[index]
    }

    #[inline]
    pub fn flow_mut(&mut self, index: usize) -> &mut RawFlow {
        &mut self.flows[index]
    }

    /// Points header `index` at `bytes` of the data, and at its own flow.
    ///
    /// # Panics
    /// If there is no such slot, or there are no such bytes.
    #[inline]
    pub fn describe(&mut self, index: usize, bytes: Range<usize>, lengths: FlowLengths) {
        self.vectors[index] = libc::iovec {
            iov_base: self.data.pointer(bytes.start, bytes.len()).cast(),
            iov_len: bytes.len(),
        };

        let flow = self.flows.pointer(index, 1);
        let header = &mut self.headers[index].msg_hdr;
        header.msg_iov = self.vectors.pointer(index, 1);
        header.msg_iovlen = 1;
        header.msg_name = flow.wrapping_byte_add(offset_of!(RawFlow, address)).cast();
        header.msg_namelen = lengths.address() as _;
        header.msg_control = flow.wrapping_byte_add(offset_of!(RawFlow, control)).cast();
        header.msg_controllen = lengths.control() as _;
    }

    /// Like [`Self::describe`], but the kernel is to send `bytes` as two datagrams, of
    /// which the first has `first_len` bytes and the second no more.
    pub fn describe_pair(
        &mut self,
        index: usize,
        bytes: Range<usize>,
        lengths: FlowLengths,
        first_len: usize,
    ) {
        self.describe(index, bytes, lengths);
        self.flows[index].segment_size.set(first_len as u16);

        // The segment size lies right before the other control message.
        let flow = self.flows.pointer(index, 1);
        let segment_size = flow.wrapping_byte_add(offset_of!(RawFlow, segment_size));
        let header = &mut self.headers[index].msg_hdr;
        header.msg_control = segment_size.cast();
        header.msg_controllen = (size_of::<SegmentSize>() + lengths.control()) as _;
    }

    /// Waits for one datagram, takes all others that are queued and have a slot, and
    /// returns their number. The kernel shortens the lengths in the headers that it fills.
    pub fn receive(&mut self, socket: &UdpSocket) -> io::Result<usize> {
        let no_timeout = ptr::null_mut();
        // SAFETY: the pointer and the count describe `headers`, and the pointers inside
        // those follow the rules on this type. Any bytes are valid for what they lead to.
        let received = unsafe {
            libc::recvmmsg(
                socket.as_raw_fd(),
                self.headers.as_mut_ptr(),
                self.headers.len() as _,
                libc::MSG_WAITFORONE as _,
                no_timeout,
            )
        };
        usize::try_from(received).map_err(|_| io::Error::last_os_error())
    }

    /// The length of the datagram that slot `index` has received.
    #[inline]
    pub fn received_len(&self, index: usize) -> usize {
        self.headers[index].msg_len as usize
    }

    /// Whether a control message came with the datagram in slot `index`.
    #[inline]
    pub fn received_control(&self, index: usize) -> bool {
        self.headers[index].msg_hdr.msg_controllen != 0
    }

    /// Sends these slots up to the first that fails, and returns how many were sent.
    /// It is an error only if the very first fails.
    pub fn send(&mut self, socket: &UdpSocket, slots: Range<usize>) -> io::Result<usize> {
        let headers = &mut self.headers[slots];
        // SAFETY: the pointer and the count describe `headers`, and the pointers inside
        // those follow the rules on this type.
        let sent = unsafe {
            libc::sendmmsg(
                socket.as_raw_fd(),
                headers.as_mut_ptr(),
                headers.len() as _,
                libc::MSG_DONTWAIT as _,
            )
        };
        if sent < 1 {
            return Err(io::Error::last_os_error());
        }
        Ok(sent as usize)
    }
}
