//! Opens listening sockets.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;

use socket2::{Domain, InterfaceIndexOrAddress, Socket, Type};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Binds one of several blocking sockets that share `address`. On a wildcard
/// address it reports which local address each datagram was sent to.
pub fn bind_udp(address: SocketAddr, v6_only: bool) -> io::Result<UdpSocket> {
    let socket = open(address, Type::DGRAM, v6_only)?;
    socket.set_reuse_port(true)?;
    tune_udp(&socket, address)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}

/// The rest of [`bind_udp`], which a socket from another process needs too.
pub fn tune_udp(socket: &Socket, address: SocketAddr) -> io::Result<()> {
    socket.set_nonblocking(false)?;
    if address.ip().is_unspecified() {
        match address {
            SocketAddr::V4(_) => set_option(socket, libc::IPPROTO_IP, libc::IP_PKTINFO, 1)?,
            SocketAddr::V6(_) => {
                set_option(socket, libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, 1)?;
            }
        }
    }
    // The rest is optional. The kernel caps buffers at `net.core.[rw]mem_max`.
    let _ = socket.set_recv_buffer_size(BUFFER_SIZE);
    let _ = socket.set_send_buffer_size(BUFFER_SIZE);
    // Never fragment, whatever path MTU a forged ICMP message claims (RFC 9715).
    let (level, option) = (libc::IPPROTO_IP, libc::IP_MTU_DISCOVER);
    let _ = set_option(socket, level, option, libc::IP_PMTUDISC_PROBE);
    if address.is_ipv6() {
        let (level, option) = (libc::IPPROTO_IPV6, libc::IPV6_MTU_DISCOVER);
        let _ = set_option(socket, level, option, libc::IPV6_PMTUDISC_PROBE);
    }
    Ok(())
}

/// Binds a non-blocking socket that has `address` to itself.
pub fn bind_lone_udp(address: SocketAddr, v6_only: bool) -> io::Result<UdpSocket> {
    let socket = open(address, Type::DGRAM.nonblocking(), v6_only)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}

/// Binds a non-blocking listener.
pub fn bind_tcp(address: SocketAddr, v6_only: bool) -> io::Result<TcpListener> {
    let socket = open(address, Type::STREAM.nonblocking(), v6_only)?;
    socket.set_reuse_address(true)?;
    tune_tcp(&socket)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

pub fn tune_tcp(listener: &Socket) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    // Accepted connections inherit this.
    listener.set_tcp_nodelay(true)
}

/// A listener whose connections are not yet known to the poller.
pub struct Acceptor(AsyncFd<TcpListener>);

impl Acceptor {
    pub fn new(listener: TcpListener) -> io::Result<Self> {
        // SAFETY: the listener owns its descriptor, and nothing here replaces it.
        Ok(Self(unsafe { AsyncFd::register(listener) }?))
    }

    /// The connection does not block.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let flags = libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
        let accept = |listener: &TcpListener| socket2::SockRef::from(listener).accept4(flags);
        let (stream, client) = self.0.async_io(Interest::READABLE, accept).await?;
        let client = client.as_socket().ok_or(io::ErrorKind::ConnectionAborted)?;
        Ok((stream.into(), client))
    }
}

/// Whether a datagram is queued.
pub fn has_waiting(socket: &UdpSocket) -> bool {
    let flags = rustix::net::RecvFlags::PEEK | rustix::net::RecvFlags::DONTWAIT;
    rustix::net::recv(socket, &mut [0; 1], flags).is_ok()
}

/// A non-blocking socket that gets a random port when it connects.
pub fn open_udp(remote: SocketAddr) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(remote), Type::DGRAM.nonblocking(), None)?;
    Ok(socket.into())
}

/// Disconnects a socket from [`open_udp`]. Linux then frees its port, and
/// picks another at the next connect.
pub fn give_up_port(socket: impl std::os::fd::AsFd) -> io::Result<()> {
    Ok(rustix::net::connect_unspec(socket)?)
}

/// A non-blocking socket for one multicast group on one interface. Bound to the
/// group, it takes no unicast from another program on the port, and hears
/// nothing from beyond the link.
pub fn join_group(
    group: SocketAddr,
    interface: u32,
    own: Option<Ipv4Addr>,
) -> io::Result<UdpSocket> {
    let socket = open(group, Type::DGRAM.nonblocking(), true)?;
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(true)?;
    match group.ip() {
        IpAddr::V4(ip) => {
            socket.set_multicast_all_v4(false)?;
            socket.join_multicast_v4_n(&ip, &InterfaceIndexOrAddress::Index(interface))?;
            socket.set_multicast_if_v4(&own.unwrap_or(Ipv4Addr::UNSPECIFIED))?;
            socket.set_multicast_ttl_v4(255)?;
        }
        IpAddr::V6(ip) => {
            socket.join_multicast_v6(&ip, interface)?;
            socket.set_multicast_hops_v6(255)?;
        }
    }
    socket.bind(&group.into())?;
    Ok(socket.into())
}

/// The address that packets to `remote` would come from. None is sent.
pub fn source_address_for(remote: SocketAddr) -> Option<IpAddr> {
    let socket = open_udp(remote).ok()?;
    socket.connect(remote).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

pub fn interface_index(name: &str) -> Option<u32> {
    let name = std::ffi::CString::new(name).ok()?;
    // SAFETY: `name` is a C string that outlives the call.
    Some(unsafe { libc::if_nametoindex(name.as_ptr()) }).filter(|index| *index != 0)
}

fn open(address: SocketAddr, kind: Type, v6_only: bool) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(v6_only)?;
    }
    Ok(socket)
}

pub(super) fn set_option(socket: &Socket, level: i32, option: i32, value: i32) -> io::Result<()> {
    let (pointer, len) = ((&raw const value).cast(), size_of_val(&value) as _);
    // SAFETY: the pointer and length describe `value`, which outlives the call.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, pointer, len) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// About 2,500 queued queries: 10 ms of work, far below any client's timeout.
const BUFFER_SIZE: usize = 1 << 20;
const BACKLOG: i32 = 4096;

#[cfg(test)]
mod tests {
    use rustix::net::sockopt::{Ipv4PathMtuDiscovery, ip_mtu_discover};

    #[test]
    fn replies_are_never_fragmented() {
        let socket = super::bind_udp(([127, 0, 0, 1], 0).into(), false).unwrap();
        assert_eq!(ip_mtu_discover(&socket), Ok(Ipv4PathMtuDiscovery::PROBE));
    }
}
