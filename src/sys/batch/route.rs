//! The two ends of a datagram, and their forms in a `msghdr`.

use std::mem::{self, size_of};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub remote: SocketAddr,
    /// Known on wildcard sockets only. Elsewhere the bound address applies.
    pub local: Option<IpAddr>,
    /// The interface that a link-local `local` belongs to, or 0.
    pub interface: u32,
}

/// Storage for the address and the control message of one `msghdr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct RawRoute {
    pub address: RawAddress,
    /// Sent only with a pair. It lies right before `control`, so one length covers both.
    pub cut: Cut,
    pub control: Control,
}

/// The control message that has the kernel cut a buffer into datagrams.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Cut {
    header: libc::cmsghdr,
    size: u16,
}

impl Cut {
    pub fn set(&mut self, size: u16) {
        (self.header.cmsg_level, self.header.cmsg_type) = (libc::SOL_UDP, libc::UDP_SEGMENT);
        self.header.cmsg_len = (CONTROL_DATA_OFFSET + size_of_val(&size)) as _;
        self.size = size;
    }

    pub fn size(&self) -> usize {
        self.size.into()
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) union RawAddress {
    v4: libc::sockaddr_in,
    v6: libc::sockaddr_in6,
}

/// Packet info is the only control message that the sockets ask for.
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

// SAFETY: CMSG_LEN only does arithmetic.
const CONTROL_DATA_OFFSET: usize = unsafe { libc::CMSG_LEN(0) } as usize;
const _: () = assert!(mem::offset_of!(Control, info) == CONTROL_DATA_OFFSET);
// SAFETY: so does CMSG_SPACE.
const CUT_SPACE: usize = unsafe { libc::CMSG_SPACE(2) } as usize;
const _: () = assert!(size_of::<Cut>() == CUT_SPACE);
const _: () =
    assert!(mem::offset_of!(RawRoute, control) == mem::offset_of!(RawRoute, cut) + CUT_SPACE);

impl RawRoute {
    pub fn zeroed() -> Self {
        // SAFETY: every field is an integer, or an array or union of integers.
        unsafe { mem::zeroed() }
    }

    /// Reads what the kernel wrote, which included `control_len` control bytes.
    #[inline]
    pub fn read(&self, control_len: usize) -> Route {
        // SAFETY: the unions start out zeroed, are only ever written field by
        // field, and hold plain integers, so either view is valid.
        let (address4, address6, info4, info6) = unsafe {
            let (address, info) = (&self.address, &self.control.info);
            (address.v4, address.v6, info.v4, info.v6)
        };
        let remote = if i32::from(address4.sin_family) == libc::AF_INET {
            let ip = Ipv4Addr::from(address4.sin_addr.s_addr.to_ne_bytes());
            SocketAddr::from((ip, u16::from_be(address4.sin_port)))
        } else {
            let ip = Ipv6Addr::from(address6.sin6_addr.s6_addr);
            let port = u16::from_be(address6.sin6_port);
            SocketAddrV6::new(ip, port, 0, address6.sin6_scope_id).into()
        };
        let header = &self.control.header;
        let (local, interface) = match (header.cmsg_level, header.cmsg_type) {
            _ if control_len == 0 => (None, 0),
            (libc::IPPROTO_IP, libc::IP_PKTINFO) => {
                (Some(info4.ipi_spec_dst.s_addr.to_ne_bytes().into()), 0)
            }
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => {
                // Other replies are left to the routing table: the way back
                // need not be the way in.
                let ip = Ipv6Addr::from(info6.ipi6_addr.s6_addr);
                let scoped = ip.is_unicast_link_local();
                (Some(ip.into()), if scoped { info6.ipi6_ifindex } else { 0 })
            }
            _ => (None, 0),
        };
        Route {
            remote,
            local,
            interface,
        }
    }

    /// Stores `route`, and returns the lengths of its address and control message.
    #[inline]
    pub fn write(&mut self, route: &Route) -> (usize, usize) {
        let address_len = match route.remote {
            SocketAddr::V4(remote) => {
                self.address.v4.sin_family = libc::AF_INET as _;
                self.address.v4.sin_port = remote.port().to_be();
                self.address.v4.sin_addr.s_addr = u32::from_ne_bytes(remote.ip().octets());
                size_of::<libc::sockaddr_in>()
            }
            SocketAddr::V6(remote) => {
                self.address.v6.sin6_family = libc::AF_INET6 as _;
                self.address.v6.sin6_port = remote.port().to_be();
                self.address.v6.sin6_flowinfo = 0;
                self.address.v6.sin6_addr.s6_addr = remote.ip().octets();
                self.address.v6.sin6_scope_id = remote.scope_id();
                size_of::<libc::sockaddr_in6>()
            }
        };
        let Control { header, info } = &mut self.control;
        let info_len = match route.local {
            None => return (address_len, 0),
            Some(IpAddr::V4(local)) => {
                (header.cmsg_level, header.cmsg_type) = (libc::IPPROTO_IP, libc::IP_PKTINFO);
                info.v4.ipi_ifindex = 0;
                info.v4.ipi_spec_dst.s_addr = u32::from_ne_bytes(local.octets());
                size_of::<libc::in_pktinfo>()
            }
            Some(IpAddr::V6(local)) => {
                (header.cmsg_level, header.cmsg_type) = (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO);
                info.v6.ipi6_addr.s6_addr = local.octets();
                info.v6.ipi6_ifindex = route.interface;
                size_of::<libc::in6_pktinfo>()
            }
        };
        header.cmsg_len = (CONTROL_DATA_OFFSET + info_len) as _;
        (address_len, CONTROL_DATA_OFFSET + info_len)
    }
}
