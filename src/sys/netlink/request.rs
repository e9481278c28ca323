//! Writes netlink messages and their attributes, and sends them to the kernel. The
//! layouts are those of netlink(7).

use std::io;
use std::mem::offset_of;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

/// Messages that go to the kernel in one datagram.
#[derive(Default)]
pub(super) struct Request(Vec<u8>);

impl Request {
    /// Adds a message, whose body is the fixed header of its kind and then attributes.
    pub fn push(&mut self, kind: u16, flags: i32, header: &[u8], attributes: &Attributes) {
        let len = size_of::<libc::nlmsghdr>() + header.len() + attributes.0.len();
        let flags = flags | libc::NLM_F_REQUEST;
        // The socket serves one request, so neither number is needed to match a reply.
        let sequence = 0_u32;
        let sender = 0_u32;

        self.0.extend((len as u32).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend((flags as u16).to_ne_bytes());
        self.0.extend(sequence.to_ne_bytes());
        self.0.extend(sender.to_ne_bytes());
        self.0.extend(header);
        self.0.extend(&attributes.0);
    }

    /// Sends the messages on a new socket, and returns that socket if the first reply
    /// reports success. Only the last message may ask for an acknowledgement, since
    /// an earlier one would hide a later failure.
    pub fn send(&self, protocol: Option<Protocol>) -> io::Result<OwnedFd> {
        let family = AddressFamily::NETLINK;
        let socket = net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?;
        set_socket_timeout(&socket, Timeout::Recv, Some(REPLY_TIMEOUT))?;
        net::send(&socket, &self.0, SendFlags::empty())?;

        // The reply is cut off after its error number, which is negated.
        let mut reply = [0; ERROR_OFFSET + size_of::<i32>()];
        net::recv(&socket, &mut reply, RecvFlags::empty())?;
        let [.., a, b, c, d] = reply;
        match i32::from_ne_bytes([a, b, c, d]) {
            0 => Ok(socket),
            error => Err(io::Error::from_raw_os_error(-error)),
        }
    }
}

/// A list of attributes, each of which is a length, a kind and a padded value.
#[derive(Default)]
pub(super) struct Attributes(Vec<u8>);

impl Attributes {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        let len = size_of::<libc::nlattr>() + value.len();
        self.0.extend((len as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);

        let padded_len = self.0.len().next_multiple_of(libc::NLA_ALIGNTO as usize);
        self.0.resize(padded_len, 0);
        self
    }

    /// Adds a number in network byte order, as nftables takes them.
    pub fn number(self, kind: u16, value: i32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    /// Adds a C string.
    pub fn text(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, format!("{value}\0").as_bytes())
    }

    pub fn nested(self, kind: u16, inner: &Self) -> Self {
        self.bytes(kind | libc::NLA_F_NESTED as u16, &inner.0)
    }
}

/// An address in network byte order.
pub(super) fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

const ERROR_OFFSET: usize = size_of::<libc::nlmsghdr>() + offset_of!(libc::nlmsgerr, error);
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
