//! Receives datagrams in batches.

use std::net::UdpSocket;
use std::{io, mem};

use super::flow::{Flow, FlowLengths};
use super::slots::Slots;

/// The datagrams of one `recvmmsg`.
pub struct Inbox {
    slots: Slots,
    datagram_size: usize,
    /// How many slots the last receive filled.
    filled: usize,
}

impl Inbox {
    /// Holds `capacity` datagrams. Bytes past `datagram_size` are lost.
    pub fn new(capacity: usize, datagram_size: usize) -> Self {
        let mut inbox = Self {
            slots: Slots::new(capacity, datagram_size),
            datagram_size,
            filled: 0,
        };
        inbox.prepare_slots(capacity);
        inbox
    }

    /// Waits for one datagram, takes all others that are already queued, and returns
    /// their number. They replace those of the call before.
    pub fn receive(&mut self, socket: &UdpSocket) -> io::Result<usize> {
        // The kernel has overwritten the lengths in the headers that it filled.
        let used = mem::take(&mut self.filled);
        self.prepare_slots(used);

        self.filled = self.slots.receive(socket)?;
        Ok(self.filled)
    }

    /// Each datagram that was received, and the flow to reply on.
    #[inline]
    pub fn datagrams(&self) -> impl Iterator<Item = (&[u8], Flow)> {
        (0..self.filled).map(|index| {
            let start = index * self.datagram_size;
            let end = start + self.slots.received_len(index);
            let has_control = self.slots.received_control(index);
            let flow = self.slots.flow(index).read(has_control);
            (&self.slots.data()[start..end], flow)
        })
    }

    /// Offers the kernel all the room of the first `count` slots.
    fn prepare_slots(&mut self, count: usize) {
        for index in 0..count {
            let start = index * self.datagram_size;
            let bytes = start..start + self.datagram_size;
            self.slots.describe(index, bytes, FlowLengths::MAX);
        }
    }
}
