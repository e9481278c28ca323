//! Gets a socket for each listening address, and explains a failure. A socket is taken
//! from another process where that has passed one, and is bound anew otherwise.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use socket2::{Socket, Type};

use super::bound::Bound;
use crate::config::Listen;
use crate::sys;

/// Hands out the listening sockets. Where a method takes a `flag`, that is the one
/// that gave the addresses, for an error to name.
pub struct Binder {
    /// Sockets from systemd or an earlier process, which nothing has asked for yet.
    inherited: Vec<Socket>,
    /// A second handle on each socket that was handed out.
    in_use: Vec<OwnedFd>,
}

/// An address cannot be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}; {}", fix(.cause, .flag))]
pub struct BindError {
    address: SocketAddr,
    flag: &'static str,
    cause: io::Error,
}

impl BindError {
    /// Whether another process has the port.
    pub fn is_in_use(&self) -> bool {
        self.cause.kind() == ErrorKind::AddrInUse
    }
}

/// One address to listen on.
#[derive(Clone, Copy)]
struct Target {
    address: SocketAddr,
    /// If false, an IPv6 wildcard address takes IPv4 too.
    v6_only: bool,
    /// Whether the server may start without it, as on a machine with no IPv6, because IPv4
    /// has a socket of its own.
    is_optional: bool,
}

impl Binder {
    /// `inherited` are the sockets that systemd or an earlier process has passed.
    pub fn new(inherited: Vec<OwnedFd>) -> Self {
        Self {
            inherited: inherited.into_iter().map(Socket::from).collect(),
            in_use: Vec::new(),
        }
    }

    /// The sockets for plain DNS, with at least `workers` UDP sockets on each address.
    pub fn dns(&mut self, listens: &[Listen], workers: usize) -> Result<Vec<Bound>, BindError> {
        self.bind_each(listens, "--listen", |binder, target| {
            // A port that the kernel picks for TCP may be taken for UDP.
            let is_any_port = target.address.port() == 0;
            let mut retries = if is_any_port { ANY_PORT_RETRIES } else { 0 };
            loop {
                match binder.tcp_and_udp(target, workers) {
                    Err(_) if retries > 0 => retries -= 1,
                    outcome => return outcome,
                }
            }
        })
    }

    /// A TCP listener for each address.
    pub fn streams(
        &mut self,
        listens: &[Listen],
        flag: &'static str,
    ) -> Result<Vec<TcpListener>, BindError> {
        self.bind_each(listens, flag, |binder, target| {
            binder.listener(target.address, target.v6_only)
        })
    }

    /// A non-blocking UDP socket for each address, which shares its port with no other.
    pub fn datagrams(
        &mut self,
        listens: &[Listen],
        flag: &'static str,
    ) -> Result<Vec<UdpSocket>, BindError> {
        self.bind_each(listens, flag, |binder, target| {
            binder.lone_udp(target.address, target.v6_only)
        })
    }

    /// One UDP socket and one TCP listener, for all the families that `listen` covers.
    pub fn pair(
        &mut self,
        listen: Listen,
        flag: &'static str,
    ) -> Result<(UdpSocket, TcpListener), BindError> {
        let mut bind = |address: SocketAddr| {
            self.dual_stack_pair(address).map_err(|cause| BindError {
                address,
                flag,
                cause,
            })
        };
        match listen {
            Listen::Address(address) => bind(address),
            Listen::Everywhere(port) => bind((Ipv6Addr::UNSPECIFIED, port).into())
                .or_else(|_| bind((Ipv4Addr::UNSPECIFIED, port).into())),
        }
    }

    /// The addresses of the inherited sockets that nothing has asked for.
    pub fn unused(&self) -> Vec<SocketAddr> {
        self.inherited.iter().filter_map(address_of).collect()
    }

    /// A second handle on each socket that was handed out, for the process that takes over.
    pub fn into_sockets(self) -> Vec<OwnedFd> {
        self.in_use
    }

    fn bind_each<T>(
        &mut self,
        listens: &[Listen],
        flag: &'static str,
        bind_one: impl Fn(&mut Self, Target) -> io::Result<T>,
    ) -> Result<Vec<T>, BindError> {
        let mut bound = Vec::new();
        for target in self.targets(listens) {
            let address = target.address;
            match bind_one(self, target) {
                Ok(sockets) => bound.push(sockets),
                Err(cause) if target.is_optional && cause.kind() != ErrorKind::AddrInUse => {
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
        Ok(bound)
    }

    /// The addresses that `listens` stand for.
    fn targets(&self, listens: &[Listen]) -> Vec<Target> {
        let mut wanted: Vec<SocketAddr> = Vec::new();
        for listen in listens {
            wanted.extend(listen.addresses());
        }
        let needs_socket = |address: &SocketAddr| !self.is_served_by_ipv6(*address, &wanted);
        let has_ipv4_socket_on = |port: u16| {
            let mut ipv4 = wanted.iter().filter(|address| address.is_ipv4());
            ipv4.any(|address| address.port() == port && needs_socket(address))
        };

        let mut targets = Vec::new();
        for listen in listens {
            for address in listen.addresses() {
                if !needs_socket(&address) {
                    continue;
                }
                // `[::]` takes IPv4 too, unless that has a socket of its own.
                let v6_only = has_ipv4_socket_on(address.port());
                let is_everywhere = matches!(listen, Listen::Everywhere(_));
                targets.push(Target {
                    address,
                    v6_only,
                    is_optional: is_everywhere && address.is_ipv6() && v6_only,
                });
            }
        }
        targets
    }

    /// Whether `address` is `0.0.0.0`, and gets its traffic through an inherited socket
    /// on `[::]` that is `wanted` too. systemd passes such a socket when a unit gives only
    /// a port, and `0.0.0.0` cannot be bound beside it.
    fn is_served_by_ipv6(&self, address: SocketAddr, wanted: &[SocketAddr]) -> bool {
        let ipv6 = SocketAddr::from((Ipv6Addr::UNSPECIFIED, address.port()));
        let is_dual_stack = |socket: &Socket| {
            address_of(socket) == Some(ipv6) && socket.only_v6().is_ok_and(|v6_only| !v6_only)
        };
        let is_own = |socket: &Socket| address_of(socket) == Some(address);

        address.ip() == Ipv4Addr::UNSPECIFIED
            && wanted.contains(&ipv6)
            && self.inherited.iter().any(is_dual_stack)
            && !self.inherited.iter().any(is_own)
    }

    fn tcp_and_udp(&mut self, target: Target, workers: usize) -> io::Result<Bound> {
        let in_use_before = self.in_use.len();
        let v6_only = target.v6_only;

        // TCP comes first: it does not share its port, so it notices a second server.
        let tcp = self.listener(target.address, v6_only)?;
        let address = tcp.local_addr()?;
        match self.worker_sockets(address, v6_only, workers) {
            Ok(udp) => Ok(Bound {
                address,
                tcp,
                udp,
                v6_only,
            }),
            Err(error) => {
                // The second handles would keep the port bound.
                self.in_use.truncate(in_use_before);
                Err(error)
            }
        }
    }

    fn dual_stack_pair(&mut self, address: SocketAddr) -> io::Result<(UdpSocket, TcpListener)> {
        let v6_only = false;
        let tcp = self.listener(address, v6_only)?;
        let udp = self.lone_udp(tcp.local_addr()?, v6_only)?;
        Ok((udp, tcp))
    }

    fn listener(&mut self, address: SocketAddr, v6_only: bool) -> io::Result<TcpListener> {
        let listener = match self.take_inherited(address, Type::STREAM).pop() {
            Some(socket) => {
                sys::tune_tcp(&socket)?;
                socket.into()
            }
            None => sys::bind_tcp(address, v6_only)?,
        };
        self.hand_out(listener)
    }

    fn lone_udp(&mut self, address: SocketAddr, v6_only: bool) -> io::Result<UdpSocket> {
        let socket = match self.take_inherited(address, Type::DGRAM).pop() {
            Some(socket) => {
                socket.set_nonblocking(true)?;
                socket.into()
            }
            None => sys::bind_lone_udp(address, v6_only)?,
        };
        self.hand_out(socket)
    }

    /// A blocking socket for each of `count` or more workers.
    fn worker_sockets(
        &mut self,
        address: SocketAddr,
        v6_only: bool,
        count: usize,
    ) -> io::Result<Vec<UdpSocket>> {
        // Every inherited socket gets a worker, or its share of the queries would go unread.
        let mut sockets = Vec::new();
        for socket in self.take_inherited(address, Type::DGRAM) {
            sys::tune_udp(&socket, address)?;
            sockets.push(self.hand_out(UdpSocket::from(socket))?);
        }

        let inherited = sockets.len();
        for index in inherited..count {
            // Further workers share the inherited sockets. A new one beside those would
            // draw queries away from the old process before this one is ready.
            let socket = if inherited > 0 {
                sockets[index % inherited].try_clone()?
            } else {
                self.hand_out(sys::bind_udp(address, v6_only)?)?
            };
            sockets.push(socket);
        }
        Ok(sockets)
    }

    fn take_inherited(&mut self, address: SocketAddr, kind: Type) -> Vec<Socket> {
        let is_match = |socket: &mut Socket| {
            address_of(socket) == Some(address) && socket.r#type().ok() == Some(kind)
        };
        self.inherited.extract_if(.., is_match).collect()
    }

    /// Keeps a second handle on `socket`.
    fn hand_out<S: AsFd>(&mut self, socket: S) -> io::Result<S> {
        self.in_use.push(socket.as_fd().try_clone_to_owned()?);
        Ok(socket)
    }
}

fn address_of(socket: &Socket) -> Option<SocketAddr> {
    socket.local_addr().ok()?.as_socket()
}

/// What the operator can do about `cause`.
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

const ANY_PORT_RETRIES: u32 = 10;
