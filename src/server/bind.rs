//! Binds the listening addresses, and explains a failure.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};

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

pub fn bind(listens: &[Listen], workers: usize) -> Result<Vec<Bound>, BindError> {
    bind_each(listens, "--listen", |wanted, v6_only| {
        let attempt = || -> io::Result<Bound> {
            // TCP first: it does not share its port, so it notices a second server.
            let tcp = sys::bind_tcp(wanted, v6_only)?;
            let address = tcp.local_addr()?;
            let udp = (0..workers).map(|_| sys::bind_udp(address, v6_only));
            let udp = udp.collect::<io::Result<_>>()?;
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

pub fn bind_streams(listens: &[Listen], flag: &'static str) -> Result<Vec<TcpListener>, BindError> {
    bind_each(listens, flag, sys::bind_tcp)
}

/// Non-blocking sockets that share their port with no other.
pub fn bind_datagrams(listens: &[Listen], flag: &'static str) -> Result<Vec<UdpSocket>, BindError> {
    bind_each(listens, flag, sys::bind_lone_udp)
}

/// One socket of each kind, for as many families as `listen` covers.
pub fn bind_pair(
    listen: Listen,
    flag: &'static str,
) -> Result<(UdpSocket, TcpListener), BindError> {
    let attempt = |address: SocketAddr| {
        let pair = sys::bind_tcp(address, false)
            .and_then(|tcp| Ok((sys::bind_lone_udp(tcp.local_addr()?, false)?, tcp)));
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

impl Bound {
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
    bind_one: impl Fn(SocketAddr, bool) -> io::Result<T>,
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
