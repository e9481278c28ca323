//! The two ends of a datagram, and the forms that they take in a `msghdr`.

use std::mem::{self, offset_of};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

/// The two ends of a datagram. A reply is sent on the flow of its query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    pub remote: SocketAddr,
    /// Known on wildcard sockets only. Elsewhere the bound address applies.
    pub local: Option<IpAddr>,
    /// The index of the interface that a link-local `local` belongs to, or 0.
    pub interface: u32,
}

/// A [`Flow`] as the kernel reads and writes it: the address and the control messages
/// of one `msghdr`.
///
/// It starts out zeroed, and the unions in it are only ever written a field at a time.
/// So all their bytes stay initialized, and since every member consists of integers,
/// any member may be read.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct RawFlow {
    pub address: RawAddress,
    /// Sent only with a pair. It lies right before `control`, so one length covers both.
    pub segment_size: SegmentSize,
    pub control: Control,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) union RawAddress {
    v4: libc::sockaddr_in,
    v6: libc::sockaddr_in6,
}

/// The `UDP_SEGMENT` control message, which has the kernel cut a buffer into datagrams.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct SegmentSize {
    header: libc::cmsghdr,
    size: u16,
}

/// The control message with the local address: the only one that the sockets ask for.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Control {
    header: libc::cmsghdr,
    info: PacketInfo,
}

#[derive(Clone, Copy)]
#[repr(C)]
union PacketInfo {
    v4: libc::in_pktinfo,
    v6: libc::in6_pktinfo,
}

/// How many bytes of a [`RawFlow`]'s `address` and `control` are in use. The fields are
/// private, so that neither can exceed the size of its part.
#[derive(Clone, Copy)]
pub(super) struct FlowLengths {
    address: usize,
    control: usize,
}

impl RawFlow {
    pub fn zeroed() -> Self {
        // SAFETY: every field is an integer, or an array or union of integers.
        unsafe { mem::zeroed() }
    }

    /// Reads what the kernel wrote. Without `has_control`, `control` is an old one.
    #[inline]
    pub fn read(&self, has_control: bool) -> Flow {
        let mut flow = Flow {
            remote: self.address.read(),
            local: None,
            interface: 0,
        };
        if has_control {
            self.control.read_into(&mut flow);
        }
        flow
    }

    /// Stores `flow` for the kernel to read.
    #[inline]
    pub fn write(&mut self, flow: &Flow) -> FlowLengths {
        let address = self.address.write(flow.remote);
        let control = match flow.local {
            Some(local) => self.control.write(local, flow.interface),
            None => 0,
        };
        FlowLengths { address, control }
    }
}

impl RawAddress {
    #[inline]
    fn read(&self) -> SocketAddr {
        // SAFETY: any member may be read, as `RawFlow` explains.
        let v4 = unsafe { &self.v4 };
        // Both members begin with the family.
        if i32::from(v4.sin_family) == libc::AF_INET {
            let ip = Ipv4Addr::from(v4.sin_addr.s_addr.to_ne_bytes());
            return SocketAddr::from((ip, u16::from_be(v4.sin_port)));
        }

        // SAFETY: any member may be read, as `RawFlow` explains.
        let v6 = unsafe { &self.v6 };
        let ip = Ipv6Addr::from(v6.sin6_addr.s6_addr);
        SocketAddrV6::new(ip, u16::from_be(v6.sin6_port), 0, v6.sin6_scope_id).into()
    }

    /// Returns the length of what it wrote.
    #[inline]
    fn write(&mut self, address: SocketAddr) -> usize {
        match address {
            SocketAddr::V4(address) => {
                self.v4.sin_family = libc::AF_INET as _;
                self.v4.sin_port = address.port().to_be();
                self.v4.sin_addr.s_addr = u32::from_ne_bytes(address.ip().octets());
                size_of::<libc::sockaddr_in>()
            }
            SocketAddr::V6(address) => {
                self.v6.sin6_family = libc::AF_INET6 as _;
                self.v6.sin6_port = address.port().to_be();
                self.v6.sin6_flowinfo = 0;
                self.v6.sin6_addr.s6_addr = address.ip().octets();
                self.v6.sin6_scope_id = address.scope_id();
                size_of::<libc::sockaddr_in6>()
            }
        }
    }
}

impl Control {
    /// Sets the local end of `flow`.
    #[inline]
    fn read_into(&self, flow: &mut Flow) {
        match (self.header.cmsg_level, self.header.cmsg_type) {
            (libc::IPPROTO_IP, libc::IP_PKTINFO) => {
                // SAFETY: any member may be read, as `RawFlow` explains.
                let info = unsafe { &self.info.v4 };
                flow.local = Some(info.ipi_spec_dst.s_addr.to_ne_bytes().into());
            }
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => {
                // SAFETY: any member may be read, as `RawFlow` explains.
                let info = unsafe { &self.info.v6 };
                let local = Ipv6Addr::from(info.ipi6_addr.s6_addr);
                flow.local = Some(local.into());
                // Only a link-local address ties the reply to an interface. Others are
                // left to the routing table: the way back need not be the way in.
                if local.is_unicast_link_local() {
                    flow.interface = info.ipi6_ifindex;
                }
            }
            _ => {}
        }
    }

    /// Returns the length of what it wrote.
    #[inline]
    fn write(&mut self, local: IpAddr, interface: u32) -> usize {
        let info_len = match local {
            IpAddr::V4(local) => {
                self.header.cmsg_level = libc::IPPROTO_IP;
                self.header.cmsg_type = libc::IP_PKTINFO;
                self.info.v4.ipi_ifindex = 0;
                self.info.v4.ipi_spec_dst.s_addr = u32::from_ne_bytes(local.octets());
                size_of::<libc::in_pktinfo>()
            }
            IpAddr::V6(local) => {
                self.header.cmsg_level = libc::IPPROTO_IPV6;
                self.header.cmsg_type = libc::IPV6_PKTINFO;
                self.info.v6.ipi6_addr.s6_addr = local.octets();
                self.info.v6.ipi6_ifindex = interface;
                size_of::<libc::in6_pktinfo>()
            }
        };
        let len = CONTROL_HEADER_LEN + info_len;
        self.header.cmsg_len = len as _;
        len
    }
}

impl SegmentSize {
    pub fn set(&mut self, size: u16) {
        self.header.cmsg_level = libc::SOL_UDP;
        self.header.cmsg_type = libc::UDP_SEGMENT;
        self.header.cmsg_len = (CONTROL_HEADER_LEN + size_of_val(&size)) as _;
        self.size = size;
    }
}

impl FlowLengths {
    /// All the room that there is, for the kernel to write into.
    pub const MAX: Self = Self {
        address: size_of::<RawAddress>(),
        control: size_of::<Control>(),
    };

    #[inline]
    pub fn address(self) -> usize {
        self.address
    }

    #[inline]
    pub fn control(self) -> usize {
        self.control
    }
}

// SAFETY: CMSG_LEN only does arithmetic.
const CONTROL_HEADER_LEN: usize = unsafe { libc::CMSG_LEN(0) } as usize;
// SAFETY: CMSG_SPACE only does arithmetic.
const SEGMENT_SIZE_SPACE: usize = unsafe { libc::CMSG_SPACE(size_of::<u16>() as u32) } as usize;

// The structs above must be laid out as the CMSG macros would lay the messages out.
const _: () = {
    assert!(offset_of!(Control, info) == CONTROL_HEADER_LEN);
    assert!(size_of::<SegmentSize>() == SEGMENT_SIZE_SPACE);
    assert!(offset_of!(RawFlow, control) == offset_of!(RawFlow, segment_size) + SEGMENT_SIZE_SPACE);
};
