//! A multicast socket for each interface and family, as interfaces come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::task::{Context, Poll};
use std::time::Duration;

use if_addrs::Interface;
use tokio::io::ReadBuf;
use tokio::net::UdpSocket;

use super::skipped::Skipped;
use crate::sys;

/// The sockets on which mDNS is sent and heard.
pub struct Links {
    /// The interfaces that the operator has named. With none, all suitable ones are used.
    interface_names: Vec<String>,
    sockets: BTreeMap<Link, UdpSocket>,
    failures: Vec<Skipped>,
}

/// A packet that has been put in the caller's buffer.
pub struct ReceivedPacket {
    pub len: usize,
    /// The index of the interface that it came on.
    pub interface: u32,
}

/// One family on one interface.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Link {
    interface: u32,
    /// The interface's own address for IPv4, and nothing for IPv6.
    own_ipv4: Option<Ipv4Addr>,
}

impl Links {
    /// There are no sockets until the first [`Self::rescan`].
    pub fn new(interface_names: Vec<String>) -> Self {
        Self {
            interface_names,
            sockets: BTreeMap::new(),
            failures: Vec::new(),
        }
    }

    /// Opens and closes sockets to match the interfaces, and returns whether any is new.
    pub fn rescan(&mut self) -> bool {
        let Ok(addresses) = if_addrs::get_if_addrs() else {
            return false;
        };
        let wanted = self.wanted_links(&addresses);
        self.sockets.retain(|link, _| wanted.contains(link));
        self.failures.clear();

        let mut has_new_link = false;
        for link in wanted {
            if self.sockets.contains_key(&link) {
                continue;
            }
            match link.open() {
                Ok(socket) => {
                    self.sockets.insert(link, socket);
                    has_new_link = true;
                }
                Err(error) => self.failures.push(Skipped::Link {
                    group: link.group(),
                    error: error.to_string(),
                }),
            }
        }
        has_new_link
    }

    /// The links that the last rescan could not open.
    pub fn failures(&self) -> &[Skipped] {
        &self.failures
    }

    /// Sends `packet` to the mDNS group on every link.
    pub async fn send(&self, packet: &[u8]) {
        for (link, socket) in &self.sockets {
            // The interface may have just gone, and questions are repeated anyway.
            let _ = socket.send_to(packet, link.group()).await;
        }
    }

    /// Waits for a packet on any link. Gives nothing if what came is not mDNS.
    pub async fn receive(&self, buffer: &mut [u8]) -> Option<ReceivedPacket> {
        std::future::poll_fn(|context| self.poll_receive(context, buffer)).await
    }

    fn poll_receive(
        &self,
        context: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<Option<ReceivedPacket>> {
        // Start at a random link, so that a flood on one cannot starve the others.
        let start = fastrand::usize(..=self.sockets.len());
        let from_start = self.sockets.iter().skip(start);
        let before_start = self.sockets.iter().take(start);
        for (link, socket) in from_start.chain(before_start) {
            let mut buffer = ReadBuf::new(buffer);
            match socket.poll_recv_from(context, &mut buffer) {
                Poll::Pending => {}
                // What comes from another port is no mDNS (RFC 6762, section 6).
                Poll::Ready(Ok(sender)) if sender.port() == PORT => {
                    return Poll::Ready(Some(ReceivedPacket {
                        len: buffer.filled().len(),
                        interface: link.interface,
                    }));
                }
                Poll::Ready(_) => return Poll::Ready(None),
            }
        }
        Poll::Pending
    }

    /// `addresses` has an item for each address of each interface.
    fn wanted_links(&self, addresses: &[Interface]) -> BTreeSet<Link> {
        let mut by_interface: BTreeMap<u32, Vec<&Interface>> = BTreeMap::new();
        for address in addresses.iter().filter(|address| self.is_allowed(address)) {
            let index = address.index.unwrap_or(0);
            by_interface.entry(index).or_default().push(address);
        }

        let mut links = BTreeSet::new();
        for (interface, addresses) in by_interface {
            // The host's end of each pod's link has only a link-local IPv6 address.
            let is_link_local_only = addresses
                .iter()
                .all(|address| address.ip().is_ipv6() && address.is_link_local());
            if is_link_local_only && self.interface_names.is_empty() {
                continue;
            }

            let own_ipv4 = addresses.iter().find_map(|address| match address.ip() {
                IpAddr::V4(ip) => Some(ip),
                IpAddr::V6(_) => None,
            });
            if own_ipv4.is_some() {
                links.insert(Link {
                    interface,
                    own_ipv4,
                });
            }
            if addresses.iter().any(|address| address.ip().is_ipv6()) {
                links.insert(Link {
                    interface,
                    own_ipv4: None,
                });
            }
        }
        links
    }

    fn is_allowed(&self, address: &Interface) -> bool {
        let names = &self.interface_names;
        let is_chosen = names.is_empty() || names.contains(&address.name);
        let is_loopback = address.name == "lo" || address.is_loopback();
        is_chosen && !is_loopback && address.is_oper_up()
    }
}

impl Link {
    fn open(self) -> io::Result<UdpSocket> {
        let socket = sys::join_group(self.group(), self.interface, self.own_ipv4)?;
        UdpSocket::from_std(socket)
    }

    fn group(self) -> SocketAddr {
        match self.own_ipv4 {
            Some(_) => SocketAddr::from((IPV4_GROUP, PORT)),
            None => SocketAddrV6::new(IPV6_GROUP, PORT, 0, self.interface).into(),
        }
    }
}

/// How often to look for interfaces that have come or gone.
pub const RESCAN_INTERVAL: Duration = Duration::from_secs(2);
const IPV4_GROUP: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 251);
const IPV6_GROUP: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0xfb);
const PORT: u16 = 5353;
