//! A socket for each interface and family, as interfaces come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::task::Poll;

use tokio::io::ReadBuf;
use tokio::net::UdpSocket;

use crate::metrics::Refusals;
use crate::sys;

#[derive(Default)]
pub struct Links(BTreeMap<Link, UdpSocket>);

/// An interface's index, with its address for IPv4.
type Link = (u32, Option<Ipv4Addr>);

impl Links {
    /// Returns whether there is a new one.
    pub fn rescan(&mut self, names: &[String], faults: &Refusals) -> bool {
        let Ok(interfaces) = if_addrs::get_if_addrs() else {
            return false;
        };
        let mut addresses: BTreeMap<u32, Vec<&if_addrs::Interface>> = BTreeMap::new();
        for interface in interfaces
            .iter()
            .filter(|i| i.is_oper_up() && i.name != "lo" && !i.is_loopback())
        {
            if names.is_empty() || names.contains(&interface.name) {
                addresses
                    .entry(interface.index.unwrap_or(0))
                    .or_default()
                    .push(interface);
            }
        }
        // The host's end of each pod's link has only a link-local address.
        addresses.retain(|_, all| {
            !names.is_empty() || all.iter().any(|i| i.ip().is_ipv4() || !i.is_link_local())
        });
        let mut wanted = BTreeSet::new();
        for (index, all) in addresses {
            let first_v4 = all.iter().find_map(|i| match i.ip() {
                IpAddr::V4(address) => Some(address),
                IpAddr::V6(_) => None,
            });
            wanted.extend(first_v4.map(|address| (index, Some(address))));
            wanted.extend(
                all.iter()
                    .any(|i| i.ip().is_ipv6())
                    .then_some((index, None)),
            );
        }
        self.0.retain(|link, _| wanted.remove(link));
        let before = self.0.len();
        for link in wanted {
            match sys::join_group(group(link), link.0, link.1).and_then(UdpSocket::from_std) {
                Ok(socket) => _ = self.0.insert(link, socket),
                Err(error) => {
                    faults.note(format_args!("cannot use mDNS on {}: {error}", group(link)))
                }
            }
        }
        self.0.len() > before
    }

    pub async fn send(&self, packet: &[u8]) {
        for (link, socket) in &self.0 {
            // The interface may have just gone, and questions are repeated anyway.
            let _ = socket.send_to(packet, group(*link)).await;
        }
    }

    /// The length of the next packet, and the index of its interface.
    pub async fn receive(&self, buffer: &mut [u8]) -> (usize, u32) {
        std::future::poll_fn(|context| {
            // From a random place, so that a flood on one link cannot starve the others.
            let links = self.0.iter().cycle().skip(fastrand::usize(..=self.0.len()));
            for ((index, _), socket) in links.take(self.0.len()) {
                let mut filled = ReadBuf::new(buffer);
                if let Poll::Ready(from) = socket.poll_recv_from(context, &mut filled) {
                    // What comes from another port is no mDNS (RFC 6762, section 6).
                    let is_mdns = from.is_ok_and(|from| from.port() == PORT);
                    return Poll::Ready((if is_mdns { filled.filled().len() } else { 0 }, *index));
                }
            }
            Poll::Pending
        })
        .await
    }
}

fn group((index, v4): Link) -> SocketAddr {
    match v4 {
        Some(_) => (Ipv4Addr::new(224, 0, 0, 251), PORT).into(),
        None => SocketAddrV6::new(
            Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0xfb),
            PORT,
            0,
            index,
        )
        .into(),
    }
}

const PORT: u16 = 5353;
