//! Binds the listening addresses, and explains a failure.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use socket2::{Socket, Type};

use crate::config::Listen;
use crate::sys;

/// The sockets of one DNS address.
pub struct Bound {
    pub address: SocketAddr,
    pub tcp: TcpListener,
    /// One for each worker.
    pub udp: Vec<UdpSocket>,
    v6_only: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}; {}", fix(.cause, .flag))]
pub struct BindError {
    address: SocketAddr,
    flag: &'static str,
    cause: io::Error,
}

/// Uses a socket from another process wherever there is one for the address.
pub struct Binder {
    inherited: Vec<Socket>,
    in_use: Vec<OwnedFd>,
}

impl Binder {
    pub fn new(inherited: Vec<OwnedFd>) -> Self {
        Self {
            inherited: inherited.into_iter().map(Socket::from).collect(),
            in_use: Vec::new(),
        }
    }

    pub fn dns(&mut self, listens: &[Listen], workers: usize) -> Result<Vec<Bound>, BindError> {
        bind_each(listens, "--listen", |wanted, v6_only| {
            let mut attempt = || -> io::Result<Bound> {
                let before = self.in_use.len();
                // TCP first: it does not share its port, so it notices a second server.
                let tcp = self.listener(wanted, v6_only)?;
                let address = tcp.local_addr()?;
                let udp = self
                    .workers(address, v6_only, workers)
                    .inspect_err(|_| self.in_use.truncate(before))?;
                Ok(Bound {
                    address,
                    tcp,
                    udp,
                    v6_only,
                })
            };
            // A port that the kernel picks for TCP may be taken for UDP.
            let retries = if wanted.port() == 0 { 10 } else { 0 };
            (0..retries).fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()))
        })
    }

    pub fn streams(
        &mut self,
        listens: &[Listen],
        flag: &'static str,
    ) -> Result<Vec<TcpListener>, BindError> {
        bind_each(listens, flag, |address, v6_only| {
            self.listener(address, v6_only)
        })
    }

    /// Non-blocking sockets that share their port with no other.
    pub fn datagrams(
        &mut self,
        listens: &[Listen],
        flag: &'static str,
    ) -> Result<Vec<UdpSocket>, BindError> {
        bind_each(listens, flag, |address, v6_only| {
            self.lone_udp(address, v6_only)
        })
    }

    /// One socket of each kind, for as many families as `listen` covers.
    pub fn pair(
        &mut self,
        listen: Listen,
        flag: &'static str,
    ) -> Result<(UdpSocket, TcpListener), BindError> {
        let mut attempt = |address: SocketAddr| {
            let pair = (self.listener(address, false))
                .and_then(|tcp| Ok((self.lone_udp(tcp.local_addr()?, false)?, tcp)));
            pair.map_err(|cause| BindError {
                address,
                flag,
                cause,
            })
        };
        match listen {
            Listen::Address(address) => attempt(address),
            Listen::Everywhere(port) => attempt((Ipv6Addr::UNSPECIFIED, port).into())
                .or_else(|_| attempt((Ipv4Addr::UNSPECIFIED, port).into())),
        }
    }

    /// The addresses of the inherited sockets that nothing has asked for.
    pub fn unused(&self) -> Vec<SocketAddr> {
        self.inherited.iter().filter_map(address_of).collect()
    }

    /// A second handle on each socket that was given out.
    pub fn into_sockets(self) -> Vec<OwnedFd> {
        self.in_use
    }

    fn listener(&mut self, address: SocketAddr, v6_only: bool) -> io::Result<TcpListener> {
        let listener = match self.inherit(address, Type::STREAM).pop() {
            Some(socket) => sys::tune_tcp(&socket).map(|()| socket.into()),
            None => sys::bind_tcp(address, v6_only),
        };
        self.keep(listener?)
    }

    fn lone_udp(&mut self, address: SocketAddr, v6_only: bool) -> io::Result<UdpSocket> {
        let socket = match self.inherit(address, Type::DGRAM).pop() {
            Some(socket) => socket.set_nonblocking(true).map(|()| socket.into()),
            None => sys::bind_lone_udp(address, v6_only),
        };
        self.keep(socket?)
    }

    /// Each inherited socket gets a worker, or its share of the queries would go
    /// unread. None is added, as that would draw queries before this server is ready.
    fn workers(
        &mut self,
        address: SocketAddr,
        v6_only: bool,
        count: usize,
    ) -> io::Result<Vec<UdpSocket>> {
        let inherited = self.inherit(address, Type::DGRAM);
        let mut sockets = Vec::new();
        for socket in inherited {
            sys::tune_udp(&socket, address)?;
            sockets.push(self.keep(UdpSocket::from(socket))?);
        }
        let inherited = sockets.len();
        for index in inherited..count {
            sockets.push(match index.checked_rem(inherited) {
                Some(shared) => sockets[shared].try_clone()?,
                None => self.keep(sys::bind_udp(address, v6_only)?)?,
            });
        }
        Ok(sockets)
    }

    fn inherit(&mut self, address: SocketAddr, kind: Type) -> Vec<Socket> {
        let is_match = |socket: &mut Socket| {
            address_of(socket) == Some(address) && socket.r#type().ok() == Some(kind)
        };
        self.inherited.extract_if(.., is_match).collect()
    }

    fn keep<S: AsFd>(&mut self, socket: S) -> io::Result<S> {
        self.in_use.push(socket.as_fd().try_clone_to_owned()?);
        Ok(socket)
    }
}

fn address_of(socket: &Socket) -> Option<SocketAddr> {
    socket.local_addr().ok()?.as_socket()
}

impl Bound {
    /// Where a client on this machine can reach these sockets.
    pub fn loopback_address(&self) -> SocketAddr {
        let ip = match self.address.ip() {
            IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        SocketAddr::new(ip, self.address.port())
    }

    /// The addresses at which others can reach these sockets.
    pub fn reachable_at(all: &[Self]) -> Vec<IpAddr> {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        let mut addresses = Vec::new();
        for bound in all {
            let ip = bound.address.ip();
            if !ip.is_unspecified() {
                addresses.push(ip);
                continue;
            }
            let is_covered =
                |other: &IpAddr| other.is_ipv6() == ip.is_ipv6() || ip.is_ipv6() && !bound.v6_only;
            let unscoped = (interfaces.iter()).filter(|i| !(i.ip().is_ipv6() && i.is_link_local()));
            addresses.extend(unscoped.map(if_addrs::Interface::ip).filter(is_covered));
        }
        if !addresses.iter().all(IpAddr::is_loopback) {
            addresses.retain(|address| !address.is_loopback());
        }
        addresses
    }
}

fn bind_each<T>(
    listens: &[Listen],
    flag: &'static str,
    mut bind_one: impl FnMut(SocketAddr, bool) -> io::Result<T>,
) -> Result<Vec<T>, BindError> {
    let mut bound = Vec::new();
    for listen in listens {
        for address in listen.addresses() {
            // `[::]` takes IPv4 too, unless that has a listener of its own.
            let mut others = listens.iter().flat_map(|other| other.addresses());
            let v6_only = others.any(|other| other.is_ipv4() && other.port() == address.port());
            let is_optional = matches!(listen, Listen::Everywhere(_)) && address.is_ipv6();
            match bind_one(address, v6_only) {
                Ok(sockets) => bound.push(sockets),
                Err(cause) if is_optional && cause.kind() != ErrorKind::AddrInUse => {
                    tracing::info!("not listening on {address}: {cause}");
                }
                Err(cause) => {
                    return Err(BindError {
                        address,
                        flag,
                        cause,
                    });
                }
            }
        }
    }
    Ok(bound)
}

fn fix(cause: &io::Error, flag: &str) -> String {
    match cause.kind() {
        ErrorKind::PermissionDenied => {
            format!("grant NET_BIND_SERVICE, or set {flag} to a port above 1023")
        }
        ErrorKind::AddrInUse => format!(
            "`ss -lntup` shows who has the port; stop that, or set {flag} to an address \
             that it does not use"
        ),
        _ => format!("set {flag} to an address of this machine"),
    }
}
